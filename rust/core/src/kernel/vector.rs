//! Arithmetic on single float64 vectors, which may be short.

use pulp::{Simd, WithSimd};

use super::{Level, vectorized};

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    struct Dot<'a>(&'a [f64], &'a [f64]);
    impl WithSimd for Dot<'_> {
        type Output = f64;

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let ((a, a_end), (b, b_end)) = (S::as_simd_f64s(self.0), S::as_simd_f64s(self.1));
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
            let mut sums = [simd.splat_f64s(0.0); 4];
            for (a, b) in a.iter().zip(b) {
                for index in 0..4 {
                    sums[index] = simd.mul_add_e_f64s(a[index], b[index], sums[index]);
                }
            }
            let mut sum =
                simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
            for (&a, &b) in a_rest.iter().zip(b_rest) {
                sum = simd.mul_add_e_f64s(a, b, sum);
            }
            a_end.iter().zip(b_end).fold(simd.reduce_sum_f64s(sum), |sum, (a, b)| sum + a * b)
        }
    }
    Level::run(Dot(a, &b[..a.len()]))
}

/// The sum of `(a * b)^2`.
pub fn squared_length_of_product(a: &[f64], b: &[f64]) -> f64 {
    let mut products = [0.0; 256];
    let runs = a.chunks(products.len()).zip(b.chunks(products.len())).map(|(a, b)| {
        vectorized(
            #[inline(always)]
            || products.iter_mut().zip(a.iter().zip(b)).for_each(|(slot, (a, b))| *slot = a * b),
        );
        dot(&products[..a.len()], &products)
    });
    runs.sum()
}

/// `out += gain * vector`
pub fn add_multiple(out: &mut [f64], gain: f64, vector: &[f64]) {
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(vector).for_each(|(slot, entry)| *slot += gain * entry),
    );
}

/// `out = gain * vector`
pub fn set_multiple(out: &mut [f64], gain: f64, vector: &[f64]) {
    vectorized(
        #[inline(always)]
        || out.iter_mut().zip(vector).for_each(|(slot, entry)| *slot = gain * entry),
    );
}

/// NaN if any value is.
pub fn largest_magnitude(values: &[f64]) -> f64 {
    // Magnitudes are ordered as their bits are, and a maximum of integers can be vectorised.
    f64::from_bits(vectorized(
        #[inline(always)]
        || values.iter().fold(0, |most, value| value.abs().to_bits().max(most)),
    ))
}
