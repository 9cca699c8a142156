//! Going through very many columns, with a recipe for only a few thousand of them at a time.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::sum::Sum;
use super::weights::axes;
use crate::Result;
use crate::algebra::row_chunks;
use crate::data::{Data, Preparation, Side, Source, View};
use crate::kernel::lines::add_combinations;
use crate::kernel::sizes::{PRODUCT_DEPTH, READ_COST};
use crate::kernel::tile::{Cells, Store, product};
use crate::kernel::write::write_out;
use crate::kernel::{Panel, Real};
use crate::runtime::{Job, pieces};

/// A multiple of the width of most panels that are cut from a span.
const SPAN: usize = 3 * 1024;
/// With no more weights, packing the cells takes as long as multiplying them.
const FEW_WEIGHTS: usize = 32;

type Open<T> = for<'a> fn(&'a dyn Data, &Preparation) -> Option<Box<dyn Source<T> + 'a>>;

/// Prepared data that is opened a span of columns at a time.
pub struct Spans<'a, T> {
    data: &'a dyn Data,
    preparation: Preparation<'a>,
    open: Open<T>,
}

impl<'a> Spans<'a, f64> {
    pub fn double(data: &'a dyn Data, preparation: Preparation<'a>) -> Self {
        Self { data, preparation, open: |data, preparation| Some(data.source(preparation)) }
    }
}

impl<'a> Spans<'a, f32> {
    /// `None` if the data cannot be read as float32.
    pub fn single(data: &'a dyn Data, preparation: Preparation<'a>) -> Option<Self> {
        data.single_source(&preparation.within(0..0))?;
        Some(Self { data, preparation, open: |data, preparation| data.single_source(preparation) })
    }
}

impl<T: Real> Spans<'_, T> {
    pub fn shape(&self) -> (usize, usize) {
        self.data.shape()
    }

    /// Each view may be read within its span only.
    pub fn for_each_span(
        &self,
        columns: Range<usize>,
        mut visit: impl FnMut(View<T>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        pieces(columns, SPAN).try_for_each(|span| {
            let source = (self.open)(self.data, &self.preparation.within(span.clone()));
            visit(View::new(&*source.expect("it opened before"), Side::Columns), span)
        })
    }

    /// Writes `P' * weights`, where P is the prepared data, to `out`.
    pub fn combine_rows(&self, job: &Job, weights: MatRef<f64>, out: MatMut<f64>) -> Result<()> {
        let ((rows, size), count) = (self.shape(), weights.ncols());
        let cells: Vec<T> =
            weights.col_iter().flat_map(|line| line.iter().map(|&cell| T::narrow(cell))).collect();
        let total = |line: &[T]| T::narrow(line.iter().map(|cell| cell.widen()).sum());
        let totals: Vec<T> = cells.chunks(rows).map(total).collect();
        let weights =
            Cells { cells: &cells, lines: count, length: rows, stride: rows, lines_are_rows: true };
        let work_per_column = rows * (count + READ_COST) + count * READ_COST;
        let threads = job.threads_for(size.saturating_mul(work_per_column));
        // Packing rows is quickest within the first cache; columns are best read in long runs.
        let height = rows.min(if count > FEW_WEIGHTS || !self.data.lines_are_rows() {
            PRODUCT_DEPTH
        } else {
            16
        });
        let width = size.min(if count > 8 { 8 } else { 16 } * Panel::<T>::tile_width());
        job.begin("projecting", size);
        job.map(threads, row_chunks(out, threads), |(start, out)| {
            let (mut out, mut pace) = (out.transpose_mut(), job.pace(work_per_column));
            let mut panel = Panel::in_strips(height, width)?;
            let mut sums = Sum::new(Panel::row_major(count, width)?);
            let end = start + out.ncols();
            self.for_each_span(start..end, |view, span| {
                let (mut packer, axes) = (view.packer(height)?, axes(&view));
                let in_place =
                    axes.as_ref().filter(|_| !view.crosses_lines && count <= FEW_WEIGHTS);
                let mut reader = in_place.map(|_| view.reader(height, width)).transpose()?;
                for columns in pieces(span, width) {
                    for piece in pieces(0..rows, height) {
                        let ahead = if piece.end < rows {
                            view.ahead(piece.end..rows.min(piece.end + height), columns.clone())
                        } else {
                            view.ahead(0..height, columns.end..end.min(columns.end + width))
                        };
                        let mut ahead = ahead.over(count * piece.len() * columns.len());
                        let (weights, sums) =
                            (weights.part(0..count, piece.clone()), sums.next_term()?);
                        if let Some(reader) = &mut reader {
                            if piece.start == 0 {
                                sums.reshape(count, columns.len());
                                sums.at_mut(0, 0).fill(T::zero());
                            }
                            let cells = reader.read(piece, columns.clone());
                            add_combinations(sums.sums(), weights, cells, &mut ahead);
                        } else {
                            packer.pack(&mut panel, &piece, &columns);
                            let store =
                                if piece.start == 0 { Store::Replace } else { Store::Add(0) };
                            product(sums, store, weights, &panel, 0, &mut ahead);
                        }
                    }
                    let sums = sums.take_total();
                    if let Some([_, of_columns]) = in_place {
                        for (index, &total) in totals.iter().enumerate() {
                            of_columns.prepare(columns.start, sums.row_mut(index), total);
                        }
                    }
                    let out = out.rb_mut().subcols_mut(columns.start - start, columns.len());
                    write_out(sums, out);
                    pace.advance(columns.len())?;
                }
                Ok(())
            })
        })?;
        Ok(())
    }
}
