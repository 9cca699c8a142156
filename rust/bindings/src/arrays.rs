//! Matrices to NumPy arrays and back.

use fastpca_core::Real;
use fastpca_core::runtime::memory::{result_cells, zero_matrix};
use nalgebra::DMatrix;
use numpy::ndarray::{Array2, Dimension, Ix1, Ix2};
use numpy::{IntoPyArray, PyArray, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::job::exception;

/// Results, as [`Vector`] and [`Matrix`] are arguments.
pub type NewVector<'py> = Bound<'py, PyArray<f64, Ix1>>;
pub type NewMatrix<'py> = Bound<'py, PyArray<f64, Ix2>>;

/// A short list is copied sooner than an owner is made for it.
pub fn vector(py: Python, cells: Vec<f64>) -> NewVector {
    if cells.len() <= 64 { PyArray::from_slice(py, &cells) } else { cells.into_pyarray(py) }
}

/// The transpose, which is the same memory read row by row.
pub fn transposed(py: Python, matrix: DMatrix<f64>) -> Bound<PyArray2<f64>> {
    row_major(py, (matrix.ncols(), matrix.nrows()), matrix.data.into())
}

pub fn transposed_copy<'py>(
    py: Python<'py>,
    matrix: &DMatrix<f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let mut copy = zero_matrix(matrix.nrows(), matrix.ncols()).map_err(exception)?;
    copy.as_mut_slice().copy_from_slice(matrix.as_slice());
    Ok(transposed(py, copy))
}

/// A float64 argument, aligned and stored row by row. One that is not is copied: unpickling, as
/// on a Dask worker, can leave an array at any address.
pub struct Floats<'py, D>(Bound<'py, PyArray<f64, D>>);

pub type Vector<'py> = Floats<'py, Ix1>;
pub type Matrix<'py> = Floats<'py, Ix2>;

impl<'py, D: Dimension> FromPyObject<'_, 'py> for Floats<'py, D> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let array = object.cast::<PyArray<f64, D>>()?.to_owned();
        if array.is_c_contiguous() && array.is_aligned() {
            return Ok(Self(array));
        }
        Ok(Self(array.call_method0("copy")?.cast_into()?))
    }
}

impl<D: Dimension> Floats<'_, D> {
    pub fn cells(&self) -> &[f64] {
        // SAFETY: as with the user's data, nothing may write to the array during the call.
        unsafe { self.0.as_slice() }.expect("it is contiguous and aligned")
    }
}

impl Matrix<'_> {
    pub fn columns(&self) -> usize {
        self.0.shape()[1]
    }

    /// The inverse of [`transposed`].
    pub fn copy_of_transpose(&self) -> PyResult<DMatrix<f64>> {
        let mut matrix = zero_matrix(self.columns(), self.0.shape()[0]).map_err(exception)?;
        matrix.as_mut_slice().copy_from_slice(self.cells());
        Ok(matrix)
    }
}

/// A new row-major array that `fill` has written. It is allocated here because rust-numpy
/// panics when NumPy has no memory.
pub fn filled<T: Real + numpy::Element>(
    py: Python,
    shape: (usize, usize),
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<PyAny>> {
    let mut cells = result_cells(shape.0, shape.1).map_err(exception)?;
    fill(&mut cells)?;
    Ok(row_major(py, shape, cells).into_any())
}

pub fn row_major<T: numpy::Element>(
    py: Python,
    shape: (usize, usize),
    cells: Vec<T>,
) -> Bound<PyArray2<T>> {
    Array2::from_shape_vec(shape, cells).expect("the length is the shape's").into_pyarray(py)
}

/// Runs `$work` on `$input` to fill a new array: float32 for float32 input, else float64.
macro_rules! filled_like {
    ($py:expr, $input:expr, $runner:expr, $width:expr, |$job:ident, $data:ident, $out:ident| $work:expr) => {{
        let shape = ($input.rows(), $width);
        if $input.is_float32() {
            $crate::arrays::filled::<f32>($py, shape, |$out| {
                $input.run($py, $runner, |$job, $data| $work)
            })
        } else {
            $crate::arrays::filled::<f64>($py, shape, |$out| {
                $input.run($py, $runner, |$job, $data| $work)
            })
        }
    }};
}
pub(crate) use filled_like;
