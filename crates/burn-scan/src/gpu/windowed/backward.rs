//! The backward pass of the windowed sum, which uses no division and no atomics.
//!
//! A term's gradient needs the product of the factors before it and the adjoint after it. So a unit
//! walks its window backwards, one *leaf* of a few terms at a time. It recomputes each leaf's
//! products from a tree of checkpoints, since it has no room to store them all. The team then adds
//! up the leaf's gradients through shared memory. Each entry of a result is always updated by the
//! same unit, so it can be added to in place without a race.

use super::kernel::{WindowOperands, WindowedKernel};
use crate::gpu::{
    code::*,
    grid::{Lane, LaneView, Member, WorkItem},
    team::{Exchange, Team},
};

/// The number of terms in a leaf. Their products are held in registers.
const LEAF: usize = 8;

/// The branching factor of the tree of checkpoints.
const CHECKPOINTS_PER_LEVEL: usize = 32;

/// The rows of shared memory. The gradients of `x` and of the weights each take a row for each term
/// of a leaf. The spare rows leave room for padding, which avoids bank conflicts.
pub(super) const SHARED_ROWS: usize = 2 * (LEAF + 1);

/// The number of levels of checkpoints that windows of `length` terms need.
pub(super) fn levels(length: usize) -> usize {
    (0..).find(|&levels| LEAF * CHECKPOINTS_PER_LEVEL.pow(levels) >= length).unwrap_or(0) as usize
}

pub(super) fn write(
    kernel: &WindowedKernel,
    work_item: &WorkItem,
    gradients: &[Option<LaneView>; 3],
) {
    let [working, wide] = [kernel.precision.working, kernel.precision.wide].map(kind_of);
    let team =
        Team::new(work_item.member, Exchange::Shared, kernel.grid.units, &[(working, SHARED_ROWS)]);
    let [dx, dy, dw] =
        gradients.each_ref().map(|view| view.as_ref().map(|view| work_item.lane(view)));
    let first = work_item.chunk * kernel.range.get();
    let overflowed = Registers::new(&[Value::truth(false)]);
    let starts = TeamStarts {
        kernel,
        work_item,
        shared_array: team.shared_array(working),
        first,
        dx,
        dy,
        dw,
        overflowed,
    };
    starts.run(working);
    if wide != working {
        when(team.any(starts.overflowed.get()[0]), || starts.run(wide));
    }
}

/// The range of starts that one team takes, and the gradients that it adds to.
struct TeamStarts<'a> {
    kernel: &'a WindowedKernel,
    work_item: &'a WorkItem,
    shared_array: Memory,
    first: Value,
    dx: Option<Lane>,
    dy: Option<Lane>,
    dw: Option<Lane>,
    overflowed: Registers,
}

/// The starts that a team works on at the same time, one for each member.
struct StartBatch {
    window: WindowOperands,
    /// The first start of the batch.
    first: Value,
    /// The number of terms in the first start's window, which is the longest in the batch.
    terms: Value,
    /// The cotangent of this unit's sum. It is zero beyond the last start and the last lane.
    cotangent: Value,
    /// The adjoint, and the gradient of `y` so far.
    running: Registers,
}

impl TeamStarts<'_> {
    fn run(&self, kind: Kind) {
        let (kernel, work_item) = (self.kernel, self.work_item);
        self.clear();
        let Some(cotangents) = &kernel.sums else { return };
        let starts = kernel.starts.get();
        repeat(
            self.first,
            starts.min(self.first + kernel.range.get()),
            work_item.member.size,
            |first| {
                let start = first + work_item.member.rank;
                let window = WindowOperands::new(kernel, work_item, start, kind);
                let cotangent = work_item.lane(cotangents).load(window.start).cast(kind);
                let batch = StartBatch {
                    window,
                    first,
                    terms: kernel.length.get().min(kernel.elements.get() - first),
                    cotangent: (work_item.live & start.less(starts)).select(cotangent, 0.0),
                    running: Registers::new(&[0.of_kind(kind); 2]),
                };
                self.walk(&batch, kernel.levels, Value::index(0), 1.of_kind(kind));
                if let Some(dy) = self.dy {
                    self.store_for_start(dy, start, batch.running.get()[1]);
                }
            },
        );
    }

    fn store_for_start(&self, lane: Lane, start: Value, term: Value) {
        let exists = start.less(self.kernel.starts.get());
        match lane.group {
            Some(group) => group.store_sums(self.shared_array, &[term], |_, sum| {
                when(exists, || lane.store(start, sum));
            }),
            None => when(self.work_item.live & exists, || lane.store(start, term)),
        }
    }

    /// Runs `body` for each index below `count` such that this unit owns entry `first + index` of
    /// `lane`.
    ///
    /// Entries are dealt round-robin to the members of the team. If several teams share the lane,
    /// they are dealt to the members of all those teams.
    fn each_own_entry(&self, lane: Lane, first: Value, count: Value, body: impl FnOnce(Value)) {
        let Member { rank, size, .. } = self.work_item.member;
        let (turn, turns, live) = match lane.group {
            Some(group) => (rank + size * group.rank, size * group.size, group.live),
            None => (rank, size, self.work_item.live),
        };
        let first_own = (turn + turns - (first & (turns - 1))) & (turns - 1);
        when(live, || repeat(first_own, count, turns, body));
    }

    /// Zeroes this team's copy of the weights' gradient. It also zeroes its layer of the gradient
    /// of `x`, up to where the next team on that layer begins.
    fn clear(&self) {
        let (kernel, work_item) = (self.kernel, self.work_item);
        let (elements, layers) = (kernel.elements.get(), kernel.layers.get());
        let from = work_item.chunk.less(layers).select(Value::index(0), self.first);
        let followed = (work_item.chunk + layers).less(kernel.grid.chunks.get());
        let to = followed.select(self.first + layers * kernel.range.get(), elements);
        let zero = 0.of_kind(self.shared_array.kind());
        let parts = [(self.dx, from, to), (self.dw, Value::index(0), kernel.weights.get())];
        for ((lane, from, to), origin) in parts.into_iter().zip(self.origins()) {
            let Some(lane) = lane else { continue };
            self.each_own_entry(lane, from, to - from, |at| lane.store(origin + from + at, zero));
        }
    }

    /// Where this team's copies of the gradients of `x` and of the weights begin.
    fn origins(&self) -> [Value; 2] {
        let (kernel, chunk) = (self.kernel, self.work_item.chunk);
        [chunk % kernel.layers.get() * kernel.elements.get(), chunk * kernel.weights.get()]
    }

    /// Visits the leaves under one checkpoint, from the last to the first. `product` is the product
    /// of the factors before term `first`.
    fn walk(&self, batch: &StartBatch, level: usize, first: Value, product: Value) {
        if level == 0 {
            return self.leaf(batch, first, product);
        }
        let (window, stride) = (&batch.window, LEAF * CHECKPOINTS_PER_LEVEL.pow(level as u32 - 1));
        let count = (batch.terms - first).div_ceil(stride).min(CHECKPOINTS_PER_LEVEL);
        let (checkpoints, running) =
            (Memory::private(product.kind, CHECKPOINTS_PER_LEVEL), Registers::new(&[product]));
        checkpoints.store(0, product);
        repeat(1, count, 1, |checkpoint| {
            let end = first + checkpoint * stride;
            repeat(end - stride, end.min(window.terms), 1, |term| {
                running.set(&[running.get()[0] * (window.x(term) * window.y)]);
            });
            checkpoints.store(checkpoint, running.get()[0]);
        });
        repeat(0, count, 1, |turn| {
            let checkpoint = count - 1 - turn;
            self.walk(batch, level - 1, first + checkpoint * stride, checkpoints.load(checkpoint));
        });
    }

    fn leaf(&self, batch: &StartBatch, first: Value, product: Value) {
        let StartBatch { window, cotangent, running, .. } = batch;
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
                    self.shared_array.store(
                        self.slot(row, self.work_item.member.unit),
                        term.cast(self.shared_array.kind()),
                    );
                }
            }
            sizes = sizes + adjoint.abs() + slope.abs() + dw.abs();
            (dy, adjoint) = (dy + times(slope, x[k]), times(adjoint, x[k] * window.y));
        }
        running.set(&[adjoint, dy]);
        self.overflowed.set(&[self.overflowed.get()[0] | !sizes.is_finite()]);
        barrier();
        self.gather(batch, first);
        barrier();
    }

    /// Adds a leaf's terms from shared memory to the results. Shared memory has a row for each term
    /// and a column for each start. So an element of `x` sums a diagonal, and a weight sums a row.
    fn gather(&self, batch: &StartBatch, first: Value) {
        let (member, [x_origin, weights_origin]) = (self.work_item.member, self.origins());
        let leaf = (batch.terms - first).min(LEAF);
        if let Some(dx) = self.dx {
            let element = batch.first + first;
            let reach = (member.size + leaf - 1).min(self.kernel.elements.get() - element);
            self.each_own_entry(dx, element, reach, |j| {
                let rows = ((j + 1).saturating_sub(member.size), leaf.min(j + 1));
                self.add(dx, x_origin + element + j, rows, |row| [row, j - row]);
            });
        }
        if let Some(dw) = self.dw {
            self.each_own_entry(dw, first, leaf, |k| {
                let ranks = (Value::index(0), member.size);
                self.add(dw, weights_origin + first + k, ranks, |rank| [k + LEAF, rank]);
            });
        }
    }

    /// Adds terms from shared memory to one entry of `lane`. For each index in `from..to`, `term`
    /// gives the row of a term and the rank of the member that wrote it.
    fn add(
        &self,
        lane: Lane,
        at: Value,
        (from, to): (Value, Value),
        term: impl FnOnce(Value) -> [Value; 2],
    ) {
        let (member, kind) = (self.work_item.member, self.shared_array.kind());
        let sum_in_team_of = |unit: Value| {
            let sum = Registers::new(&[0.of_kind(kind)]);
            repeat(from, to, 1, |index| {
                let [row, rank] = term(index);
                let slot = self.slot(row, Member { unit, ..member }.unit_with_rank(rank));
                sum.set(&[sum.get()[0] + self.shared_array.load(slot)]);
            });
            sum.get()[0]
        };
        let sum = match lane.group {
            Some(group) => group.sum(kind, sum_in_team_of),
            None => sum_in_team_of(member.unit),
        };
        lane.store(at, lane.load(at) + sum);
    }

    fn slot(&self, row: impl IntoValue, unit: Value) -> Value {
        Value::index(row) * (self.kernel.grid.units + 1) + unit
    }
}

/// A product in which zero times inf or NaN is zero, so that an unused value adds nothing to a
/// gradient.
fn times(p: Value, q: Value) -> Value {
    (p.equals(0.0) | q.equals(0.0)).select(0.of_kind(p.kind), p * q)
}
