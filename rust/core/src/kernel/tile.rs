//! The register tile, and the products of panels that are built from it.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::sizes::{PRODUCT_DEPTH, TILE_VECTORS};
use super::{Ahead, Level, Panel, Real};
use crate::runtime::pieces;

/// `out (+)= left * right[depth]`, where `left` is row-major and has `depth.len()` columns.
pub fn product<T: Real>(
    out: &mut Panel<T>,
    add: bool,
    left: &Panel<T>,
    right: &Panel<T>,
    depth: Range<usize>,
    ahead: &mut Ahead,
) {
    out.reshape(left.rows(), right.columns());
    for terms in pieces(0..depth.len(), PRODUCT_DEPTH) {
        for strip in right.strips() {
            Block::<T, false> {
                rows: left.rows(),
                columns: strip.len(),
                depth: terms.len(),
                add: add || terms.start > 0,
                strides: [left.width(), right.width(), out.width()],
                left: left.at(0, terms.start),
                right: right.at(depth.start + terms.start, strip.start),
                out: out.at_mut(0, strip.start),
                ahead,
            }
            .run();
        }
    }
}

/// `out += left' * right`. Without `right` it is `left' * left`, on and below the diagonal.
pub fn add_cross_product<T: Real>(
    out: &mut Panel<T>,
    left: &Panel<T>,
    right: Option<&Panel<T>>,
    ahead: &mut Ahead,
) {
    let symmetric = right.is_none();
    let right = right.unwrap_or(left);
    let lanes = Level::lanes::<T>();
    for columns in right.strips() {
        let mut add = |rows: Range<usize>, width: usize| {
            Block::<T, true> {
                rows: rows.len(),
                columns: width,
                depth: left.rows(),
                add: true,
                strides: [left.width(), right.width(), out.width()],
                left: left.at(0, rows.start),
                right: right.at(0, columns.start),
                out: out.at_mut(rows.start, columns.start),
                ahead,
            }
            .run();
        };
        for rows in left.strips() {
            if !symmetric || rows.start > columns.start {
                add(rows, columns.len());
            } else if rows.start == columns.start {
                for step in pieces(rows, lanes.max(4)) {
                    add(step.clone(), step.end - columns.start);
                }
            }
        }
    }
}

/// `out (+)= left * right`. `left` is read cell by cell and may be stored `TRANSPOSED`; the
/// others are row-major and are read in whole vectors.
struct Block<'a, T, const TRANSPOSED: bool> {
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

impl<T: Real, const TRANSPOSED: bool> WithSimd for Block<'_, T, TRANSPOSED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let vectors = self.columns.div_ceil(T::lanes::<S>());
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

impl<T: Real, const TRANSPOSED: bool> Block<'_, T, TRANSPOSED> {
    #[inline(never)]
    fn run(self) {
        if self.rows > 0 && self.depth > 0 {
            Level::run(self);
        }
    }

    #[inline(always)]
    fn column_of_tiles<S: Simd, const VECTORS: usize>(&mut self, simd: S, vector: usize) -> usize {
        let column = vector * T::lanes::<S>();
        let mut row = 0;
        while row < self.rows {
            row += match self.rows - row {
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
        let (lanes, depth) = (T::lanes::<S>(), self.depth);
        let [left_stride, right_stride, out_stride] = self.strides;
        let (row_step, term_step) = if TRANSPOSED { (1, left_stride) } else { (left_stride, 1) };
        let width = VECTORS * lanes;
        let left = &self.left[row * row_step..][..=(ROWS - 1) * row_step + (depth - 1) * term_step];
        let right = &self.right[column..][..(depth - 1) * right_stride + width];
        let out = &mut self.out[row * out_stride + column..][..(ROWS - 1) * out_stride + width];
        self.ahead.keep_pace(ROWS * width * depth);

        let mut sums = [[T::splat(simd, T::zero()); VECTORS]; ROWS];
        // SAFETY: the three slices above end just past the last cell that these loops reach.
        unsafe {
            for term in 0..depth {
                let factors =
                    right.as_ptr().add(term * right_stride).cast::<[T::Vector<S>; VECTORS]>();
                let factors = factors.read_unaligned();
                for (i, sums) in sums.iter_mut().enumerate() {
                    let cell = T::splat(simd, *left.get_unchecked(i * row_step + term * term_step));
                    for j in 0..VECTORS {
                        sums[j] = T::fused(simd, cell, factors[j], sums[j]);
                    }
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                let slots = out.as_mut_ptr().add(i * out_stride).cast::<T::Vector<S>>();
                for (j, &sum) in sums.iter().enumerate() {
                    let slot = slots.add(j);
                    slot.write_unaligned(if self.add {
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
