//! The direct method: reduce to tridiagonal form, divide and conquer, and transform back only
//! the vectors that are wanted.

use faer::diag::DiagMut;
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors, SelfAdjointEvdParams, tridiag};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::temp_mat_scratch;
use faer::{ColRef, Par, Spec};
use nalgebra::DMatrix;

use super::Eigen;
use crate::algebra::{
    first_columns, largest_magnitude, reflect, scratch, unit_for, view, view_mut,
};
use crate::runtime::Job;
use crate::runtime::memory::zero_matrix;
use crate::{Error, Result};

/// Reads the lower triangle. `count` sees every eigenvalue and says how many pairs to return.
pub fn leading(
    job: &Job,
    mut matrix: DMatrix<f64>,
    count: impl FnOnce(&[f64]) -> usize,
) -> Result<Eigen> {
    let size = matrix.nrows();
    // faer's deflation tolerance has an absolute term, which is right at unit norm only.
    let unit = unit_for(largest_magnitude(matrix.as_slice()));
    matrix *= unit;
    let work = size.saturating_pow(3);
    let (matrix, factors) = job.run_unstoppable(work, move |par| {
        let mut factors = zero_matrix(recommended_block_size::<f64>(size, size), size - 1)?;
        let mut buffer =
            scratch(tridiag::tridiag_in_place_scratch::<f64>(size, par, Spec::default()))?;
        let stack = MemStack::new(&mut buffer);
        tridiag::tridiag_in_place(
            view_mut(&mut matrix),
            view_mut(&mut factors),
            par,
            stack,
            Spec::default(),
        );
        Ok((matrix, factors))
    })?;
    let band = |below: usize| -> Vec<f64> {
        (0..size).map(|i| matrix.get((i + below, i)).copied().unwrap_or_default()).collect()
    };
    let (diagonal, subdiagonal) = (band(0), band(1));
    let Eigen { mut values, vectors } =
        job.run_unstoppable(work, move |par| tridiagonal(&diagonal, &subdiagonal, par))?;
    values.iter_mut().for_each(|value| *value /= unit);
    values.truncate(count(&values));
    let mut vectors = first_columns(vectors, values.len());
    if size > 1 {
        reflect(
            job,
            view_mut(&mut vectors).get_mut(1.., ..),
            view(&matrix).get(1.., ..size - 1),
            view(&factors),
        )?;
    }
    Ok(Eigen { values, vectors })
}

fn tridiagonal(diagonal: &[f64], subdiagonal: &[f64], par: Par) -> Result<Eigen> {
    let size = diagonal.len();
    let (mut values, mut vectors) = (vec![0.0; size], zero_matrix(size, size)?);
    let params = SelfAdjointEvdParams { recursion_threshold: 96, ..faer::auto!(f64) };
    // faer states the need of the whole decomposition only. The untouched copy of the matrix
    // in it takes up addresses, but no memory.
    let need = evd::self_adjoint_evd_scratch::<f64>(
        size,
        ComputeEigenvectors::Yes,
        par,
        Spec::new(params),
    );
    evd::tridiagonal_self_adjoint_evd(
        ColRef::from_slice(diagonal).as_diagonal(),
        ColRef::from_slice(subdiagonal).as_diagonal(),
        DiagMut::from_slice_mut(&mut values),
        Some(view_mut(&mut vectors)),
        par,
        MemStack::new(&mut scratch(need.and(temp_mat_scratch::<f64>(size, 1)))?),
        Spec::new(params),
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
