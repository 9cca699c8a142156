//! What is done to each column before any product.

use std::ops::Range;

use super::two_sum;
use crate::kernel::pack::Recipe;
use crate::kernel::sizes::MAX_LANES;
use crate::kernel::{Real, vectorized};

/// Each mean is `high + low`. One float would misplace a mean of 1e9 by 1e-7, which shows up
/// as variance in directions that have none.
#[derive(Clone, Debug)]
pub struct Means {
    pub high: Vec<f64>,
    pub low: Vec<f64>,
}

impl Means {
    pub fn zeros(len: usize) -> Self {
        Self { high: vec![0.0; len], low: vec![0.0; len] }
    }

    pub fn parts(&self) -> [&[f64]; 2] {
        [&self.high, &self.low]
    }

    pub fn from_parts([high, low]: [&[f64]; 2]) -> Self {
        Self { high: high.to_vec(), low: low.to_vec() }
    }

    /// How far this one is above `other`'s.
    pub(crate) fn above(&self, other: &Self, index: usize) -> f64 {
        (self.high[index] - other.high[index]) + (self.low[index] - other.low[index])
    }

    pub(crate) fn copy(&mut self, from: &Self, index: usize) {
        (self.high[index], self.low[index]) = (from.high[index], from.low[index]);
    }

    pub(crate) fn shift(&mut self, index: usize, by: f64) {
        (self.high[index], self.low[index]) = two_sum(self.high[index], self.low[index] + by);
    }
}

/// `(cell - centre) * factor`, with `fill` in the place of a missing cell.
#[derive(Clone, Copy)]
pub struct Preparation<'a> {
    /// It serves this many columns, from the `first` on.
    pub columns: usize,
    pub first: usize,
    pub centre: Option<&'a Means>,
    pub factor: Option<&'a [f64]>,
    pub fill: Option<&'a Means>,
    /// Whether the centre is so small that products may subtract it afterwards.
    pub may_defer: bool,
}

impl<'a> Preparation<'a> {
    pub fn none(columns: usize) -> Self {
        Self { columns, first: 0, centre: None, factor: None, fill: None, may_defer: true }
    }

    pub fn centring(centre: &'a Means) -> Self {
        Self { centre: Some(centre), may_defer: false, ..Self::none(centre.high.len()) }
    }

    pub(crate) fn within(self, span: Range<usize>) -> Self {
        Self { first: span.start, columns: span.len(), ..self }
    }

    pub(super) fn is_none(&self) -> bool {
        self.centre.is_none() && self.factor.is_none() && self.fill.is_none()
    }

    pub(super) fn recipe<T: Real>(&self) -> Recipe<T> {
        let list = |value| vec![value; self.columns + MAX_LANES];
        let (mut shift, mut residual) = (list(T::zero()), list(T::zero()));
        let (mut factor, mut missing) = (list(T::one()), list(T::nan()));
        let span = self.first..self.first + self.columns;
        let parts =
            |means: &'a Means| means.high[span.clone()].iter().zip(&means.low[span.clone()]);
        vectorized(
            #[inline(always)]
            || {
                if let Some(centre) = self.centre {
                    let slots = shift.iter_mut().zip(&mut residual);
                    for ((shift, residual), (&high, low)) in slots.zip(parts(centre)) {
                        *shift = T::narrow(high);
                        *residual = T::narrow((high - shift.widen()) + low);
                    }
                }
                if let Some(factors) = self.factor {
                    let pairs = factor.iter_mut().zip(&factors[span.clone()]);
                    pairs.for_each(|(slot, &factor)| *slot = T::narrow(factor));
                }
            },
        );
        match (self.fill, self.centre) {
            (Some(fill), Some(centre)) if std::ptr::eq(fill, centre) => missing.fill(T::zero()),
            (Some(fill), centre) => {
                for (slot, at) in missing.iter_mut().zip(span) {
                    let unshifted = fill.high[at] + fill.low[at];
                    let centred = centre.map_or(unshifted, |centre| fill.above(centre, at));
                    *slot = T::narrow(centred * self.factor.map_or(1.0, |factor| factor[at]));
                }
            }
            (None, _) => {}
        }
        Recipe { first: self.first, shift, residual, factor, missing }
    }
}
