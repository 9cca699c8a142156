//! The right factor of a product with a view, and the preparation that the view leaves to it.
//!
//! Data that is read in place comes unprepared. Its view is `(cells - u w') * a b'`, where `u` and
//! `a` are the centres and factors of the view's rows, and `w` and `b` those of its columns. One
//! of the two axes runs over the data's columns; on the other, all are 1.

use faer::MatRef;
use nalgebra::DMatrix;

use crate::Result;
use crate::data::{Side, View};
use crate::kernel::pack::Recipe;
use crate::kernel::sizes::{CROSSING_ROWS, MAX_LANES, TILE_VECTORS};
use crate::kernel::tile::{Cells, Store, product};
use crate::kernel::{Ahead, Panel, Real, vectorized};

pub struct Weights<'a, T> {
    pub(super) view: View<'a, T>,
    pub(super) panel: Panel<T>,
    /// `-w' * panel`, unless that is zero.
    offsets: Option<Panel<T>>,
    ones: Vec<T>,
}

impl<'a, T: Real> Weights<'a, T> {
    /// Each cell of `matrix` times `gain(row, column)`.
    pub fn new(
        view: View<'a, T>,
        matrix: MatRef<f64>,
        gain: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let of_columns = view.deferred().filter(|_| view.side == Side::Columns);
        let mut panel = Panel::<T>::of(matrix, gain)?;
        let mut offsets = vec![0.0; matrix.ncols()];
        for strip in panel.strips().filter(|_| view.deferred().is_some()) {
            let (width, sums) = (panel.width(), &mut offsets[strip.clone()]);
            let rows = panel.at_mut(0, strip.start).chunks_mut(width).take(matrix.nrows());
            vectorized(
                #[inline(always)]
                || {
                    let mut totals = [0.0; TILE_VECTORS * MAX_LANES];
                    for (row, weights) in rows.enumerate() {
                        let (centre, factor) = terms(of_columns, row);
                        for (total, weight) in totals.iter_mut().zip(weights) {
                            *weight = T::narrow(weight.widen() * factor);
                            *total -= centre * weight.widen();
                        }
                    }
                    sums.copy_from_slice(&totals[..sums.len()]);
                },
            );
        }
        let ones = vec![T::one(); view.rows.min(CROSSING_ROWS)];
        Self { view, panel, offsets: None, ones }.with_offsets(&offsets)
    }

    /// Adds `offsets` to each row of the product, in the place of any centring.
    pub fn with_offsets(self, offsets: &[f64]) -> Result<Self> {
        let row = MatRef::from_row_major_slice(offsets, 1, offsets.len());
        let offsets =
            offsets.iter().any(|&offset| offset != 0.0).then(|| Panel::of(row, |_, _| 1.0));
        Ok(Self { offsets: offsets.transpose()?, ..self })
    }

    /// Turns the products of the cells of some rows into those of the view.
    pub(super) fn prepare_scores(&self, first: usize, scores: &mut Panel<T>) {
        if let Some(offsets) = &self.offsets {
            let centres = self.row_centres(first, scores.rows());
            product(scores, Store::Add(0), centres, offsets, 0, &mut Ahead::default());
        }
        self.apply_row_factors(first, scores);
    }

    /// Readies `scores` to be multiplied by the transposed cells, and adds to `centre_sum`
    /// what [`Self::prepare_sum`] needs.
    pub(super) fn prepare_return(
        &self,
        first: usize,
        scores: &mut Panel<T>,
        centre_sum: &mut Panel<T>,
    ) {
        if self.view.deferred().is_some() {
            self.apply_row_factors(first, scores);
            let centres = self.row_centres(first, scores.rows()).transpose();
            product(centre_sum, Store::Add(0), centres, scores, 0, &mut Ahead::default());
        }
    }

    /// From the transpose of the sum of those products to `view' * scores`.
    pub(super) fn prepare_sum(&self, sum: &DMatrix<f64>, centre_sum: &[f64]) -> DMatrix<f64> {
        let of_columns = self.view.deferred().filter(|_| self.view.side == Side::Columns);
        DMatrix::from_fn(sum.ncols(), sum.nrows(), |index, vector| {
            let (centre, factor) = terms(of_columns, index);
            (sum[(vector, index)] - centre * centre_sum[vector]) * factor
        })
    }

    fn of_rows(&self) -> Option<&'a Recipe<T>> {
        self.view.deferred().filter(|_| self.view.side == Side::Rows)
    }

    fn row_centres(&self, first: usize, rows: usize) -> Cells<'_, T> {
        Cells::column(
            &self.of_rows().map_or(&self.ones[..], |recipe| &recipe.shift[first..])[..rows],
        )
    }

    fn apply_row_factors(&self, first: usize, scores: &mut Panel<T>) {
        let Some(recipe) = self.of_rows() else { return };
        let (rows, columns, width) = (scores.rows(), scores.columns(), scores.width());
        for (row, &factor) in
            scores.at_mut(0, 0).chunks_mut(width).zip(&recipe.factor[first..first + rows])
        {
            row[..columns].iter_mut().for_each(|score| *score = *score * factor);
        }
    }
}

/// The centre and the factor at `index`.
#[inline(always)]
fn terms<T: Real>(recipe: Option<&Recipe<T>>, index: usize) -> (f64, f64) {
    recipe.map_or((1.0, 1.0), |recipe| {
        (recipe.shift[index].widen() + recipe.residual[index].widen(), recipe.factor[index].widen())
    })
}

/// The centres and factors along one axis of such a view.
pub(super) struct Axis<'a, T>(Option<&'a Recipe<T>>);

/// Those of the rows and of the columns; `None` if the view comes prepared.
pub(super) fn axes<'a, T: Real>(view: &View<'a, T>) -> Option<[Axis<'a, T>; 2]> {
    let recipe = view.deferred()?;
    Some([Side::Rows, Side::Columns].map(|side| Axis((view.side == side).then_some(recipe))))
}

/// Each method takes the `cells` for the places from `first` on.
impl<T: Real> Axis<'_, T> {
    pub fn scale(&self, first: usize, cells: &mut [T]) {
        let Some(recipe) = self.0 else { return };
        let pairs = cells.iter_mut().zip(&recipe.factor[first - recipe.first..]);
        vectorized(
            #[inline(always)]
            || pairs.for_each(|(cell, &factor)| *cell = *cell * factor),
        );
    }

    /// Subtracts `gain` times the centres, and multiplies by the factors.
    pub fn prepare<C: Real>(&self, first: usize, cells: &mut [C], gain: C) {
        vectorized(
            #[inline(always)]
            || match self.0 {
                None => cells.iter_mut().for_each(|cell| *cell = *cell - gain),
                Some(recipe) => {
                    let terms = centres(recipe, first - recipe.first)
                        .zip(&recipe.factor[first - recipe.first..]);
                    for (cell, (centre, factor)) in cells.iter_mut().zip(terms) {
                        *cell = C::narrow((cell.widen() - gain.widen() * centre) * factor.widen());
                    }
                }
            },
        );
    }

    /// The product with the centres.
    pub fn dot(&self, first: usize, cells: &[T]) -> f64 {
        const LANES: usize = 8;
        let first = first - self.0.map_or(0, |recipe| recipe.first);
        vectorized(
            #[inline(always)]
            || {
                let (mut sums, (groups, rest)) = ([0.0; LANES], cells.as_chunks::<LANES>());
                for (index, cells) in groups.iter().enumerate() {
                    let mut weights = [1.0; LANES];
                    if let Some(recipe) = self.0 {
                        let at = first + index * LANES..first + (index + 1) * LANES;
                        let (shift, residual) = (&recipe.shift[at.clone()], &recipe.residual[at]);
                        (0..LANES)
                            .for_each(|i| weights[i] = shift[i].widen() + residual[i].widen());
                    }
                    (0..LANES).for_each(|i| sums[i] += weights[i] * cells[i].widen());
                }
                let rest = rest.iter().zip(first + groups.len() * LANES..);
                let rest = rest.map(|(cell, at)| cell.widen() * terms(self.0, at).0);
                sums.into_iter().chain(rest).sum()
            },
        )
    }
}

#[inline(always)]
fn centres<T: Real>(recipe: &Recipe<T>, first: usize) -> impl Iterator<Item = f64> {
    let parts = recipe.shift[first..].iter().zip(&recipe.residual[first..]);
    parts.map(|(shift, residual)| shift.widen() + residual.widen())
}
