//! Fitting a model, and using one.

use fastpca_core::apply::Projection;
use fastpca_core::data::{Means, Precision};
use fastpca_core::runtime::memory::{reserve, zeros};
use fastpca_core::solve::{self, Centre, Keep, Model, Route, Scale, Settings};
use fastpca_core::steps::symmetric_copy;
use numpy::{
    IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{filled_like, transposed};
use crate::input::Input;
use crate::job::{Runner, exception};

const CENTRES: [(&str, Centre); 3] =
    [("columns", Centre::Columns), ("none", Centre::Nothing), ("rows", Centre::RowsThenColumns)];
const SCALES: [(&str, Scale); 5] = [
    ("none", Scale::Nothing),
    ("deviation", Scale::Deviation),
    ("range", Scale::Range),
    ("max", Scale::Magnitude),
    ("pareto", Scale::Pareto),
];
const ROUTES: [(&str, Option<Route>); 5] = [
    ("auto", None),
    ("covariance_eigh", Some(Route::Covariance)),
    ("gram", Some(Route::Gram)),
    ("lanczos", Some(Route::Lanczos)),
    ("full", Some(Route::Full)),
];

fn named<T: Copy>(table: &[(&str, T)], name: &str) -> PyResult<T> {
    let entry = table.iter().find(|entry| entry.0 == name);
    entry
        .map(|entry| entry.1)
        .ok_or_else(|| PyValueError::new_err(format!("unknown option {name:?}")))
}

/// `(count, share, centre, scale, impute, route, seed)`
type Options<'a> = (Option<usize>, Option<f64>, &'a str, &'a str, bool, &'a str, u64);

fn settings((count, share, centre, scale, impute, route, seed): Options) -> PyResult<Settings> {
    let keep = count.map(Keep::Count).or(share.map(Keep::Share)).unwrap_or(Keep::All);
    Ok(Settings {
        keep,
        centre: named(&CENTRES, centre)?,
        scale: named(&SCALES, scale)?,
        impute,
        route: named(&ROUTES, route)?,
        seed,
    })
}

/// The fields of Python's `Model`, all but `n_samples`.
fn fields<'py>(
    py: Python<'py>,
    model: Model,
    settings: &Settings,
) -> PyResult<Bound<'py, PyTuple>> {
    let Model { centre, fill, scale, column_variances, components, unexplained, route, accuracy } =
        model;
    let fill = settings.impute.then(|| fill.unwrap_or_else(|| centre.clone()));
    let (fill, fill_residual) =
        fill.map(|fill| (fill.high.into_pyarray(py), fill.low.into_pyarray(py))).unzip();
    (
        transposed(py, components.vectors),
        components.values.into_pyarray(py),
        centre.high.into_pyarray(py),
        centre.low.into_pyarray(py),
        scale.into_pyarray(py),
        fill,
        fill_residual,
        settings.centre == Centre::RowsThenColumns,
        column_variances.into_pyarray(py),
        unexplained,
        ROUTES.iter().find(|entry| entry.1 == Some(route)).map(|entry| entry.0),
        accuracy == Precision::Single,
    )
        .into_pyobject(py)
}

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    input: Input,
    options: Options,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let settings = settings(options)?;
    fields(py, input.run(py, &runner, |job, data| solve::fit(job, data, &settings))?, &settings)
}

#[pyfunction]
pub fn fit_covariance<'py>(
    py: Python<'py>,
    input: Input,
    options: Options,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let settings = settings(options)?;
    let model = input.run(py, &runner, |job, data| {
        solve::fit_covariance(job, symmetric_copy(job, data)?, data.precision(), &settings)
    })?;
    fields(py, model, &settings)
}

type Vector<'py> = PyReadonlyArray1<'py, f64>;

/// The first fields of Python's `Model`.
#[derive(FromPyObject)]
pub struct Fitted<'py>(
    PyReadonlyArray2<'py, f64>,
    Vector<'py>,
    Vector<'py>,
    Vector<'py>,
    Vector<'py>,
    Option<Vector<'py>>,
    Option<Vector<'py>>,
    bool,
);

impl Fitted<'_> {
    fn projection(&self, whiten: bool) -> PyResult<Projection<'_>> {
        let Self(
            components,
            variances,
            mean,
            mean_residual,
            scale,
            fill,
            fill_residual,
            centre_rows,
        ) = self;
        if !components.is_c_contiguous() {
            return Err(PyValueError::new_err("the components must be stored row by row"));
        }
        // Lists as long as a row are allocated infallibly, here and in the core.
        reserve(12.0 * scale.len() as f64).map_err(exception)?;
        let means = |high: &Vector, low: &Vector| {
            PyResult::Ok(Means { high: high.to_vec()?, low: low.to_vec()? })
        };
        Ok(Projection {
            centre: means(mean, mean_residual)?,
            fill: fill
                .as_ref()
                .zip(fill_residual.as_ref())
                .map(|(high, low)| means(high, low))
                .transpose()?,
            centre_rows: *centre_rows,
            scale: scale.as_slice()?,
            components: components.as_slice()?,
            variances: variances.as_slice()?,
            whiten,
        })
    }
}

#[pyfunction]
pub fn transform<'py>(
    py: Python<'py>,
    input: Input,
    model: Fitted,
    whiten: bool,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let projection = model.projection(whiten)?;
    filled_like!(py, input, &runner, projection.variances.len(), |job, data, out| projection
        .transform(job, data, out))
}

#[pyfunction]
pub fn inverse_transform<'py>(
    py: Python<'py>,
    input: Input,
    model: Fitted,
    whiten: bool,
    runner: Runner,
) -> PyResult<Bound<'py, PyAny>> {
    let projection = model.projection(whiten)?;
    filled_like!(py, input, &runner, projection.scale.len(), |job, data, out| projection
        .reconstruct(job, data, out))
}

#[pyfunction]
pub fn row_errors<'py>(
    py: Python<'py>,
    input: Input,
    model: Fitted,
    runner: Runner,
) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
    let projection = model.projection(false)?;
    let mut errors = zeros(input.rows()).map_err(exception)?;
    let total =
        input.run(py, &runner, |job, data| projection.row_errors(job, data, &mut errors))?;
    Ok((errors.into_pyarray(py), total))
}
