//! Kernel matrices, which are products of the data with a function applied to each cell.

use faer::MatMut;
use nalgebra::DMatrix;

use crate::algebra::{
    add_product, columns, dot, for_row_chunks, largest_magnitude, view, view_mut,
};
use crate::data::{Data, Dense, Preparation, Side, View};
use crate::eigen::Eigen;
use crate::error::require;
use crate::kernel::sizes::READ_COST;
use crate::kernel::{Panel, expm1, vectorized};
use crate::passes::{Weights, project};
use crate::runtime::Job;
use crate::runtime::memory::{reserve, zero_matrix};
use crate::{Error, Result, steps};

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Linear,
    /// Given less 1, which centring removes anyway, so that a small gamma loses no digits.
    Rbf {
        gamma: f64,
    },
    Polynomial {
        gamma: f64,
        offset: f64,
        degree: i32,
    },
}

/// Points of `size` coordinates each, one after another.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub cells: &'a [f64],
    pub size: usize,
}

impl Points<'_> {
    fn count(&self) -> usize {
        self.cells.len() / self.size
    }

    fn get(&self, index: usize) -> &[f64] {
        &self.cells[index * self.size..][..self.size]
    }

    fn squared_lengths(&self) -> Vec<f64> {
        self.cells.chunks(self.size).map(|point| dot(point, point)).collect()
    }
}

/// Squared lengths, times gamma, beyond which a distance that was found from them has lost
/// more than 1e-13 of the kernel.
const FAR: f64 = 500.0;

/// Takes from differences the squared distances between far points that may be near each other.
fn remeasure(
    distances: &mut [f64],
    gamma: f64,
    point: &[f64],
    length: f64,
    training: Points,
    lengths: &[f64],
) {
    // Beyond this exponent the kernel is zero to rounding.
    const APART: f64 = 40.0;
    for (index, (distance, other)) in distances.iter_mut().zip(lengths).enumerate() {
        let lengths = length + other;
        if gamma * lengths > FAR && gamma * (*distance - 1e-12 * lengths) < APART {
            *distance = point.iter().zip(training.get(index)).map(|(a, b)| (a - b).powi(2)).sum();
        }
    }
}

/// A column for each of `points`, a row for each of `training`.
pub fn kernel_matrix(
    job: &Job,
    kernel: Kernel,
    points: Points,
    training: Points,
) -> Result<DMatrix<f64>> {
    let (size, is_empty) = (points.size, points.cells.is_empty() || training.cells.is_empty());
    require(size == training.size && !is_empty, || "the points differ in shape".into())?;
    reserve(training.count() as f64 * (points.count() + size) as f64)?;
    let mut matrix = zero_matrix(training.count(), points.count())?;
    let dense = Dense::from_slice(points.cells, (points.count(), size), [size, 1])?;
    let source = dense.source(&Preparation::none(size));
    let packed = Weights::new(
        View::new(&*source, Side::Columns),
        faer::MatRef::from_column_major_slice(training.cells, size, training.count()),
        |_, _| 1.0,
    )?;
    let (lengths, training_lengths) = (points.squared_lengths(), training.squared_lengths());
    let longest = largest_magnitude(&training_lengths);
    let apply = |first: usize, products: &mut Panel<f64>| {
        for row in 0..products.rows() {
            let cells = &mut products.at_mut(row, 0)[..training_lengths.len()];
            let length = lengths[first + row];
            vectorized(
                #[inline(always)]
                || match kernel {
                    Kernel::Linear => {}
                    Kernel::Rbf { gamma } => {
                        for (cell, other) in cells.iter_mut().zip(&training_lengths) {
                            *cell = (length + other) - 2.0 * *cell;
                        }
                        if gamma * (length + longest) > FAR {
                            remeasure(
                                cells,
                                gamma,
                                points.get(first + row),
                                length,
                                training,
                                &training_lengths,
                            );
                        }
                        cells
                            .iter_mut()
                            .for_each(|cell| *cell = expm1::of_negative(-gamma * *cell));
                    }
                    Kernel::Polynomial { gamma, offset, degree } => {
                        cells
                            .iter_mut()
                            .for_each(|cell| *cell = (gamma * *cell + offset).powi(degree));
                    }
                },
            );
        }
    };
    let is_finite = project(job, &packed, view_mut(&mut matrix).transpose_mut(), &apply)?;
    if is_finite && lengths.iter().all(|length| length.is_finite()) {
        Ok(matrix)
    } else {
        Err(Error::ResultOutOfRange)
    }
}

/// The leading pairs of the centred kernel matrix, and the means of its columns before centring.
pub fn fit(
    job: &Job,
    kernel: Kernel,
    points: Points,
    count: usize,
    seed: u64,
) -> Result<(Eigen, Vec<f64>)> {
    let mut matrix = kernel_matrix(job, kernel, points, points)?;
    let size = matrix.nrows();
    let (shares, mut means) =
        (DMatrix::from_element(size, 1, 1.0 / size as f64), DMatrix::zeros(size, 1));
    add_product(
        job,
        view_mut(&mut means),
        1.0,
        columns(matrix.as_slice(), size).transpose(),
        view(&shares),
    )?;
    let (grand_mean, means) = (means.mean(), Vec::from(means.data));
    for_row_chunks(
        job,
        view_mut(&mut matrix).transpose_mut(),
        size * size * READ_COST,
        |start, rows: MatMut<f64>| {
            for (row, mean) in rows.row_iter_mut().zip(&means[start..]) {
                let cells = row.try_as_row_major_mut().expect("contiguous").as_slice_mut();
                cells
                    .iter_mut()
                    .zip(&means)
                    .for_each(|(cell, other)| *cell += grand_mean - (mean + other));
            }
            Ok(())
        },
    )?;
    Ok((steps::symmetric_eigen(job, matrix, count, seed)?, means))
}
