//! What lets a scatter matrix follow the means that fill its missing cells, as more rows come.
//!
//! Below, Z holds the deviations from the means, with zeros for the missing cells; N marks those
//! cells with ones, and M the others. Lowering the means by D turns Z into `Z + M D`.

use std::ops::Range;

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use nalgebra::DMatrix;

use super::Columns;
use crate::Result;
use crate::algebra::{row_chunks, view_mut};
use crate::data::{Packer, Side, Source, View};
use crate::kernel::sizes::READ_COST;
use crate::kernel::{Panel, vectorized};
use crate::runtime::memory::{claim, zero_matrix};
use crate::runtime::{Job, parts, pieces};

/// The rows and the columns that are held in cache at a time.
const HEIGHT: usize = 2048;
const WIDTH: usize = 32;
/// Rows whose gaps in one column make one mask.
const MASK: usize = u64::BITS as usize;

#[derive(Clone)]
pub struct Gaps {
    /// `Z' N`
    pub sums: DMatrix<f64>,
    /// `N' N`
    pub counts: DMatrix<f64>,
}

impl Gaps {
    pub(super) fn none(size: usize) -> Result<Self> {
        Ok(Self { sums: zero_matrix(size, size)?, counts: zero_matrix(size, size)? })
    }

    /// `deviations` has NaN for a missing cell.
    pub(super) fn of(job: &Job, deviations: &dyn Source<f64>) -> Result<Self> {
        let view = View::new(deviations, Side::Columns);
        let threads = job.threads_for(view.rows * view.columns * 2 * READ_COST);
        let mut gaps = Self::none(view.columns)?;
        job.begin("missing cells", 0);
        // Threads share out the result if it is large, and else the rows.
        if view.columns > 8 * WIDTH {
            job.map(threads, [&mut gaps.sums, &mut gaps.counts], |matrix| {
                claim(matrix.as_mut_slice());
                Ok(())
            })?;
            gaps.add_rows(job, threads, view, 0..view.rows)?;
            return Ok(gaps);
        }
        let shares = job.map(threads, parts(view.rows, threads, 1), |rows| {
            let mut share = Self::none(view.columns)?;
            share.add_rows(job, 1, view, rows).map(|()| share)
        })?;
        for share in shares {
            gaps.sums += share.sums;
            gaps.counts += share.counts;
        }
        Ok(gaps)
    }

    /// Gaps are few as a rule, so for each column it sums just the rows that lack it.
    fn add_rows(
        &mut self,
        job: &Job,
        threads: usize,
        view: View<f64>,
        rows: Range<usize>,
    ) -> Result<()> {
        for rows in pieces(rows, HEIGHT) {
            let spans = parts(view.columns, threads, WIDTH);
            let places = job.map(threads, spans, |span| places_of(view, &rows, span))?;
            let places: Vec<_> = places.into_iter().flatten().collect();
            let [sums, counts] =
                [&mut self.sums, &mut self.counts].map(|it| row_chunks(view_mut(it), threads));
            job.map(
                threads,
                sums.into_iter().zip(counts),
                |((first, mut sums), (_, mut counts))| {
                    let mut strip = Strip::new(view, rows.len())?;
                    for span in pieces(0..sums.nrows(), WIDTH) {
                        strip.fill(&rows, &(first + span.start..first + span.end));
                        let out = [&mut sums, &mut counts]
                            .map(|it| it.rb_mut().get_mut(span.clone(), ..));
                        vectorized(
                            #[inline(always)]
                            || strip.add_to(&places, out),
                        );
                        job.advance(0)?;
                    }
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    /// With the means of these rows lowered by `shifts`, adds what their scatter matrix gains
    /// to `scatter`, and their gaps to `joint`.
    pub(super) fn add_shifted(
        &self,
        columns: &Columns,
        shifts: &[f64],
        scatter: &mut DMatrix<f64>,
        joint: &mut Self,
    ) {
        let (rows, missing) = (columns.rows as f64, &columns.missing);
        for (j, across) in shifts.iter().enumerate() {
            for (i, down) in shifts.iter().enumerate() {
                let (sum, count) = (self.sums[(i, j)], self.counts[(i, j)]);
                let both_present = rows - missing[i] - missing[j] + count;
                // The columns of Z add up to zero, so `Z' M` is `-Z' N`.
                scatter[(i, j)] +=
                    down * across * both_present - (sum * across + self.sums[(j, i)] * down);
                joint.sums[(i, j)] += sum + down * (missing[j] - count);
                joint.counts[(i, j)] += count;
            }
        }
    }
}

/// For each of these columns, the places among `rows` that lack it.
fn places_of(view: View<f64>, rows: &Range<usize>, columns: Range<usize>) -> Result<Vec<Vec<u16>>> {
    let height = rows.len().min(MASK);
    let (mut packer, mut panel) = (view.packer(height)?, Panel::row_major(height, WIDTH)?);
    let mut places = vec![Vec::new(); columns.len()];
    for piece in pieces(rows.clone(), MASK) {
        for (span, places) in pieces(columns.clone(), WIDTH).zip(places.chunks_mut(WIDTH)) {
            packer.pack(&mut panel, &piece, &span);
            let masks = vectorized(
                #[inline(always)]
                || {
                    let mut masks = [0u64; WIDTH];
                    for bit in 0..piece.len() {
                        for (mask, cell) in masks.iter_mut().zip(&panel.at(bit, 0)[..WIDTH]) {
                            *mask |= if cell.is_nan() { 1 << bit } else { 0 };
                        }
                    }
                    masks
                },
            );
            for (places, mut mask) in places.iter_mut().zip(masks) {
                while mask != 0 {
                    places.push((piece.start - rows.start) as u16 + mask.trailing_zeros() as u16);
                    mask &= mask - 1;
                }
            }
        }
    }
    Ok(places)
}

/// Part of a row of Z, and the same part of N.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Row([f64; WIDTH], [u16; WIDTH]);

impl Row {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        (0..WIDTH).for_each(|i| self.0[i] += other.0[i]);
        (0..WIDTH).for_each(|i| self.1[i] += other.1[i]);
    }
}

/// A few columns of some rows.
struct Strip<'a> {
    packer: Packer<'a, f64>,
    panel: Panel<f64>,
    rows: Vec<Row>,
}

impl<'a> Strip<'a> {
    fn new(view: View<'a, f64>, rows: usize) -> Result<Self> {
        let height = rows.min(MASK);
        let (packer, panel) = (view.packer(height)?, Panel::row_major(height, WIDTH)?);
        Ok(Self { packer, panel, rows: vec![Row::default(); rows] })
    }

    fn fill(&mut self, rows: &Range<usize>, columns: &Range<usize>) {
        for (rows, slots) in pieces(rows.clone(), MASK).zip(self.rows.chunks_mut(MASK)) {
            self.packer.pack(&mut self.panel, &rows, columns);
            vectorized(
                #[inline(always)]
                || {
                    for (row, slot) in slots.iter_mut().enumerate() {
                        let cells: [f64; WIDTH] =
                            *self.panel.at(row, 0).first_chunk().expect("room");
                        (0..WIDTH).for_each(|i| {
                            slot.0[i] = if cells[i].is_nan() { 0.0 } else { cells[i] }
                        });
                        (0..WIDTH).for_each(|i| slot.1[i] = cells[i].is_nan().into());
                    }
                },
            );
        }
    }

    #[inline(always)]
    fn add_to(&self, places: &[Vec<u16>], [mut sums, mut counts]: [MatMut<f64>; 2]) {
        for (column, places) in places.iter().enumerate().filter(|(_, places)| !places.is_empty()) {
            let mut sum = Row::default();
            for &place in places {
                sum.add(&self.rows[usize::from(place)]);
            }
            add_to_column(sums.rb_mut(), column, &sum.0);
            add_to_column(counts.rb_mut(), column, &sum.1);
        }
    }
}

#[inline(always)]
fn add_to_column(matrix: MatMut<f64>, column: usize, terms: &[impl Copy + Into<f64>; WIDTH]) {
    let cells = matrix.col_mut(column).try_as_col_major_mut().expect("contiguous").as_slice_mut();
    cells.iter_mut().zip(terms).for_each(|(cell, &term)| *cell += term.into());
}
