//! The direct method: reduce to tridiagonal form, and find only the pairs that are wanted.

use faer::dyn_stack::MemStack;
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Par, Spec};
use nalgebra::DMatrix;

use super::tridiagonal::{BATCH, Tridiagonal};
use super::{Eigen, Goal};
use crate::Result;
use crate::algebra::{largest_magnitude, reflect, scratch, unit_for, view, view_mut};
use crate::runtime::Job;
use crate::runtime::memory::zero_matrix;

/// Up to this size, finding every pair at once is quicker than picking some.
const SMALL: usize = 24;

/// A symmetric matrix, times `unit`, as reflections around a tridiagonal one.
pub struct Reduced {
    unit: f64,
    reflections: DMatrix<f64>,
    factors: DMatrix<f64>,
    tridiagonal: Tridiagonal,
    /// The pairs of the tridiagonal matrix, if it is small.
    solved: Option<Eigen>,
}

/// The pairs that `goal` can settle.
pub fn leading(job: &Job, matrix: DMatrix<f64>, goal: &Goal) -> Result<Eigen> {
    let reduced = Reduced::of(job, matrix)?;
    let mut values = reduced.values(job, |values| goal.count(values).is_some())?;
    values.truncate(goal.settled(&values, goal.count(&values).unwrap_or(values.len())));
    Ok(Eigen { vectors: reduced.vectors(job, &values)?, values })
}

impl Reduced {
    /// Reads the lower triangle.
    pub fn of(job: &Job, mut matrix: DMatrix<f64>) -> Result<Self> {
        let size = matrix.nrows();
        // faer's deflation tolerance has an absolute term, which is right at unit norm only.
        let unit = unit_for(largest_magnitude(matrix.as_slice()));
        matrix *= unit;
        let (reflections, factors) = job.run_unstoppable(size.saturating_pow(3), move |par| {
            let mut factors = zero_matrix(recommended_block_size::<f64>(size, size), size - 1)?;
            let mut buffer = scratch(tridiag_in_place_scratch::<f64>(size, par, Spec::default()))?;
            tridiag_in_place(
                view_mut(&mut matrix),
                view_mut(&mut factors),
                par,
                MemStack::new(&mut buffer),
                Spec::default(),
            );
            Ok((matrix, factors))
        })?;
        let band = |below: usize| {
            (0..size)
                .map(|i| reflections.get((i + below, i)).copied().unwrap_or_default())
                .collect()
        };
        let tridiagonal = Tridiagonal { diagonal: band(0), below: band(1) };
        let solved = (size <= SMALL).then(|| tridiagonal.all_pairs(Par::Seq)).transpose()?;
        Ok(Self { unit, reflections, factors, tridiagonal, solved })
    }

    /// Leading eigenvalues until they are `enough`, or all.
    pub fn values(&self, job: &Job, enough: impl Fn(&[f64]) -> bool) -> Result<Vec<f64>> {
        if let Some(solved) = &self.solved {
            return Ok(solved.values.iter().map(|value| value / self.unit).collect());
        }
        let (size, mut values) = (self.reflections.nrows(), Vec::new());
        while values.is_empty() || (values.len() < size && !enough(&values)) {
            let more = (values.len() / 2).max(size / 16).next_multiple_of(BATCH);
            let batch =
                self.tridiagonal.values(job, values.len()..size.min(values.len() + more))?;
            values.extend(batch.iter().map(|value| value / self.unit));
        }
        Ok(values)
    }

    /// The vectors of the first few of [`Self::values`].
    pub fn vectors(&self, job: &Job, values: &[f64]) -> Result<DMatrix<f64>> {
        let mut vectors = match &self.solved {
            Some(solved) => solved.vectors.columns(0, values.len()).into_owned(),
            None => self
                .tridiagonal
                .vectors(job, &values.iter().map(|value| value * self.unit).collect::<Vec<_>>())?,
        };
        let size = vectors.nrows();
        if size > 1 {
            let reflections = view(&self.reflections).get(1.., ..size - 1);
            reflect(
                job,
                view_mut(&mut vectors).get_mut(1.., ..),
                reflections,
                view(&self.factors),
            )?;
        }
        Ok(vectors)
    }
}
