//! The two products of one sparse line with a block of vectors.

use bytemuck::{Pod, Zeroable};

pub const BUNDLE: usize = 8;

/// One entry of each of [`BUNDLE`] vectors: a cache line.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Bundle(pub [f64; BUNDLE]);

impl Bundle {
    #[inline(always)]
    pub fn add(&mut self, weight: f64, other: &Self) {
        for (slot, value) in self.0.iter_mut().zip(other.0) {
            *slot += weight * value;
        }
    }

    #[inline(always)]
    pub fn times(self, factor: f64) -> Self {
        let mut scaled = self;
        for slot in &mut scaled.0 {
            *slot *= factor;
        }
        scaled
    }
}

pub trait Index: Pod + Send + Sync {
    /// Negative indices come out too large for any matrix.
    fn get(self) -> usize;
}

impl Index for i32 {
    #[inline(always)]
    fn get(self) -> usize {
        self as usize
    }
}

impl Index for i64 {
    #[inline(always)]
    fn get(self) -> usize {
        self as usize
    }
}

/// The sum of `value * block[index]`. Call it from within [`super::vectorized`].
#[inline(always)]
pub fn gather<I: Index, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    block: &[Bundle],
) -> Bundle {
    let (index_groups, last_indices) = indices.as_chunks::<4>();
    let (value_groups, last_values) = values.as_chunks::<4>();
    let mut sums = [Bundle::default(); 4];
    for (indices, values) in index_groups.iter().zip(value_groups) {
        for i in 0..4 {
            sums[i].add(values[i].into(), &block[indices[i].get()]);
        }
    }
    let [mut total, rest @ ..] = sums;
    for (index, &value) in last_indices.iter().zip(last_values) {
        total.add(value.into(), &block[index.get()]);
    }
    for sum in &rest {
        total.add(1.0, sum);
    }
    total
}

/// Adds `value * bundle` to each `block[index]`. Call it from within [`super::vectorized`].
#[inline(always)]
pub fn scatter<I: Index, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    bundle: Bundle,
    block: &mut [Bundle],
) {
    for (index, &value) in indices.iter().zip(values) {
        block[index.get()].add(value.into(), &bundle);
    }
}
