//! The scatter matrix and the gaps of a few columns, from one Gram matrix of Z beside N.
//!
//! See [`super::gaps`] for those two. With few columns, it is quicker to multiply all of N than
//! to look for its ones.

use nalgebra::DMatrix;

use super::Gaps;
use crate::Result;
use crate::algebra::{mirror_upper, view_mut};
use crate::data::{Side, Source, View};
use crate::kernel::lines::add_dots;
use crate::kernel::sizes::{FEW_LINES, READ_COST, run_of_few_lines};
use crate::kernel::tile::Cells;
use crate::kernel::{Panel, vectorized};
use crate::passes::Sum;
use crate::runtime::{Job, parts, pieces};

pub const MOST_COLUMNS: usize = FEW_LINES / 2;

/// `deviations` has NaN for a missing cell.
pub fn scatter_and_gaps(job: &Job, deviations: &dyn Source<f64>) -> Result<(DMatrix<f64>, Gaps)> {
    let view = View::new(deviations, Side::Rows);
    let (size, rows) = (view.rows, view.columns);
    let work_per_row = 2 * size * (size + READ_COST);
    let threads = job.threads_for(rows.saturating_mul(work_per_row));
    job.begin("covariance", rows);
    let shares = job.map(threads, parts(rows, threads, 8), |rows| {
        let run = run_of_few_lines(2 * size).min(rows.len());
        let (mut packer, mut lines) = (view.packer(size)?, Panel::row_major(2 * size, run)?);
        let (mut sum, mut pace) =
            (Sum::new(Panel::row_major(2 * size, 2 * size)?), job.pace(work_per_row));
        for piece in pieces(rows.clone(), run) {
            packer.pack(&mut lines, &(0..size), &piece);
            lines.reshape(2 * size, piece.len());
            move_gaps_down(&mut lines);
            let next = piece.end..rows.end.min(piece.end + run);
            let mut ahead = view.ahead(0..size, next).over(2 * size * size * run);
            add_dots(sum.next_term()?.sums(), Cells::of(&lines), None, &mut ahead);
            pace.advance(piece.len())?;
        }
        Ok(sum)
    })?;
    let mut gram = DMatrix::zeros(2 * size, 2 * size);
    shares.iter().for_each(|share| share.add_transpose_to(view_mut(&mut gram)));
    mirror_upper(job, &mut gram)?;
    let block = |corner| gram.view(corner, (size, size)).into_owned();
    Ok((block((0, 0)), Gaps { sums: block((0, size)), counts: block((size, size)) }))
}

/// Turns the first half of the lines into Z, and the second into N.
fn move_gaps_down(lines: &mut Panel<f64>) {
    let (size, (cells, width)) = (lines.rows() / 2, lines.sums());
    let (cells, marks) = cells.split_at_mut(size * width);
    vectorized(
        #[inline(always)]
        || {
            for (cell, mark) in cells.iter_mut().zip(marks) {
                (*cell, *mark) = if cell.is_nan() { (0.0, 1.0) } else { (*cell, 0.0) };
            }
        },
    );
}
