//! Fitting a model.

use std::sync::OnceLock;

use fastpca_core::Real;
use fastpca_core::apply::fitted_scores;
use fastpca_core::data::Precision;
use fastpca_core::solve::{self, Centre, Held, Keep, Model, Route, Scale, Settings};
use fastpca_core::steps::symmetric_copy;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::arrays::{row_major, transposed, vector};
use crate::chunks::Chunked;
use crate::input::Input;
use crate::job::Runner;
use crate::moments::{Moments, precision};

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
        wants_scores: false,
    })
}

/// The fields of Python's `Model`.
fn fields<'py>(
    py: Python<'py>,
    model: Model,
    settings: &Settings,
) -> PyResult<Bound<'py, PyTuple>> {
    let Model { centre, fill, components, .. } = model;
    let fill = settings.impute.then(|| fill.unwrap_or_else(|| centre.clone()));
    let (fill, fill_residual) =
        fill.map(|fill| (vector(py, fill.high), vector(py, fill.low))).unzip();
    let route = ROUTES.iter().find(|entry| entry.1 == Some(model.route)).map(|entry| entry.0);
    let fields = [
        transposed(py, components.vectors).into_any(),
        vector(py, components.values).into_any(),
        vector(py, centre.high).into_any(),
        vector(py, centre.low).into_any(),
        vector(py, model.scale).into_any(),
        fill.into_bound_py_any(py)?,
        fill_residual.into_bound_py_any(py)?,
        (settings.centre == Centre::RowsThenColumns).into_bound_py_any(py)?,
        vector(py, model.column_variances).into_any(),
        model.unexplained.into_bound_py_any(py)?,
        route.into_bound_py_any(py)?,
        (model.accuracy == Precision::Single).into_bound_py_any(py)?,
        model.rows.into_bound_py_any(py)?,
        model.moments.map(Moments).into_bound_py_any(py)?,
    ];
    PyTuple::new(py, fields)
}

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    input: Input,
    options: Options,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let settings = settings(options)?;
    let model =
        input.run(py, &runner, |job, data| solve::fit(job, &Held::AsItIs(data), &settings))?;
    fields(py, model, &settings)
}

/// The model's fields, and the rows' scores.
#[pyfunction]
pub fn fit_transform<'py>(
    py: Python<'py>,
    input: Input,
    options: Options,
    whiten: bool,
    runner: Runner,
) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyAny>)> {
    fn in_type<'py, O: Real + numpy::Element>(
        py: Python<'py>,
        input: &Input,
        settings: &Settings,
        whiten: bool,
        runner: &Runner,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyAny>)> {
        let (scores, model) = input.run(py, runner, |job, data| {
            let model = solve::fit(job, &Held::AsItIs(data), settings)?;
            Ok((fitted_scores::<O>(job, data, &model, settings, whiten)?, model))
        })?;
        let scores = row_major(py, (model.rows, model.components.values.len()), scores);
        Ok((fields(py, model, settings)?, scores.into_any()))
    }
    let run = if input.is_float32() { in_type::<f32> } else { in_type::<f64> };
    run(py, &input, &Settings { wants_scores: true, ..settings(options)? }, whiten, &runner)
}

/// `table` is a function that adds up its blocks' answers, its width, and whether it is float32.
#[pyfunction]
pub fn fit_chunks<'py>(
    py: Python<'py>,
    table: (Py<PyAny>, usize, bool),
    options: Options,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let (settings, raised) = (settings(options)?, OnceLock::new());
    let table = Chunked {
        total: &table.0,
        width: table.1,
        precision: precision(table.2),
        raised: &raised,
        centre_rows: false,
        fill: None,
    };
    let model = runner.run(py, |job| solve::fit(job, &table, &settings));
    fields(py, model.map_err(|error| raised.into_inner().unwrap_or(error))?, &settings)
}

/// The model's last field is `None`: the caller has the moments.
#[pyfunction]
pub fn fit_moments<'py>(
    py: Python<'py>,
    moments: &Moments,
    options: Options,
    runner: Runner,
) -> PyResult<Bound<'py, PyTuple>> {
    let settings = settings(options)?;
    fields(py, runner.run(py, |job| solve::fit_moments(job, &moments.0, &settings))?, &settings)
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
