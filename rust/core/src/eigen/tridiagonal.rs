//! The leading eigenpairs of a symmetric tridiagonal matrix whose norm is near 1.

use std::ops::Range;

use faer::diag::DiagMut;
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::temp_mat_scratch;
use faer::{ColRef, Par, Spec};
use nalgebra::DMatrix;

use super::Eigen;
use crate::algebra::{dot, first_columns, scratch, view_mut};
use crate::kernel::vectorized;
use crate::passes::orthonormalise;
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, pieces};
use crate::{Error, Result};

/// Eigenvalues that are bisected side by side: enough to hide the latency of a division.
pub const BATCH: usize = 32;
/// Stands in for a pivot of zero. Changing the matrix by this much changes nothing.
const TINY: f64 = 1e-40;
/// Vectors found one at a time overlap by rounding / gap, which must stay small.
const LEAST_GAP: f64 = 1e-11;

#[derive(Clone)]
pub struct Tridiagonal {
    pub diagonal: Vec<f64>,
    /// As long as the diagonal, and ending in zero.
    pub below: Vec<f64>,
}

impl Tridiagonal {
    /// The eigenvalues at these places, counted from the largest.
    pub fn values(&self, job: &Job, places: Range<usize>) -> Result<Vec<f64>> {
        let threads = job.threads_for(places.len() * self.diagonal.len() * 500);
        let batches = job.map(threads, pieces(places, BATCH), |batch| {
            let values = vectorized(
                #[inline(always)]
                || self.bisect(batch.start),
            );
            job.advance(0)?;
            Ok(values.into_iter().take(batch.len()))
        })?;
        Ok(batches.into_iter().flatten().collect())
    }

    /// The signs of the pivots of `matrix - x` tell how many eigenvalues exceed x (Sturm).
    #[inline(always)]
    fn bisect(&self, first: usize) -> [f64; BATCH] {
        let above = || [&0.0].into_iter().chain(&self.below);
        let rows = self.diagonal.iter().zip(&self.below).zip(above());
        let bound = rows.map(|((a, b), c)| a.abs() + b.abs() + c.abs()).fold(0.0, f64::max);
        let (mut middles, mut step) = ([0.0; BATCH], bound);
        // Until a step is lost in the rounding of the largest eigenvalue.
        for _ in 0..56 {
            let (mut pivots, mut larger) = ([1.0; BATCH], [0.0; BATCH]);
            for (&cell, neighbour) in self.diagonal.iter().zip(above()) {
                // With no zero above it, a zero pivot gives an infinite one, which counts rightly.
                let square = (neighbour * neighbour).max(TINY * TINY);
                for lane in 0..BATCH {
                    pivots[lane] = (cell - middles[lane]) - square / pivots[lane];
                    larger[lane] += if pivots[lane] >= 0.0 { 1.0 } else { 0.0 };
                }
            }
            step /= 2.0;
            for lane in 0..BATCH {
                middles[lane] += if larger[lane] > (first + lane) as f64 { step } else { -step };
            }
        }
        middles
    }

    /// The vectors of these leading eigenvalues.
    pub fn vectors(&self, job: &Job, values: &[f64]) -> Result<DMatrix<f64>> {
        let size = self.diagonal.len();
        let norm =
            self.diagonal.iter().chain(&self.below).fold(0.0, |most, cell| cell.abs().max(most));
        if values.windows(2).any(|pair| pair[0] - pair[1] <= LEAST_GAP * norm) {
            let matrix = self.clone();
            let all =
                job.run_unstoppable(size.saturating_pow(3), move |par| matrix.all_pairs(par))?;
            return Ok(first_columns(all.vectors, values.len()));
        }
        let mut vectors = zero_matrix(size, values.len())?;
        let tasks = vectors.as_mut_slice().chunks_mut(size * BATCH).zip(values.chunks(BATCH));
        job.map(job.threads_for(values.len() * size * 500), tasks, |(vectors, values)| {
            let mut pivots = vec![[0.0; 2]; size];
            for (vector, &value) in vectors.chunks_mut(size).zip(values) {
                self.solve_twisted(value, &mut pivots, vector);
            }
            job.advance(0)
        })?;
        if values.len() > 1 {
            orthonormalise(job, vectors.as_mut_slice(), size, 0)?;
        }
        Ok(vectors)
    }

    /// Factors `matrix - value` from both ends, and solves outwards from the row where the two
    /// together are most nearly singular (Parlett and Dhillon, 1997).
    fn solve_twisted(&self, value: f64, pivots: &mut [[f64; 2]], vector: &mut [f64]) {
        let Self { diagonal, below } = self;
        let last = diagonal.len() - 1;
        let pivot = |row: usize, neighbour: f64, previous: f64| {
            let pivot = (diagonal[row] - value) - neighbour * neighbour / previous;
            if pivot.abs() < TINY { TINY } else { pivot }
        };
        let (mut down, mut up) = (1.0, 1.0);
        for (row, mirrored) in (0..=last).zip((0..=last).rev()) {
            down = pivot(row, if row == 0 { 0.0 } else { below[row - 1] }, down);
            up = pivot(mirrored, below[mirrored], up);
            (pivots[row][0], pivots[mirrored][1]) = (down, up);
        }
        let singularity =
            |row: usize| (pivots[row][0] + pivots[row][1] - (diagonal[row] - value)).abs();
        let twist = (0..=last)
            .map(|row| (row, singularity(row)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0, |best| best.0);
        // Entries that decay on into subnormal numbers would slow every later product.
        let flushed = |entry: f64| if entry.abs() < 1e-100 { 0.0 } else { entry };
        vector[twist] = 1.0;
        for row in (0..twist).rev() {
            vector[row] = flushed(-below[row] / pivots[row][0] * vector[row + 1]);
        }
        for row in twist..last {
            vector[row + 1] = flushed(-below[row] / pivots[row + 1][1] * vector[row]);
        }
        let inverse_length = dot(vector, vector).sqrt().recip();
        vector.iter_mut().for_each(|entry| *entry *= inverse_length);
    }

    /// By faer's divide and conquer, which keeps the vectors of equal eigenvalues apart.
    pub fn all_pairs(&self, par: Par) -> Result<Eigen> {
        let size = self.diagonal.len();
        let (mut values, mut vectors) = (vec![0.0; size], zero_matrix(size, size)?);
        // faer states the need of the whole decomposition only. The untouched copy of the matrix
        // in it takes up addresses, but no memory.
        let need = evd::self_adjoint_evd_scratch::<f64>(
            size,
            ComputeEigenvectors::Yes,
            par,
            Spec::default(),
        );
        evd::tridiagonal_self_adjoint_evd(
            ColRef::from_slice(&self.diagonal).as_diagonal(),
            ColRef::from_slice(&self.below).as_diagonal(),
            DiagMut::from_slice_mut(&mut values),
            Some(view_mut(&mut vectors)),
            par,
            MemStack::new(&mut scratch(need.and(temp_mat_scratch::<f64>(size, 1)))?),
            Spec::default(),
        )
        .map_err(|_| Error::NoConvergence)?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::NoConvergence);
        }
        values.reverse();
        for column in 0..size / 2 {
            vectors.swap_columns(column, size - 1 - column);
        }
        Ok(Eigen { values, vectors })
    }
}
