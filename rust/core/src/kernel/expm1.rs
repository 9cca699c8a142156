//! `exp(x) - 1` without branches or calls, so that loops over it vectorise.

const LN_2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xffff_ffff);
/// ln 2 - `LN_2_HIGH`, to full precision.
const LN_2_LOW: f64 = (std::f64::consts::LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds to an integer, and leaves that integer in the lowest bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// 1/2!, 1/3!, ...
const SERIES: [f64; 12] = {
    let mut terms = [0.5; 12];
    let mut i = 1;
    while i < terms.len() {
        terms[i] = terms[i - 1] / (i + 2) as f64;
        i += 1;
    }
    terms
};

/// Arguments above zero count as zero.
#[inline(always)]
pub fn of_negative(x: f64) -> f64 {
    let x = x.clamp(-700.0, 0.0);
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let halvings = rounded - ROUNDER;
    let rest = (x - halvings * LN_2_HIGH) - halvings * LN_2_LOW;
    let mut series = 0.0;
    for term in SERIES.iter().rev() {
        series = series * rest + term;
    }
    let power = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    power * (rest + rest * rest * series) + (power - 1.0)
}
