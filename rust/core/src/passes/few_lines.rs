//! The Gram matrix of a few long lines, such as the columns of most data frames.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nalgebra::DMatrix;

use super::sum::Sum;
use crate::Result;
use crate::algebra::{mirror_upper, view_mut};
use crate::data::{Data, View};
use crate::kernel::Panel;
use crate::kernel::lines::add_dots;
use crate::kernel::sizes::{FEW_LINES, READ_COST, run_of_few_lines};
use crate::kernel::summary::{LineSummariser, Summary};
use crate::runtime::memory::zero_matrix;
use crate::runtime::{Job, parts, pieces};

/// Whether the columns are such lines. Taking their products spares a transposition.
pub fn has_few_lines(data: &dyn Data) -> bool {
    !data.lines_are_rows() && data.shape().1 <= FEW_LINES
}

/// With the sums and extremes of the columns. `None` if a cell is not finite.
pub fn gram_of_few_lines(
    job: &Job,
    view: View<f64>,
) -> Result<Option<(DMatrix<f64>, Vec<Summary>)>> {
    let (size, spoiled) = (view.columns, AtomicBool::new(false));
    let work_per_row = size * (size / 2 + READ_COST);
    let threads = job.threads_for(view.rows.saturating_mul(work_per_row));
    job.begin("covariance", view.rows);
    let shares = job.map(threads, parts(view.rows, threads, 8), |rows| {
        let run = run_of_few_lines(size).min(rows.len());
        let (mut reader, mut pace) = (view.packing_reader(run, size)?, job.pace(work_per_row));
        let mut sum = Sum::new(Panel::row_major(size, size)?);
        let mut summariser = LineSummariser::new(size);
        for panel in pieces(rows.clone(), run).take_while(|_| !spoiled.load(Relaxed)) {
            let lines = reader.read(panel.clone(), 0..size);
            summariser.add_complete(lines);
            if !summariser.sums_are_finite() {
                spoiled.store(true, Relaxed);
            }
            let work = panel.len() * size * (size + 2) / 2;
            let mut ahead = view.ahead_of(&panel, &(0..size), rows.end, work, 0);
            add_dots(sum.next_term()?.sums(), lines, None, &mut ahead);
            pace.advance(panel.len())?;
        }
        Ok((sum, summariser))
    })?;
    let (mut gram, mut summaries) = (zero_matrix(size, size)?, vec![Summary::EMPTY; size]);
    for (sum, summariser) in &shares {
        sum.add_transpose_to(view_mut(&mut gram));
        summaries.iter_mut().zip(summariser.summaries()).for_each(|(all, share)| all.merge(&share));
    }
    mirror_upper(job, &mut gram)?;
    Ok((!spoiled.into_inner()).then_some((gram, summaries)))
}
