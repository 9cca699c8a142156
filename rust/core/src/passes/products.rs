//! Products of prepared data with a block of vectors.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use nalgebra::DMatrix;

use super::sum::Sum;
use crate::Result;
use crate::algebra::{dot, row_chunks, view_mut};
use crate::data::View;
use crate::kernel::sizes::{PANEL_BYTES, PANEL_COLUMNS, PANEL_ROWS, READ_COST};
use crate::kernel::tile::{add_cross_product, product};
use crate::kernel::{Ahead, Panel, Real, vectorized};
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, parts, pieces};

/// Changes some rows of a product while they are in cache, given the first one's number.
pub type Finish<'a, T> = &'a (dyn Fn(usize, &mut Panel<T>) + Sync);

/// The right-hand factor of a product, each cell times `gain(row, column)`, packed for all panels.
pub fn weights<T: Real>(
    matrix: MatRef<f64>,
    gain: impl Fn(usize, usize) -> f64,
) -> Result<Panel<T>> {
    let mut panel = Panel::in_strips(matrix.nrows(), matrix.ncols())?;
    panel.fill_with(|row, column| T::narrow(matrix[(row, column)] * gain(row, column)));
    Ok(panel)
}

/// The rows of a panel that has `columns` columns and is multiplied by `vectors` vectors.
fn panel_rows<T>(view: &View<T>, columns: usize, vectors: usize) -> usize {
    // More rows share each fetch of large weights, and make longer runs of a crossed line.
    let fewest = if view.crosses_lines || vectors > 32 { 64 } else { 16 };
    let fitting = PANEL_BYTES / (columns * size_of::<T>());
    let affordable = (64 * PANEL_BYTES / (columns.max(vectors) * size_of::<T>())).max(1);
    (fitting.clamp(fewest, PANEL_ROWS) / 8 * 8).min(affordable).min(view.rows)
}

fn next_rows(rows: &Range<usize>, end: usize) -> Range<usize> {
    rows.end..end.min(rows.end + rows.len())
}

/// Writes `view * weights`, after `finish`, to `out`. Returns whether all of it is finite.
pub fn project<T: Real, O: Real>(
    job: &Job,
    view: View<T>,
    weights: &Panel<T>,
    out: MatMut<O>,
    finish: Finish<T>,
) -> Result<bool> {
    job.begin("projecting", view.rows);
    project_rows(job, view, 0, weights, out, finish)
}

pub(super) fn project_rows<T: Real, O: Real>(
    job: &Job,
    view: View<T>,
    first_row: usize,
    weights: &Panel<T>,
    out: MatMut<O>,
    finish: Finish<T>,
) -> Result<bool> {
    let (width, vectors) = (view.columns.min(PANEL_COLUMNS), weights.columns());
    let work_per_row = view.columns * (vectors + READ_COST) + vectors * READ_COST;
    let threads = job.threads_for(out.nrows().saturating_mul(work_per_row));
    let height = panel_rows(&view, width, vectors);
    let finite = job.map(threads, row_chunks(out, threads), |(start, mut out)| {
        let rows = first_row + start..first_row + start + out.nrows();
        let (mut packer, mut pace) = (view.packer(height)?, job.pace(work_per_row));
        let (mut panel, mut scores) =
            (Panel::row_major(height, width)?, Panel::row_major(height, vectors)?);
        let mut finite = true;
        for panel_rows in pieces(rows.clone(), height) {
            for columns in pieces(0..view.columns, width) {
                packer.pack(&mut panel, &panel_rows, &columns);
                let ahead = if columns.end < view.columns {
                    view.ahead(panel_rows.clone(), next_rows(&columns, view.columns))
                } else {
                    view.ahead(next_rows(&panel_rows, rows.end), 0..width)
                };
                let mut ahead = ahead.over(height * columns.len() * scores.padded_columns());
                product(&mut scores, columns.start > 0, &panel, weights, columns, &mut ahead);
            }
            finish(panel_rows.start, &mut scores);
            finite &= write_out(
                &scores,
                out.rb_mut().subrows_mut(panel_rows.start - rows.start, panel_rows.len()),
            );
            pace.advance(panel_rows.len())?;
        }
        Ok(finite)
    })?;
    Ok(!finite.contains(&false))
}

/// Writes the prepared data itself to `out`. Returns whether all of it is finite.
pub fn copy_out<O: Real>(job: &Job, view: View<f64>, out: MatMut<O>) -> Result<bool> {
    let threads = job.threads_for(view.rows * view.columns * 2 * READ_COST);
    let width = view.columns.min(PANEL_COLUMNS);
    let height = panel_rows(&view, width, 0);
    job.begin("centring", view.rows);
    let finite = job.map(threads, row_chunks(out, threads), |(start, mut out)| {
        let (mut packer, mut panel) = (view.packer(height)?, Panel::row_major(height, width)?);
        let mut pace = job.pace(view.columns * READ_COST);
        let mut finite = true;
        for rows in pieces(0..out.nrows(), height) {
            for columns in pieces(0..view.columns, width) {
                packer.pack(&mut panel, &(start + rows.start..start + rows.end), &columns);
                finite &= write_out(&panel, out.rb_mut().get_mut(rows.clone(), columns));
            }
            pace.advance(rows.len())?;
        }
        Ok(finite)
    })?;
    Ok(!finite.contains(&false))
}

/// Returns whether all that it wrote is finite.
fn write_out<T: Real, O: Real>(panel: &Panel<T>, mut out: MatMut<O>) -> bool {
    let (cells, stride) = (panel.at(0, 0), panel.width());
    let mut finite = true;
    vectorized(
        #[inline(always)]
        || {
            let mut write = |slot: &mut O, cell: T| {
                *slot = O::narrow(cell.widen());
                finite &= slot.abs() < O::infinity();
            };
            // Long rows go a row at a time; short ones would spend that time starting loops.
            if out.ncols() >= 8
                && let Some(mut out) = out.rb_mut().try_as_row_major_mut()
            {
                for row in 0..out.nrows() {
                    for (slot, &cell) in out
                        .rb_mut()
                        .row_mut(row)
                        .as_slice_mut()
                        .iter_mut()
                        .zip(&cells[row * stride..])
                    {
                        write(slot, cell);
                    }
                }
            } else {
                for column in 0..out.ncols() {
                    for (row, slot) in out.rb_mut().col_mut(column).iter_mut().enumerate() {
                        write(slot, cells[row * stride + column]);
                    }
                }
            }
        },
    );
    finite
}

/// `view' * view * block`, with both products done while a panel is in cache.
pub(super) fn normal_product<T: Real>(
    job: &Job,
    view: View<T>,
    block: MatRef<f64>,
) -> Result<DMatrix<f64>> {
    let (size, vectors) = block.shape();
    let weights = weights::<T>(block, |_, _| 1.0)?;
    let work_per_row = size * (2 * vectors + READ_COST);
    let threads = job.threads_for(view.rows * work_per_row);
    let height = panel_rows(&view, size, vectors);
    let shares = job.map(threads, parts(view.rows, threads, 1), |rows| {
        let (mut packer, mut pace) = (view.packer(height)?, job.pace(work_per_row));
        let (mut panel, mut scores) =
            (Panel::row_major(height, size)?, Panel::row_major(height, vectors)?);
        let mut sum = Sum::new(Panel::row_major(vectors, size)?);
        for panel_rows in pieces(rows.clone(), height) {
            packer.pack(&mut panel, &panel_rows, &(0..size));
            let mut ahead = view
                .ahead(next_rows(&panel_rows, rows.end), 0..size)
                .over(2 * height * size * vectors);
            product(&mut scores, false, &panel, &weights, 0..size, &mut ahead);
            add_cross_product(sum.next_term()?, &scores, Some(&panel), &mut ahead);
            pace.advance(panel_rows.len())?;
        }
        Ok(sum)
    })?;
    let mut total = zero_matrix(size, vectors)?;
    shares.iter().for_each(|share| share.add_transpose_to(view_mut(&mut total)));
    Ok(total)
}

/// Writes each row's squared distance from the span of the orthonormal `basis`, and returns the
/// sum of the rows' squared lengths. The residual is formed explicitly: a difference of squared
/// lengths would lose half the digits of a small one.
pub fn projection_errors(
    job: &Job,
    view: View<f64>,
    basis: MatRef<f64>,
    errors: &mut [f64],
) -> Result<f64> {
    let (size, vectors) = basis.shape();
    let (forth, back) = (weights(basis, |_, _| 1.0)?, weights(basis.transpose(), |_, _| -1.0)?);
    let work_per_row = size * (2 * vectors + READ_COST);
    let threads = job.threads_for(view.rows.saturating_mul(work_per_row));
    let height = panel_rows(&view, size, vectors);
    let share = view.rows.div_ceil(threads);
    job.begin("projecting", view.rows);
    let totals = job.map(
        threads,
        pieces(0..view.rows, share).zip(errors.chunks_mut(share)),
        |(rows, errors)| {
            let (mut packer, mut pace) = (view.packer(height)?, job.pace(work_per_row));
            let (mut panel, mut scores) =
                (Panel::row_major(height, size)?, Panel::row_major(height, vectors)?);
            let mut total = 0.0;
            for (rows, errors) in pieces(rows, height).zip(errors.chunks_mut(height)) {
                packer.pack(&mut panel, &rows, &(0..size));
                total += (0..rows.len()).map(|row| squared_length(panel.row(row))).sum::<f64>();
                product(&mut scores, false, &panel, &forth, 0..size, &mut Ahead::default());
                product(&mut panel, true, &scores, &back, 0..vectors, &mut Ahead::default());
                for (row, error) in errors.iter_mut().enumerate() {
                    *error = squared_length(panel.row(row));
                }
                pace.advance(rows.len())?;
            }
            Ok(total)
        },
    )?;
    Ok(totals.iter().sum())
}

fn squared_length(cells: &[f64]) -> f64 {
    dot(cells, cells)
}
