//! Fitting a model: choose a route, run it, and bring what it found into one form.

mod components;
mod glimpse;
mod plan;
mod routes;
pub(crate) mod scaling;
mod svd;
mod tail;

pub(crate) use components::tie;
use fastrand::Rng;
use nalgebra::DMatrix;
pub(crate) use plan::cheapest_arithmetic;
pub use scaling::Scale;

use self::scaling::Scaled;
use crate::data::{Data, Means, Precision, RowCentred};
use crate::eigen::Eigen;
use crate::eigen::dense::Reduced;
use crate::error::require;
use crate::moments::{Columns, check_rows};
use crate::runtime::Job;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Keep {
    All,
    Count(usize),
    /// At least enough components to reach this share of the variance.
    Share(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Centre {
    Nothing,
    Columns,
    RowsThenColumns,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Covariance,
    Gram,
    Lanczos,
    Full,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub keep: Keep,
    pub centre: Centre,
    pub scale: Scale,
    pub impute: bool,
    /// `None` leaves the choice to the cost model.
    pub route: Option<Route>,
    pub seed: u64,
}

pub struct Model {
    pub centre: Means,
    /// What goes into missing cells, where that is not `centre`.
    pub fill: Option<Means>,
    pub scale: Vec<f64>,
    /// Of the prepared columns.
    pub column_variances: Vec<f64>,
    pub components: Eigen,
    /// The variance of the components that were left out.
    pub unexplained: f64,
    pub route: Route,
    /// Float32 data is often solved to the accuracy of float64.
    pub accuracy: Precision,
}

pub fn fit(job: &Job, data: &dyn Data, settings: &Settings) -> Result<Model> {
    let (rows, columns) = data.shape();
    check_rows(rows)?;
    settings.keep.check(rows.min(columns))?;
    if settings.centre != Centre::RowsThenColumns {
        return fit_columns(job, data, settings);
    }
    let fill =
        settings.impute.then(|| Columns::of(job, data, true)).transpose()?.map(|raw| raw.means);
    let model = fit_columns(job, &RowCentred::new(job, data, fill.as_ref())?, settings)?;
    Ok(Model { fill, ..model })
}

fn fit_columns(job: &Job, data: &dyn Data, settings: &Settings) -> Result<Model> {
    for allowed in [plan::cheapest_arithmetic(data), Precision::Double] {
        let plan = plan::Plan::new(job, data, settings, allowed)?;
        let allowed = plan.arithmetic;
        let (scaled, formed) =
            Scaled::of(job, data, settings, plan.route == Route::Covariance, allowed)?;
        let mut random = Rng::with_seed(settings.seed);
        let problem = routes::Problem::new(job, data, &scaled, settings, plan);
        // Float32 arithmetic resolves only the larger components, and says so by giving nothing.
        if let Some(found) = problem.solve(formed, &mut random)? {
            let (route, accuracy) = (found.route, found.arithmetic);
            let components = components::finish(&problem, found, &mut random)?;
            let unexplained = components::unexplained(&problem, &components, accuracy)?;
            drop(problem);
            return Ok(scaled.into_model(components, unexplained, route, accuracy));
        }
    }
    Err(Error::NoConvergence)
}

/// Fits to a covariance matrix that has been checked to be symmetric. Eigenvalues may be
/// negative by the rounding of its `precision`.
pub fn fit_covariance(
    job: &Job,
    covariance: DMatrix<f64>,
    precision: Precision,
    settings: &Settings,
) -> Result<Model> {
    let size = covariance.nrows();
    settings.keep.check(size)?;
    let indefinite =
        || "the matrix has a negative eigenvalue, so it is no covariance matrix".into();
    let variances = covariance.diagonal();
    let is_possible =
        |i: usize| variances[i] > 0.0 || covariance.column(i).iter().all(|&cell| cell == 0.0);
    require((0..size).all(is_possible), indefinite)?;
    let scaled = Scaled::of_variances(variances.as_slice(), settings.scale)?;
    let matrix = scaled.prepare_scatter(covariance);
    let (mut found, mut unexplained) = (Eigen::none(0), 0.0);
    if !matrix.is_empty() {
        let goal = scaled.goal(settings.keep, matrix.nrows());
        job.begin("eigendecomposition", 0);
        let reduced = Reduced::of(job, matrix)?;
        let mut values = reduced.values(job, |_| false)?;
        let (largest, rounding) =
            (values[0], if precision == Precision::Single { 1e-5 } else { 1e-10 });
        require(values[values.len() - 1] > -rounding * largest, indefinite)?;
        values.retain(|&value| value > 5e-14 * largest);
        unexplained = values
            .drain(goal.count(&values).unwrap_or(values.len())..)
            .fold(0.0, |sum, value| sum + value);
        found = Eigen { vectors: reduced.vectors(job, &values)?, values };
    }
    let count = settings.keep.count(size, found.values.len());
    let vectors = scaled.widen(found.vectors, count)?;
    let mut random = Rng::with_seed(settings.seed);
    let mut components =
        components::complete(job, &scaled, Eigen { vectors, ..found }, &mut random)?;
    components.fix_signs(components::tie(precision));
    Ok(scaled.into_model(components, unexplained, Route::Covariance, precision))
}

impl Keep {
    fn check(self, most: usize) -> Result<()> {
        match self {
            Self::Count(count) => require((1..=most).contains(&count), || {
                format!(
                    "n_components={count} must be between 1 and min(n_samples, n_features)={most}"
                )
            }),
            Self::Share(share) => require(share > 0.0 && share <= 1.0, || {
                format!("n_components={share} is not a share in (0, 1]")
            }),
            Self::All => Ok(()),
        }
    }

    /// How many components to return, out of at `most`, when `found` are more than null.
    fn count(self, most: usize, found: usize) -> usize {
        match self {
            Self::All => most,
            Self::Count(count) => count,
            Self::Share(_) => found.max(1),
        }
    }
}
