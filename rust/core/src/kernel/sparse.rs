//! The two products of one sparse line with a block of vectors.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};

use super::Level;
use super::ahead::prefetch;

/// Entries between the one in use and the one being fetched.
const AHEAD: usize = 512;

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

/// The sum of `value * block[index]`.
#[inline]
pub fn gather<I: Index, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    block: &[Bundle],
) -> Bundle {
    Level::run(Gather { indices, values, block })
}

/// Adds `value * bundle` to each `block[index]`.
#[inline]
pub fn scatter<I: Index, V: Copy + Into<f64>>(
    indices: &[I],
    values: &[V],
    bundle: Bundle,
    block: &mut [Bundle],
) {
    Level::run(Scatter { indices, values, bundle, block });
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sum: &mut Bundle, weight: f64, other: &Bundle) {
    let weight = simd.splat_f64s(weight);
    let (sums, others) = (
        bytemuck::cast_slice_mut(std::slice::from_mut(sum)),
        bytemuck::cast_slice(std::slice::from_ref(other)),
    );
    for (sum, &other) in sums.iter_mut().zip(others) {
        *sum = simd.mul_add_e_f64s(weight, other, *sum);
    }
}

struct Gather<'a, I, V> {
    indices: &'a [I],
    values: &'a [V],
    block: &'a [Bundle],
}

impl<I: Index, V: Copy + Into<f64>> WithSimd for Gather<'_, I, V> {
    type Output = Bundle;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Bundle {
        let (index_groups, last_indices) = self.indices.as_chunks::<4>();
        let (value_groups, last_values) = self.values.as_chunks::<4>();
        // Four independent sums hide the latency of each addition.
        let mut sums = [Bundle::default(); 4];
        for (indices, values) in index_groups.iter().zip(value_groups) {
            // The hardware loses track of these streams among the scattered reads.
            prefetch(indices.as_ptr().wrapping_add(AHEAD).addr());
            prefetch(values.as_ptr().wrapping_add(AHEAD).addr());
            for i in 0..4 {
                add_scaled(simd, &mut sums[i], values[i].into(), &self.block[indices[i].get()]);
            }
        }
        let [mut total, rest @ ..] = sums;
        for (index, &value) in last_indices.iter().zip(last_values) {
            add_scaled(simd, &mut total, value.into(), &self.block[index.get()]);
        }
        for sum in &rest {
            add_scaled(simd, &mut total, 1.0, sum);
        }
        total
    }
}

struct Scatter<'a, I, V> {
    indices: &'a [I],
    values: &'a [V],
    bundle: Bundle,
    block: &'a mut [Bundle],
}

impl<I: Index, V: Copy + Into<f64>> WithSimd for Scatter<'_, I, V> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { indices, values, bundle, block } = self;
        for (index, &value) in indices.iter().zip(values) {
            add_scaled(simd, &mut block[index.get()], value.into(), &bundle);
        }
    }
}
