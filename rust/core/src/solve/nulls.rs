//! Null components: which of those found are only rounding, and directions for those not found.

use faer::linalg::matmul::matmul;
use faer::reborrow::IntoConst;
use faer::{Accum, MatMut, Par};
use fastrand::Rng;

use super::scaling::Scaled;
use crate::Result;
use crate::algebra::view_mut;
use crate::eigen::Eigen;
use crate::passes::orthonormalise;
use crate::runtime::Job;

/// A variance under this share of the largest may be the rounding of float32 cells.
const MAYBE_NULL_IN_FLOAT32: f64 = 5e-7 * 5e-7;
/// So many null components are made one at a time.
const FEW_NULLS: usize = 4;

/// Fills the vectors that have no value with null components: first any directions among the
/// varying columns, then the constant columns themselves.
pub fn complete(job: &Job, scaled: &Scaled, pairs: Eigen, random: &mut Rng) -> Result<Eigen> {
    let Eigen { mut values, mut vectors } = pairs;
    let ((size, count), real) = (vectors.shape(), values.len());
    let mixed = count.min(scaled.varying);
    if mixed - real <= FEW_NULLS && 2 * mixed <= scaled.varying {
        (real..mixed).for_each(|index| add_null(scaled, view_mut(&mut vectors), index));
    } else if mixed > real {
        for mut vector in vectors.columns_range_mut(real..mixed).column_iter_mut() {
            scaled.varying_columns().for_each(|row| vector[row] = random.f64() - 0.5);
        }
        orthonormalise(job, &mut vectors.as_mut_slice()[..size * mixed], size, real)?;
    }
    let constant = (0..size).filter(|&column| scaled.factor[column] == 0.0);
    (mixed..count).zip(constant).for_each(|(vector, row)| vectors[(row, vector)] = 1.0);
    values.resize(count, 0.0);
    Ok(Eigen { values, vectors })
}

/// Makes the vector at `index` the part of a column's axis that lies outside those before it.
/// Among twice as many axes as there are vectors, one has at least half of its length there.
fn add_null(scaled: &Scaled, vectors: MatMut<f64>, index: usize) {
    let (earlier, rest) = vectors.split_at_col_mut(index);
    let (earlier, mut vector) = (earlier.into_const(), rest.col_mut(0));
    let within = |axis: usize| earlier.row(axis).squared_norm_l2();
    let axes = scaled.varying_columns().take(2 * index + 1);
    let axis = axes.min_by(|&a, &b| within(a).total_cmp(&within(b))).unwrap_or_default();
    let gain = (1.0 - within(axis)).sqrt().recip();
    vector[axis] = gain;
    matmul(vector, Accum::Add, earlier, earlier.row(axis).transpose(), -gain, Par::Seq);
}

/// Storing data as float32 gives variance to directions that had none. A small column can have
/// real variance far below that of a large column's rounding, so each component is held against
/// the rounding of the columns that it is made of.
pub fn mark_rounding_as_null(components: &mut Eigen, scaled: &Scaled) {
    let threshold = MAYBE_NULL_IN_FLOAT32 * components.values[0];
    let mean_square = |column: usize| {
        scaled.variances[column]
            + ((scaled.means.high[column].abs() + scaled.offset) / scaled.scale[column]).powi(2)
    };
    for (value, vector) in components.values.iter_mut().zip(components.vectors.column_iter()) {
        let along = || {
            scaled
                .varying_columns()
                .map(|column| vector[column].powi(2) * mean_square(column))
                .sum::<f64>()
        };
        if (f64::MIN_POSITIVE..threshold).contains(value)
            && scaled.variance(*value) <= f64::from(f32::EPSILON).powi(2) * along()
        {
            *value = 0.0;
        }
    }
    components.sort();
}
