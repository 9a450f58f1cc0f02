//! The forward and backward passes for a unit that has a lane to itself and takes its steps in
//! order. Nothing is regrouped, so nothing has to be checked or redone.

use super::{kernel::Role, tile::Tile, unit::Unit};
use crate::gpu::code::*;

/// Advances `carry` through a tile, and writes the tile's outputs.
pub(super) fn forward(unit: &Unit, tile: &Tile, carry: &Registers) {
    let spec = &unit.kernel.spec;
    unit.store(Role::Checkpoint, tile.index, &carry.get());
    let (mut state, mut outputs) = (cast_all(&carry.get(), unit.working), Vec::new());
    for (element, valid) in tile.read(Role::Input, spec.element_size()).iter().zip(tile.valid()) {
        let mut next = unit.call(&spec.transition, &[&state, element]);
        outputs.push(next.split_off(state.len()));
        state = select_all(valid, &next, &state);
    }
    carry.set(&cast_all(&state, unit.wide));
    tile.write(Role::Output, &outputs);
}

/// Takes `adjoint` back through a tile that starts from `state`, and returns the gradients at each
/// step.
pub(super) fn backward(
    unit: &Unit,
    tile: &Tile,
    state: &[Value],
    adjoint: &Registers,
) -> Vec<Vec<Value>> {
    let (spec, valid) = (&unit.kernel.spec, tile.valid());
    let elements = tile.read(Role::Input, spec.element_size());
    let cotangents = tile.read(Role::Cotangent, spec.output_size());
    let (step, step_back) = (spec.algebra().step, spec.step_back());
    let mut states = vec![cast_all(state, unit.working)];
    for element in &elements[..elements.len() - 1] {
        states.push(unit.call(&step, &[&states[states.len() - 1], element]));
    }

    let (mut after, mut gradients) = (cast_all(&adjoint.get(), unit.working), Vec::new());
    for t in (0..valid.len()).rev() {
        let mut before = unit.call(&step_back, &[&states[t], &elements[t], &cotangents[t], &after]);
        gradients.insert(0, before.split_off(after.len()));
        after = select_all(valid[t], &before, &after);
    }
    adjoint.set(&cast_all(&after, unit.wide));
    gradients
}
