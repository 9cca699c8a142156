//! The register tile, and the products of panels that are built from it.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::ahead::prefetch;
use super::level::multiply_pairs;
use super::sizes::{CROSSING_DEPTH, MANY_VECTORS, PRODUCT_DEPTH, TILE_VECTORS};
use super::{Ahead, Level, Panel, Real};
use crate::Result;
use crate::runtime::pieces;

/// The left factor of a product. It is read cell by cell, so it needs no packing: any memory
/// will do in which either the rows or the columns are contiguous.
#[derive(Clone, Copy)]
pub struct Cells<'a, T> {
    pub cells: &'a [T],
    /// The number of contiguous lines, their length, and the distance between them.
    pub lines: usize,
    pub length: usize,
    pub stride: usize,
    pub lines_are_rows: bool,
}

impl<'a, T: Real> Cells<'a, T> {
    /// A panel that has one strip.
    pub fn of(panel: &'a Panel<T>) -> Self {
        let (lines, length) = (panel.rows(), panel.columns());
        Self { cells: panel.at(0, 0), lines, length, stride: panel.width(), lines_are_rows: true }
    }

    pub fn column(cells: &'a [T]) -> Self {
        Self { cells, lines: 1, length: cells.len(), stride: 0, lines_are_rows: false }
    }

    pub fn transpose(self) -> Self {
        Self { lines_are_rows: !self.lines_are_rows, ..self }
    }

    /// With the lines as its rows, whichever they were.
    pub fn by_rows(self) -> Self {
        Self { lines_are_rows: true, ..self }
    }

    #[inline(always)]
    pub fn line(&self, index: usize) -> &'a [T] {
        &self.cells[index * self.stride..][..self.length]
    }

    pub fn shape(&self) -> (usize, usize) {
        if self.lines_are_rows { (self.lines, self.length) } else { (self.length, self.lines) }
    }

    pub fn ahead(&self) -> Ahead {
        let bytes = size_of::<T>();
        Ahead::new(
            self.cells.as_ptr().cast(),
            self.length * bytes,
            (self.stride * bytes) as isize,
            self.lines,
        )
    }

    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let (lines, span) = if self.lines_are_rows { (rows, columns) } else { (columns, rows) };
        let cells = &self.cells[lines.start * self.stride + span.start..];
        Self { cells, lines: lines.len(), length: span.len(), ..self }
    }
}

/// Where a product goes in its output.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    /// The output takes the product's shape.
    Replace,
    /// Added to the rows from this one on.
    Add(usize),
}

/// `left * right`, with `right` taken from its row `first` on.
pub fn product<T: Real>(
    out: &mut Panel<T>,
    store: Store,
    left: Cells<T>,
    right: &Panel<T>,
    first: usize,
    ahead: &mut Ahead,
) {
    let (rows, depth) = left.shape();
    let (add, first_out) = match store {
        Store::Add(row) => (true, row),
        Store::Replace => {
            out.reshape(rows, right.columns());
            (false, 0)
        }
    };
    let most_terms = if left.lines_are_rows || right.columns() >= MANY_VECTORS {
        PRODUCT_DEPTH
    } else {
        CROSSING_DEPTH
    };
    for terms in pieces(0..depth, most_terms) {
        for strip in right.strips() {
            let block = Block {
                rows,
                columns: strip.len(),
                depth: terms.len(),
                add: add || terms.start > 0,
                strides: [left.stride, right.width(), out.width()],
                left: left.part(0..rows, terms.clone()).cells,
                right: right.at(first + terms.start, strip.start),
                out: out.at_mut(first_out, strip.start),
                ahead,
            };
            if left.lines_are_rows { block.run::<false>() } else { block.run::<true>() }
        }
    }
}

/// `out += left * lines`, for lines that are a whole number of vectors long.
pub(super) fn add_along_lines<T: Real>(
    (out, stride): (&mut [T], usize),
    left: Cells<T>,
    lines: Cells<T>,
    ahead: &mut Ahead,
) {
    let ((rows, depth), strides) = (left.shape(), [left.stride, lines.stride, stride]);
    let (columns, right) = (lines.length, lines.cells);
    let block =
        Block { rows, columns, depth, add: true, strides, left: left.cells, right, out, ahead };
    if left.lines_are_rows { block.run::<false>() } else { block.run::<true>() }
}

/// `out += left' * right`. Without `right` it is `left' * left`, on and below the diagonal.
pub fn add_cross_product<T: Real>(
    out: &mut Panel<T>,
    left: &Panel<T>,
    right: Option<&Panel<T>>,
    ahead: &mut Ahead,
) {
    for_each_cross_block(left, right, |rows, columns, right| {
        let out_width = out.width();
        let out = (out.at_mut(rows.start, columns.start), out_width);
        Block::cross(out, true, (left, rows), (right, columns), ahead).run::<true>();
    });
}

/// The same for [`super::pairs`]: `take` gets each block of sums, with its rows and columns.
pub(super) fn for_each_paired_block(
    left: &Panel<f32>,
    right: Option<&Panel<f32>>,
    ahead: &mut Ahead,
    mut take: impl FnMut(&Panel<f32>, Range<usize>, Range<usize>),
) -> Result<()> {
    let mut sums = Panel::in_strips(left.width(), right.unwrap_or(left).width())?;
    for_each_cross_block(left, right, |rows, columns, right| {
        let (width, (left, right)) =
            (sums.width(), ((left, rows.clone()), (right, columns.clone())));
        let block = Block::cross((sums.at_mut(0, 0), width), false, left, right, ahead);
        Level::run_on_pairs(Tiles::<f32, true, true>(block));
        take(&sums, rows, columns);
    });
    Ok(())
}

/// Gives the rows and columns of each block, and the right factor.
fn for_each_cross_block<T: Real>(
    left: &Panel<T>,
    right: Option<&Panel<T>>,
    mut visit: impl FnMut(Range<usize>, Range<usize>, &Panel<T>),
) {
    let (symmetric, right) = (right.is_none(), right.unwrap_or(left));
    let lanes = Level::lanes::<T>();
    for columns in right.strips().filter(|_| left.rows() > 0) {
        for rows in left.strips() {
            if !symmetric || rows.start > columns.start {
                visit(rows, columns.clone(), right);
            } else if rows.start == columns.start {
                for step in pieces(rows, lanes.max(4)) {
                    visit(step.clone(), columns.start..step.end, right);
                }
            }
        }
    }
}

/// `out (+)= left * right`. `left` is read cell by cell and may be stored transposed; the
/// others are row-major and are read in whole vectors.
struct Block<'a, T> {
    rows: usize,
    columns: usize,
    depth: usize,
    add: bool,
    /// Of `left`, `right` and `out`.
    strides: [usize; 3],
    left: &'a [T],
    right: &'a [T],
    out: &'a mut [T],
    ahead: &'a mut Ahead,
}

impl<'a, T: Real> Block<'a, T> {
    /// Some columns of `left`, transposed, times some of `right`. `out` comes with its stride.
    fn cross(
        (out, out_stride): (&'a mut [T], usize),
        add: bool,
        (left, rows): (&'a Panel<T>, Range<usize>),
        (right, columns): (&'a Panel<T>, Range<usize>),
        ahead: &'a mut Ahead,
    ) -> Self {
        Self {
            rows: rows.len(),
            columns: columns.len(),
            depth: left.rows(),
            add,
            strides: [left.width(), right.width(), out_stride],
            left: left.at(0, rows.start),
            right: right.at(0, columns.start),
            out,
            ahead,
        }
    }

    #[inline(never)]
    fn run<const TRANSPOSED: bool>(self) {
        if self.rows > 0 && self.depth > 0 {
            Level::run(Tiles::<T, TRANSPOSED, false>(self));
        }
    }
}

/// With `PAIRS`, it must be run by [`Level::run_on_pairs`].
struct Tiles<'a, T, const TRANSPOSED: bool, const PAIRS: bool>(Block<'a, T>);

impl<T: Real, const TRANSPOSED: bool, const PAIRS: bool> WithSimd
    for Tiles<'_, T, TRANSPOSED, PAIRS>
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let vectors = self.0.columns.div_ceil(T::lanes::<S>());
        let mut vector = 0;
        while vector < vectors {
            vector += match vectors - vector {
                1 => self.column_of_tiles::<S, 1>(simd, vector),
                2 | 4 => self.column_of_tiles::<S, 2>(simd, vector),
                _ => self.column_of_tiles::<S, TILE_VECTORS>(simd, vector),
            };
        }
    }
}

impl<T: Real, const TRANSPOSED: bool, const PAIRS: bool> Tiles<'_, T, TRANSPOSED, PAIRS> {
    #[inline(always)]
    fn column_of_tiles<S: Simd, const VECTORS: usize>(&mut self, simd: S, vector: usize) -> usize {
        let column = vector * T::lanes::<S>();
        let mut row = 0;
        while row < self.0.rows {
            row += match self.0.rows - row {
                // Contiguous rows are cheap to address, so a narrow tile can use every register.
                24.. if TRANSPOSED && 25 * VECTORS < S::REGISTER_COUNT => {
                    self.tile::<S, 24, VECTORS>(simd, row, column)
                }
                8.. if 9 * VECTORS < S::REGISTER_COUNT => {
                    self.tile::<S, 8, VECTORS>(simd, row, column)
                }
                4.. => self.tile::<S, 4, VECTORS>(simd, row, column),
                2.. => self.tile::<S, 2, VECTORS>(simd, row, column),
                _ => self.tile::<S, 1, VECTORS>(simd, row, column),
            };
        }
        VECTORS
    }

    #[inline(always)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        row: usize,
        column: usize,
    ) -> usize {
        let (lanes, depth) = (T::lanes::<S>(), self.0.depth);
        let [left_stride, right_stride, out_stride] = self.0.strides;
        let (row_step, term_step) = if TRANSPOSED { (1, left_stride) } else { (left_stride, 1) };
        let width = VECTORS * lanes;
        let left =
            &self.0.left[row * row_step..][..=(ROWS - 1) * row_step + (depth - 1) * term_step];
        let right = &self.0.right[column..][..(depth - 1) * right_stride + width];
        let out = &mut self.0.out[row * out_stride + column..][..(ROWS - 1) * out_stride + width];
        let (fetched, fetch_step) = self.0.ahead.share(ROWS * width * depth, depth);

        let mut sums = [[T::splat(simd, T::zero()); VECTORS]; ROWS];
        // SAFETY: the three slices above end just past the last cell that these loops reach.
        // For `multiply_pairs`, see the type's comment.
        unsafe {
            for term in 0..depth {
                prefetch(fetched.wrapping_add(term * fetch_step));
                let factors = right.as_ptr().add(term * right_stride);
                let factors = factors.cast::<[T::Vector<S>; VECTORS]>().read_unaligned();
                for (i, sums) in sums.iter_mut().enumerate() {
                    let cell = T::splat(simd, *left.get_unchecked(i * row_step + term * term_step));
                    for j in 0..VECTORS {
                        sums[j] = if PAIRS {
                            multiply_pairs([cell, factors[j], sums[j]])
                        } else {
                            T::fused(simd, cell, factors[j], sums[j])
                        };
                    }
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                let slots = out.as_mut_ptr().add(i * out_stride).cast::<T::Vector<S>>();
                for (j, &sum) in sums.iter().enumerate() {
                    let slot = slots.add(j);
                    slot.write_unaligned(if self.0.add {
                        T::plus(simd, slot.read_unaligned(), sum)
                    } else {
                        sum
                    });
                }
            }
        }
        ROWS
    }
}
