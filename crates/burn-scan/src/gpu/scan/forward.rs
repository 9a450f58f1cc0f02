//! The kernel that carries states along lanes.

use super::{
    in_order,
    kernel::{Role, Stage},
    tile::{StepRegisters, Tile},
    unit::Unit,
};
use crate::gpu::{code::*, team::Team};

pub(super) fn write(unit: &Unit) {
    let carry_in = unit.carry_in();
    let carry = Registers::new(&carry_in);
    unit.each_tile(false, |tile, fetch_next| {
        if unit.algebra.combine.is_none() {
            return in_order::forward(unit, tile, &carry);
        }
        let elements = tile.read(Role::Input, unit.algebra.identity.len());
        match unit.kernel.stage {
            Stage::Summarise => {
                summarise(unit, &unit.team, &carry, &elements, &tile.valid(), tile.last_rank());
            }
            _ => scan(unit, tile, &carry, &elements, fetch_next),
        }
    });
    unit.store_carry_out(&carry_in, &carry.get());
}

/// Combines a tile's elements onto `total`. Nothing is checked here, because a wrong summary is
/// detected later, when its chunk is scanned.
pub(super) fn summarise(
    unit: &Unit,
    team: &Team,
    total: &Registers,
    elements: &[Vec<Value>],
    valid: &[Value],
    last_rank: Value,
) {
    let unit_total = unit.fold(&unit.algebra, elements, valid).pop().expect("a unit has steps");
    let combine = |p: &[Value], q: &[Value]| unit.call(unit.algebra.combine(), &[p, q]);
    let after = team.scan(&total.get(), &unit_total, &combine, &combine).after;
    total.set(&team.broadcast(last_rank, &after, None).0);
}

fn scan(
    unit: &Unit,
    tile: &Tile,
    carry: &Registers,
    elements: &[Vec<Value>],
    fetch_next: &dyn Fn(),
) {
    let (algebra, state, valid) = (&unit.algebra, carry.get(), tile.valid());
    unit.store(Role::Checkpoint, tile.index, &state);
    let step_output = unit.kernel.spec.step_output();
    let output_of = |before: &[Value], element: &[Value], after: &[Value]| match unit.kernel.stage {
        _ if !unit.has(Role::Output) => Vec::new(),
        Stage::Carry => after.to_vec(),
        _ => unit.call(&step_output, &[before, element, after]),
    };

    let tile_scan = unit.scan_tile(&unit.team, algebra, &state, elements, &valid);
    let steps = tile_scan.states.windows(2).zip(elements);
    let outputs = StepRegisters::new(
        steps.map(|(states, element)| output_of(&states[0], element, &states[1])),
    );
    let suspect = unit.is_suspect(algebra, &state, &tile_scan).map(|suspect| suspect & valid[0]);
    // At the end of the lane the stepped state is kept, so that the last state agrees exactly with
    // the last output.
    let end = select_all(tile.ends_lane(), &tile_scan.states[elements.len()], &tile_scan.scanned);
    let (end, redo) = unit.team.broadcast(tile.last_rank(), &end, suspect);
    carry.set(&cast_all(&end, unit.wide));

    if suspect.is_some() {
        when(redo, || {
            carry.set(&state);
            outputs.clear();
            unit.team.take_turns(carry, || {
                repeat(0, tile.own_steps(), 1, |step| {
                    let element =
                        unit.read_step(Role::Input, tile.unit_first + step, elements[0].len());
                    let before = carry.get();
                    let after = unit.call(&algebra.step, &[&before, &element]);
                    outputs.replace(
                        step,
                        &cast_all(&output_of(&before, &element, &after), unit.working),
                    );
                    carry.set(&after);
                });
            });
            fetch_next();
        });
    }
    tile.write(Role::Output, &outputs.get());
}
