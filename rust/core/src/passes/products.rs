//! Products of prepared data with a block of vectors.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use nalgebra::DMatrix;

use super::sum::Sum;
use super::weights::Weights;
use crate::Result;
use crate::algebra::{dot, row_chunks, view_mut};
use crate::data::{Reader, View};
use crate::kernel::sizes::{
    CROSSING_DEPTH, CROSSING_ROWS, MANY_VECTORS, PANEL_BYTES, PANEL_COLUMNS, PANEL_ROWS,
    PRODUCT_DEPTH, READ_COST,
};
use crate::kernel::tile::{Cells, Store, product};
use crate::kernel::write::write_out;
use crate::kernel::{Ahead, Panel, Real};
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, parts, pieces};

/// Changes some rows of a product while they are in cache, given the first one's number.
pub type Finish<'a, T> = &'a (dyn Fn(usize, &mut Panel<T>) + Sync);

/// The rows of a panel that has `columns` columns and is multiplied by `vectors` vectors.
fn panel_rows<T: Real>(view: &View<T>, columns: usize, vectors: usize) -> usize {
    // More rows share each fetch of large weights, and make longer runs of a crossed line.
    let fewest = if view.crosses_lines || vectors.min(columns) > 32 {
        64
    } else if vectors > columns {
        8
    } else if view.deferred().is_some() {
        // With no packed copy to keep in cache, there is room for more.
        32
    } else {
        16
    };
    let most = if view.crosses_lines { CROSSING_ROWS } else { PANEL_ROWS };
    let fitting = PANEL_BYTES * if view.crosses_lines { 2 } else { 1 }
        / (columns.max(vectors) * size_of::<T>());
    let affordable = (128 * PANEL_BYTES / (columns.max(vectors) * size_of::<T>())).max(1);
    (fitting.clamp(fewest, most) / 8 * 8).min(affordable).min(view.rows)
}

/// The columns of a panel, where its rows need not be whole.
fn panel_columns<T>(view: &View<T>, vectors: usize) -> usize {
    let lines = match vectors {
        ..=16 => CROSSING_DEPTH / 2,
        MANY_VECTORS.. => PRODUCT_DEPTH,
        _ => CROSSING_DEPTH,
    };
    view.columns.min(if view.crosses_lines { lines } else { PANEL_COLUMNS })
}

/// One thread's walk down some rows of a view, giving their scores a panel at a time.
struct Scorer<'a, T> {
    weights: &'a Weights<'a, T>,
    reader: Reader<'a, T>,
    scores: Sum<T>,
    height: usize,
    width: usize,
    end: usize,
}

impl<'a, T: Real> Scorer<'a, T> {
    fn new(weights: &'a Weights<T>, width: usize, end: usize) -> Result<Self> {
        let (view, vectors) = (weights.view, weights.panel.columns());
        let height = panel_rows(&view, width, vectors);
        let (reader, scores) = (view.reader(height, width)?, Panel::row_major(height, vectors)?);
        Ok(Self { weights, reader, scores: Sum::new(scores), height, width, end })
    }

    /// The caller goes on to make `more_products` of the same size; the fetching of the next
    /// panel that is left for them is returned.
    fn score(&mut self, rows: &Range<usize>, more_products: usize) -> Result<Ahead> {
        let view = self.weights.view;
        let mut ahead = Ahead::default();
        for columns in pieces(0..view.columns, self.width) {
            let work = rows.len() * columns.len() * self.scores.recent.padded_columns();
            ahead = view.ahead_of(rows, &columns, self.end, work, more_products);
            let store = if columns.start == 0 { Store::Replace } else { Store::Add(0) };
            let cells = self.reader.read(rows.clone(), columns.clone());
            product(
                self.scores.next_term()?,
                store,
                cells,
                &self.weights.panel,
                columns.start,
                &mut ahead,
            );
        }
        self.weights.prepare_scores(rows.start, self.scores.take_total());
        Ok(ahead)
    }
}

/// Writes `view * weights`, after `finish`, to `out`. Returns whether all of it is finite.
pub fn project<T: Real, O: Real>(
    job: &Job,
    weights: &Weights<T>,
    out: MatMut<O>,
    finish: Finish<T>,
) -> Result<bool> {
    job.begin("projecting", out.nrows());
    project_rows(job, weights, 0, out, finish)
}

pub(super) fn project_rows<T: Real, O: Real>(
    job: &Job,
    weights: &Weights<T>,
    first_row: usize,
    out: MatMut<O>,
    finish: Finish<T>,
) -> Result<bool> {
    let (view, vectors) = (weights.view, weights.panel.columns());
    let work_per_row = view.columns * (vectors + READ_COST) + vectors * READ_COST;
    let threads = job.threads_for(out.nrows().saturating_mul(work_per_row));
    let finite = job.map(threads, row_chunks(out, threads), |(start, mut out)| {
        let rows = first_row + start..first_row + start + out.nrows();
        let mut scorer = Scorer::new(weights, panel_columns(&view, vectors), rows.end)?;
        let (mut pace, mut finite) = (job.pace(work_per_row), true);
        for panel in pieces(rows.clone(), scorer.height) {
            scorer.score(&panel, 0)?;
            finish(panel.start, &mut scorer.scores.recent);
            finite &= write_out(
                &scorer.scores.recent,
                out.rb_mut().subrows_mut(panel.start - rows.start, panel.len()),
            );
            pace.advance(panel.len())?;
        }
        Ok(finite)
    })?;
    Ok(!finite.contains(&false))
}

/// Writes the prepared data itself to `out`. Returns whether all of it is finite.
pub fn copy_out<O: Real>(job: &Job, view: View<f64>, out: MatMut<O>) -> Result<bool> {
    let threads = job.threads_for(view.rows * view.columns * 2 * READ_COST);
    // Long runs of each line, and few enough of them to stay in the first-level cache.
    let width = view.columns.min(if view.crosses_lines { 32 } else { PANEL_COLUMNS / 2 });
    let height = (PANEL_BYTES / 4 / (width * size_of::<f64>())).clamp(1, view.rows);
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

/// `view' * view * block`, with both products done while a panel is in cache.
pub(super) fn normal_product<T: Real>(
    job: &Job,
    view: View<T>,
    block: MatRef<f64>,
) -> Result<DMatrix<f64>> {
    let (size, vectors) = block.shape();
    let weights = Weights::new(view, block, |_, _| 1.0)?;
    let work_per_row = size * (2 * vectors + READ_COST);
    let threads = job.threads_for(view.rows * work_per_row);
    // Cells that have to be packed are packed once, as whole rows.
    let in_pieces = view.crosses_lines && view.deferred().is_some();
    let width = if in_pieces { panel_columns(&view, vectors) } else { size };
    let shares = job.map(threads, parts(view.rows, threads, 8), |rows| {
        let (mut scorer, mut pace) =
            (Scorer::new(&weights, width, rows.end)?, job.pace(work_per_row));
        let (mut sum, mut centre_sum) =
            (Sum::new(Panel::row_major(size, vectors)?), Sum::new(Panel::row_major(1, vectors)?));
        for panel in pieces(rows, scorer.height) {
            let mut ahead = scorer.score(&panel, 1)?;
            weights.prepare_return(panel.start, &mut scorer.scores.recent, centre_sum.next_term()?);
            let sum = sum.next_term()?;
            // Backwards, since the last pieces are the likeliest to be in cache still.
            for start in (0..size).step_by(width).rev() {
                let cells = scorer.reader.read(panel.clone(), start..size.min(start + width));
                product(
                    sum,
                    Store::Add(start),
                    cells.transpose(),
                    &scorer.scores.recent,
                    0,
                    &mut ahead,
                );
            }
            pace.advance(panel.len())?;
        }
        Ok((sum, centre_sum))
    })?;
    let (mut total, mut centre_total) = (zero_matrix(vectors, size)?, DMatrix::zeros(vectors, 1));
    for (sum, centre_sum) in &shares {
        sum.add_transpose_to(view_mut(&mut total));
        centre_sum.add_transpose_to(view_mut(&mut centre_total));
    }
    Ok(weights.prepare_sum(&total, centre_total.as_slice()))
}

/// Sums over rows of squared lengths.
#[derive(Clone, Copy, Default)]
pub struct Variation {
    pub total: f64,
    /// Outside the span of the basis.
    pub residual: f64,
}

/// Measures each row's squared distance from the span of the orthonormal `basis`, and writes it
/// to `errors` unless that is empty. The residual is formed explicitly: a difference of squared
/// lengths would lose half the digits of a small one.
pub fn projection_errors(
    job: &Job,
    view: View<f64>,
    basis: MatRef<f64>,
    errors: &mut [f64],
) -> Result<Variation> {
    let (size, vectors) = basis.shape();
    let (forth, back) = (Panel::of(basis, |_, _| 1.0)?, Panel::of(basis.transpose(), |_, _| -1.0)?);
    let work_per_row = size * (2 * vectors + READ_COST);
    let threads = job.threads_for(view.rows.saturating_mul(work_per_row));
    let height = panel_rows(&view, size, vectors);
    let share = view.rows.div_ceil(threads);
    let outputs = errors.chunks_mut(share).chain(std::iter::repeat_with(Default::default));
    job.begin("projecting", view.rows);
    let shares = job.map(threads, pieces(0..view.rows, share).zip(outputs), |(rows, errors)| {
        let (mut packer, mut pace) = (view.packer(height)?, job.pace(work_per_row));
        let (mut panel, mut scores) =
            (Panel::row_major(height, size)?, Panel::row_major(height, vectors)?);
        let (mut sums, mut errors) = (Variation::default(), errors.iter_mut());
        for rows in pieces(rows, height) {
            packer.pack(&mut panel, &rows, &(0..size));
            sums.total += (0..rows.len()).map(|row| squared_length(panel.row(row))).sum::<f64>();
            product(
                &mut scores,
                Store::Replace,
                Cells::of(&panel),
                &forth,
                0,
                &mut Ahead::default(),
            );
            product(&mut panel, Store::Add(0), Cells::of(&scores), &back, 0, &mut Ahead::default());
            for error in (0..rows.len()).map(|row| squared_length(panel.row(row))) {
                sums.residual += error;
                if let Some(slot) = errors.next() {
                    *slot = error;
                }
            }
            pace.advance(rows.len())?;
        }
        Ok(sums)
    })?;
    Ok(Variation {
        total: shares.iter().map(|share| share.total).sum(),
        residual: shares.iter().map(|share| share.residual).sum(),
    })
}

fn squared_length(cells: &[f64]) -> f64 {
    dot(cells, cells)
}
