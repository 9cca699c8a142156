//! How the passes read a matrix that is in memory, and the kinds of matrix that they can read.

mod dense;
mod implicit;
mod outer;
mod preparation;
mod rewrite;
mod row_centred;
mod source;
mod sparse;

use std::ops::Range;

pub use dense::{Dense, Kind, Strided};
pub use implicit::ImplicitProducts;
use nalgebra::DMatrix;
pub(crate) use outer::{MOST_DEFERRED, stored_gram_cost};
pub use preparation::{Means, Preparation};
pub use row_centred::RowCentred;
pub use source::{Packer, Reader, Source, View};
pub use sparse::Sparse;

use crate::kernel::summary::Summary;
use crate::runtime::{Job, pieces};
use crate::{Error, Result};

/// Coarser first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// How far, as a share of its size, a user's matrix may be from symmetric or semidefinite.
    pub(crate) fn rounding_of_a_given_matrix(self) -> f64 {
        if self == Self::Single { 1e-5 } else { 1e-10 }
    }
}

/// The axis that indexes a Gram matrix or a vector; products sum over the other one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Columns,
    Rows,
}

impl Side {
    pub(crate) fn other(self) -> Self {
        if self == Self::Columns { Self::Rows } else { Self::Columns }
    }
}

/// A matrix stored as lines, which are its rows or else its columns. The first four methods
/// are enough for every job; the others let a kind of matrix do a job faster.
pub trait Data: Sync {
    fn shape(&self) -> (usize, usize);

    /// Which accuracy promise applies.
    fn precision(&self) -> Precision;

    fn lines_are_rows(&self) -> bool;

    /// Part of a line. Each cell is the exact sum of its `high` and `low`; a missing one is NaN.
    fn read(&self, line: usize, span: Range<usize>, high: &mut [f64], low: &mut [f64]);

    /// Whether the storage is in the form that the other methods assume. Fails if it is damaged.
    fn is_canonical(&self, _: &Job) -> Result<bool> {
        Ok(true)
    }

    /// The cells that a product has to visit, if that is not all of them.
    fn stored(&self) -> Option<usize> {
        None
    }

    /// The largest amount already subtracted from a cell, whose rounding it still carries.
    fn offset(&self) -> f64 {
        0.0
    }

    fn source(&self, preparation: &Preparation) -> Box<dyn Source<f64> + '_> {
        source::cell_by_cell(self, preparation)
    }

    fn single_source(&self, _: &Preparation) -> Option<Box<dyn Source<f32> + '_>> {
        None
    }

    /// Whether the cells are bytes, which [`Self::single_source`] can give without rounding.
    fn holds_bytes(&self) -> bool {
        false
    }

    /// Whether products in this arithmetic can read the cells where they lie.
    fn holds_floats_of(&self, _: Precision) -> bool {
        false
    }

    /// Products that visit the stored cells only, in arithmetic no coarser than is given.
    fn implicit(&self, _: &Preparation, _: Precision) -> Result<Option<ImplicitProducts<'_>>> {
        Ok(None)
    }

    /// The Gram matrix, if the stored cells give it sooner. Any centre must be the columns' means.
    fn stored_gram(&self, _: &Job, _: &Preparation, _: Side) -> Result<Option<DMatrix<f64>>> {
        Ok(None)
    }

    /// Summaries of the cells less a guess at their means, if the stored cells give them sooner.
    fn summarise_stored(&self, _: &Job, _: &Means) -> Result<Option<Vec<Summary>>> {
        Ok(None)
    }
}

/// The number of lines and their length.
fn line_shape(data: &(impl Data + ?Sized)) -> (usize, usize) {
    let (rows, columns) = data.shape();
    if data.lines_are_rows() { (rows, columns) } else { (columns, rows) }
}

const READ_AT_ONCE: usize = 512;

/// Names the first cell that is infinite or, unless that is allowed, missing.
pub fn check_cells(job: &Job, data: &dyn Data, allow_missing: bool) -> Result<()> {
    let (lines, length) = line_shape(data);
    let (mut high, mut low) = ([0.0; READ_AT_ONCE], [0.0; READ_AT_ONCE]);
    for line in 0..lines {
        for span in pieces(0..length, READ_AT_ONCE) {
            let high = &mut high[..span.len()];
            data.read(line, span.clone(), high, &mut low[..span.len()]);
            let is_bad = |cell: &f64| cell.is_infinite() || (cell.is_nan() && !allow_missing);
            if let Some(index) = high.iter().position(is_bad) {
                let along = span.start + index;
                let (row, column) =
                    if data.lines_are_rows() { (line, along) } else { (along, line) };
                return Err(if high[index].is_nan() {
                    Error::Missing { row, column }
                } else {
                    Error::Infinite { row, column }
                });
            }
        }
        job.advance(0)?;
    }
    Ok(())
}

/// `a + b` rounded, and what the rounding lost (Knuth).
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}
