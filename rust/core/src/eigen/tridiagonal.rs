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
/// Eigenvalues whose vectors are found side by side.
const GROUP: usize = 16;
const FROM_TOP: usize = 0;
const FROM_BOTTOM: usize = 1;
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
            let mut ratios = vec![[[0.0; GROUP]; 2]; size];
            for (vectors, values) in vectors.chunks_mut(size * GROUP).zip(values.chunks(GROUP)) {
                let values = std::array::from_fn(|lane| values[lane.min(values.len() - 1)]);
                let twists = vectorized(
                    #[inline(always)]
                    || self.factor(values, &mut ratios),
                );
                for (lane, vector) in vectors.chunks_mut(size).enumerate() {
                    solve_outwards(
                        twists[lane] as usize,
                        |row, end| ratios[row][end][lane],
                        vector,
                    );
                }
            }
            job.advance(0)
        })?;
        if values.len() > 1 {
            orthonormalise(job, vectors.as_mut_slice(), size, 0)?;
        }
        Ok(vectors)
    }

    /// Factors `matrix - value` from the top and from the bottom, keeping each row's two
    /// multipliers. Returns the row where the two factorisations together are most nearly
    /// singular, which is where the vector is large (Parlett and Dhillon, 1997).
    #[inline(always)]
    fn factor(&self, values: [f64; GROUP], ratios: &mut [[[f64; GROUP]; 2]]) -> [f64; GROUP] {
        let Self { diagonal, below } = self;
        let above = |row: usize| if row == 0 { 0.0 } else { below[row - 1] };
        let nonzero = |pivot: f64| if pivot.abs() < TINY { TINY } else { pivot };
        let mut ratio = [0.0; GROUP];
        for (row, ratios) in ratios.iter_mut().enumerate() {
            let (cell, before, after) = (diagonal[row], above(row), below[row]);
            for lane in 0..GROUP {
                ratio[lane] = -after / nonzero(cell - values[lane] + before * ratio[lane]);
            }
            ratios[FROM_TOP] = ratio;
        }
        let (mut twists, mut least, mut ratio) = ([0.0; GROUP], [f64::MAX; GROUP], [0.0; GROUP]);
        for row in (0..diagonal.len()).rev() {
            let (cell, before, after) = (diagonal[row], above(row), below[row]);
            let from_top = ratios[row.saturating_sub(1)][FROM_TOP];
            for lane in 0..GROUP {
                let pivot = nonzero(cell - values[lane] + after * ratio[lane]);
                let singularity = (pivot + before * from_top[lane]).abs();
                twists[lane] = if singularity < least[lane] { row as f64 } else { twists[lane] };
                least[lane] = if singularity < least[lane] { singularity } else { least[lane] };
                ratio[lane] = -before / pivot;
            }
            ratios[row][FROM_BOTTOM] = ratio;
        }
        twists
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

/// Fills the unit vector in which each entry is `ratio` times its neighbour on the side of `twist`.
fn solve_outwards(twist: usize, ratio: impl Fn(usize, usize) -> f64, vector: &mut [f64]) {
    let size = vector.len();
    let mut walk = |rows: &mut dyn Iterator<Item = usize>, end: usize| {
        let mut entry = 1.0;
        for row in rows {
            entry *= ratio(row, end);
            // The rest stays zero: subnormal numbers would slow every later product.
            if entry.abs() < 1e-100 {
                break;
            }
            vector[row] = entry;
        }
    };
    walk(&mut (0..twist).rev(), FROM_TOP);
    walk(&mut (twist + 1..size), FROM_BOTTOM);
    vector[twist] = 1.0;
    let inverse_length = dot(vector, vector).sqrt().recip();
    vector.iter_mut().for_each(|entry| *entry *= inverse_length);
}
