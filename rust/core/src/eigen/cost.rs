//! What the eigensolvers cost, in nanoseconds of a nominal machine. Only ratios matter.

use crate::kernel::sparse::BUNDLE;
use crate::runtime::Job;

/// One float64 multiply-add in a well-blocked product, on one thread.
pub const MULTIPLY_ADD: f64 = 1.0 / 60.0;

/// A low guess at the count that a share takes, until some values are known.
pub const LIKELY_FOR_A_SHARE: usize = 4;

pub fn dense(size: usize, count: usize) -> f64 {
    let (size, count) = (size as f64, count.min(size) as f64);
    0.022 * size.powi(3) + 6.0 * size.powi(2) + size * count * (12.0 + 0.03 * size)
}

/// A formed matrix times one block.
pub fn formed_product(job: &Job, size: usize) -> f64 {
    0.22 * (size * size) as f64 / job.threads_for(size * size * 16) as f64
}

/// Whether Lanczos is the cheaper method on a formed matrix.
pub fn favours_lanczos(job: &Job, size: usize, count: usize, aim: f64) -> bool {
    formed(job, size, count, aim) < dense(size, count)
}

/// The cheaper method on a formed matrix.
pub fn formed(job: &Job, size: usize, count: usize, aim: f64) -> f64 {
    lanczos(size, BUNDLE, formed_product(job, size), count, aim).min(dense(size, count))
}

/// Steps until `count` pairs converge, if eigenvalues fall as 1/i.
pub fn usual_steps(count: usize, block: usize, aim: f64) -> f64 {
    -0.45 * aim.ln() + 2.4 * count as f64 / block as f64
}

/// The same at the edge of the spectrum of noise, where gaps close as `size^(-2/3)`.
pub fn steps_in_noise(size: usize, count: usize, block: usize, aim: f64) -> f64 {
    -0.2 * aim.ln() * (size as f64).cbrt() + 2.4 * count as f64 / block as f64
}

/// Going on from `done` to `until` steps, with the checks on the way.
pub fn steps(size: usize, block: usize, product: f64, done: f64, until: f64) -> f64 {
    let (size, block) = (size as f64, block as f64);
    let mean_basis = block * (done + until) / 2.0;
    let orthogonalising = size * block * (4.0 * MULTIPLY_ADD * mean_basis + block);
    let basis = (block * until).min(size) as usize;
    (until - done) * (product + orthogonalising) + 1.5 * dense(basis, basis / 2)
}

fn lanczos(size: usize, block: usize, product: f64, count: usize, aim: f64) -> f64 {
    steps(size, block, product, 0.0, usual_steps(count, block, aim))
}

/// The fall of a residual's logarithm in one step, by Chebyshev's bound.
pub fn convergence_rate(values: &[f64], count: usize, block: usize) -> f64 {
    let (wanted, outside) = (values[count - 1], values[count - 1 + block]);
    let gap = (wanted - outside) / (outside - values[values.len() - 1].min(0.0));
    (2.0 * gap.sqrt().asinh()).max(0.01)
}
