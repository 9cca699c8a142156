//! Running the core without the GIL, while Python still sees signals and progress.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use fastpca_core::Error;
use fastpca_core::runtime::{Job, Progress};
use pyo3::exceptions::{PyArithmeticError, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// `(n_jobs, progress)`, where `progress(stage, fraction)` is called now and then.
#[derive(Default, FromPyObject)]
pub struct Runner(Option<isize>, Option<Py<PyAny>>);

impl Runner {
    pub fn run<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Job) -> fastpca_core::Result<R> + Send,
    ) -> PyResult<R> {
        let raised = OnceLock::new();
        let watcher = |Progress { stage, fraction }| {
            let outcome = Python::try_attach(|py| {
                py.check_signals()?;
                self.1
                    .as_ref()
                    .map_or(Ok(()), |progress| progress.call1(py, (stage, fraction)).map(drop))
            });
            outcome.is_some_and(|outcome| outcome.map_err(|error| raised.set(error)).is_ok())
        };
        let result =
            py.detach(|| catch_unwind(AssertUnwindSafe(|| work(&Job::new(self.0, &watcher)))));
        if let Some(error) = raised.into_inner() {
            return Err(error);
        }
        // PyO3's own exception for a panic is not an `Exception`, so it would end a server.
        result
            .map_err(|_| PyRuntimeError::new_err("internal error in fastpca; please report it"))?
            .map_err(exception)
    }
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::OutOfMemory { .. } | Error::NoThreads(_) => PyMemoryError::new_err(message),
        Error::NoConvergence => PyArithmeticError::new_err(message),
        Error::Interrupted => PyRuntimeError::new_err(message),
        Error::Missing { .. }
        | Error::Infinite { .. }
        | Error::ColumnOutOfRange { .. }
        | Error::ResultOutOfRange
        | Error::Invalid(_) => PyValueError::new_err(message),
    }
}
