//! Keeps a fading state from staying subnormal for ever.
//!
//! A product of gates between one half and 1 never reaches zero in f64. Once it is the smallest
//! subnormal number, each further product rounds back up to that number. The true product has long
//! since underflowed, and each such step takes Intel's cores about a hundred cycles. So between
//! tiles the engine flushes such numbers to zero.
//!
//! Tiles end at the same steps for any number of threads, so results still repeat to the bit.

use crate::{Program, builtin};

const STEPS_BETWEEN_FLUSHES: usize = 64;

/// Below this size an f64 has under ten bits left. Gates up to 0.9995 get stuck below it.
pub(super) const NEARLY_ZERO: f64 = f64::from_bits(1 << 10);

/// Whether a flush is due at the tile of `tile_steps` steps that starts at step `first`.
#[inline(always)]
pub(super) fn is_due(first: usize, tile_steps: usize) -> bool {
    first % STEPS_BETWEEN_FLUSHES < tile_steps
}

/// Whether the program multiplies a state of floats by its elements. Others, such as a maximum,
/// must keep the smallest numbers as they are.
pub(super) fn has_fading_state(program: &Program) -> bool {
    let fading =
        [builtin::product(crate::Dtype::F64), builtin::affine(), builtin::complex_affine()];
    fading.iter().any(|candidate| candidate.builtin() == program.builtin())
}

/// Replaces each number that is smaller than `limit` with a zero of its sign.
pub(super) fn flush(numbers: &mut [f64], limit: f64) {
    for number in numbers {
        *number = if number.abs() < limit { 0f64.copysign(*number) } else { *number };
    }
}
