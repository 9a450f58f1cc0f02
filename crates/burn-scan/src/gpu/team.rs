//! What the units of a team do together. Every unit of the cube must make the same calls.

use burn::tensor::DType;

use super::{
    Gpu,
    code::*,
    formation::{Formation, PLANE},
    grid::Place,
};

/// How the members of a team reach each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Link {
    /// Each team is one unit.
    Alone,
    /// By shuffles within a plane, and through shared memory between planes.
    Shuffles,
    Shared,
}

impl Link {
    /// This unit's number in its cube.
    pub fn unit(self) -> Value {
        if self == Self::Shuffles { unit_position_by_plane() } else { unit_position() }
    }

    /// For teams that pass numbers of this dtype.
    pub fn of(gpu: &Gpu, formation: Formation, dtype: DType) -> Self {
        match formation.size {
            1 => Self::Alone,
            _ if gpu.shuffles(dtype) => Self::Shuffles,
            _ => Self::Shared,
        }
    }
}

#[derive(Clone)]
pub(super) struct Team {
    pub place: Place,
    link: Link,
    units: usize,
    /// Whether ranks run against the order of units.
    mirrored: bool,
    /// Shared memory, for each kind of number. Each use ends with a barrier, so the next is safe.
    boards: Vec<Memory>,
    /// Set by any unit that votes yes, and otherwise zero.
    ballot: Memory,
}

/// A unit's share of a scan over its team.
pub(super) struct Prefix {
    /// The state that the unit's part of a plane starts from.
    pub origin: Vec<Value>,
    /// The states on either side of the unit's own element.
    pub before: Vec<Value>,
    pub after: Vec<Value>,
}

/// Puts two lists of numbers together.
pub(super) type Merge<'a> = &'a dyn Fn(&[Value], &[Value]) -> Vec<Value>;

impl Team {
    /// `rows` says how many numbers of each kind a unit passes at a time, the largest count first.
    pub fn new(place: Place, link: Link, units: usize, rows: &[(Kind, usize)]) -> Self {
        let boards = rows.iter().map(|&(kind, rows)| Memory::shared(kind, rows * units)).collect();
        let ballot = Memory::shared(Kind::Index, 1);
        let team = Self { place, link, units, mirrored: false, boards, ballot };
        if link != Link::Alone {
            team.clear_ballot();
        }
        team
    }

    /// The same team with its ranks in reverse.
    pub fn mirrored(&self) -> Self {
        let Place { unit, size, rank, .. } = self.place;
        let (unit, rank) = (Value::index(self.units - 1) - unit, size - 1 - rank);
        Self { place: Place { unit, rank, ..self.place }, mirrored: true, ..self.clone() }
    }

    pub fn board(&self, kind: Kind) -> Memory {
        *self.boards.iter().find(|board| board.kind() == kind).expect("a board was declared")
    }

    /// Applies each member's element in turn to `state`, which all members must share.
    pub fn scan(&self, state: &[Value], element: &[Value], combine: Merge, step: Merge) -> Prefix {
        if self.link == Link::Alone {
            let after = step(state, element);
            return Prefix { origin: state.to_vec(), before: state.to_vec(), after };
        }
        let Place { unit, spacing, .. } = self.place;
        let plane = if self.link == Link::Shuffles { plane_size() } else { Value::index(PLANE) };
        let width = plane.min(self.place.span());
        let offset = unit & (width - 1);

        let running = Registers::new(element);
        self.converge();
        repeat_doubling(spacing, width, |distance| {
            let own = running.get();
            let combined = combine(&self.earlier(&own, distance), &own);
            running.set(&select_all(distance.at_most(offset), &combined, &own));
        });
        let running = running.get();

        // The team's last member in each plane holds that plane's total.
        let (origin, stride) = (Registers::new(state), width.max(spacing));
        when(stride.less(self.place.span()), || {
            when(width.at_most(offset + spacing), || self.post(&running));
            barrier();
            let first = self.place.member(Value::index(0)) + stride - spacing;
            repeat(first, unit - (unit & (stride - 1)), stride, |last| {
                origin.set(&step(&origin.get(), &self.posted(last, &running)));
            });
            barrier();
        });

        let origin = origin.get();
        let after = step(&origin, &running);
        self.converge();
        let handed = self.earlier(&after, spacing & (plane - 1));
        Prefix { before: select_all(spacing.at_most(offset), &handed, &origin), origin, after }
    }

    /// The values of the member with `rank`, and whether any unit of the cube voted yes.
    pub fn share(&self, rank: Value, values: &[Value], vote: Option<Value>) -> (Vec<Value>, Value) {
        if self.link == Link::Alone {
            return (values.to_vec(), vote.unwrap_or(Value::truth(false)));
        }
        when(self.place.rank.equals(rank), || self.post(values));
        let any = vote.map(|vote| {
            when(vote, || self.ballot.store(0, 1));
            self.ballot.load_together(0).equals(1)
        });
        if any.is_none() {
            barrier();
        }
        let shared = self.posted(self.place.member(rank), values);
        barrier();
        if let Some(any) = any {
            when(any, || self.clear_ballot());
        }
        (shared, any.unwrap_or(Value::truth(false)))
    }

    /// Whether any unit of the cube votes yes, or this one if it is alone.
    pub fn any(&self, vote: Value) -> Value {
        self.share(self.place.rank, &[], Some(vote)).1
    }

    /// Gives each member a turn, in order, and hands `baton` from each to all.
    pub fn relay(&self, baton: &Registers, turn: impl FnOnce()) {
        if self.link == Link::Alone {
            return turn();
        }
        repeat(0, self.place.size, 1, |rank| {
            when(self.place.rank.equals(rank), turn);
            baton.set(&self.share(rank, &baton.get(), None).0);
        });
    }

    /// Members hold a tile's values *striped*, each taking one in turn, or *blocked*, each taking
    /// a run. This turns one into the other.
    pub fn transpose(&self, values: &[Value], into_blocks: bool) -> Vec<Value> {
        let (Place { unit, spacing, rank, .. }, count) = (self.place, values.len());
        let (board, span) = (self.board(values[0].kind), self.place.span());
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
        (0..count).for_each(|index| board.store(slot(index, !into_blocks), values[index]));
        barrier();
        let moved = (0..count).map(|index| board.load(slot(index, into_blocks))).collect();
        barrier();
        moved
    }

    /// Comes before shuffles that follow a branch.
    fn converge(&self) {
        if self.link == Link::Shuffles {
            converge_plane();
        }
    }

    /// The values of the unit that is `distance` before this one, if that is in the same plane.
    fn earlier(&self, values: &[Value], distance: Value) -> Vec<Value> {
        if self.link == Link::Shuffles {
            return values.iter().map(|value| value.shuffled(distance, !self.mirrored)).collect();
        }
        self.post(values);
        barrier();
        let moved = self.posted(self.place.unit.saturating_sub(distance), values);
        barrier();
        moved
    }

    fn post(&self, values: &[Value]) {
        for (row, &value) in values.iter().enumerate() {
            self.board(value.kind).store(self.place.unit + row * self.units, value);
        }
    }

    /// What `unit` posted where this one posted `like`.
    fn posted(&self, unit: Value, like: &[Value]) -> Vec<Value> {
        let read =
            |(row, like): (usize, &Value)| self.board(like.kind).load(unit + row * self.units);
        like.iter().enumerate().map(read).collect()
    }

    fn clear_ballot(&self) {
        when(self.place.unit.equals(0), || self.ballot.store(0, 0));
        barrier();
    }
}
