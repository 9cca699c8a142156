//! Float64 eigenpairs from a Gram matrix that was formed in float32, at twice the rate.
//!
//! One exact pass over the data makes the matrix exact along its own leading eigenvectors. The
//! true ones lie almost within their span, so the error that is left is of the second order.

use faer::linalg::matmul::matmul;
use faer::{Accum, Par};
use fastrand::Rng;
use nalgebra::DMatrix;

use super::plan::aim;
use super::routes::{Problem, SINGLE_NOISE, single_noise_in};
use crate::Result;
use crate::algebra::{add_product, columns, first_columns, project_out, view, view_mut};
use crate::data::{Precision, Side};
use crate::eigen::{Eigen, Goal, Wanted};

impl Problem<'_> {
    /// `None` unless the pairs can be shown to keep the promise.
    pub(super) fn corrected(
        &self,
        mut matrix: DMatrix<f64>,
        goal: Goal,
        random: &mut Rng,
    ) -> Result<Option<Eigen>> {
        let (job, size, count) = (self.job, matrix.nrows(), goal.likely_count());
        let with_next = Goal { wanted: Wanted::Count(count + 1), ..goal };
        let Eigen { values, vectors } = self.decompose(matrix.clone(), with_next, random)?;
        if values.len() <= count {
            return Ok(None);
        }
        let span = first_columns(vectors, count);
        let mut errors = self.prepared()?.normal_product(job, Side::Rows, view(&span))?;
        add_product(
            job,
            view_mut(&mut errors),
            -1.0,
            columns(matrix.as_slice(), size),
            view(&span),
        )?;
        let noise = (SINGLE_NOISE * values[0]).max(single_noise_in(&matrix)).max(errors.norm());
        // Else a value that is left out may truly be the larger one.
        if values[count - 1] - values[count] <= 4.0 * noise {
            return Ok(None);
        }

        // The least symmetric change that adds `errors` to `matrix * span`.
        errors -= &span * span.tr_mul(&errors).symmetric_part() / 2.0;
        for (left, right) in [(&errors, &span), (&span, &errors)] {
            let right = view(right).transpose();
            matmul(view_mut(&mut matrix), Accum::Add, view(left), right, 1.0, Par::Seq);
        }
        let pairs = self.decompose(matrix, goal, random)?;
        let mut outside = pairs.vectors.clone();
        project_out(job, outside.as_mut_slice(), columns(span.as_slice(), size))?;
        let is_exact = outside
            .column_iter()
            .zip(&pairs.values)
            .all(|(outside, value)| noise * outside.norm() <= aim(Precision::Double) / 2.0 * value);
        Ok((is_exact && pairs.values.len() == count).then_some(pairs))
    }
}
