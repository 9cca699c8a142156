//! A piece of a matrix, laid out for the register tile.

use std::ops::Range;

use faer::MatRef;

use super::sizes::{LINE_BYTES, PRODUCT_DEPTH, TILE_VECTORS, TRANSPOSE_LINES};
use super::transpose::transpose;
use super::{Level, Real, vectorized};
use crate::Result;
use crate::runtime::memory::zeros;
use crate::runtime::pieces;

/// Strips of equal width side by side, each stored row after row from a cache-line boundary.
pub struct Panel<T> {
    buffer: Vec<T>,
    start: usize,
    strip_len: usize,
    capacity: (usize, usize),
    width: usize,
    rows: usize,
    columns: usize,
}

impl<T: Real> Panel<T> {
    /// One strip: an ordinary row-major matrix with padded rows.
    pub fn row_major(rows: usize, columns: usize) -> Result<Self> {
        let mut width = columns.max(1).next_multiple_of(Level::lanes::<T>());
        // Rows a large power of two apart would all compete for the same few cache sets.
        if (width * size_of::<T>()).is_multiple_of(8 * LINE_BYTES) {
            width += LINE_BYTES / size_of::<T>();
        }
        Self::new(rows, columns, width)
    }

    /// Strips as wide as the register tile.
    pub fn in_strips(rows: usize, columns: usize) -> Result<Self> {
        let padded = columns.max(1).next_multiple_of(Level::lanes::<T>());
        Self::new(rows, columns, padded.min(Self::tile_width()))
    }

    pub fn tile_width() -> usize {
        TILE_VECTORS * Level::lanes::<T>()
    }

    fn new(rows: usize, columns: usize, width: usize) -> Result<Self> {
        let line = LINE_BYTES / size_of::<T>();
        // An odd number of lines, so that a row's pieces fall in different cache sets.
        let strip_len = (rows.saturating_mul(width).div_ceil(line) | 1) * line;
        let buffer = zeros::<T>(strip_len.saturating_mul(columns.div_ceil(width)) + line)?;
        let start = buffer.as_ptr().align_offset(LINE_BYTES);
        Ok(Self { buffer, start, strip_len, capacity: (rows, columns), width, rows, columns })
    }

    /// Uses only the first rows and columns from now on.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        assert!(rows <= self.capacity.0 && columns <= self.capacity.1);
        (self.rows, self.columns) = (rows, columns);
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The columns that arithmetic on whole vectors covers.
    pub fn padded_columns(&self) -> usize {
        self.columns.next_multiple_of(Level::lanes::<T>())
    }

    /// The distance between the rows of a strip.
    pub fn width(&self) -> usize {
        self.width
    }

    pub(super) fn strip_len(&self) -> usize {
        self.strip_len
    }

    /// The columns of each strip.
    pub fn strips(&self) -> impl Iterator<Item = Range<usize>> + use<T> {
        pieces(0..self.columns, self.width)
    }

    /// How far this cell is from the first.
    #[inline(always)]
    pub fn offset(&self, row: usize, column: usize) -> usize {
        let within = if column < self.width {
            column
        } else {
            column / self.width * self.strip_len + column % self.width
        };
        row * self.width + within
    }

    /// Everything from this cell on.
    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> &[T] {
        &self.buffer[self.start + self.offset(row, column)..]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, row: usize, column: usize) -> &mut [T] {
        let offset = self.start + self.offset(row, column);
        &mut self.buffer[offset..]
    }

    /// A row of a panel that has one strip.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        debug_assert!(self.columns <= self.width);
        &self.at(row, 0)[..self.columns]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        debug_assert!(self.columns <= self.width);
        let columns = self.columns;
        &mut self.at_mut(row, 0)[..columns]
    }

    /// The rows of a panel that has one strip, and the distance between them.
    pub fn sums(&mut self) -> (&mut [T], usize) {
        let width = self.width;
        (self.at_mut(0, 0), width)
    }

    /// Copies `cells` into a row, from `column` on.
    pub fn write(&mut self, row: usize, mut column: usize, mut cells: &[T]) {
        while !cells.is_empty() {
            let (piece, rest) = cells.split_at(cells.len().min(self.width - column % self.width));
            self.at_mut(row, column)[..piece.len()].copy_from_slice(piece);
            (column, cells) = (column + piece.len(), rest);
        }
    }

    /// The right factor of a product: each cell of `matrix` times `gain(row, column)`.
    pub fn of(matrix: MatRef<f64>, gain: impl Fn(usize, usize) -> f64) -> Result<Self> {
        let mut panel = Self::in_strips(matrix.nrows(), matrix.ncols())?;
        let (rows, columns) = matrix.shape();
        if matrix.row_stride() == 1 && rows >= TRANSPOSE_LINES {
            let mut lines = Self::row_major(TRANSPOSE_LINES, rows.min(PRODUCT_DEPTH))?;
            for span in pieces(0..rows, PRODUCT_DEPTH) {
                for group in pieces(0..columns, TRANSPOSE_LINES) {
                    lines.reshape(group.len(), span.len());
                    for (line, column) in group.clone().enumerate() {
                        let cells = matrix.col(column).try_as_col_major().expect("contiguous");
                        let cells = &cells.as_slice()[span.clone()];
                        convert(lines.at_mut(line, 0), cells, |row| gain(span.start + row, column));
                    }
                    transpose(&mut panel, (span.start, group.start), &lines);
                }
            }
            return Ok(panel);
        }
        for strip in panel.strips() {
            for row in 0..rows {
                if let Some(cells) = matrix.row(row).try_as_row_major() {
                    let (slots, cells) = (panel.at_mut(row, strip.start), cells.as_slice());
                    convert(slots, &cells[strip.clone()], |column| gain(row, strip.start + column));
                    continue;
                }
                let cells = matrix.row(row).get(strip.clone()).iter().zip(strip.clone());
                for (slot, (cell, column)) in panel.at_mut(row, strip.start).iter_mut().zip(cells) {
                    *slot = T::narrow(cell * gain(row, column));
                }
            }
        }
        Ok(panel)
    }
}

fn convert<T: Real>(slots: &mut [T], cells: &[f64], gain: impl Fn(usize) -> f64) {
    vectorized(
        #[inline(always)]
        || {
            for (place, (slot, cell)) in slots.iter_mut().zip(cells).enumerate() {
                *slot = T::narrow(cell * gain(place));
            }
        },
    );
}
