//! What the eigensolvers cost, in nanoseconds of a nominal machine. Only ratios matter.

use super::lanczos::FEWEST_STEPS;
use super::{formed, reduction};
use crate::kernel::sizes::{CACHE_BYTES, MULTIPLY_ADD};
use crate::runtime::Job;

/// A low guess at the count that a share takes, until some values are known.
pub const LIKELY_FOR_A_SHARE: usize = 4;

/// The direct method on one thread.
pub fn dense(size: usize, count: usize) -> f64 {
    dense_with(1, size, count)
}

/// The direct method on the threads of `job`.
pub fn dense_on(job: &Job, size: usize, count: usize) -> f64 {
    dense_with(reduction::threads(job, size), size, count)
}

fn dense_with(threads: usize, size: usize, count: usize) -> f64 {
    let (size, count) = (size as f64, count.min(size) as f64);
    let shared = 0.018 * size.powi(3) + size * count * (7.0 + 0.03 * size);
    let per_column = if threads == 1 { 300.0 } else { 800.0 };
    shared / threads as f64 + size * (per_column + size)
}

/// What one product with a block costs.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub reading: f64,
    pub per_vector: f64,
    /// The most vectors that a block may have.
    pub widest: usize,
}

impl Product {
    pub fn of_formed(job: &Job, size: usize) -> Self {
        let cells = (size * size) as f64 / formed::threads(job, size) as f64;
        let reading = if size * size * size_of::<f64>() / 2 < CACHE_BYTES { 0.04 } else { 0.09 };
        let per_vector = 0.016 * cells + 2.0 * size as f64;
        Self { reading: reading * cells, per_vector, widest: formed::WIDEST_BLOCK }
    }

    pub fn with(self, block: usize) -> f64 {
        self.reading + self.per_vector * block as f64
    }

    /// The block that finds `count` pairs soonest. Fewer vectors take more steps, but fewer
    /// multiplications in all.
    pub fn best_block(self, size: usize, count: usize, aim: f64) -> usize {
        // With a coarse aim, two values would too often be taken for copies of each other.
        let narrowest = if aim < 1e-8 { 2 } else { 4 };
        let cost =
            |block| steps(size, block, self.with(block), 0.0, usual_steps(count, block, aim));
        let narrower =
            [8, 4, 2].into_iter().filter(|block| (narrowest..self.widest).contains(block));
        let blocks = [self.widest].into_iter().chain(narrower);
        blocks.min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(self.widest)
    }
}

/// Whether Lanczos is the cheaper method on a formed matrix.
pub fn favours_lanczos(job: &Job, size: usize, count: usize, aim: f64) -> bool {
    formed_lanczos(job, size, count, aim) < dense_on(job, size, count)
}

/// The cheaper method on a formed matrix.
pub fn formed(job: &Job, size: usize, count: usize, aim: f64) -> f64 {
    formed_lanczos(job, size, count, aim).min(dense_on(job, size, count))
}

fn formed_lanczos(job: &Job, size: usize, count: usize, aim: f64) -> f64 {
    // So small a matrix is reduced before the first look at the residuals.
    if size <= 4 * FEWEST_STEPS * formed::WIDEST_BLOCK {
        return f64::INFINITY;
    }
    let product = Product::of_formed(job, size);
    let block = product.best_block(size, count, aim);
    steps(size, block, product.with(block), 0.0, usual_steps(count, block, aim))
}

/// Steps until `count` pairs converge, if eigenvalues fall as 1/i.
pub fn usual_steps(count: usize, block: usize, aim: f64) -> f64 {
    -0.45 * aim.ln() * slowness(block) + 2.4 * count as f64 / block as f64
}

/// The same at the edge of the spectrum of noise, where gaps close as `size^(-2/3)`.
pub fn steps_in_noise(size: usize, count: usize, block: usize, aim: f64) -> f64 {
    -0.2 * aim.ln() * slowness(block) * (size as f64).cbrt() + 2.4 * count as f64 / block as f64
}

/// A narrow block leaves a smaller gap to the first value outside it.
fn slowness(block: usize) -> f64 {
    if block < 8 { (8.0 / block as f64).cbrt() } else { 1.0 }
}

/// Going on from `done` to `until` steps, with the checks on the way.
pub fn steps(size: usize, block: usize, product: f64, done: f64, until: f64) -> f64 {
    let basis = ((block as f64 * until) as usize).min(size);
    let mean_basis = block as f64 * (done + until) / 2.0;
    (until - done) * step(size, block, product, mean_basis) + 2.0 * check(basis)
}

/// One product, and making it orthogonal to a `basis` of so many vectors.
pub fn step(size: usize, block: usize, product: f64, basis: f64) -> f64 {
    let passes = (size * block.max(4)) as f64 * (2.5 * MULTIPLY_ADD * basis + block as f64 / 2.0);
    product + passes + 2000.0
}

/// One look at the residuals, which takes every value but few vectors.
pub fn check(basis: usize) -> f64 {
    dense(basis, basis / 2)
}

/// The fall of a residual's logarithm in one step, by Chebyshev's bound.
pub fn convergence_rate(values: &[f64], count: usize, block: usize) -> f64 {
    let (wanted, outside) = (values[count - 1], values[count - 1 + block]);
    let gap = (wanted - outside) / (outside - values[values.len() - 1].min(0.0));
    (2.0 * gap.sqrt().asinh()).max(0.01)
}
