//! Statistics of each column: from a sample of the rows, and from all of them.

use crate::Result;
use crate::data::{Means, Side, Source, View};
use crate::kernel::sizes::{PANEL_BYTES, PANEL_ROWS, READ_COST, run_of_few_lines};
use crate::kernel::summary::{LineSummariser, Summariser, Summary};
use crate::kernel::{Panel, vectorized};
use crate::runtime::{Job, parts, pieces};

/// For each column, the sampled cell that is nearest to the sample's mean; and whether the
/// sample had a cell that is not finite. A cell, unlike a mean, is subtracted without rounding
/// from integers and from its own copies.
pub fn sample_means(source: &dyn Source<f64>) -> Result<(Means, bool)> {
    const RUNS: usize = 4;
    const WIDTH: usize = 128;
    let view = View::new(source, Side::Columns);
    // Of short data, a larger sample would be much of it.
    let run_rows = (view.rows / 64).clamp(2, 8);
    let mut packer = view.packer(run_rows)?;
    let mut runs = Vec::new();
    for part in parts(view.rows, RUNS, 1) {
        let start = part.start + part.len().saturating_sub(run_rows) / 2;
        runs.push((
            start..part.end.min(start + run_rows),
            Panel::row_major(run_rows, view.columns.min(WIDTH))?,
        ));
    }
    let (mut means, mut incomplete) = (Means::zeros(view.columns), false);
    for (columns, nearest) in pieces(0..view.columns, WIDTH).zip(means.high.chunks_mut(WIDTH)) {
        runs.iter_mut().for_each(|(rows, panel)| packer.pack(panel, rows, &columns));
        let rows =
            || runs.iter().flat_map(|(rows, panel)| (0..rows.len()).map(|row| panel.row(row)));
        vectorized(
            #[inline(always)]
            || {
                let (mut sums, mut counts, mut distances) =
                    ([0.0; WIDTH], [0.0; WIDTH], [f64::MAX; WIDTH]);
                for row in rows() {
                    for ((sum, count), cell) in sums.iter_mut().zip(&mut counts).zip(row) {
                        let finite = cell.abs() < f64::INFINITY;
                        *sum += if finite { *cell } else { 0.0 };
                        *count += if finite { 1.0 } else { 0.0 };
                        incomplete |= !finite;
                    }
                }
                sums.iter_mut()
                    .zip(&counts[..nearest.len()])
                    .for_each(|(sum, count)| *sum /= count);
                for row in rows() {
                    for (((best, least), mean), &cell) in
                        nearest.iter_mut().zip(&mut distances).zip(&sums).zip(row)
                    {
                        let distance = (cell - mean).abs();
                        (*best, *least) =
                            if distance < *least { (cell, distance) } else { (*best, *least) };
                    }
                }
            },
        );
    }
    Ok((means, incomplete))
}

pub fn summarise(job: &Job, source: &dyn Source<f64>) -> Result<Vec<Summary>> {
    const WIDEST: usize = 512;
    let view = View::new(source, Side::Columns);
    let threads = job.threads_for(view.rows * view.columns * READ_COST);
    let along_lines = view.crosses_lines && view.rows >= PANEL_ROWS;
    let (height, width) = match (along_lines, view.crosses_lines) {
        (true, _) => (run_of_few_lines(8), view.columns.min(8)),
        (false, true) => (PANEL_ROWS, view.columns.min(64)),
        (false, false) => {
            let width = view.columns.min(WIDEST);
            ((PANEL_BYTES / 4 / (width * size_of::<f64>())).clamp(16, PANEL_ROWS), width)
        }
    };
    let height = height.min(view.rows);
    let blocks = view.columns.div_ceil(width);
    let row_parts = if blocks < 4 * threads { threads } else { 1 };
    let empty = || vec![Summary::EMPTY; view.columns];
    let mut shares: Vec<_> = parts(view.rows, row_parts, 1).map(|rows| (rows, empty())).collect();
    let tasks = shares.iter_mut().flat_map(|(rows, summaries)| {
        pieces(0..view.columns, width)
            .zip(summaries.chunks_mut(width))
            .zip(std::iter::repeat(rows.clone()))
    });
    job.begin("column statistics", view.rows * blocks);
    job.map(threads, tasks, |((columns, summaries), rows)| {
        let mut pace = job.pace(width * READ_COST);
        let mut record = |found: &mut dyn Iterator<Item = Summary>| {
            summaries.iter_mut().zip(found).for_each(|(slot, summary)| *slot = summary);
        };
        if along_lines {
            let mut reader = view.packing_reader(height, width)?;
            let mut summariser = LineSummariser::new(columns.len());
            for rows in pieces(rows, height) {
                summariser.add(reader.read(rows.clone(), columns.clone()));
                pace.advance(rows.len())?;
            }
            record(&mut summariser.summaries());
        } else {
            let (mut packer, mut panel) = (view.packer(height)?, Panel::row_major(height, width)?);
            let mut summariser = Summariser::new(columns.len())?;
            for rows in pieces(rows, height) {
                packer.pack(&mut panel, &rows, &columns);
                summariser.add(&panel);
                pace.advance(rows.len())?;
            }
            record(&mut summariser.summaries());
        }
        job.check_after(view.rows * width * READ_COST)?;
        Ok(())
    })?;
    let total = shares.into_iter().map(|(_, summaries)| summaries).reduce(|mut total, share| {
        total.iter_mut().zip(&share).for_each(|(total, share)| total.merge(share));
        total
    });
    Ok(total.unwrap_or_default())
}
