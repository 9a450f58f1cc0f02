//! Writes CubeCL's IR from ordinary Rust.
//!
//! Rust's own `if`, `for` and `Vec` act while a kernel is being written, so they specialise and
//! unroll it. [`Value`], [`when`] and [`repeat`] act on the device.

mod evaluate;
mod math;
mod memory;
mod value;

use cubecl::{
    ir::{
        OpInserter, Scope,
        dialect::branch::RangeLoopOp,
        pliron::{builtin::op_interfaces::OneResultInterface, context::Context},
    },
    prelude::{
        CUBE_POS, PLANE_DIM, PLANE_POS, UNIT_POS, UNIT_POS_PLANE, WhileBuilder, if_expand,
        sync_cube, sync_plane,
    },
};
pub(super) use evaluate::Evaluator;
pub(super) use memory::{Memory, Registers};
pub(super) use value::{IntoValue, Kind, NON_FINITE, Value, cast_all, kind_of, select_all};

pub(super) use crate::gpu_limits::VECTOR;

// Operators take no context, so the block being written and its language have to be ambient.
scoped_tls::scoped_thread_local!(static SCOPE: Scope);
scoped_tls::scoped_thread_local!(static LANGUAGE: Language);

/// What a kernel is compiled as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    /// CUDA or HIP, which follow IEEE 754 and number a cube's units plane by plane.
    Native,
    /// WGSL, SPIR-V or Metal. These may assume that numbers are finite, may have coarse elementary
    /// functions, and may share units among planes in any order.
    Shader,
}

/// Writes `body` as the whole of a kernel.
pub(super) fn write_kernel(scope: &Scope, language: Language, body: impl FnOnce()) {
    LANGUAGE.set(&language, || within(scope, body));
}

pub(super) fn language() -> Language {
    LANGUAGE.with(|language| *language)
}

/// Writes `body` at the end of `scope`.
fn within<R>(scope: &Scope, body: impl FnOnce() -> R) -> R {
    SCOPE.set(scope, body)
}

/// Writes one instruction.
pub(super) fn emit<O: OneResultInterface>(kind: Kind, op: impl FnOnce(&mut Context) -> O) -> Value {
    SCOPE.with(|scope| Value { id: scope.register_with_result(&op(scope.ctx_mut())), kind })
}

pub(super) fn when(condition: Value, body: impl FnOnce()) {
    SCOPE.with(|scope| if_expand(scope, condition.id.into(), |scope| within(scope, body)));
}

/// Runs `body` for `start`, `start + step` and so on, below `end`.
pub(super) fn repeat(
    start: impl IntoValue,
    end: impl IntoValue,
    step: impl IntoValue,
    body: impl FnOnce(Value),
) {
    let (start, end, step) = (Value::index(start), Value::index(end), Value::index(step));
    SCOPE.with(|scope| {
        let range = RangeLoopOp::new(scope.ctx_mut(), start.id, end.id, step.id);
        let inside = scope.loop_child(OpInserter::new_at_block_end(range.loop_body(scope.ctx())));
        within(&inside, || body(Value { id: range.iter_var(scope.ctx()), kind: Kind::Index }));
        inside.terminate_yield();
        scope.register(&range);
    });
}

/// Runs `body` for `start`, which is positive, then twice that and so on, below `end`.
pub(super) fn repeat_doubling(start: Value, end: Value, mut body: impl FnMut(Value)) {
    let counter = Registers::new(&[start]);
    SCOPE.with(|scope| {
        let more = |scope: &Scope| within(scope, || counter.get()[0].less(end).id.into());
        WhileBuilder::new(scope, more).with_body(scope, |scope| {
            within(scope, || {
                let count = counter.get()[0];
                body(count);
                counter.set(&[count * 2]);
            })
        });
    });
}

/// Waits for every unit of the cube, and for their writes to shared memory.
pub(super) fn barrier() {
    SCOPE.with(sync_cube::expand);
}

/// Brings a plane together again after a branch, so that a shuffle reaches all of its units.
/// CUDA shuffles only among the units that happen to be active. Shaders join up by themselves.
pub(super) fn converge_plane() {
    if language() == Language::Native {
        SCOPE.with(sync_plane::expand);
    }
}

pub(super) fn cube_position() -> Value {
    SCOPE.with(|scope| Value { id: CUBE_POS::expand(scope).expand.value(scope), kind: Kind::Index })
}

pub(super) fn unit_position() -> Value {
    from_u32(|scope| UNIT_POS::expand(scope).expand)
}

/// Numbers the cube's units so that those of one plane are consecutive. The device must have planes.
pub(super) fn unit_position_by_plane() -> Value {
    match language() {
        Language::Native => unit_position(),
        Language::Shader => {
            let plane = from_u32(|scope| PLANE_POS::expand(scope).expand);
            plane * plane_size() + from_u32(|scope| UNIT_POS_PLANE::expand(scope).expand)
        }
    }
}

pub(super) fn plane_size() -> Value {
    from_u32(|scope| PLANE_DIM::expand(scope).expand)
}

fn from_u32(builtin: impl FnOnce(&Scope) -> cubecl::ir::ExpandValue) -> Value {
    let id = SCOPE.with(|scope| builtin(scope).value(scope));
    Value { id, kind: value::U32 }.cast(Kind::Index)
}
