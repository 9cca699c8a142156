//! The cost model behind `svd_solver="auto"`, and the memory that each route needs.

use super::glimpse::{self, Glimpse};
use super::{Keep, Route, Settings};
use crate::Result;
use crate::data::{Data, Precision, Side};
use crate::eigen::cost::{self, MULTIPLY_ADD};
use crate::eigen::lanczos::FEWEST_STEPS;
use crate::kernel::sparse::BUNDLE;
use crate::runtime::Job;
use crate::runtime::memory::reserve;

/// Costs for each float64 cell, on one thread: packing it, and both products with a block.
const DENSE_PACKING: f64 = 0.35;
const SPARSE_PACKING: f64 = 1.2;
const DENSE_PASS: f64 = 0.45;
/// Both products of one stored cell of a sparse matrix with a block.
const SPARSE_ENTRY: f64 = 1.0;
/// A matrix that costs this many passes to form is worth a few to see how Lanczos does.
const WORTH_A_TRIAL: f64 = 20.0;
/// Up to this many columns the covariance matrix is small, however few the rows.
const FEW_COLUMNS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub route: Route,
    pub side: Side,
    pub arithmetic: Precision,
    /// The cost of one Lanczos pass over the data.
    pub pass: f64,
    /// The cost of forming the matrix instead; infinite if Lanczos may not give way.
    pub forming: f64,
}

/// Float32 products pay only where arithmetic, not reading, takes the time.
pub fn cheapest_arithmetic(data: &dyn Data) -> Precision {
    let (rows, columns) = data.shape();
    let is_heavy = rows.min(columns) > 32 && rows * columns > 100_000 && data.stored().is_none();
    if is_heavy { data.precision() } else { Precision::Double }
}

/// The residual, as a share of its eigenvalue, at which Lanczos on the data stops: half the promise.
pub fn aim(precision: Precision) -> f64 {
    if precision == Precision::Single { 5e-5 } else { 5e-10 }
}

impl Plan {
    pub fn new(
        job: &Job,
        data: &dyn Data,
        settings: &Settings,
        arithmetic: Precision,
    ) -> Result<Self> {
        let (rows, columns) = data.shape();
        let side = match settings.route {
            Some(Route::Covariance | Route::Full) => Side::Columns,
            Some(Route::Gram) => Side::Rows,
            _ if columns <= rows.max(FEW_COLUMNS) => Side::Columns,
            _ => Side::Rows,
        };
        let costs = Costs::new(job, data, settings.keep, side, arithmetic);
        let route = match settings.route {
            Some(route) => route,
            None if costs.favour_lanczos(job, data, settings)? => Route::Lanczos,
            None => Route::formed_on(side),
        };
        // Float32 may prove too coarse, and then all is done again: it must save more than it risks.
        let saves = route == Route::Lanczos || costs.forming > costs.eigen(job, costs.count);
        let arithmetic = if saves { arithmetic } else { Precision::Double };

        reserve(costs.floats_needed(job, data, route))?;
        let may_give_way = route == Route::Lanczos
            && settings.route.is_none()
            && reserve(costs.floats_needed(job, data, Route::formed_on(side))).is_ok();
        let forming = if may_give_way { costs.forming } else { f64::INFINITY };
        Ok(Self { route, side, arithmetic, pass: costs.pass, forming })
    }
}

struct Costs {
    /// Of the formed matrix, and of Lanczos's vectors.
    size: usize,
    /// A low guess if a share is wanted.
    count: usize,
    block: usize,
    aim: f64,
    pass: f64,
    forming: f64,
    /// What Lanczos pays for statistics that the formed route gets for nothing.
    statistics: f64,
}

impl Costs {
    fn new(job: &Job, data: &dyn Data, keep: Keep, side: Side, arithmetic: Precision) -> Self {
        let (rows, columns) = data.shape();
        let size = if side == Side::Columns { columns } else { rows };
        let count = match keep {
            Keep::Count(count) => count,
            Keep::Share(share) if share < 1.0 => cost::LIKELY_FOR_A_SHARE,
            Keep::Share(_) | Keep::All => rows.min(columns),
        };
        let narrowing = if arithmetic == Precision::Single { 2 } else { 1 };
        let cells = rows as f64 * columns as f64;
        let threads = job.threads_for(cells as usize * 32) as f64;
        let per_cell = |cost: f64| cells * cost / narrowing as f64 / threads;
        let (pass, packing) = match data.stored() {
            Some(entries) => {
                (SPARSE_ENTRY * (entries + 10 * (rows + columns)) as f64 / threads, SPARSE_PACKING)
            }
            // In float32 a block has twice the vectors, so a pass saves on reading alone.
            None => (
                per_cell(if narrowing == 1 { DENSE_PASS } else { 1.5 * DENSE_PASS }),
                DENSE_PACKING,
            ),
        };
        let in_one_pass = side == Side::Columns && data.stored().is_none();
        // Forming a matrix across the lines of the data takes a transposition too.
        let crosses_lines = data.lines_are_rows() != (side == Side::Columns);
        let transposing = if crosses_lines { DENSE_PACKING } else { 0.0 };
        let multiply_add =
            if in_one_pass && data.holds_bytes() { MULTIPLY_ADD / 2.0 } else { MULTIPLY_ADD };
        Self {
            size,
            count,
            block: BUNDLE * narrowing,
            aim: aim(data.precision()),
            pass,
            forming: per_cell(size as f64 / 2.0 * multiply_add + packing + transposing),
            statistics: if in_one_pass { per_cell(packing) } else { 0.0 },
        }
    }

    fn eigen(&self, job: &Job, count: usize) -> f64 {
        cost::formed(job, self.size, count, self.aim)
    }

    fn favour_lanczos(&self, job: &Job, data: &dyn Data, settings: &Settings) -> Result<bool> {
        let wins = |count: usize, steps: f64| {
            let lanczos =
                self.statistics + cost::steps(self.size, self.block, self.pass, 0.0, steps);
            lanczos < self.forming + self.eigen(job, count)
        };
        let usual = |count: usize| cost::usual_steps(count, self.block, self.aim);
        if self.size <= FEW_COLUMNS || !wins(self.count, FEWEST_STEPS as f64) {
            return Ok(false);
        }
        let (rows, columns) = data.shape();
        let usually_wins = wins(self.count, usual(self.count));
        let can_glimpse = data.stored().is_none()
            && rows >= 2 * glimpse::ROWS
            && glimpse::cost(columns) < 0.1 * self.forming;
        if !can_glimpse || (usually_wins && self.forming > WORTH_A_TRIAL * self.pass) {
            return Ok(usually_wins);
        }
        Ok(match glimpse::glimpse(job, data, settings, self.block, self.aim)? {
            Glimpse::Flat => false,
            Glimpse::Unclear => usually_wins && !matches!(settings.keep, Keep::Share(_)),
            Glimpse::Shows { count, steps, smallest } => {
                let steps = steps.min(usual(count));
                // In float32, small components are checked in float64, and tiny ones found again.
                let again = match smallest {
                    _ if self.block == BUNDLE => 0.0,
                    ..3e-3 => steps,
                    ..5e-2 => 2.0,
                    _ => 0.0,
                };
                wins(count, steps + again)
            }
        })
    }

    fn floats_needed(&self, job: &Job, data: &dyn Data, route: Route) -> f64 {
        let (rows, columns) = (data.shape().0 as f64, data.shape().1 as f64);
        let (size, count) = (self.size as f64, self.count as f64);
        let working = match route {
            Route::Covariance | Route::Gram => {
                let by_lanczos = cost::favours_lanczos(job, self.size, self.count, self.aim);
                size * size * if by_lanczos { 2.0 } else { 4.0 }
            }
            Route::Lanczos => {
                let basis = (4.0 * count + 40.0 * self.block as f64).min(size);
                2.0 * size * basis + 5.0 * basis * basis
            }
            Route::Full => 3.0 * rows * columns + 8.0 * rows.min(columns).powi(2),
        };
        working + columns * (count + 16.0)
    }
}

impl Route {
    pub(super) fn formed_on(side: Side) -> Self {
        if side == Side::Columns { Self::Covariance } else { Self::Gram }
    }
}
