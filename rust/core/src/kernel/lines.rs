//! Products whose vectors run along long lines of cells.
//!
//! The register tile runs its vectors across the result, so a result with few columns wastes most
//! lanes. These waste none, and read both factors where they lie, with no padding.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::ahead::prefetch;
use super::sizes::{CROSSING_DEPTH, MAX_LANES};
use super::tile::{Cells, add_along_lines};
use super::{Ahead, Level, Real};
use crate::runtime::pieces;

/// Vectors that are summed in registers at a time.
const DEPTH: usize = 64;

/// Rows to add to, and the distance between them.
pub type Sums<'a, T> = (&'a mut [T], usize);

/// Adds the product of line `i` of `left` with line `j` of `right` to row `i` and column `j` of
/// `out`. Without `right` it takes `left` again, and may leave out cells above the diagonal.
pub fn add_dots<T: Real>(out: Sums<T>, left: Cells<T>, right: Option<Cells<T>>, ahead: &mut Ahead) {
    let (is_triangular, right) = (right.is_none(), right.unwrap_or(left));
    assert_eq!(left.length, right.length);
    Level::run(Dots { out, left, right, is_triangular, ahead });
}

/// Adds `weights * lines` to `out`, with each line taken as a row.
pub fn add_combinations<T: Real>(
    (out, stride): Sums<T>,
    weights: Cells<T>,
    lines: Cells<T>,
    ahead: &mut Ahead,
) {
    let (lanes, count) = (Level::lanes::<T>(), weights.shape().0);
    let (lines, whole) = (lines.by_rows(), lines.length / lanes * lanes);
    for terms in pieces(0..lines.lines, CROSSING_DEPTH) {
        let (weights, lines) =
            (weights.part(0..count, terms.clone()), lines.part(terms, 0..lines.length));
        if whole == 0 {
            for (row, term) in (0..count).flat_map(|row| (0..lines.lines).map(move |j| (row, j))) {
                let weight = weights.part(row..row + 1, term..term + 1).cells[0];
                let slots = out[row * stride..].iter_mut().zip(lines.line(term));
                slots.for_each(|(slot, &cell)| *slot += weight * cell);
            }
            continue;
        }
        add_along_lines((out, stride), weights, lines.part(0..lines.lines, 0..whole), ahead);
        // The last vector overlaps the one before, so only its new lanes are kept.
        for rows in pieces(0..count, 8).filter(|_| whole < lines.length) {
            let mut sums = [T::zero(); 8 * MAX_LANES];
            let last = lines.part(0..lines.lines, lines.length - lanes..lines.length);
            let weights = weights.part(rows.clone(), 0..lines.lines);
            add_along_lines((&mut sums, lanes), weights, last, ahead);
            for (row, sums) in rows.zip(sums.chunks(lanes)) {
                let slots = out[row * stride..][whole..lines.length].iter_mut().rev();
                slots.zip(sums.iter().rev()).for_each(|(slot, &sum)| *slot += sum);
            }
        }
    }
}

struct Dots<'a, T> {
    out: Sums<'a, T>,
    left: Cells<'a, T>,
    right: Cells<'a, T>,
    is_triangular: bool,
    ahead: &'a mut Ahead,
}

impl<T: Real> WithSimd for Dots<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        if self.left.length < T::lanes::<S>() {
            return self.cell_by_cell();
        }
        for span in pieces(0..self.left.length, DEPTH * T::lanes::<S>()) {
            let mut column = 0;
            while column < self.right.lines {
                column += match self.right.lines - column {
                    4.. => self.column_of_tiles::<S, 4>(simd, column, &span),
                    2.. => self.column_of_tiles::<S, 2>(simd, column, &span),
                    _ => self.column_of_tiles::<S, 1>(simd, column, &span),
                };
            }
        }
    }
}

impl<T: Real> Dots<'_, T> {
    fn cell_by_cell(self) {
        for row in 0..self.left.lines {
            for column in 0..self.right.lines {
                let terms = self.left.line(row).iter().zip(self.right.line(column));
                self.out.0[row * self.out.1 + column] +=
                    terms.fold(T::zero(), |sum, (&a, &b)| sum + a * b);
            }
        }
    }

    #[inline(always)]
    fn column_of_tiles<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        column: usize,
        span: &Range<usize>,
    ) -> usize {
        let mut row = if self.is_triangular { column } else { 0 };
        while row < self.left.lines {
            row += match self.left.lines - row {
                4.. if 5 * COLUMNS < S::REGISTER_COUNT => {
                    self.tile::<S, 4, COLUMNS>(simd, (row, column), span)
                }
                2.. => self.tile::<S, 2, COLUMNS>(simd, (row, column), span),
                _ => self.tile::<S, 1, COLUMNS>(simd, (row, column), span),
            };
        }
        COLUMNS
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        simd: S,
        (row, column): (usize, usize),
        span: &Range<usize>,
    ) -> usize {
        let lanes = T::lanes::<S>();
        let (turns, rest) = (span.len() / lanes, span.len() % lanes);
        let left = &self.left.cells[row * self.left.stride..];
        let right = &self.right.cells[column * self.right.stride..];
        let left = (left[..(ROWS - 1) * self.left.stride + span.end].as_ptr(), self.left.stride);
        let right =
            (right[..(COLUMNS - 1) * self.right.stride + span.end].as_ptr(), self.right.stride);
        let (fetched, fetch_step) = self.ahead.share(ROWS * COLUMNS * span.len(), turns.max(1));
        let mut sums = [[T::splat(simd, T::zero()); COLUMNS]; ROWS];
        // SAFETY: both slices were cut to end with `span` in their last line, and no vector reaches
        // past its end. The last one starts within its line, which is at least a vector long.
        unsafe {
            for turn in 0..turns {
                prefetch(fetched.wrapping_add(turn * fetch_step));
                let at = span.start + turn * lanes;
                add_terms::<T, S, _, _>(simd, &mut sums, load::<T, S, _>(left, at), right, at);
            }
            if rest > 0 {
                // The last vector overlaps the one before, so only its new lanes count.
                let mut mask = [T::zero(); 2 * MAX_LANES];
                mask[MAX_LANES..].fill(T::one());
                let (mask, at) = (T::load::<S>(&mask, MAX_LANES + rest - lanes), span.end - lanes);
                let mut cells = load::<T, S, ROWS>(left, at);
                for cell in &mut cells {
                    *cell = T::times(simd, *cell, mask);
                }
                add_terms::<T, S, _, _>(simd, &mut sums, cells, right, at);
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            let slots = &mut self.out.0[(row + i) * self.out.1 + column..][..COLUMNS];
            for j in 0..COLUMNS {
                slots[j] += T::total(simd, sums[j]);
            }
        }
        ROWS
    }
}

/// # Safety
/// Each of `N` lines, which start at a pointer and are a stride apart, must have a vector `at` this.
#[inline(always)]
unsafe fn load<T: Real, S: Simd, const N: usize>(
    (first, stride): (*const T, usize),
    at: usize,
) -> [T::Vector<S>; N] {
    let mut vectors = [bytemuck::Zeroable::zeroed(); N];
    for (line, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: the caller promises it.
        *vector = unsafe { first.add(line * stride + at).cast::<T::Vector<S>>().read_unaligned() };
    }
    vectors
}

/// # Safety
/// As for [`load`] of `right`.
#[inline(always)]
unsafe fn add_terms<T: Real, S: Simd, const ROWS: usize, const COLUMNS: usize>(
    simd: S,
    sums: &mut [[T::Vector<S>; COLUMNS]; ROWS],
    left: [T::Vector<S>; ROWS],
    right: (*const T, usize),
    at: usize,
) {
    // SAFETY: the caller promises it.
    let right = unsafe { load::<T, S, COLUMNS>(right, at) };
    for j in 0..COLUMNS {
        for i in 0..ROWS {
            sums[i][j] = T::fused(simd, left[i], right[j], sums[i][j]);
        }
    }
}
