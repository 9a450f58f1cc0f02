//! The gradients of a team's starts, with no division and no atomics.
//!
//! A term's gradient needs the product before it and the adjoint after it. So a unit walks its
//! window backwards a leaf of terms at a time, and recomputes each leaf's products from a few
//! levels of marks. The team then adds up the leaf's gradients through shared memory. Each entry
//! of a result always goes to the same member, so it can be added to in place.

use super::{Window, Windows};
use crate::gpu::{
    code::*,
    grid::{Lane, Seat, View},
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
    /// Zero beyond the last start.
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
                    cotangent: start.less(starts).select(cotangent, 0.0),
                    running: Registers::new(&[0.of_kind(kind); 2]),
                };
                self.walk(&block, windows.levels, Value::index(0), 1.of_kind(kind));
                if let Some(dy) = self.dy {
                    when(seat.live & start.less(starts), || {
                        dy.store(start, block.running.get()[1])
                    });
                }
            },
        );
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
            when(seat.live, || {
                repeat(from + seat.place.rank, to, seat.place.size, |at| {
                    lane.store(origin + at, zero)
                });
            });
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
                        .store(self.slot(row, self.seat.place.rank), term.cast(self.board.kind()));
                }
            }
            sizes = sizes + adjoint.abs() + slope.abs() + dw.abs();
            (dy, adjoint) = (dy + times(slope, x[k]), times(adjoint, x[k] * window.y));
        }
        running.set(&[adjoint, dy]);
        self.overflowed.set(&[self.overflowed.get()[0] | !sizes.is_finite()]);
        barrier();
        when(self.seat.live, || self.gather(block, first));
        barrier();
    }

    /// Element `j` takes a diagonal of the board, and weight `k` a row.
    fn gather(&self, block: &Block, first: Value) {
        let (place, [x_origin, weights_origin]) = (self.seat.place, self.origins());
        let own = (place.rank + place.size - (first & (place.size - 1))) & (place.size - 1);
        let leaf = (block.terms - first).min(LEAF);
        if let Some(dx) = self.dx {
            let element = block.first + first;
            let reach = (place.size + leaf - 1).min(self.windows.elements.get() - element);
            repeat(own, reach, place.size, |j| {
                let rows = ((j + 1).saturating_sub(place.size), leaf.min(j + 1));
                self.add(dx, x_origin + element + j, rows, |row| self.slot(row, j - row));
            });
        }
        if let Some(dw) = self.dw {
            repeat(own, leaf, place.size, |k| {
                let ranks = (Value::index(0), place.size);
                self.add(dw, weights_origin + first + k, ranks, |rank| self.slot(k + LEAF, rank));
            });
        }
    }

    fn add(
        &self,
        lane: Lane,
        at: Value,
        (from, to): (Value, Value),
        slot: impl FnOnce(Value) -> Value,
    ) {
        let sum = Registers::new(&[0.of_kind(self.board.kind())]);
        repeat(from, to, 1, |index| sum.set(&[sum.get()[0] + self.board.load(slot(index))]));
        lane.store(at, lane.load(at) + sum.get()[0]);
    }

    fn slot(&self, row: impl IntoValue, rank: Value) -> Value {
        Value::index(row) * (self.windows.grid.units + 1) + self.seat.place.member(rank)
    }
}

/// A product in which zero beats inf and NaN, so that an unused value contributes no gradient.
fn times(p: Value, q: Value) -> Value {
    (p.equals(0.0) | q.equals(0.0)).select(0.of_kind(p.kind), p * q)
}
