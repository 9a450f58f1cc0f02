//! What the units of a team do together. Every unit of the cube must make the same calls.

use burn::tensor::DType;

use super::{
    Gpu,
    code::*,
    grid::Member,
    team_layout::{PLANE, TeamLayout},
};

/// How the members of a team exchange values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Exchange {
    /// Each team is one unit, so nothing is exchanged.
    Alone,
    /// Members use shuffles within a plane, and shared memory between planes.
    Shuffles,
    /// Members use only shared memory.
    Shared,
}

impl Exchange {
    /// This unit's number in its cube.
    pub fn unit(self) -> Value {
        if self == Self::Shuffles { unit_position_by_plane() } else { unit_position() }
    }

    /// Chooses the exchange for teams that pass numbers of this dtype.
    pub fn of(gpu: &Gpu, team_layout: TeamLayout, dtype: DType) -> Self {
        match team_layout.size {
            1 => Self::Alone,
            _ if gpu.shuffles(dtype) => Self::Shuffles,
            _ => Self::Shared,
        }
    }
}

#[derive(Clone)]
pub(super) struct Team {
    pub member: Member,
    exchange: Exchange,
    units: usize,
    /// Whether ranks run against the order of units.
    mirrored: bool,
    /// An array of shared memory for each kind of number. Every use of one ends with a barrier, so
    /// the next use may overwrite it.
    shared_arrays: Vec<Memory>,
    /// One number in shared memory. It is zero, except after a unit has voted yes.
    vote_flag: Memory,
}

/// What one unit learns from a scan over its team.
pub(super) struct TeamPrefix {
    /// The state before the first member of the team that is in this unit's plane.
    pub origin: Vec<Value>,
    /// The states on either side of the unit's own element.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
}

/// A binary operation on lists of numbers: either `combine` or `step`.
pub(super) type Merge<'a> = &'a dyn Fn(&[Value], &[Value]) -> Vec<Value>;

impl Team {
    /// `rows` says how many numbers of each kind a unit exchanges at a time. If a kind appears
    /// twice, only its first array is used, so the larger count must come first.
    pub fn new(member: Member, exchange: Exchange, units: usize, rows: &[(Kind, usize)]) -> Self {
        let shared_arrays =
            rows.iter().map(|&(kind, rows)| Memory::shared(kind, rows * units)).collect();
        let vote_flag = Memory::shared(Kind::Index, 1);
        let team = Self { member, exchange, units, mirrored: false, shared_arrays, vote_flag };
        if exchange != Exchange::Alone {
            team.clear_vote_flag();
        }
        team
    }

    /// The same team with its ranks in reverse.
    pub fn mirrored(&self) -> Self {
        let Member { unit, size, rank, .. } = self.member;
        let (unit, rank) = (Value::index(self.units - 1) - unit, size - 1 - rank);
        Self { member: Member { unit, rank, ..self.member }, mirrored: true, ..self.clone() }
    }

    pub fn shared_array(&self, kind: Kind) -> Memory {
        *self
            .shared_arrays
            .iter()
            .find(|shared_array| shared_array.kind() == kind)
            .expect("shared memory was declared for this kind")
    }

    /// Scans the members' elements in order of rank, starting from `state`. Every member must pass
    /// the same `state`.
    pub fn scan(
        &self,
        state: &[Value],
        element: &[Value],
        combine: Merge,
        step: Merge,
    ) -> TeamPrefix {
        if self.exchange == Exchange::Alone {
            let after = step(state, element);
            return TeamPrefix { origin: state.to_vec(), before: state.to_vec(), after };
        }
        let Member { unit, spacing, .. } = self.member;
        let plane =
            if self.exchange == Exchange::Shuffles { plane_size() } else { Value::index(PLANE) };
        let width = plane.min(self.member.span());
        let offset = unit & (width - 1);

        let running = Registers::new(element);
        self.converge();
        repeat_doubling(spacing, width, |distance| {
            let current = running.get();
            let combined = combine(&self.earlier(&current, distance), &current);
            running.set(&select_all(distance.at_most(offset), &combined, &current));
        });
        let running = running.get();

        // The team's last member in each plane holds that plane's total.
        let (origin, stride) = (Registers::new(state), width.max(spacing));
        when(stride.less(self.member.span()), || {
            when(width.at_most(offset + spacing), || self.write_shared(&running));
            barrier();
            let first = self.member.unit_with_rank(Value::index(0)) + stride - spacing;
            repeat(first, unit - (unit & (stride - 1)), stride, |last| {
                origin.set(&step(&origin.get(), &self.read_shared(last, &running)));
            });
            barrier();
        });

        let origin = origin.get();
        let after = step(&origin, &running);
        self.converge();
        let handed = self.earlier(&after, spacing & (plane - 1));
        TeamPrefix { before: select_all(spacing.at_most(offset), &handed, &origin), origin, after }
    }

    /// Gives every member the `values` of the member with `rank`. It also returns whether any unit
    /// of the cube voted yes, which shares the same barriers.
    pub fn broadcast(
        &self,
        rank: Value,
        values: &[Value],
        vote: Option<Value>,
    ) -> (Vec<Value>, Value) {
        if self.exchange == Exchange::Alone {
            return (values.to_vec(), vote.unwrap_or(Value::truth(false)));
        }
        when(self.member.rank.equals(rank), || self.write_shared(values));
        let any = vote.map(|vote| {
            when(vote, || self.vote_flag.store(0, 1));
            self.vote_flag.load_together(0).equals(1)
        });
        if any.is_none() {
            barrier();
        }
        let shared = self.read_shared(self.member.unit_with_rank(rank), values);
        barrier();
        if let Some(any) = any {
            when(any, || self.clear_vote_flag());
        }
        (shared, any.unwrap_or(Value::truth(false)))
    }

    /// Whether any unit of the cube votes yes. A unit that is a team by itself gets its own vote
    /// back.
    pub fn any(&self, vote: Value) -> Value {
        self.broadcast(self.member.rank, &[], Some(vote)).1
    }

    /// Runs `turn` on one member at a time, in order of rank. After each turn, that member's
    /// `carry` is copied to the whole team.
    pub fn take_turns(&self, carry: &Registers, turn: impl FnOnce()) {
        if self.exchange == Exchange::Alone {
            return turn();
        }
        repeat(0, self.member.size, 1, |rank| {
            when(self.member.rank.equals(rank), turn);
            carry.set(&self.broadcast(rank, &carry.get(), None).0);
        });
    }

    /// Converts a tile's values between two arrangements. They are *striped* if consecutive values
    /// go to consecutive members, and *blocked* if each member has a run of consecutive values.
    pub fn transpose(&self, values: &[Value], into_blocks: bool) -> Vec<Value> {
        let (Member { unit, spacing, rank, .. }, count) = (self.member, values.len());
        let (shared_array, span) = (self.shared_array(values[0].kind), self.member.span());
        let offset = unit & (span - 1);
        let slot = |index: usize, blocked: bool| {
            let within = match blocked {
                true => (rank * count + index) * spacing + (unit & (spacing - 1)),
                false => span * index + offset,
            };
            // The padding spreads blocks over the banks of shared memory.
            let slot = (unit - offset) * count + within;
            slot + slot / PLANE
        };
        (0..count).for_each(|index| shared_array.store(slot(index, !into_blocks), values[index]));
        barrier();
        let moved = (0..count).map(|index| shared_array.load(slot(index, into_blocks))).collect();
        barrier();
        moved
    }

    /// Reconverges the plane. Call this between a branch and a shuffle.
    fn converge(&self) {
        if self.exchange == Exchange::Shuffles {
            converge_plane();
        }
    }

    /// The values of the unit that is `distance` before this one, if that is in the same plane.
    fn earlier(&self, values: &[Value], distance: Value) -> Vec<Value> {
        if self.exchange == Exchange::Shuffles {
            return values.iter().map(|value| value.shuffled(distance, !self.mirrored)).collect();
        }
        self.write_shared(values);
        barrier();
        let moved = self.read_shared(self.member.unit.saturating_sub(distance), values);
        barrier();
        moved
    }

    fn write_shared(&self, values: &[Value]) {
        for (row, &value) in values.iter().enumerate() {
            self.shared_array(value.kind).store(self.member.unit + row * self.units, value);
        }
    }

    /// Reads the values that `unit` wrote to shared memory. `like` gives their number and kinds.
    fn read_shared(&self, unit: Value, like: &[Value]) -> Vec<Value> {
        let read = |(row, like): (usize, &Value)| {
            self.shared_array(like.kind).load(unit + row * self.units)
        };
        like.iter().enumerate().map(read).collect()
    }

    fn clear_vote_flag(&self) {
        when(self.member.unit.equals(0), || self.vote_flag.store(0, 0));
        barrier();
    }
}
