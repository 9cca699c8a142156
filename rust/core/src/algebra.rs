//! faer's dense algebra on nalgebra's matrices, cut into pieces that threads can share and
//! that a stopped job can skip.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::{householder, matmul::matmul};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};
use nalgebra::DMatrix;

use crate::runtime::{Job, pieces};
use crate::{Error, Result};

pub fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub fn view_mut(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

/// Keeps the first columns, without a copy.
pub fn first_columns(matrix: DMatrix<f64>, count: usize) -> DMatrix<f64> {
    let rows = matrix.nrows();
    let mut cells = Vec::from(matrix.data);
    cells.truncate(rows * count);
    cells.shrink_to_fit();
    DMatrix::from_vec(rows, count, cells)
}

pub fn scratch(need: StackReq) -> Result<MemBuffer> {
    MemBuffer::try_new(need).map_err(|_| Error::OutOfMemory { bytes: need.size_bytes() })
}

/// At most `count` runs of rows, each with the number of its first.
pub fn row_chunks<T>(matrix: MatMut<'_, T>, count: usize) -> Vec<(usize, MatMut<'_, T>)> {
    let mut rest = matrix;
    let mut chunks = Vec::with_capacity(count);
    for rows in crate::runtime::parts(rest.nrows(), count, 8) {
        let (chunk, after) = rest.split_at_row_mut(rows.len());
        chunks.push((rows.start, chunk));
        rest = after;
    }
    chunks
}

/// Calls `change` on runs of the rows of `matrix`, which takes `work` multiply-adds in all.
pub fn for_row_chunks(
    job: &Job,
    matrix: MatMut<f64>,
    work: usize,
    change: impl Fn(usize, MatMut<f64>) -> Result<()> + Sync,
) -> Result<()> {
    const BETWEEN_CHECKS: usize = 1_000_000_000;
    let threads = job.threads_for(work);
    let count = work.div_ceil(BETWEEN_CHECKS).max(1).next_multiple_of(threads);
    job.map(threads, row_chunks(matrix, count), |(start, chunk)| {
        change(start, chunk)?;
        job.advance(0)
    })?;
    Ok(())
}

/// `out (+)= gain * left * right`
pub fn multiply(
    job: &Job,
    out: MatMut<f64>,
    accum: Accum,
    gain: f64,
    left: MatRef<f64>,
    right: MatRef<f64>,
) -> Result<()> {
    let work = left.nrows() * left.ncols() * (right.ncols() + 8);
    for_row_chunks(job, out, work, |start, chunk| {
        let left = left.subrows(start, chunk.nrows());
        matmul(chunk, accum, left, right, gain, Par::Seq);
        Ok(())
    })
}

/// Removes from `vectors` their part in the span of the orthonormal `basis`, and returns it.
pub fn project_out(job: &Job, vectors: MatMut<f64>, basis: MatRef<f64>) -> Result<DMatrix<f64>> {
    let mut parts = crate::runtime::memory::zero_matrix(basis.ncols(), vectors.ncols())?;
    multiply(job, view_mut(&mut parts), Accum::Replace, 1.0, basis.transpose(), vectors.rb())?;
    multiply(job, vectors, Accum::Add, -1.0, basis, view(&parts))?;
    Ok(parts)
}

/// Copies the upper triangle to the lower.
pub fn mirror_upper(job: &Job, matrix: &mut DMatrix<f64>) -> Result<()> {
    const SQUARE: usize = 32;
    let size = matrix.nrows();
    let cells = matrix.as_mut_slice();
    for columns in pieces(0..size, SQUARE) {
        for rows in pieces(columns.start..size, SQUARE) {
            for column in columns.clone() {
                for row in rows.start.max(column + 1)..rows.end {
                    cells[column * size + row] = cells[row * size + column];
                }
            }
        }
        job.advance(0)?;
    }
    Ok(())
}

/// Multiplies `vectors` by an orthogonal matrix that faer has stored as Householder reflections.
pub fn reflect(
    job: &Job,
    vectors: MatMut<f64>,
    reflections: MatRef<f64>,
    factors: MatRef<f64>,
) -> Result<()> {
    let work = vectors.nrows() * vectors.ncols() * reflections.ncols() * 2;
    for_row_chunks(job, vectors.transpose_mut(), work, |_, mut chunk| {
        let need = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
            reflections.nrows(),
            factors.nrows(),
            chunk.nrows(),
        );
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            reflections,
            factors,
            Conj::No,
            chunk.rb_mut().transpose_mut(),
            Par::Seq,
            MemStack::new(&mut scratch(need)?),
        );
        Ok(())
    })
}

pub fn largest_magnitude(values: &[f64]) -> f64 {
    MatRef::from_column_major_slice(values, values.len(), 1).norm_max()
}

/// A power of two that brings `magnitude` near 1. Multiplying by it rounds nothing.
pub fn unit_for(magnitude: f64) -> f64 {
    let leading_bit = f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits());
    if magnitude == 0.0 {
        1.0
    } else {
        leading_bit.clamp(f64::MIN_POSITIVE, f64::MIN_POSITIVE.recip()).recip()
    }
}

pub fn fill_randomly(values: &mut [f64], random: &mut fastrand::Rng) {
    values.fill_with(|| random.f64() - 0.5);
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::RowRef::from_slice(a) * faer::ColRef::from_slice(b)
}
