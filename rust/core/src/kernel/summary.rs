//! Running sums and extremes of each column of a series of panels.

use pulp::{Simd, WithSimd};

use super::sizes::MAX_LANES;
use super::tile::Cells;
use super::{Level, Panel, Real};
use crate::Result;
use crate::runtime::memory::zeros;

const SUM: usize = 0;
/// What rounding has added to the sum so far (Kahan).
const EXCESS: usize = 1;
const MIN: usize = 2;
const MAX: usize = 3;
const SQUARES: usize = 4;
const COUNT: usize = 5;

/// What is known of the cells present in one column.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Summary {
    pub count: f64,
    pub sum: f64,
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    pub const EMPTY: Self =
        Self { count: 0.0, sum: 0.0, squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    fn of(field: impl Fn(usize) -> f64) -> Self {
        let [count, squares, min, max] = [COUNT, SQUARES, MIN, MAX].map(&field);
        Self { count, sum: field(SUM) - field(EXCESS), squares, min, max }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

pub struct Summariser<T> {
    fields: Vec<T>,
    columns: usize,
    stride: usize,
}

impl<T: Real> Summariser<T> {
    pub fn new(columns: usize) -> Result<Self> {
        let stride = columns.next_multiple_of(MAX_LANES);
        let mut fields = zeros((COUNT + 1) * stride)?;
        fields[MIN * stride..][..stride].fill(T::infinity());
        fields[MAX * stride..][..stride].fill(T::neg_infinity());
        Ok(Self { fields, columns, stride })
    }

    /// Adds the panel's cells, leaving out the missing ones.
    pub fn add(&mut self, panel: &Panel<T>) {
        Level::run(Sweep::<T, true> { totals: self, panel });
    }

    /// Takes sums and extremes alone. A missing cell spoils its column's sum.
    pub fn add_complete(&mut self, panel: &Panel<T>) {
        Level::run(Sweep::<T, false> { totals: self, panel });
    }

    pub fn sums_are_finite(&self) -> bool {
        self.fields[..self.columns].iter().fold(true, |finite, sum| finite & sum.is_finite())
    }

    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        (0..self.columns)
            .map(|at| Summary::of(|field| self.fields[field * self.stride + at].widen()))
    }
}

struct Sweep<'a, T, const EVERYTHING: bool> {
    totals: &'a mut Summariser<T>,
    panel: &'a Panel<T>,
}

impl<T: Real, const EVERYTHING: bool> WithSimd for Sweep<'_, T, EVERYTHING> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (rows, width) = (self.panel.rows(), self.panel.width());
        let (fields, stride) = (&mut self.totals.fields[..], self.totals.stride);
        let zero = T::splat(simd, T::zero());
        for column in (0..self.panel.columns()).step_by(T::lanes::<S>()) {
            let mut totals = [zero; COUNT + 1];
            for (field, total) in totals.iter_mut().enumerate() {
                *total = T::load::<S>(fields, field * stride + column);
            }
            // Four independent chains hide the latency of each operation.
            let mut chains = [[zero, zero, totals[MIN], totals[MAX], zero, zero]; 4];
            let cells = self.panel.at(0, column);
            let mut row = 0;
            while row + 4 <= rows {
                let four = &cells[row * width..][..3 * width + T::lanes::<S>()];
                for (i, chain) in chains.iter_mut().enumerate() {
                    Self::take(simd, chain, T::load::<S>(four, i * width));
                }
                row += 4;
            }
            for row in row..rows {
                Self::take(simd, &mut chains[0], T::load::<S>(cells, row * width));
            }
            let mut addend = T::minus(simd, zero, totals[EXCESS]);
            for chain in chains {
                addend = T::plus(simd, addend, chain[SUM]);
                totals[MIN] = T::least(simd, totals[MIN], chain[MIN]);
                totals[MAX] = T::greatest(simd, totals[MAX], chain[MAX]);
                totals[SQUARES] = T::plus(simd, totals[SQUARES], chain[SQUARES]);
                totals[COUNT] = T::plus(simd, totals[COUNT], chain[COUNT]);
            }
            let sum = T::plus(simd, totals[SUM], addend);
            totals[EXCESS] = T::minus(simd, T::minus(simd, sum, totals[SUM]), addend);
            totals[SUM] = sum;
            for (field, &total) in totals.iter().enumerate() {
                T::store::<S>(fields, field * stride + column, total);
            }
        }
    }
}

impl<T: Real, const EVERYTHING: bool> Sweep<'_, T, EVERYTHING> {
    #[inline(always)]
    fn take<S: Simd>(simd: S, chain: &mut [T::Vector<S>; COUNT + 1], cell: T::Vector<S>) {
        let (min, max) = (T::least(simd, chain[MIN], cell), T::greatest(simd, chain[MAX], cell));
        if EVERYTHING {
            let (zero, one) = (T::splat(simd, T::zero()), T::splat(simd, T::one()));
            let value = T::if_present(simd, cell, cell, zero);
            chain[SUM] = T::plus(simd, chain[SUM], value);
            chain[SQUARES] = T::fused(simd, value, value, chain[SQUARES]);
            chain[COUNT] = T::plus(simd, chain[COUNT], T::if_present(simd, cell, one, zero));
            chain[MIN] = T::if_present(simd, cell, min, chain[MIN]);
            chain[MAX] = T::if_present(simd, cell, max, chain[MAX]);
        } else {
            (chain[SUM], chain[MIN], chain[MAX]) = (T::plus(simd, chain[SUM], cell), min, max);
        }
    }
}

/// The same for columns that lie along lines.
pub struct LineSummariser {
    columns: Vec<[f64; COUNT + 1]>,
}

impl LineSummariser {
    pub fn new(columns: usize) -> Self {
        Self { columns: vec![[0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0]; columns] }
    }

    pub fn add(&mut self, lines: Cells<f64>) {
        Level::run(LineSweep::<true>(self, lines));
    }

    pub fn add_complete(&mut self, lines: Cells<f64>) {
        Level::run(LineSweep::<false>(self, lines));
    }

    pub fn sums_are_finite(&self) -> bool {
        self.columns.iter().all(|totals| totals[SUM].is_finite())
    }

    pub fn summaries(&self) -> impl Iterator<Item = Summary> {
        self.columns.iter().map(|totals| Summary::of(|field| totals[field]))
    }
}

struct LineSweep<'a, const EVERYTHING: bool>(&'a mut LineSummariser, Cells<'a, f64>);

impl<const EVERYTHING: bool> WithSimd for LineSweep<'_, EVERYTHING> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (index, totals) in self.0.columns.iter_mut().enumerate() {
            let (vectors, rest) = S::as_simd_f64s(self.1.line(index));
            let (pairs, odd) = vectors.as_chunks::<2>();
            let zero = simd.splat_f64s(0.0);
            let (least, most) = (simd.splat_f64s(totals[MIN]), simd.splat_f64s(totals[MAX]));
            let [mut first, mut second] = [[zero, zero, least, most, zero, zero]; 2];
            for pair in pairs {
                Sweep::<f64, EVERYTHING>::take(simd, &mut first, pair[0]);
                Sweep::<f64, EVERYTHING>::take(simd, &mut second, pair[1]);
            }
            for &vector in odd {
                Sweep::<f64, EVERYTHING>::take(simd, &mut first, vector);
            }
            let mut last = [0.0; COUNT + 1];
            for field in [SUM, SQUARES, COUNT].into_iter().take(if EVERYTHING { 3 } else { 1 }) {
                last[field] = simd.reduce_sum_f64s(simd.add_f64s(first[field], second[field]));
            }
            last[MIN] = simd.reduce_min_f64s(simd.min_f64s(first[MIN], second[MIN]));
            last[MAX] = simd.reduce_max_f64s(simd.max_f64s(first[MAX], second[MAX]));
            for &cell in rest {
                Sweep::<f64, EVERYTHING>::take(pulp::Scalar, &mut last, cell);
            }
            let addend = last[SUM] - totals[EXCESS];
            let sum = totals[SUM] + addend;
            (totals[SUM], totals[EXCESS]) = (sum, (sum - totals[SUM]) - addend);
            (totals[MIN], totals[MAX]) = (last[MIN], last[MAX]);
            totals[SQUARES] += last[SQUARES];
            totals[COUNT] += last[COUNT];
        }
    }
}
