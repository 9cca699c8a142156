//! Centring columns that lie whole in a panel, for which no mean needs to be guessed.

use super::{Panel, Real};

/// Columns that are taken side by side. A panel has room for a multiple of them.
pub const GROUP: usize = 32;

type Lanes<T> = [T; GROUP];

/// Of the cells present. All is zero for a column that has none.
pub struct Centred<T> {
    pub count: Lanes<T>,
    /// The mean is the sum of the two.
    pub mean: [Lanes<T>; 2],
    pub squares: Lanes<T>,
    pub min: Lanes<T>,
    pub max: Lanes<T>,
}

#[inline(always)]
fn rows<T: Real>(panel: &mut Panel<T>, first: usize) -> impl Iterator<Item = &mut Lanes<T>> {
    let (count, width) = (panel.rows(), panel.width());
    let rows = panel.at_mut(0, first).chunks_mut(width).take(count);
    rows.map(|row| row.first_chunk_mut().expect("the panel has room"))
}

/// In two levels: a column with few distinct values rounds the same way again and again.
#[inline(always)]
fn sum_over_rows<T: Real>(
    panel: &mut Panel<T>,
    first: usize,
    terms: impl Fn(&mut Lanes<T>) -> Lanes<T>,
) -> Lanes<T> {
    const RUN: usize = 32;
    let (mut total, runs) = ([T::zero(); GROUP], panel.rows().div_ceil(RUN));
    let mut rows = rows(panel, first);
    for _ in 0..runs {
        let mut sum = [T::zero(); GROUP];
        for row in rows.by_ref().take(RUN) {
            let terms = terms(row);
            for i in 0..GROUP {
                sum[i] += terms[i];
            }
        }
        for i in 0..GROUP {
            total[i] += sum[i];
        }
    }
    total
}

/// Centres the group of columns from `first` on, with zero for each missing cell. Unless there
/// `MAY_BE_GAPS`, such a cell stays NaN.
#[inline(always)]
#[allow(clippy::needless_range_loop)] // Indexed lanes are what the compiler vectorises.
pub fn centre<T: Real, const MAY_BE_GAPS: bool>(panel: &mut Panel<T>, first: usize) -> Centred<T> {
    let zero = T::zero();
    let present = |cell: T, value: T| if MAY_BE_GAPS && cell.is_nan() { zero } else { value };
    let counted = if MAY_BE_GAPS { zero } else { T::narrow(panel.rows() as f64) };
    let (mut count, mut mean) = ([counted; GROUP], [zero; GROUP]);
    let (mut min, mut max) = ([T::infinity(); GROUP], [T::neg_infinity(); GROUP]);
    for row in rows(panel, first) {
        let row = *row;
        for i in 0..GROUP {
            if MAY_BE_GAPS {
                count[i] += present(row[i], T::one());
            }
            mean[i] += present(row[i], row[i]);
            min[i] = if row[i] < min[i] { row[i] } else { min[i] };
            max[i] = if row[i] > max[i] { row[i] } else { max[i] };
        }
    }
    let mut share = [zero; GROUP];
    for i in 0..GROUP {
        let if_any = |value: T| if count[i] > zero { value } else { zero };
        (min[i], max[i], share[i]) = (if_any(min[i]), if_any(max[i]), if_any(count[i].recip()));
        mean[i] = if min[i] < max[i] { mean[i] * share[i] } else { min[i] };
    }
    let mut residual = sum_over_rows(
        panel,
        first,
        #[inline(always)]
        |row| {
            let (row, mut terms) = (*row, [zero; GROUP]);
            for i in 0..GROUP {
                terms[i] = present(row[i], row[i] - mean[i]);
            }
            terms
        },
    );
    for i in 0..GROUP {
        residual[i] = residual[i] * share[i];
    }
    let squares = sum_over_rows(
        panel,
        first,
        #[inline(always)]
        |slots| {
            let mut row = *slots;
            for i in 0..GROUP {
                row[i] = present(row[i], row[i] - mean[i] - residual[i]);
            }
            *slots = row;
            for i in 0..GROUP {
                row[i] = row[i] * row[i];
            }
            row
        },
    );
    Centred { count, mean: [mean, residual], squares, min, max }
}

#[inline(always)]
pub fn multiply<T: Real>(panel: &mut Panel<T>, first: usize, factors: Lanes<T>) {
    for row in rows(panel, first) {
        for (cell, factor) in row.iter_mut().zip(factors) {
            *cell = *cell * factor;
        }
    }
}
