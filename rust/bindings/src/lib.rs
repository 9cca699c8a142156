//! `fastpca._fastpca`: NumPy buffers to views, errors to exceptions, and no arithmetic.

mod allocator;
mod apply;
mod arrays;
mod chunks;
mod fit;
mod input;
mod job;
mod kernel_pca;
mod moments;
mod steps;
mod text;

use pyo3::prelude::*;

#[pymodule(module = "fastpca")]
mod _fastpca {
    use fastpca_core::{Level, runtime};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::apply::{inverse_transform, row_errors, transform};
    #[pymodule_export]
    use crate::chunks::answer;
    #[pymodule_export]
    use crate::fit::{fit, fit_chunks, fit_covariance, fit_moments, fit_transform};
    #[pymodule_export]
    use crate::input::is_canonical;
    #[pymodule_export]
    use crate::kernel_pca::{kernel_fit, kernel_matrix};
    #[pymodule_export]
    use crate::moments::{Moments, batch_moments};
    #[pymodule_export]
    use crate::steps::{center, covariance, symmetric_eigen};
    #[pymodule_export]
    use crate::text::csv_cells;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn simd_levels() -> Vec<&'static str> {
        Level::available().iter().map(|level| level.name).collect()
    }

    #[pyfunction]
    fn simd_level() -> &'static str {
        Level::current().name
    }

    #[pyfunction]
    fn default_threads() -> usize {
        runtime::default_threads()
    }

    #[pyfunction]
    fn set_default_threads(count: usize) {
        runtime::set_default_threads(count);
    }
}
