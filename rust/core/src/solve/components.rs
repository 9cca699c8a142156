//! From any route's eigenpairs to components: on the side of the columns, orthonormal, with
//! the null ones marked and completed, and with their signs fixed.

use fastrand::Rng;
use nalgebra::DMatrix;

use super::from_rows::FromRows;
use super::nulls::{complete, mark_rounding_as_null};
use super::routes::{Found, Problem};
use super::table::Summand;
use crate::Result;
use crate::algebra::first_columns;
use crate::data::{Data, Precision, Side};
use crate::eigen::Eigen;

/// A component is null if its variance is at most this share of the largest.
const NULL: f64 = 5e-13 * 5e-13;

/// How near in magnitude two entries of a component must be to count as tied.
pub fn tie(precision: Precision) -> f64 {
    if precision == Precision::Single { 1e-5 } else { 1e-9 }
}

/// The components, and the rows' scores if the route gives them to the promised accuracy.
pub fn finish(
    problem: &Problem,
    found: Found,
    random: &mut Rng,
) -> Result<(Eigen, Option<DMatrix<f64>>)> {
    let Problem { job, table, scaled, .. } = *problem;
    let (Eigen { mut values, vectors }, precision) = (found.pairs, table.precision());
    let largest = values.first().copied().unwrap_or_default();
    values.retain(|&value| value > NULL * largest);
    let real = values.len();
    let count = problem.settings.keep.count(scaled.rows.min(table.width()), real);
    let (vectors, mut scores) = (first_columns(vectors, real), None);
    let vectors = if problem.plan.side == Side::Columns {
        scaled.widen(vectors, count)?
    } else {
        let from_rows = FromRows::new(problem, &values, found.arithmetic);
        let components = from_rows.components(&vectors, count, random)?;
        let known = from_rows.scores(&vectors, &components, random)?;
        scores = known.map(|known| known.resize_horizontally(count, 0.0) / scaled.unit);
        components
    };
    let mut components = complete(job, scaled, Eigen { values, vectors }, random)?;
    if precision == Precision::Single {
        mark_rounding_as_null(&mut components, scaled);
        // That may have changed their order.
        scores = scores.filter(|_| !components.values[..real].contains(&0.0));
    }
    for flipped in components.fix_signs(job, tie(precision))? {
        scores.iter_mut().for_each(|scores| scores.column_mut(flipped).apply(|it| *it = 0.0 - *it));
    }
    Ok((components, scores))
}

/// The sum of the eigenvalues that are not among `components`.
pub fn unexplained(problem: &Problem, components: &Eigen, arithmetic: Precision) -> Result<f64> {
    let (values, trace) = (&components.values, problem.scaled.trace);
    if values.len() >= problem.scaled.rank_limit(problem.settings.centre) || values.contains(&0.0) {
        return Ok(0.0);
    }
    let rest = trace - values.iter().sum::<f64>();
    let mostly_rounding = if arithmetic == Precision::Single { 1e-4 } else { 1e-9 };
    // Measuring visits every cell, which a large sparse matrix cannot afford.
    let Problem { job, table, scaled, .. } = *problem;
    let stored = table.held().and_then(Data::stored);
    let is_affordable =
        stored.is_none_or(|stored| scaled.rows * table.width() < 100 * stored + 1_000_000_000);
    if rest > mostly_rounding * trace || !is_affordable {
        return Ok(rest.max(0.0));
    }
    let basis = components.vectors.clone();
    let rest = table.sum(job, Summand::Residual, &scaled.preparation(), Side::Columns, basis)?[0];
    Ok(if rest > NULL * values[0] { rest } else { 0.0 })
}
