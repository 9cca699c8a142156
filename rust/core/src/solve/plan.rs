//! The cost model behind `svd_solver="auto"`, and the memory that each route needs.

use super::{Keep, Route, Settings};
use crate::Result;
use crate::data::{Data, Precision, Side};
use crate::eigen::cost::{self, MULTIPLY_ADD};
use crate::kernel::sparse::BUNDLE;
use crate::runtime::Job;
use crate::runtime::memory::reserve;

/// Costs for each float64 cell, on one thread: packing it, and both products with a block.
const DENSE_PACKING: f64 = 0.35;
const SPARSE_PACKING: f64 = 1.2;
const DENSE_PASS: f64 = 0.45;
/// Both products of one stored cell of a sparse matrix with a block.
const SPARSE_ENTRY: f64 = 1.0;
/// Lanczos is tried even if it looks this much dearer, since a steep spectrum makes it several
/// times cheaper, and a few passes show whether there is one.
const OPTIMISM: f64 = 0.75;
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
        let (size, formed) =
            if side == Side::Columns { (columns, Route::Covariance) } else { (rows, Route::Gram) };
        let count = match settings.keep {
            Keep::Count(count) => count,
            Keep::Share(share) if share < 1.0 => 4,
            Keep::Share(_) | Keep::All => rows.min(columns),
        };

        let narrowing = if arithmetic == Precision::Single { 2 } else { 1 };
        let (block, aim) = (BUNDLE * narrowing, aim(data.precision()));
        let cells = rows as f64 * columns as f64;
        let threads = job.threads_for(cells as usize * 32) as f64;
        let per_cell = |cost: f64| cells * cost / narrowing as f64 / threads;
        let (pass, packing) = match data.stored() {
            Some(entries) => {
                (SPARSE_ENTRY * (entries + 10 * (rows + columns)) as f64 / threads, SPARSE_PACKING)
            }
            None => (per_cell(DENSE_PASS), DENSE_PACKING),
        };
        let forming = per_cell(size as f64 / 2.0 * MULTIPLY_ADD + packing);
        let eigen = cost::formed(job, size, count, aim);
        // Dense data alone gives its statistics and its covariance in one pass.
        let statistics =
            if side == Side::Columns && data.stored().is_none() { per_cell(packing) } else { 0.0 };
        let lanczos = statistics + OPTIMISM * cost::lanczos(size, block, pass, count, aim);
        let prefers_lanczos = lanczos < forming + eigen && size > FEW_COLUMNS;
        let route = settings.route.unwrap_or(if prefers_lanczos { Route::Lanczos } else { formed });
        // Float32 may prove too coarse, and then all is done again: it must save more than that risks.
        let arithmetic =
            if route == Route::Lanczos || forming > eigen { arithmetic } else { Precision::Double };

        let is_dense_solver = eigen >= cost::dense(size, count);
        let (size, count) = (size as f64, count as f64);
        let model = columns as f64 * (count + 24.0);
        let eigen_squares = if is_dense_solver { 4.0 } else { 2.0 };
        let (for_direct, basis) =
            (eigen_squares * size * size, (4.0 * count + 40.0 * block as f64).min(size));
        reserve(
            model
                + match route {
                    Route::Covariance | Route::Gram => for_direct,
                    Route::Lanczos => 2.0 * size * basis + 5.0 * basis * basis,
                    Route::Full => 3.0 * cells + 8.0 * (rows.min(columns) as f64).powi(2),
                },
        )?;
        let can_give_way = route == Route::Lanczos
            && settings.route.is_none()
            && reserve(model + for_direct).is_ok();
        Ok(Self {
            route,
            side,
            arithmetic,
            pass,
            forming: if can_give_way { forming } else { f64::INFINITY },
        })
    }
}
