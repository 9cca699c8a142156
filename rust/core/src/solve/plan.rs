//! The cost model behind `svd_solver="auto"`, and the memory that each route needs.

use super::{Keep, Route, Settings};
use crate::Result;
use crate::data::{Data, Precision, Side};
use crate::eigen::cost::{self, MULTIPLY_ADD};
use crate::kernel::sparse::BUNDLE;
use crate::runtime::Job;
use crate::runtime::memory::reserve;

/// Bringing one byte in from memory and preparing it, on one thread.
const READ_BYTE: f64 = 1.0 / 30.0;
/// Both products of one stored cell of a sparse matrix with a block.
const SPARSE_ENTRY: f64 = 1.0;
/// Up to this many columns the covariance matrix is small, however few the rows.
const FEW_COLUMNS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub route: Route,
    pub side: Side,
    /// The cost of one Lanczos pass over the data, and of the route that can take over.
    pub pass: f64,
    pub direct: f64,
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
        let per_cell = |multiply_adds: f64| {
            cells * (multiply_adds * MULTIPLY_ADD + 8.0 * READ_BYTE) / narrowing as f64 / threads
        };
        let pass = match data.stored() {
            Some(entries) => (entries + 10 * (rows + columns)) as f64 * SPARSE_ENTRY / threads,
            None => per_cell(2.0 * block as f64),
        };
        let eigen = cost::lanczos(size, BUNDLE, cost::formed_product(job, size), count, aim)
            .min(cost::dense(size));
        let direct = per_cell(size as f64 / 2.0) + eigen;
        let lanczos = per_cell(0.0).min(pass) + cost::lanczos(size, block, pass, count, aim);
        let prefers_lanczos = lanczos < direct && size > FEW_COLUMNS;
        let route = settings.route.unwrap_or(if prefers_lanczos { Route::Lanczos } else { formed });

        let (size, count) = (size as f64, count as f64);
        let model = columns as f64 * (count + 24.0);
        let eigen_squares = if eigen < cost::dense(size as usize) { 2.0 } else { 5.0 };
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
        Ok(Self { route, side, pass, direct: if can_give_way { direct } else { f64::INFINITY } })
    }
}
