//! Another matrix, with each row's own mean removed.

use std::ops::Range;

use super::{Data, Means, Precision, READ_AT_ONCE, check_cells, two_sum};
use crate::kernel::sizes::READ_COST;
use crate::kernel::vectorized;
use crate::runtime::memory::zeros;
use crate::runtime::{Job, pieces};
use crate::{Error, Result};

pub struct RowCentred<'a> {
    data: &'a dyn Data,
    /// Goes into missing cells before the rows' means are taken.
    fill: Option<&'a Means>,
    means: Means,
    largest_mean: f64,
}

impl<'a> RowCentred<'a> {
    pub fn new(job: &Job, data: &'a dyn Data, fill: Option<&'a Means>) -> Result<Self> {
        let (rows, columns) = data.shape();
        let mut centred = Self { data, fill, means: Means::zeros(0), largest_mean: 0.0 };
        let mut means = Means { high: zeros(rows)?, low: zeros(rows)? };
        let group = if data.lines_are_rows() { 16 } else { READ_AT_ONCE };
        let tasks = pieces(0..rows, group)
            .zip(means.high.chunks_mut(group).zip(means.low.chunks_mut(group)));
        job.begin("row means", rows);
        job.map(job.threads_for(rows * columns * READ_COST), tasks, |(rows, (high, low))| {
            vectorized(
                #[inline(always)]
                || centred.take_means(rows.clone(), high, low),
            );
            job.advance(rows.len())
        })?;
        if !means.high.iter().all(|mean| mean.is_finite()) {
            check_cells(job, data, fill.is_some())?;
            return Err(Error::ResultOutOfRange);
        }
        centred.largest_mean = means.high.iter().fold(0.0, |most, mean| mean.abs().max(most));
        Ok(Self { means, ..centred })
    }

    #[inline(always)]
    fn take_means(&self, rows: Range<usize>, sums: &mut [f64], errors: &mut [f64]) {
        let columns = self.data.shape().1;
        let (mut high, mut low) = ([0.0; READ_AT_ONCE], [0.0; READ_AT_ONCE]);
        if self.data.lines_are_rows() {
            for (index, row) in rows.enumerate() {
                const CHAINS: usize = 16;
                let (mut chains, mut lost) = ([0.0; CHAINS], [0.0; CHAINS]);
                for span in pieces(0..columns, READ_AT_ONCE) {
                    let (high, low) = (&mut high[..span.len()], &mut low[..span.len()]);
                    self.read_filled(row, span, high, low);
                    for (high, low) in high.chunks(CHAINS).zip(low.chunks(CHAINS)) {
                        add_exactly(&mut chains, &mut lost, high, low);
                    }
                }
                for (high, low) in chains.into_iter().zip(lost) {
                    add_exactly(&mut sums[index..], &mut errors[index..], &[high], &[low]);
                }
            }
        } else {
            let (high, low) = (&mut high[..rows.len()], &mut low[..rows.len()]);
            for column in 0..columns {
                self.read_filled(column, rows.clone(), high, low);
                add_exactly(sums, errors, high, low);
            }
        }
        let count = columns as f64;
        for (sum, error) in sums.iter_mut().zip(errors) {
            let mean = *sum / count;
            (*sum, *error) = two_sum(mean, (mean.mul_add(-count, *sum) + *error) / count);
        }
    }

    fn read_filled(&self, line: usize, span: Range<usize>, high: &mut [f64], low: &mut [f64]) {
        self.data.read(line, span.clone(), high, low);
        let Some(fill) = self.fill else { return };
        for ((along, high), low) in span.zip(high).zip(low) {
            if high.is_nan() {
                let column = if self.data.lines_are_rows() { along } else { line };
                (*high, *low) = (fill.high[column], fill.low[column]);
            }
        }
    }
}

#[inline(always)]
fn add_exactly(sums: &mut [f64], errors: &mut [f64], high: &[f64], low: &[f64]) {
    for (((sum, error), &high), low) in sums.iter_mut().zip(errors).zip(high).zip(low) {
        let (rounded, lost) = two_sum(*sum, high);
        (*sum, *error) = (rounded, *error + (lost + low));
    }
}

impl Data for RowCentred<'_> {
    fn shape(&self) -> (usize, usize) {
        self.data.shape()
    }

    fn precision(&self) -> Precision {
        self.data.precision()
    }

    fn lines_are_rows(&self) -> bool {
        self.data.lines_are_rows()
    }

    fn read(&self, line: usize, span: Range<usize>, high: &mut [f64], low: &mut [f64]) {
        self.read_filled(line, span.clone(), high, low);
        let Means { high: mean, low: residual } = &self.means;
        let lines_are_rows = self.lines_are_rows();
        vectorized(
            #[inline(always)]
            || {
                let subtract = |high: &mut f64, low: &mut f64, mean: f64, residual: f64| {
                    let (rounded, lost) = two_sum(*high, -mean);
                    (*high, *low) = two_sum(rounded, lost + (*low - residual));
                };
                let cells = high.iter_mut().zip(low);
                if lines_are_rows {
                    let (mean, residual) = (mean[line], residual[line]);
                    cells.for_each(|(high, low)| subtract(high, low, mean, residual));
                } else {
                    for ((high, low), (&mean, &residual)) in
                        cells.zip(mean[span.clone()].iter().zip(&residual[span]))
                    {
                        subtract(high, low, mean, residual);
                    }
                }
            },
        );
    }

    fn offset(&self) -> f64 {
        self.largest_mean
    }
}
