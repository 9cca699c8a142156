//! The Lanczos route, which multiplies by the data and forms no matrix.

use fastrand::Rng;
use nalgebra::DMatrix;

use super::plan::aim;
use super::routes::{DOUBLE_NOISE, Problem, SINGLE_NOISE};
use super::table::Summand;
use crate::Result;
use crate::algebra::view;
use crate::data::{Precision, Side};
use crate::eigen::{Eigen, Goal, cost, lanczos};
use crate::passes::Prepared;

impl Problem<'_> {
    /// The pairs that follow those `found`; `None` if forming the matrix would cost less.
    pub(super) fn lanczos(
        &self,
        goal: Goal,
        found: &Eigen,
        random: &mut Rng,
    ) -> Result<Option<Eigen>> {
        // Only the largest components can afford the rounding of centring after the products.
        let is_first = found.values.is_empty();
        let is_single = goal.arithmetic == Precision::Single;
        let (preparation, carried) = if is_first || is_single {
            (self.deferring(), self.scaled.deferrable_centre().unwrap_or_default() + goal.largest)
        } else {
            (self.scaled.preparation(), goal.largest)
        };
        let exact;
        let prepared = match self.table.held() {
            Some(_) if is_first || is_single => Some(self.prepared()?),
            Some(data) => {
                exact = Prepared::new(data, &preparation, Precision::Double)?;
                Some(&exact)
            }
            None => None,
        };
        let goal = self.with_noise(goal, carried, &found.values);
        let widest = prepared.map_or(self.plan.pass.widest, Prepared::block_size);
        let pass = cost::Product { widest, ..self.plan.pass };
        let block_size = goal.block(self.size(), pass);
        let (job, side) = (self.job, self.plan.side);
        let operator = lanczos::Operator {
            size: self.size(),
            block_size,
            cost: pass.with(block_size),
            apply: &|block: DMatrix<f64>| {
                let block = self.widen(block)?;
                let product = match prepared {
                    Some(prepared) => prepared.normal_product(job, side, view(&block))?,
                    None => {
                        self.table.sum(job, Summand::NormalProduct, &preparation, side, block)?
                    }
                };
                Ok(if side == Side::Columns { self.scaled.narrow(product) } else { product })
            },
        };
        let forming = match (is_first, is_single) {
            (true, _) => self.plan.forming,
            (false, false) => self.plan.refining,
            // Giving way now means starting again in float64.
            (false, true) => 2.0 * self.plan.forming,
        };
        let direct = |count| forming + cost::formed(self.job, operator.size, count, goal.aim);
        match lanczos::leading(self.job, &operator, &goal, found, &direct, random)? {
            Some(pairs) if !self.bears_out(&goal, found, &pairs)? => {
                Ok(Some(Eigen::none(operator.size)))
            }
            outcome => Ok(outcome),
        }
    }

    /// The products round in proportion to all that they carry, whatever is taken out later.
    fn with_noise(&self, goal: Goal, carried: f64, found: &[f64]) -> Goal {
        let (rows, columns) = (self.scaled.rows, self.table.width());
        let (noise, rounding) = match goal.arithmetic {
            Precision::Single => (SINGLE_NOISE, 6e-8),
            // Sparse products sum a whole column in one level.
            Precision::Double => {
                ((f64::EPSILON * (rows.max(columns) as f64).sqrt()).max(DOUBLE_NOISE), 4e-15)
            }
        };
        // Float32 leaves the vectors found so far askew, and a little of them in what is left.
        let leak = found.last().filter(|_| goal.arithmetic == Precision::Single);
        Goal {
            noise,
            least_noise: leak.map_or(0.0, |least| (4.0 * noise * goal.largest).powi(2) / least),
            noise_per_singular: rounding * carried.sqrt(),
            aim: aim(self.table.precision()),
            ..goal
        }
    }

    /// Rounding that repeats, as it does on data with few distinct values, is up to 30 times
    /// what `goal` assumes. Where that would break the promise, one float64 pass checks the values.
    fn bears_out(&self, goal: &Goal, earlier: &Eigen, pairs: &Eigen) -> Result<bool> {
        let (values, count) = (&pairs.values, pairs.values.len());
        let wary = Goal {
            noise: 30.0 * goal.noise,
            noise_per_singular: 30.0 * goal.noise_per_singular,
            ..*goal
        };
        let is_not_last = !goal.after(values).is_met();
        if goal.arithmetic == Precision::Double
            || is_not_last
            || (earlier.values.is_empty() && wary.settled(values, count) == count)
        {
            return Ok(true);
        }
        let vectors = [earlier, pairs].map(|it| it.vectors.as_slice()).concat();
        let values = [&earlier.values[..], values].concat();
        let exact =
            self.rayleigh_quotients(&DMatrix::from_vec(self.size(), values.len(), vectors))?;
        Ok(values.iter().zip(exact).all(|(&value, exact)| {
            (value - exact).abs() <= goal.allowed_error(value, values[0]) / 2.0
        }))
    }

    /// In float64.
    fn rayleigh_quotients(&self, vectors: &DMatrix<f64>) -> Result<Vec<f64>> {
        let Some(implicit) = self.held()?.implicit(&self.deferring(), Precision::Double)? else {
            return Ok(self.projected_gram(vectors.clone())?.diagonal().data.into());
        };
        implicit.squared_lengths(self.job, self.plan.side, view(&self.widen(vectors.clone())?))
    }
}
