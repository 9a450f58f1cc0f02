//! The gradients of a team's starts, with no division and no atomics.
//!
//! A term's gradient needs the product before it and the adjoint after it. So a unit walks its
//! window backwards a leaf of terms at a time, and recomputes each leaf's products from a few
//! levels of marks. The team then adds up the leaf's gradients through shared memory. Each entry
//! of a result always goes to the same member, so it can be added to in place.

use super::kernel::{Window, Windows};
use crate::gpu::{
    code::*,
    grid::{Lane, Place, Seat, View},
    team::{Link, Team},
};

/// Terms whose products are held in registers.
const LEAF: usize = 8;

/// Marks on each level.
const FAN: usize = 32;

/// For `x` and for the weights, with a spare row for each that spreads them over the banks.
pub(super) const SHARED_ROWS: usize = 2 * (LEAF + 1);

/// The levels of marks that windows of `length` terms need.
pub(super) fn levels(length: usize) -> usize {
    (0..).find(|&levels| LEAF * FAN.pow(levels) >= length).unwrap_or(0) as usize
}

pub(super) fn write(windows: &Windows, seat: &Seat, gradients: &[Option<View>; 3]) {
    let [working, wide] = [windows.precision.working, windows.precision.wide].map(kind_of);
    let team = Team::new(seat.place, Link::Shared, windows.grid.units, &[(working, SHARED_ROWS)]);
    let [dx, dy, dw] = gradients.each_ref().map(|view| view.as_ref().map(|view| seat.lane(view)));
    let first = seat.piece * windows.range.get();
    let overflowed = Registers::new(&[Value::truth(false)]);
    let range = Range { windows, seat, board: team.board(working), first, dx, dy, dw, overflowed };
    range.run(working);
    if wide != working {
        when(team.any(range.overflowed.get()[0]), || range.run(wide));
    }
}

/// A team's starts.
struct Range<'a> {
    windows: &'a Windows,
    seat: &'a Seat,
    board: Memory,
    first: Value,
    dx: Option<Lane>,
    dy: Option<Lane>,
    dw: Option<Lane>,
    overflowed: Registers,
}

/// One start for each member.
struct Block {
    window: Window,
    /// The team's first start, and the terms in its window, which is the longest.
    first: Value,
    terms: Value,
    /// It is zero beyond the last start and the last lane.
    cotangent: Value,
    /// The adjoint, and the gradient of `y` so far.
    running: Registers,
}

impl Range<'_> {
    fn run(&self, kind: Kind) {
        let (windows, seat) = (self.windows, self.seat);
        self.clear();
        let Some(cotangents) = &windows.sums else { return };
        let starts = windows.starts.get();
        repeat(
            self.first,
            starts.min(self.first + windows.range.get()),
            seat.place.size,
            |first| {
                let start = first + seat.place.rank;
                let window = Window::new(windows, seat, start, kind);
                let cotangent = seat.lane(cotangents).load(window.start).cast(kind);
                let block = Block {
                    window,
                    first,
                    terms: windows.length.get().min(windows.elements.get() - first),
                    cotangent: (seat.live & start.less(starts)).select(cotangent, 0.0),
                    running: Registers::new(&[0.of_kind(kind); 2]),
                };
                self.walk(&block, windows.levels, Value::index(0), 1.of_kind(kind));
                if let Some(dy) = self.dy {
                    self.store_for_start(dy, start, block.running.get()[1]);
                }
            },
        );
    }

    fn store_for_start(&self, lane: Lane, start: Value, term: Value) {
        let exists = start.less(self.windows.starts.get());
        match lane.group {
            Some(group) => group.store_sums(self.board, &[term], |_, sum| {
                when(exists, || lane.store(start, sum));
            }),
            None => when(self.seat.live & exists, || lane.store(start, term)),
        }
    }

    /// Runs `body` for the indices below `count` whose entries of `lane`, counted from `first`, belong
    /// to this unit. Entries go in turn to the members of the team, or of all teams that share the lane.
    fn each_own_entry(&self, lane: Lane, first: Value, count: Value, body: impl FnOnce(Value)) {
        let Place { rank, size, .. } = self.seat.place;
        let (turn, turns, live) = match lane.group {
            Some(group) => (rank + size * group.member, size * group.size, group.live),
            None => (rank, size, self.seat.live),
        };
        let own = (turn + turns - (first & (turns - 1))) & (turns - 1);
        when(live, || repeat(own, count, turns, body));
    }

    /// Zeroes this team's weights, and its layer of `x` up to where the next team on it begins.
    fn clear(&self) {
        let (windows, seat) = (self.windows, self.seat);
        let (elements, layers) = (windows.elements.get(), windows.layers.get());
        let from = seat.piece.less(layers).select(Value::index(0), self.first);
        let followed = (seat.piece + layers).less(windows.grid.pieces.get());
        let to = followed.select(self.first + layers * windows.range.get(), elements);
        let zero = 0.of_kind(self.board.kind());
        let parts = [(self.dx, from, to), (self.dw, Value::index(0), windows.weights.get())];
        for ((lane, from, to), origin) in parts.into_iter().zip(self.origins()) {
            let Some(lane) = lane else { continue };
            self.each_own_entry(lane, from, to - from, |at| lane.store(origin + from + at, zero));
        }
    }

    /// Where this team's copies of the gradients of `x` and of the weights begin.
    fn origins(&self) -> [Value; 2] {
        let (windows, piece) = (self.windows, self.seat.piece);
        [piece % windows.layers.get() * windows.elements.get(), piece * windows.weights.get()]
    }

    /// Visits the leaves under one mark, last first. `product` is that of the terms before `first`.
    fn walk(&self, block: &Block, level: usize, first: Value, product: Value) {
        if level == 0 {
            return self.leaf(block, first, product);
        }
        let (window, stride) = (&block.window, LEAF * FAN.pow(level as u32 - 1));
        let count = (block.terms - first).div_ceil(stride).min(FAN);
        let (marks, running) = (Memory::private(product.kind, FAN), Registers::new(&[product]));
        marks.store(0, product);
        repeat(1, count, 1, |mark| {
            let end = first + mark * stride;
            repeat(end - stride, end.min(window.terms), 1, |term| {
                running.set(&[running.get()[0] * (window.x(term) * window.y)]);
            });
            marks.store(mark, running.get()[0]);
        });
        repeat(0, count, 1, |turn| {
            let mark = count - 1 - turn;
            self.walk(block, level - 1, first + mark * stride, marks.load(mark));
        });
    }

    fn leaf(&self, block: &Block, first: Value, product: Value) {
        let Block { window, cotangent, running, .. } = block;
        let terms: Vec<Value> = (0..LEAF).map(|k| (first + k).min(window.terms - 1)).collect();
        let x: Vec<Value> = terms.iter().map(|&term| window.x(term)).collect();
        let mut products = vec![product];
        (0..LEAF).for_each(|k| products.push(products[k] * (x[k] * window.y)));

        let [mut adjoint, mut dy] = running.get()[..] else { unreachable!("it holds two") };
        let mut sizes = 0.of_kind(product.kind);
        for k in (0..LEAF).rev() {
            let cotangent = (first + k).less(window.terms).select(*cotangent, 0.0);
            adjoint = adjoint + times(cotangent, window.weight(terms[k]));
            let (slope, dw) = (times(adjoint, products[k]), times(cotangent, products[k + 1]));
            for (wanted, row, term) in
                [(self.dx, k, times(slope, window.y)), (self.dw, LEAF + k, dw)]
            {
                if wanted.is_some() {
                    self.board
                        .store(self.slot(row, self.seat.place.unit), term.cast(self.board.kind()));
                }
            }
            sizes = sizes + adjoint.abs() + slope.abs() + dw.abs();
            (dy, adjoint) = (dy + times(slope, x[k]), times(adjoint, x[k] * window.y));
        }
        running.set(&[adjoint, dy]);
        self.overflowed.set(&[self.overflowed.get()[0] | !sizes.is_finite()]);
        barrier();
        self.gather(block, first);
        barrier();
    }

    /// Element `j` takes a diagonal of the board, and weight `k` a row.
    fn gather(&self, block: &Block, first: Value) {
        let (place, [x_origin, weights_origin]) = (self.seat.place, self.origins());
        let leaf = (block.terms - first).min(LEAF);
        if let Some(dx) = self.dx {
            let element = block.first + first;
            let reach = (place.size + leaf - 1).min(self.windows.elements.get() - element);
            self.each_own_entry(dx, element, reach, |j| {
                let rows = ((j + 1).saturating_sub(place.size), leaf.min(j + 1));
                self.add(dx, x_origin + element + j, rows, |row| [row, j - row]);
            });
        }
        if let Some(dw) = self.dw {
            self.each_own_entry(dw, first, leaf, |k| {
                let ranks = (Value::index(0), place.size);
                self.add(dw, weights_origin + first + k, ranks, |rank| [k + LEAF, rank]);
            });
        }
    }

    /// Adds terms from the board to one entry of `lane`. For each index in the range, `term` gives
    /// the row of a term and the rank of the member that left it.
    fn add(
        &self,
        lane: Lane,
        at: Value,
        (from, to): (Value, Value),
        term: impl FnOnce(Value) -> [Value; 2],
    ) {
        let (place, kind) = (self.seat.place, self.board.kind());
        let sum_in_team_of = |unit: Value| {
            let sum = Registers::new(&[0.of_kind(kind)]);
            repeat(from, to, 1, |index| {
                let [row, rank] = term(index);
                let slot = self.slot(row, Place { unit, ..place }.member(rank));
                sum.set(&[sum.get()[0] + self.board.load(slot)]);
            });
            sum.get()[0]
        };
        let sum = match lane.group {
            Some(group) => group.sum(kind, sum_in_team_of),
            None => sum_in_team_of(place.unit),
        };
        lane.store(at, lane.load(at) + sum);
    }

    fn slot(&self, row: impl IntoValue, unit: Value) -> Value {
        Value::index(row) * (self.windows.grid.units + 1) + unit
    }
}

/// A product in which zero beats inf and NaN, so that an unused value contributes no gradient.
fn times(p: Value, q: Value) -> Value {
    (p.equals(0.0) | q.equals(0.0)).select(0.of_kind(p.kind), p * q)
}
