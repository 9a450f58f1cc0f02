//! Branches, loops and barriers that run on the device.

use cubecl::{
    ir::{OpInserter, Scope, dialect::branch::RangeLoopOp},
    prelude::{WhileBuilder, if_expand, sync_cube, sync_plane},
};

use super::{
    memory::Registers,
    scope::{Language, SCOPE, language, within},
    value::{IntoValue, Kind, Value},
};

/// Runs `body` in the units where `condition` holds.
pub fn when(condition: Value, body: impl FnOnce()) {
    SCOPE.with(|scope| if_expand(scope, condition.id.into(), |scope| within(scope, body)));
}

/// Runs `body` for `start`, `start + step` and so on, below `end`.
pub fn repeat(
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

/// Runs `body` for `start`, `2 · start`, `4 · start` and so on, below `end`. `start` must be
/// positive.
pub fn repeat_doubling(start: Value, end: Value, mut body: impl FnMut(Value)) {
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
pub fn barrier() {
    SCOPE.with(sync_cube::expand);
}

/// Reconverges a plane after a branch, so that a shuffle reaches all of its units. CUDA needs this,
/// because it shuffles only among the units that happen to be active. Shaders reconverge by
/// themselves.
pub fn converge_plane() {
    if language() == Language::Native {
        SCOPE.with(sync_plane::expand);
    }
}
