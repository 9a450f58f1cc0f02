//! How a kernel walks a block: a pack of lanes at a time, with a cursor into each tile.

use super::{Block, Role, Tile};
use crate::{
    operator::each,
    simd::{LANES, Pack, prefetch},
};

/// One column of a block.
///
/// Kernels may be compiled twice. A `PLAIN` block is inclusive, has no resets and has 32-bit
/// numbers at every step, so its loops need not test for those.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a, const PLAIN: bool> {
    pub block: &'a Block,
    pub index: usize,
}

/// Where a pack's lanes are in a column.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub lane: usize,
    /// How many of the pack's lanes exist in memory, or `None` if all do.
    pub active_lanes: Option<usize>,
}

impl<const PLAIN: bool> Column<'_, PLAIN> {
    #[inline(always)]
    pub fn packs<P: Pack>(self) -> impl Iterator<Item = Place> {
        let Block { lanes, padded, .. } = *self.block;
        (0..lanes.div_ceil(P::WIDTH)).map(move |pack| {
            let (lane, left) = (pack * P::WIDTH, lanes - pack * P::WIDTH);
            Place { lane, active_lanes: (!padded && left < P::WIDTH).then_some(left) }
        })
    }

    #[inline(always)]
    pub fn further(self, columns: usize) -> Self {
        Self { index: self.index + columns, ..self }
    }

    #[inline(always)]
    pub fn exclusive(self) -> bool {
        !PLAIN && self.block.exclusive
    }

    /// A cursor for each of a role's tiles, at the first lane. A kernel makes them once, and moves
    /// a copy to each pack.
    #[inline(always)]
    pub fn cursors<const K: usize>(self, role: Role) -> Cursors<K, PLAIN> {
        let tiles = &self.block[role][..K];
        Cursors(each!(|i| self.cursor(&tiles[i])))
    }

    #[inline(always)]
    pub fn resets(self) -> Resets<PLAIN> {
        Resets(self.cursors::<1>(Role::Reset).0[0])
    }

    #[inline(always)]
    pub fn summary(self) -> Cursor<PLAIN> {
        self.cursor(&self.block.summary)
    }

    #[inline(always)]
    pub fn start<P: Pack, const S: usize>(self) -> [P; S] {
        let words = &self.block.start[..S];
        each!(|i| P::splat(words[i]))
    }

    #[inline(always)]
    pub fn cursor(self, tile: &Tile) -> Cursor<PLAIN> {
        let path =
            Path { origin: tile.address(0, self.index, 0), lane: tile.lane, step: tile.step };
        let ahead = self.path_ahead(path, tile.ahead);
        Cursor { path, ahead, wide: tile.wide, present: tile.is_present(), active_lanes: None }
    }

    /// The addresses that packs prefetch in the next tile, which lies `distance` bytes on.
    ///
    /// Normally each pack prefetches its own lanes. If the tile is contiguous, the packs share it
    /// out in address order instead, which streams over twice as fast.
    #[inline(always)]
    fn path_ahead(self, path: Path, distance: isize) -> Path {
        let next = path.origin.wrapping_offset(distance);
        if path.step.abs() != self.block.lanes as isize * path.lane {
            return Path { origin: next, ..path };
        }
        let number = path.step.signum() * path.lane;
        Path {
            origin: next.wrapping_offset(-path.step.min(0)),
            lane: self.block.steps as isize * number,
            step: LANES as isize * number,
        }
    }
}

/// An address for each lane and step.
#[derive(Clone, Copy)]
struct Path {
    origin: *mut u8,
    lane: isize,
    step: isize,
}

impl Path {
    #[inline(always)]
    fn at_lane(self, lane: usize) -> Self {
        Self { origin: self.origin.wrapping_offset(lane as isize * self.lane), ..self }
    }

    #[inline(always)]
    fn at(self, step: usize) -> *mut u8 {
        self.origin.wrapping_offset(step as isize * self.step)
    }
}

/// One pack's path through a tile.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<const PLAIN: bool> {
    path: Path,
    ahead: Path,
    wide: bool,
    pub present: bool,
    active_lanes: Option<usize>,
}

impl<const PLAIN: bool> Cursor<PLAIN> {
    #[inline(always)]
    pub fn at(self, Place { lane, active_lanes }: Place) -> Self {
        Self {
            path: self.path.at_lane(lane),
            ahead: self.ahead.at_lane(lane),
            active_lanes,
            ..self
        }
    }

    /// Whether each step has its own address. Otherwise the operand is constant along the axis.
    #[inline(always)]
    pub fn varies(self) -> bool {
        self.path.step != 0
    }

    /// Loads from a tile that has no steps: a state, a summary or a sum.
    #[inline(always)]
    pub unsafe fn load<P: Pack>(self, entry: usize) -> P {
        P::load(self.path.at(entry), self.wide, self.active_lanes)
    }

    #[inline(always)]
    pub unsafe fn store<P: Pack>(self, entry: usize, value: P) {
        value.store(self.path.at(entry), self.wide, self.active_lanes);
    }

    #[inline(always)]
    pub unsafe fn load_step<P: Pack>(self, step: usize) -> P {
        self.fetch_ahead::<P>(step);
        self.reload_step(step)
    }

    /// Loads a step without prefetching, which suits a step that has been visited before.
    #[inline(always)]
    pub unsafe fn reload_step<P: Pack>(self, step: usize) -> P {
        P::load(self.path.at(step), !PLAIN && self.wide, self.active_lanes)
    }

    #[inline(always)]
    pub unsafe fn store_step<P: Pack>(self, step: usize, value: P) {
        self.fetch_ahead::<P>(step);
        value.store(self.path.at(step), !PLAIN && self.wide, self.active_lanes);
    }

    /// Calls `walk` with this cursor. `walk` is compiled a second time for whole packs of 32-bit
    /// numbers, so that its loop has no branches in that common case.
    #[inline(always)]
    pub fn specialised(self, walk: impl Fn(Self)) {
        match self {
            Self { wide: false, active_lanes: None, .. } => {
                walk(Self { wide: false, active_lanes: None, ..self })
            }
            _ => walk(self),
        }
    }

    /// Prefetches from the next tile, because the hardware does not predict a walk that jumps from
    /// row to row.
    #[inline(always)]
    fn fetch_ahead<P: Pack>(self, step: usize) {
        if const { P::WIDTH > 1 } {
            prefetch(self.ahead.at(step));
            if !PLAIN && self.wide {
                prefetch(self.ahead.at(step).wrapping_add(64));
            }
        }
    }
}

/// A cursor for each number of a role.
#[derive(Clone, Copy)]
pub(crate) struct Cursors<const K: usize, const PLAIN: bool>(pub [Cursor<PLAIN>; K]);

impl<const K: usize, const PLAIN: bool> Cursors<K, PLAIN> {
    #[inline(always)]
    pub fn at(&self, place: Place) -> Self {
        Self(each!(|i| self.0[i].at(place)))
    }

    #[inline(always)]
    pub fn any_present(&self) -> bool {
        let mut present = false;
        let _: [(); K] = each!(|i| present |= self.0[i].present);
        present
    }

    /// Loads a value that has no steps, such as a state. A number with no tile takes its default.
    #[inline(always)]
    pub unsafe fn load_or<P: Pack>(&self, defaults: [P; K]) -> [P; K] {
        each!(|i| if self.0[i].present { self.0[i].load(0) } else { defaults[i] })
    }

    /// Stores a value that has no steps, such as a state. A number with no tile is skipped.
    #[inline(always)]
    pub unsafe fn store<P: Pack>(&self, values: [P; K]) {
        let _: [(); K] = each!(|i| if self.0[i].present {
            self.0[i].store(0, values[i]);
        });
    }

    /// Stores one step of a trajectory, if there is one. Its tiles are wide and padded, and either
    /// all are present or none is.
    #[inline(always)]
    pub unsafe fn record<P: Pack>(&self, step: usize, state: [P; K]) {
        if self.0[0].present {
            let _: [(); K] = each!(|i| state[i].store(self.0[i].path.at(step), true, None));
        }
    }

    /// Loads one step. Every number of the role must have a tile.
    #[inline(always)]
    pub unsafe fn load_step<P: Pack>(&self, step: usize) -> [P; K] {
        each!(|i| self.0[i].load_step(step))
    }

    #[inline(always)]
    pub unsafe fn reload_step<P: Pack>(&self, step: usize) -> [P; K] {
        each!(|i| self.0[i].reload_step(step))
    }

    #[inline(always)]
    pub unsafe fn load_step_or_zero<P: Pack>(&self, step: usize) -> [P; K] {
        each!(|i| if self.0[i].present { self.0[i].load_step(step) } else { P::splat(0) })
    }

    /// Loads one step of the numbers that vary along the axis. The others keep their `earlier`
    /// values.
    #[inline(always)]
    pub unsafe fn load_changes<P: Pack>(&self, step: usize, earlier: [P; K]) -> [P; K] {
        // Without `black_box`, the optimiser would advance two pointers for every input, even for
        // those that do not vary.
        let step = std::hint::black_box(step);
        each!(|i| if self.0[i].varies() { self.0[i].load_step(step) } else { earlier[i] })
    }

    /// Stores one step. Every number of the role must have a tile.
    #[inline(always)]
    pub unsafe fn store_step<P: Pack>(&self, step: usize, values: [P; K]) {
        let _: [(); K] = each!(|i| self.0[i].store_step(step, values[i]));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Resets<const PLAIN: bool>(Cursor<PLAIN>);

impl<const PLAIN: bool> Resets<PLAIN> {
    #[inline(always)]
    pub fn at(self, place: Place) -> Self {
        Self(self.0.at(place))
    }

    /// Picks `kept` in the lanes that continue at this step, and `fresh` in those that reset.
    #[inline(always)]
    pub unsafe fn choose<P: Pack, const K: usize>(
        self,
        step: usize,
        kept: [P; K],
        fresh: [P; K],
    ) -> [P; K] {
        if const { PLAIN } || !self.0.present {
            return kept;
        }
        let continuing = self.0.load_step::<P>(step).equals(P::splat(0));
        each!(|i| P::select(continuing, kept[i], fresh[i]))
    }
}
