//! Lanczos on a formed matrix.

use nalgebra::DMatrix;

use super::{Eigen, Goal, cost, lanczos};
use crate::Result;
use crate::algebra::columns;
use crate::kernel::Ahead;
use crate::kernel::lines::{add_combinations, add_dots};
use crate::kernel::vector::add_multiple;
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, pieces};

pub const WIDEST_BLOCK: usize = 8;
/// Each thread's result is added to the rest, which must not take as long as making it.
const COLUMNS_PER_THREAD: usize = 128;

pub fn threads(job: &Job, size: usize) -> usize {
    job.threads_for(size * size * 2 * WIDEST_BLOCK).min(size.div_ceil(COLUMNS_PER_THREAD))
}

/// `None` as soon as the direct method looks cheaper.
pub fn leading(
    job: &Job,
    matrix: &DMatrix<f64>,
    goal: &Goal,
    random: &mut fastrand::Rng,
) -> Result<Option<Eigen>> {
    let size = matrix.nrows();
    let costs = cost::Product::of_formed(job, size);
    let block_size = goal.block(size, costs);
    let operator = lanczos::Operator {
        size,
        block_size,
        cost: costs.with(block_size),
        apply: &|block| product(job, matrix, &block),
    };
    let direct = |count| cost::dense_on(job, size, count);
    lanczos::leading(job, &operator, goal, &Eigen::none(size), &direct, random)
}

/// `matrix * block`, reading each cell below the diagonal once for both of its places.
fn product(job: &Job, matrix: &DMatrix<f64>, block: &DMatrix<f64>) -> Result<DMatrix<f64>> {
    const BAND: usize = 16;
    let ((size, count), threads) = (block.shape(), threads(job, matrix.nrows()));
    let (cells, vectors) = (columns(matrix.as_slice(), size), columns(block.as_slice(), size));
    // Equal areas of the triangle.
    let edge = |part: usize| size - (size * size * (threads - part) / threads).isqrt();
    let mut parts = job.map(threads, 0..threads, |part| {
        let mut total = zero_matrix(size, count)?;
        let out = total.as_mut_slice();
        for band in pieces(edge(part)..edge(part + 1), BAND) {
            let (down, below) = (band.start..size, band.end..size);
            let next = band.end..size.min(band.end + BAND);
            let work = 2 * count * band.len() * down.len();
            let mut ahead = if next.is_empty() {
                Ahead::default()
            } else {
                cells.part(below.clone(), next).ahead().over(work)
            };
            let lines = Some(cells.part(down.clone(), band.clone()));
            add_dots(
                (&mut out[band.start..], size),
                vectors.part(down, 0..count),
                lines,
                &mut ahead,
            );
            // The same cells stand for their mirror images.
            let weights = vectors.part(band.clone(), 0..count).transpose();
            add_combinations(
                (&mut out[band.end..], size),
                weights,
                cells.part(below, band),
                &mut ahead,
            );
        }
        job.advance(0).map(|()| total)
    })?;
    let mut total = parts.swap_remove(0);
    parts.iter().for_each(|part| add_multiple(total.as_mut_slice(), 1.0, part.as_slice()));
    Ok(total)
}
