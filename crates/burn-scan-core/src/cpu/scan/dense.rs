//! The fast path for a small scan. It takes plain slices, and skips views and jobs.
//!
//! On a few hundred elements, describing operands as views and a job takes several times as long as
//! the scan. Arrays that are row-major and all alike need no description.

use smallvec::SmallVec;

use super::{Call, direct::SmallJob, job::Setup};
use crate::{
    Allocation, Buffer, Dtype,
    cpu::{Settings, memory::Extent},
    kernel::{Pass, Role, Tile},
    shape::is_countable,
};

/// The results of [`forward`](super::forward), if the call is small and simple enough for the fast
/// path.
///
/// Each operand must be a row-major array of `dtype`, with the full shape of an input or of a
/// state, and each result must have that dtype too. For anything else this returns `None`.
#[inline]
pub fn try_forward_dense(
    call: &Call,
    dtype: Dtype,
    operands: &[&[u8]],
) -> Option<SmallVec<[Buffer; 2]>> {
    let (before, [steps, after @ ..]) = call.shape.split_at_checked(call.axis)? else {
        return None;
    };
    let setup = Setup::new(Settings::default(), call, dtype);
    let is_simple = matches!(dtype, Dtype::F32 | Dtype::F64)
        && is_countable(call.shape)
        && setup.traits.float
        && call.suits_a_program_with(&setup.traits)
        && !call.positions
        && call.inputs <= setup.traits.elements
        && (call.inputs..=call.inputs + setup.traits.states).contains(&operands.len())
        && call.outputs.len() == setup.traits.outputs
        && call.outputs.iter().chain(&call.state).all(|&result_dtype| result_dtype == dtype);
    if !is_simple || call.shape.contains(&0) {
        return None;
    }

    let (outer, steps, inner): (usize, _, usize) =
        (before.iter().product(), *steps, after.iter().product());
    let extent = match inner {
        1 => Extent { lanes: outer, columns: 1, steps },
        _ => Extent { lanes: inner, columns: outer, steps },
    };
    let small = SmallJob::new(extent, inner > 1 || steps == 1);
    let steps_of = |role: Role| if role.has_steps() { steps } else { 1 };
    let is_whole = |(index, bytes): (usize, &&[u8])| {
        bytes.len() == outer * steps_of(call.role_of(index).0) * inner * dtype.size()
            && bytes.as_ptr().addr() & (dtype.size() - 1) == 0
    };
    if !small.is_quickest(&setup) || !operands.iter().enumerate().all(is_whole) {
        return None;
    }

    let tile = |role: Role, origin: *mut u8| {
        let (size, steps) = (dtype.size() as isize, steps_of(role) as isize);
        let (step, column) = (inner as isize * size, steps * inner as isize * size);
        let (first, step) = if call.reverse { ((steps - 1) * step, -step) } else { (0, step) };
        let lane = if inner == 1 { column } else { size };
        Tile {
            origin: origin.wrapping_offset(first),
            lane,
            column,
            step,
            ahead: 0,
            wide: size == 8,
        }
    };
    let output = if call.reduces { Role::Reduced } else { Role::Output };
    let states = call.state.map_or(0, |_| setup.traits.states);
    let roles =
        (0..call.outputs.len()).map(|i| (output, i)).chain((0..states).map(|i| (Role::After, i)));
    let mut results = SmallVec::<[Buffer; 2]>::new();
    // SAFETY: every tile is a whole operand or result, and the kernel writes all of each result.
    unsafe {
        small.run(&setup, Pass::Forward, |block| {
            for (index, bytes) in operands.iter().enumerate() {
                let (role, number) = call.role_of(index);
                block.set(role, number, tile(role, bytes.as_ptr().cast_mut()));
            }
            for (role, number) in roles.clone() {
                let count = outer * steps_of(role) * inner;
                let (buffer, origin) = Buffer::unwritten(Allocation::Heap, count, dtype);
                block.set(role, number, tile(role, origin));
                results.push(buffer);
            }
        });
        for (buffer, (role, _)) in results.iter_mut().zip(roles) {
            buffer.assume_written(outer * steps_of(role) * inner);
        }
    }
    Some(results)
}
