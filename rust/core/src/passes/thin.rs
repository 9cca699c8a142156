//! Products of prepared data with so few vectors that they would not fill the register tile.
//!
//! The vectors and their scores are held as lines. For the preparation that a view leaves to its
//! products, see [`super::weights`].

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use nalgebra::DMatrix;

use super::sum::Sum;
use super::weights::{Axis, axes};
use crate::Result;
use crate::algebra::{row_chunks, view_mut};
use crate::data::{Reader, View};
use crate::kernel::lines::{add_combinations, add_dots};
use crate::kernel::sizes::{CROSSING_DEPTH, CROSSING_ROWS, PANEL_BYTES, PANEL_ROWS, READ_COST};
use crate::kernel::tile::Cells;
use crate::kernel::write::write_out;
use crate::kernel::{Ahead, Level, Panel, Real};
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, parts, pieces};

/// Whether products with so many `vectors` are faster this way.
pub fn suits<T: Real>(view: &View<T>, vectors: usize) -> bool {
    /// Adding up the lanes of each sum must take less time than the sum does.
    const SHORTEST_LINE: usize = 64;
    /// Packing the vectors for the tile would take as long as multiplying so few rows.
    const FEW_ROWS: usize = 64;
    let wastes_lanes = 2 * vectors <= Level::lanes::<T>();
    if view.crosses_lines {
        wastes_lanes && view.rows >= SHORTEST_LINE
    } else {
        (wastes_lanes || view.rows <= FEW_ROWS) && view.columns >= SHORTEST_LINE
    }
}

/// The right factor.
struct Vectors<'a, T> {
    view: View<'a, T>,
    lines: Panel<T>,
    /// The product of each line with the centres of the view's columns.
    offsets: Vec<T>,
    /// Of the view's rows and columns, if its cells come unprepared.
    axes: Option<[Axis<'a, T>; 2]>,
}

impl<'a, T: Real> Vectors<'a, T> {
    fn new(view: View<'a, T>, matrix: MatRef<f64>, gain: impl Fn(usize) -> f64) -> Result<Self> {
        let (mut lines, axes) = (Panel::row_major(matrix.ncols(), matrix.nrows())?, axes(&view));
        let mut offsets = Vec::new();
        for (index, vector) in matrix.col_iter().enumerate() {
            let line = lines.row_mut(index);
            let cells = vector.try_as_col_major().expect("contiguous").as_slice();
            let gain = gain(index);
            line.iter_mut().zip(cells).for_each(|(slot, cell)| *slot = T::narrow(cell * gain));
            if let Some([_, columns]) = &axes {
                columns.scale(0, line);
                offsets.push(T::narrow(columns.dot(0, line)));
            }
        }
        Ok(Self { view, lines, offsets, axes })
    }

    fn count(&self) -> usize {
        self.lines.rows()
    }

    /// The rows of a panel that is `width` columns wide.
    fn height(&self, width: usize) -> usize {
        let (view, row_bytes) = (&self.view, width * size_of::<T>());
        // Runs of a crossed line must be long, even if the panel then outgrows the cache.
        let rows = if view.crosses_lines {
            (4 * PANEL_BYTES / row_bytes).clamp(2048 / size_of::<T>(), CROSSING_ROWS) / 64 * 64
        } else {
            (PANEL_BYTES / 2 / row_bytes).clamp(8, PANEL_ROWS) / 4 * 4
        };
        rows.min(view.rows).min((128 * PANEL_BYTES / row_bytes).max(1))
    }
}

/// One thread's walk down some rows of a view, giving their scores a panel at a time.
struct Scorer<'a, T> {
    vectors: &'a Vectors<'a, T>,
    reader: Reader<'a, T>,
    /// One line for each vector.
    scores: Sum<T>,
    height: usize,
    width: usize,
    end: usize,
}

impl<'a, T: Real> Scorer<'a, T> {
    fn new(vectors: &'a Vectors<T>, width: usize, end: usize) -> Result<Self> {
        let height = vectors.height(width);
        let scores = Sum::new(Panel::row_major(vectors.count(), height)?);
        Ok(Self {
            vectors,
            reader: vectors.view.reader(height, width)?,
            scores,
            height,
            width,
            end,
        })
    }

    /// The caller goes on to make `more_products` of the same size; the fetching of the next
    /// panel that is left for them is returned.
    fn score(&mut self, rows: &Range<usize>, more_products: usize) -> Result<Ahead> {
        let Vectors { view, lines, offsets, axes } = self.vectors;
        self.scores.recent.reshape(lines.rows(), rows.len());
        self.scores.recent.at_mut(0, 0).fill(T::zero());
        let mut ahead = Ahead::default();
        for columns in pieces(0..view.columns, self.width) {
            let work = rows.len() * columns.len() * lines.rows();
            ahead = view.ahead_of(rows, &columns, self.end, work, more_products);
            let cells = self.reader.read(rows.clone(), columns.clone());
            let vectors = Cells::of(lines).part(0..lines.rows(), columns);
            let out = self.scores.next_term()?.sums();
            if view.crosses_lines {
                add_combinations(out, vectors, cells, &mut ahead);
            } else {
                add_dots(out, vectors, Some(cells), &mut ahead);
            }
        }
        let scores = self.scores.take_total();
        if let Some([of_rows, _]) = axes {
            for (index, &offset) in offsets.iter().enumerate() {
                of_rows.prepare(rows.start, scores.row_mut(index), offset);
            }
        }
        Ok(ahead)
    }
}

/// Writes `view * basis` to `out`, each column times its `gain`. Returns whether all is finite.
pub fn project<T: Real, O: Real>(
    job: &Job,
    view: View<T>,
    basis: MatRef<f64>,
    gain: &[f64],
    out: MatMut<O>,
) -> Result<bool> {
    const LONGEST_RUN: usize = 2048;
    let vectors = Vectors::new(view, basis, |vector| gain[vector])?;
    let work_per_row = view.columns * (vectors.count() + READ_COST) + vectors.count() * READ_COST;
    let threads = job.threads_for(view.rows.saturating_mul(work_per_row));
    let width = view.columns.min(if view.crosses_lines { CROSSING_DEPTH / 2 } else { LONGEST_RUN });
    job.begin("projecting", view.rows);
    let finite = job.map(threads, row_chunks(out, threads), |(start, out)| {
        let (rows, mut out) = (start..start + out.nrows(), out.transpose_mut());
        let mut scorer = Scorer::new(&vectors, width, rows.end)?;
        let (mut pace, mut finite) = (job.pace(work_per_row), true);
        for panel in pieces(rows, scorer.height) {
            scorer.score(&panel, 0)?;
            let out = out.rb_mut().subcols_mut(panel.start - start, panel.len());
            finite &= write_out(&scorer.scores.recent, out);
            pace.advance(panel.len())?;
        }
        Ok(finite)
    })?;
    Ok(!finite.contains(&false))
}

/// `view' * view * block`, with both products done while a panel is in cache.
pub fn normal_product<T: Real>(
    job: &Job,
    view: View<T>,
    block: MatRef<f64>,
) -> Result<DMatrix<f64>> {
    let ((size, count), vectors) = (block.shape(), Vectors::new(view, block, |_| 1.0)?);
    let work_per_row = size * (2 * count + READ_COST / 2);
    let threads = job.threads_for(view.rows * work_per_row);
    // Cells that have to be packed are packed once, as whole rows.
    let in_pieces = view.crosses_lines && vectors.axes.is_some();
    let width = if in_pieces { size.min(CROSSING_DEPTH / 2) } else { size };
    let shares = job.map(threads, parts(view.rows, threads, 8), |rows| {
        let (mut scorer, mut pace) =
            (Scorer::new(&vectors, width, rows.end)?, job.pace(work_per_row));
        let (mut sum, mut centre_sums) =
            (Sum::new(Panel::row_major(count, size)?), vec![0.0; count]);
        for panel in pieces(rows, scorer.height) {
            let mut ahead = scorer.score(&panel, 1)?;
            let scores = &mut scorer.scores.recent;
            if let Some([of_rows, _]) = &vectors.axes {
                for (index, centre_sum) in centre_sums.iter_mut().enumerate() {
                    of_rows.scale(panel.start, scores.row_mut(index));
                    *centre_sum += of_rows.dot(panel.start, scores.row(index));
                }
            }
            let (cells, out) =
                (scorer.reader.read(panel.clone(), 0..size), sum.next_term()?.sums());
            if view.crosses_lines {
                add_dots(out, Cells::of(scores), Some(cells), &mut ahead);
            } else {
                add_combinations(out, Cells::of(scores), cells, &mut ahead);
            }
            pace.advance(panel.len())?;
        }
        Ok((sum, centre_sums))
    })?;
    let mut total = zero_matrix(size, count)?;
    shares.iter().for_each(|(sum, _)| sum.add_transpose_to(view_mut(&mut total)));
    if let Some([_, columns]) = &vectors.axes {
        for (index, line) in total.as_mut_slice().chunks_mut(size).enumerate() {
            columns.prepare(0, line, shares.iter().map(|(_, sums)| sums[index]).sum());
        }
    }
    Ok(total)
}
