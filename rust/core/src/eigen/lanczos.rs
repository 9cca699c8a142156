//! Block Lanczos: when to look at the residuals, when to stop, and when to give way.

use faer::MatRef;
use fastrand::Rng;
use nalgebra::DMatrix;

use super::krylov::{Krylov, Ritz};
use super::{Eigen, Goal, Wanted, cost};
use crate::algebra::largest_magnitude;
use crate::runtime::Job;
use crate::{Error, Result};

/// With fewer, a small residual may only mean that the start missed an eigenvector.
const FEWEST_STEPS: usize = 3;

pub struct Operator<'a> {
    pub size: usize,
    pub block_size: usize,
    /// Of one product, in the units of [`cost`].
    pub cost: f64,
    pub apply: &'a dyn Fn(MatRef<f64>) -> Result<DMatrix<f64>>,
}

/// The pairs orthogonal to `locked` that `goal` can settle, or `None` as soon as finding them
/// looks dearer than the `alternative`.
pub fn leading(
    job: &Job,
    operator: &Operator,
    goal: &Goal,
    locked: &Eigen,
    alternative: f64,
    random: &mut Rng,
) -> Result<Option<Eigen>> {
    let mut found = Eigen::none(operator.size);
    let mut search = Search { job, operator, alternative, spent: 0.0 };
    loop {
        let krylov = Krylov::new(job, operator, &[locked, &found], random)?;
        let Some((pairs, may_have_copies)) =
            search.converge(krylov, &goal.after(&found.values), random)?
        else {
            return Ok(None);
        };
        found.append(pairs)?;
        if !may_have_copies {
            return Ok(Some(found));
        }
    }
}

struct Search<'a> {
    job: &'a Job<'a>,
    operator: &'a Operator<'a>,
    alternative: f64,
    spent: f64,
}

/// What the Ritz pairs say of the goal.
struct Assessment {
    /// The pairs to wait for and to return.
    keep: usize,
    may_have_copies: bool,
    /// The largest ratio of a residual to its tolerance.
    excess: f64,
}

impl Search<'_> {
    fn converge(
        &mut self,
        mut krylov: Krylov,
        goal: &Goal,
        random: &mut Rng,
    ) -> Result<Option<(Eigen, bool)>> {
        let Operator { size, block_size: block, cost: product, .. } = *self.operator;
        let dimension = krylov.room();
        let (mut steps, mut next_check) = (0, FEWEST_STEPS);
        while steps < 50 * size {
            self.job.begin("Lanczos iteration", 0);
            while steps < next_check && krylov.room() > 0 {
                krylov.step(random)?;
                steps += 1;
            }
            let ritz = krylov.ritz()?;
            let assessment = assess(&ritz, goal, block, krylov.room() == 0);
            if let Some(Assessment { keep, may_have_copies, excess: ..=1.0 }) = assessment {
                self.spent += cost::steps(size, block, product, 0.0, steps as f64);
                return Ok(Some((krylov.pairs(&ritz, keep)?, may_have_copies)));
            }

            let values = &ritz.pairs.values;
            let count = assessment.as_ref().map_or(usize::MAX, |assessment| assessment.keep.max(1));
            let count = count.min(expected_count(values, goal, dimension));
            let done = steps as f64;
            let at_best = match assessment {
                Some(Assessment { excess, .. }) if count + block < values.len() => {
                    done + excess.ln() / convergence_rate(values, count, block)
                }
                _ => cost::usual_steps(count, block, goal.aim).max(done + 1.0),
            };
            let in_noise = reaches_noise(values, count, goal.trace, dimension);
            let likely = if in_noise {
                at_best.max(cost::steps_in_noise(size, count, block, goal.aim))
            } else {
                at_best
            };
            if crate::kernel::sizes::tune("DBG",0)>0 {eprintln!("size {size} steps {steps} len {} count {count} best {at_best:.1} likely {likely:.1} noise {in_noise} cost {:.1} alt {:.1} excess {:?}",krylov.len(),cost::steps(size, block, product, done, likely)/1e6,self.alternative/1e6,assessment.as_ref().map(|a|a.excess));}
let spent = self.spent + cost::steps(size, block, product, 0.0, done);
            if cost::steps(size, block, product, done, likely) > self.alternative
                || spent > 2.0 * self.alternative
            {
                return Ok(None);
            }

            // A check is a dense eigenproblem, so it is made at every step only while it is cheap.
            let affordable = (4.0 * cost::dense(krylov.len()) / product).ceil();
            let wait = (at_best - done).min(affordable).min(done);
            next_check = steps + (wait.ceil() as usize).max(1);
            let capacity = 3 * count + 64 * block;
            if krylov.len() >= capacity && krylov.room() > capacity / 4 {
                krylov.shrink(&ritz, capacity / 2)?;
            }
            next_check = next_check.min(steps + capacity.div_ceil(2 * block));
        }
        Err(Error::NoConvergence)
    }
}

fn assess(ritz: &Ritz, goal: &Goal, block: usize, is_exact: bool) -> Option<Assessment> {
    let values = &ritz.pairs.values;
    let count = goal.count(values).or(is_exact.then_some(values.len()))?;
    let norm = largest_magnitude(values);
    let settled = goal.settled(values, count);
    // A block finds at most its own size in copies of one eigenvalue. If it found that many, the
    // smaller values after them may be in the place of more copies.
    let fills_block = |run: &[f64]| {
        let near = 10.0 * goal.tolerance(run[0], norm);
        run[0] - run[block - 1] <= near && run[0] - values[count - 1] > near / 10.0
    };
    let repeated =
        values[..settled].windows(block).position(fills_block).map(|start| start + block);
    let repeated = repeated.filter(|&end| end < count && !is_exact);
    let keep = repeated.unwrap_or(settled);
    let excess = values.iter().zip(&ritz.residuals).take(keep.max(1)).map(|(&value, &residual)| {
        // Pairs that the search goes on without must be right to rounding.
        let tolerance = goal.tolerance(if keep < count { 0.0 } else { value }, norm);
        if residual <= tolerance { 0.0 } else { residual / tolerance }
    });
    Some(Assessment {
        keep,
        may_have_copies: repeated.is_some(),
        excess: excess.fold(0.0, f64::max),
    })
}

/// The leading Ritz values that are already near their eigenvalues.
fn dependable(values: &[f64]) -> &[f64] {
    &values[..values.len().div_ceil(3)]
}

/// For a sum, extends the values by the power law that makes all add up to the trace.
fn expected_count(values: &[f64], goal: &Goal, dimension: usize) -> usize {
    let Wanted::Sum(wanted) = goal.wanted else { return goal.likely_count() };
    let known = dependable(values);
    if let Some(count) = goal.count(known) {
        return count;
    }
    let (len, last, sum) = (known.len() as f64, known[known.len() - 1], known.iter().sum::<f64>());
    let sum_until = |count: usize, power: f64| sum + last * len * ((count as f64 / len).powf(power) - 1.0) / power;
    let (mut low, mut high) = (-5.0, 1.0001);
    for _ in 0..20 {
        let middle = (low + high) / 2.0;
        *if sum_until(dimension, middle) < goal.trace { &mut low } else { &mut high } = middle;
    }
    (known.len()..goal.limit).find(|&count| sum_until(count, high) >= wanted).unwrap_or(goal.limit)
}

/// Whether the last wanted value is no higher above the mean of the rest than noise can be.
fn reaches_noise(values: &[f64], count: usize, trace: f64, dimension: usize) -> bool {
    let index = count.min(dependable(values).len()) - 1;
    let rest = trace - values[..index].iter().sum::<f64>();
    values[index] < 4.5 * rest / (dimension - index) as f64
}

/// The fall of a residual's logarithm in one step, by Chebyshev's bound.
fn convergence_rate(values: &[f64], count: usize, block: usize) -> f64 {
    let (wanted, outside) = (values[count - 1], values[count - 1 + block]);
    let gap = (wanted - outside) / (outside - values[values.len() - 1].min(0.0));
    (2.0 * gap.sqrt().asinh()).max(0.01)
}
