//! The kernel that carries adjoints back along lanes. It recomputes each tile's states from the
//! checkpoint before it, then scans the tile's affine maps in reverse.

use burn_scan_core::operator::tape::Tape;

use super::{
    algebra::Algebra,
    forward::summarise,
    in_order,
    kernel::{Role, Stage},
    tile::{StepRegisters, Tile},
    unit::Unit,
};
use crate::gpu::{code::*, team::Team};

struct Backward<'a> {
    unit: &'a Unit<'a>,
    /// The team with its ranks reversed, since adjoints flow from the last step to the first.
    mirrored: Team,
    /// The algebra that recomputes the states. `unit.algebra` is the one that scans the adjoints.
    algebra: Algebra,
    map: Tape,
    gradient: Tape,
    adjoint: Registers,
    /// For each number of an element, the sum of its gradients over this unit's steps so far.
    sums: Registers,
}

pub(super) fn write(unit: &Unit) {
    let (spec, carry_in) = (&unit.kernel.spec, unit.carry_in());
    let zeros = vec![0.of_kind(unit.working); spec.input_size()];
    let backward = Backward {
        unit,
        mirrored: unit.team.mirrored(),
        algebra: spec.algebra(),
        map: spec.map(),
        gradient: spec.gradient(),
        adjoint: Registers::new(&carry_in),
        sums: Registers::new(&zeros),
    };
    unit.each_tile(true, |tile, fetch_next| backward.tile(tile, fetch_next));
    unit.store_carry_out(&carry_in, &backward.adjoint.get());

    // Each member stores its sum in one entry. A redo that takes the whole lane as one chunk also
    // zeroes the entries that the other chunks wrote before it.
    let (member, entries) = (unit.work_item.member, unit.kernel.sums_per_chunk.get());
    for (binding, lane) in unit.bindings(Role::GradientSum) {
        let sum = backward.sums.get()[binding.number];
        when(unit.work_item.live, || {
            repeat(member.rank, entries, member.size, |entry| {
                let entry_sum = entry.equals(member.rank).select(sum, 0.0);
                lane.store(unit.work_item.chunk * entries + entry, entry_sum);
            });
        });
    }
}

impl Backward<'_> {
    fn tile(&self, tile: &Tile, fetch_next: &dyn Fn()) {
        let unit = self.unit;
        let start = unit.constants(&self.algebra.start, unit.wide);
        let state = match unit.has(Role::Checkpoint) {
            true => unit.load(Role::Checkpoint, tile.index, start),
            false => unit.load(Role::Initial, Value::index(0), start),
        };
        let gradients = match unit.algebra.combine {
            Some(_) => self.regroup(tile, state, fetch_next),
            None => Some(in_order::backward(unit, tile, &state, &self.adjoint)),
        };
        if let Some(gradients) = gradients {
            self.write(tile, &gradients);
        }
    }

    /// Scans one tile's maps, and returns the gradients at each of this unit's steps. Returns
    /// `None` if the stage only summarises.
    fn regroup(
        &self,
        tile: &Tile,
        state: Vec<Value>,
        fetch_next: &dyn Fn(),
    ) -> Option<Vec<Vec<Value>>> {
        let (unit, spec, valid) = (self.unit, &self.unit.kernel.spec, tile.valid());
        let elements = tile.read(Role::Input, spec.element_size());
        let cotangents = tile.read(Role::Cotangent, spec.output_size());
        // A sum's partial derivatives are the same at every state.
        let forward = (!spec.additive)
            .then(|| unit.scan_tile(&unit.team, &self.algebra, &state, &elements, &valid));
        let any_state = cast_all(&state, unit.working);
        let lists = |step: usize| {
            let before = forward.as_ref().map_or(&any_state, |tile_scan| &tile_scan.states[step]);
            [&before[..], &elements[step], &cotangents[step]]
        };

        // Steps beyond the end of the lane get the identity map. That is exact even for an infinite
        // adjoint, because zero times inf is zero in these tapes.
        let identity = unit.constants(&unit.algebra.identity, unit.working);
        let map =
            |step: usize| select_all(valid[step], &unit.call(&self.map, &lists(step)), &identity);
        let maps: Vec<_> = (0..valid.len()).rev().map(map).collect();
        let (always, last_rank) =
            (vec![Value::truth(true); maps.len()], unit.work_item.member.size - 1);
        if unit.kernel.stage == Stage::Summarise {
            summarise(unit, &self.mirrored, &self.adjoint, &maps, &always, last_rank);
            return None;
        }

        let adjoint = self.adjoint.get();
        let backward = unit.scan_tile(&self.mirrored, &unit.algebra, &adjoint, &maps, &always);
        let gradients = StepRegisters::new((0..valid.len()).map(|step| {
            let after = &backward.states[valid.len() - 1 - step];
            unit.call(&self.gradient, &[&lists(step).concat(), after])
        }));
        let bad_states = forward
            .as_ref()
            .and_then(|tile_scan| unit.is_suspect(&self.algebra, &state, tile_scan));
        let bad_adjoints = unit.is_suspect(&unit.algebra, &adjoint, &backward);
        let suspect = bad_states
            .map(|bad| bad & valid[0])
            .into_iter()
            .chain(bad_adjoints)
            .reduce(|p, q| p | q);
        let (end, redo) = self.mirrored.broadcast(last_rank, &backward.scanned, suspect);
        self.adjoint.set(&cast_all(&end, unit.wide));
        when(redo, || {
            self.adjoint.set(&adjoint);
            gradients.clear();
            self.redo(tile, &state, &gradients);
            fetch_next();
        });
        Some(gradients.get())
    }

    fn write(&self, tile: &Tile, gradients: &[Vec<Value>]) {
        let (unit, valid) = (self.unit, tile.valid());
        tile.write(Role::Gradient, gradients);
        if unit.has(Role::GradientSum) {
            let total = |number: usize| {
                let terms = gradients
                    .iter()
                    .zip(&valid)
                    .map(|(step, valid)| valid.select(step[number], 0.0));
                terms.reduce(|p, q| p + q).expect("a unit has steps")
            };
            let sums =
                self.sums.get().into_iter().enumerate().map(|(number, sum)| sum + total(number));
            self.sums.set(&sums.collect::<Vec<_>>());
        }
    }

    /// Redoes the tile in order and in the wide precision. To save registers, a unit keeps only the
    /// state before its first step, and recomputes each later state from that one.
    fn redo(&self, tile: &Tile, checkpoint: &[Value], gradients: &StepRegisters) {
        let (unit, spec, count) = (self.unit, &self.unit.kernel.spec, tile.own_steps());
        let element =
            |step: Value| unit.read_step(Role::Input, tile.unit_first + step, spec.element_size());
        let advance = |state: &Registers, steps: Value| {
            if !spec.additive {
                repeat(0, steps, 1, |step| {
                    state.set(&unit.call(&self.algebra.step, &[&state.get(), &element(step)]));
                });
            }
        };
        let first = Registers::new(checkpoint);
        if !spec.additive {
            let carry = Registers::new(checkpoint);
            unit.team.take_turns(&carry, || {
                first.set(&carry.get());
                advance(&carry, count);
            });
        }
        self.mirrored.take_turns(&self.adjoint, || {
            repeat(0, count, 1, |turn| {
                let (step, state) = (count - 1 - turn, Registers::new(&first.get()));
                advance(&state, step);
                let cotangent =
                    unit.read_step(Role::Cotangent, tile.unit_first + step, spec.output_size());
                let (lists, after) =
                    ([state.get(), element(step), cotangent].concat(), self.adjoint.get());
                gradients.replace(
                    step,
                    &cast_all(&unit.call(&self.gradient, &[&lists, &after]), unit.working),
                );
                let map = unit.call(&self.map, &[&lists]);
                self.adjoint.set(&unit.call(&unit.algebra.step, &[&after, &map]));
            });
        });
    }
}
