//! Means, spreads and the scatter matrix.
//!
//! Every sum is taken about a guess at the mean, and corrected afterwards. The correction
//! cancels a few bits at most, because a guess that proves far off is replaced and the pass redone.

use nalgebra::DMatrix;

use crate::data::{Data, Means, Precision, Preparation, Side, Source, View, check_cells};
use crate::error::require;
use crate::kernel::Real;
use crate::kernel::summary::Summary;
use crate::passes::GramSum;
use crate::runtime::Job;
use crate::{Error, Result};

pub fn check_rows(rows: usize) -> Result<()> {
    require(rows >= 2, || format!("found {rows} sample (row), and a variance needs at least 2"))
}

/// Statistics of each column, with its mean in the place of missing cells.
pub struct Columns {
    pub rows: usize,
    pub means: Means,
    /// Squared deviations from the mean, summed.
    pub squares: Vec<f64>,
    /// Exactly zero for a constant column.
    pub range: Vec<f64>,
    pub magnitude: Vec<f64>,
    pub has_missing: bool,
}

impl Columns {
    pub fn of(job: &Job, data: &dyn Data, allow_missing: bool) -> Result<Self> {
        let rows = data.shape().0;
        let mut guess = data.guess_means()?.0;
        for _ in 0..4 {
            let summaries = data.summarise(job, &guess)?;
            let is_suspect = |summary: &Summary| {
                summary.min == f64::NEG_INFINITY
                    || summary.max == f64::INFINITY
                    || (summary.count < rows as f64 && !allow_missing)
            };
            if let Some(column) = summaries.iter().position(is_suspect) {
                check_cells(job, data, allow_missing)?;
                return Err(Error::ColumnOutOfRange { column });
            }
            match Self::corrected(data, guess, &summaries) {
                (columns, true) => return Ok(columns),
                (columns, false) => guess = columns.means,
            }
        }
        Err(Error::NoConvergence)
    }

    /// The statistics, and whether the guess was near enough for them to be accurate.
    fn corrected(data: &dyn Data, mut means: Means, summaries: &[Summary]) -> (Self, bool) {
        // Two floats carry about 32 digits of a cell's offset.
        let rounding = 1e-28 * data.offset();
        let list = || vec![0.0; summaries.len()];
        let (mut squares, mut range, mut magnitude, mut near) = (list(), list(), list(), true);
        for (column, summary) in
            summaries.iter().enumerate().filter(|(_, summary)| summary.count > 0.0)
        {
            let guess = means.high[column];
            magnitude[column] = (guess + summary.min).abs().max((guess + summary.max).abs());
            if summary.max - summary.min <= rounding {
                means.shift(column, summary.min);
                continue;
            }
            let miss = summary.sum / summary.count;
            let correction = miss * summary.sum;
            means.shift(column, miss);
            (squares[column], range[column]) =
                (summary.squares - correction, summary.max - summary.min);
            // Squares that left the range of float64 are refused later, where it matters.
            near &= !(correction > 1e-305 && correction > 8.0 * squares[column]);
        }
        let rows = data.shape().0;
        let has_missing = summaries.iter().any(|summary| summary.count < rows as f64);
        (Self { rows, means, squares, range, magnitude, has_missing }, near)
    }

    /// Whether sums of products of these columns stay well within the range of float32.
    pub fn fit_single_precision(&self) -> bool {
        let mut pairs = self.range.iter().zip(&self.magnitude);
        pairs.all(|(&range, &magnitude)| {
            (range == 0.0 || range > 1e-12)
                && (magnitude == 0.0 || (1e-12..1e12).contains(&magnitude))
        })
    }
}

pub struct Moments {
    pub columns: Columns,
    /// Products of deviations from the means, summed.
    pub scatter: DMatrix<f64>,
    pub arithmetic: Precision,
}

impl Moments {
    /// Gives `None` for data that needs its [`Columns`] first: data with a cell that is not
    /// finite, or whose sample misleads, or whose range the arithmetic cannot hold.
    pub fn in_one_pass(job: &Job, data: &dyn Data, allowed: Precision) -> Result<Option<Self>> {
        let (guess, incomplete) = data.guess_means()?;
        if incomplete || data.stored().is_some() {
            return Ok(None);
        }
        let centring = Preparation::centring(&guess);
        // The guesses are cells, so bytes less them are small integers: float32 multiplies
        // those at twice the rate, and exactly.
        let are_bytes = data.holds_bytes();
        let single =
            (allowed == Precision::Single || are_bytes).then(|| data.single_source(&centring));
        let (sums, arithmetic) = match single.flatten() {
            Some(source) => (sums(job, &*source, are_bytes)?, allowed),
            None => (sums(job, &*data.source(&centring), false)?, Precision::Double),
        };
        let Some((mut summaries, mut scatter)) = sums else { return Ok(None) };
        let rows = data.shape().0 as f64;
        for (column, summary) in summaries.iter_mut().enumerate() {
            (summary.count, summary.squares) = (rows, scatter[(column, column)]);
        }
        let (columns, near) = Columns::corrected(data, guess, &summaries);
        if !near || (arithmetic == Precision::Single && !columns.fit_single_precision()) {
            return Ok(None);
        }
        let misses: Vec<f64> = summaries.iter().map(|summary| summary.sum / rows).collect();
        add_outer_product(&mut scatter, &misses, -rows);
        Ok(Some(Self { columns, scatter, arithmetic }))
    }
}

fn sums<T: Real>(
    job: &Job,
    source: &dyn Source<T>,
    are_bytes: bool,
) -> Result<Option<(Vec<Summary>, DMatrix<f64>)>> {
    let view = View::new(source, Side::Columns);
    let mut sum = GramSum::new(job, view.rows, view.columns, true)?;
    if are_bytes {
        sum.keep_bytes_exact();
    }
    job.begin("covariance", sum.steps(view.rows));
    if !sum.add(job, view)? {
        return Ok(None);
    }
    Ok(Some((sum.summaries(), sum.finish(job)?)))
}

/// `matrix += gain * vector * vector'`, rounded alike on both sides of the diagonal.
pub fn add_outer_product(matrix: &mut DMatrix<f64>, vector: &[f64], gain: f64) {
    for (column, across) in matrix.as_mut_slice().chunks_mut(vector.len()).zip(vector) {
        column.iter_mut().zip(vector).for_each(|(cell, down)| *cell += gain * (down * across));
    }
}
