//! Logarithms and exponentials without a branch or a call, so that a loop over them
//! [vectorises](crate::linalg::vectorised). Each is within a few units in the last place.
//!
//! ```
//! assert!((mcp_stats::elementary::ln(10.0) - std::f64::consts::LN_10).abs() < 1e-15);
//! ```

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln(value: f64) -> f64 {
    const TWO_TO_52: f64 = 4_503_599_627_370_496.0;
    // The value is a power of two times a mantissa between the roots of 1/2 and 2.
    let lowest = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = value.to_bits().wrapping_add(1f64.to_bits() - lowest);
    let power = f64::from_bits(shifted >> 52 | TWO_TO_52.to_bits()) - (TWO_TO_52 + 1023.0);
    let mantissa = f64::from_bits((shifted & ((1 << 52) - 1)) + lowest);

    // Its logarithm is twice the inverse hyperbolic tangent of this.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 2.0 / 19.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    power * std::f64::consts::LN_2 + ratio * series
}

/// [`ln`] in single precision.
#[inline(always)]
pub fn ln_single(value: f32) -> f32 {
    let lowest = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let shifted = value.to_bits().wrapping_add(1f32.to_bits() - lowest);
    let power = ((shifted >> 23).cast_signed() - 127) as f32;
    let mantissa = f32::from_bits((shifted & ((1 << 23) - 1)) + lowest);

    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 2.0 / 9.0;
    for odd in [7.0, 5.0, 3.0, 1.0] {
        series = series * (ratio * ratio) + 2.0 / odd;
    }
    power * std::f32::consts::LN_2 + ratio * series
}

/// The exponential in single precision. Arguments beyond 80 either way count as 80.
#[inline(always)]
pub fn exp_single(value: f32) -> f32 {
    /// Adding this rounds to a whole number, and leaves that in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// Its multiples are exact.
    const ROUGH_LN_2: f32 = 355.0 / 512.0;
    const CORRECTION: f32 = (std::f64::consts::LN_2 - ROUGH_LN_2 as f64) as f32;
    let value = value.clamp(-80.0, 80.0);
    let rounded = value * std::f32::consts::LOG2_E + ROUNDER;
    let power = rounded - ROUNDER;
    let rest = value - power * ROUGH_LN_2 - power * CORRECTION;
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + 1.0 / factorial;
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_the_standard_library() {
        for step in -79_000..79_000 {
            let exponent = f64::from(step) / 1000.0;
            for value in [exponent.exp(), (8.0 * exponent).exp(), 1.0 + exponent * 1e-5] {
                assert!((ln(value) - value.ln()).abs() <= 1e-15 * value.ln().abs(), "{value}");
            }
            let value = exponent.exp() as f32;
            assert!((ln_single(value) - value.ln()).abs() <= 4e-7 * value.ln().abs(), "{value}");
            assert!((exp_single(exponent as f32) / (exponent as f32).exp() - 1.0).abs() <= 3e-7);
        }
    }
}
