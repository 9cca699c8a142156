//! The singular value decomposition behind `svd_solver="full"`.

use faer::Spec;
use faer::diag::DiagMut;
use faer::dyn_stack::MemStack;
use faer::linalg::svd::{ComputeSvdVectors, SvdParams, svd, svd_scratch};
use nalgebra::DMatrix;

use crate::algebra::{scratch, view, view_mut};
use crate::eigen::Eigen;
use crate::runtime::Job;
use crate::runtime::memory::zero_matrix;
use crate::{Error, Result};

/// The eigenpairs of `matrix * matrix'`, without forming it.
pub fn squared_singular_pairs(job: &Job, matrix: DMatrix<f64>) -> Result<Eigen> {
    let (rows, columns) = matrix.shape();
    let rank = rows.min(columns);
    // Both of faer's shortcuts break the promise. Its first QR drops columns that are small but
    // real, and its divide and conquer goes wrong on data with many equal rows and columns.
    let params = SvdParams {
        qr_ratio_threshold: f64::INFINITY,
        recursion_threshold: usize::MAX,
        ..faer::auto!(f64)
    };
    job.begin("singular value decomposition", 0);
    job.run_unstoppable((rows * columns).saturating_mul(8 * rank + 200), move |par| {
        let (mut values, mut vectors) = (vec![0.0; rank], zero_matrix(rows, rank)?);
        let need = svd_scratch::<f64>(
            rows,
            columns,
            ComputeSvdVectors::Thin,
            ComputeSvdVectors::No,
            par,
            Spec::new(params),
        );
        let (singular, left) = (DiagMut::from_slice_mut(&mut values), Some(view_mut(&mut vectors)));
        svd(
            view(&matrix),
            singular,
            left,
            None,
            par,
            MemStack::new(&mut scratch(need)?),
            Spec::new(params),
        )
        .map_err(|_| Error::NoConvergence)?;
        values.iter_mut().for_each(|value| *value *= *value);
        Ok(Eigen { values, vectors })
    })
}
