//! Floats as text, which Python takes ten times as long to write.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

#[derive(FromPyObject)]
pub enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// Each row of a contiguous array as cells of CSV, in the fewest digits that read back the same.
/// A NaN is an empty cell.
#[pyfunction]
pub fn csv_cells(cells: Floats) -> Vec<String> {
    match cells {
        Floats::Single(cells) => lines(&cells),
        Floats::Double(cells) => lines(&cells),
    }
}

fn lines<T: numpy::Element + ryu::Float + PartialOrd>(cells: &PyReadonlyArray2<T>) -> Vec<String> {
    const LONGEST: usize = 25;
    let (cells, mut digits) = (cells.as_array(), ryu::Buffer::new());
    let lines = cells.rows().into_iter().map(|row| {
        let mut line = String::with_capacity(LONGEST * row.len());
        for cell in row {
            if cell.partial_cmp(cell).is_some() {
                line.push_str(digits.format(*cell));
            }
            line.push(',');
        }
        line.pop();
        line
    });
    lines.collect()
}
