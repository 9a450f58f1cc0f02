//! How a kernel walks a block: a pack of lanes at a time, with a cursor into each tile.

use super::{Block, Role, Tile};
use crate::{
    operator::each,
    simd::{LANES, Pack, prefetch},
};

/// One pack of lanes in a block.
///
/// Kernels are compiled twice. A `PLAIN` pack is whole and inclusive, has no resets and has 32-bit
/// numbers at every step, so its loops have no branches; other packs test for those at each step.
#[derive(Clone, Copy)]
pub(super) struct Place<'a, const PLAIN: bool> {
    pub block: &'a Block,
    lane: usize,
    pub column: usize,
    /// How many lanes are in memory, if not all are.
    only: Option<usize>,
}

impl<'a, const PLAIN: bool> Place<'a, PLAIN> {
    #[inline(always)]
    pub fn new(block: &'a Block, column: usize, pack: usize, width: usize) -> Self {
        let (lane, left) = (pack * width, block.lanes - pack * width);
        Self {
            block,
            lane,
            column,
            only: (!PLAIN && !block.padded && left < width).then_some(left),
        }
    }

    #[inline(always)]
    pub fn further(self, columns: usize) -> Self {
        Self { column: self.column + columns, ..self }
    }

    #[inline(always)]
    pub fn exclusive(self) -> bool {
        !PLAIN && self.block.exclusive
    }

    #[inline(always)]
    pub fn cursors<const K: usize>(self, role: Role) -> Cursors<K> {
        let narrow = PLAIN && role.has_steps();
        let tiles = &self.block.tiles[role as usize];
        Cursors(each!(|i| self.cursor(&tiles[i], !narrow && tiles[i].wide, role.has_steps())))
    }

    #[inline(always)]
    pub fn resets(self) -> Resets {
        Resets((!PLAIN && self.has(Role::Reset)).then_some(self.cursors::<1>(Role::Reset).0[0]))
    }

    /// Whether the first number of a role has a tile.
    #[inline(always)]
    pub fn has(self, role: Role) -> bool {
        !self.block.tiles[role as usize][0].origin.is_null()
    }

    #[inline(always)]
    pub fn summary(self) -> Cursor {
        self.cursor(&self.block.work, true, false)
    }

    #[inline(always)]
    pub fn start<P: Pack, const S: usize>(self) -> [P; S] {
        each!(|i| P::splat(self.block.start[i]))
    }

    #[inline(always)]
    fn cursor(self, tile: &Tile, wide: bool, streams: bool) -> Cursor {
        let (origin, present) = (tile.address(self.lane, self.column, 0), !tile.origin.is_null());
        Cursor {
            path: Path { origin, step: tile.step },
            ahead: streams.then(|| self.path_ahead(tile)),
            wide,
            present,
            only: self.only,
        }
    }

    /// Which part of the next tile this pack fetches. Where that tile is one run of memory, the
    /// packs take it in order, which streams over twice as fast as each taking its own column.
    #[inline(always)]
    fn path_ahead(self, tile: &Tile) -> Path {
        let next = tile.address(0, self.column, 0).wrapping_offset(tile.ahead);
        let lane = self.lane as isize;
        if tile.step.abs() != self.block.lanes as isize * tile.lane {
            return Path { origin: next.wrapping_offset(lane * tile.lane), step: tile.step };
        }
        let number = tile.step.signum() * tile.lane;
        let before = lane * self.block.steps as isize * number - tile.step.min(0);
        Path { origin: next.wrapping_offset(before), step: LANES as isize * number }
    }
}

/// An address for each step.
#[derive(Clone, Copy)]
struct Path {
    origin: *mut u8,
    step: isize,
}

impl Path {
    #[inline(always)]
    fn at(self, step: usize) -> *mut u8 {
        self.origin.wrapping_offset(step as isize * self.step)
    }
}

/// One pack's path through a tile.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    path: Path,
    ahead: Option<Path>,
    wide: bool,
    present: bool,
    only: Option<usize>,
}

impl Cursor {
    #[inline(always)]
    pub unsafe fn load<P: Pack>(self, step: usize) -> P {
        P::load(self.visit::<P>(step), self.wide, self.only)
    }

    #[inline(always)]
    pub unsafe fn store<P: Pack>(self, step: usize, value: P) {
        value.store(self.visit::<P>(step), self.wide, self.only);
    }

    /// The address of a step. Also fetches some of the next tile, since hardware does not foresee
    /// a walk across rows.
    #[inline(always)]
    unsafe fn visit<P: Pack>(self, step: usize) -> *mut u8 {
        if let Some(ahead) = self.ahead.filter(|_| P::WIDTH > 1) {
            prefetch(ahead.at(step));
            if self.wide {
                prefetch(ahead.at(step).wrapping_add(64));
            }
        }
        self.path.at(step)
    }
}

/// A cursor for each number of a role.
#[derive(Clone, Copy)]
pub(super) struct Cursors<const K: usize>([Cursor; K]);

impl<const K: usize> Cursors<K> {
    #[inline(always)]
    pub fn any_present(self) -> bool {
        let mut present = false;
        let _: [(); K] = each!(|i| present |= self.0[i].present);
        present
    }

    /// The same cursors, for a second visit that need not fetch ahead again.
    #[inline(always)]
    pub fn revisited(self) -> Self {
        Self(each!(|i| Cursor { ahead: None, ..self.0[i] }))
    }

    /// For roles whose numbers all have tiles.
    #[inline(always)]
    pub unsafe fn load<P: Pack>(self, step: usize) -> [P; K] {
        each!(|i| self.0[i].load(step))
    }

    #[inline(always)]
    pub unsafe fn load_or_zero<P: Pack>(self, step: usize) -> [P; K] {
        each!(|i| if self.0[i].present { self.0[i].load(step) } else { P::splat(0) })
    }

    /// For roles whose numbers all have tiles.
    #[inline(always)]
    pub unsafe fn store<P: Pack>(self, step: usize, values: [P; K]) {
        let _: [(); K] = each!(|i| self.0[i].store(step, values[i]));
    }

    #[inline(always)]
    pub unsafe fn store_present<P: Pack>(self, step: usize, values: [P; K]) {
        let _: [(); K] = each!(|i| if self.0[i].present {
            self.0[i].store(step, values[i]);
        });
    }
}

#[derive(Clone, Copy)]
pub(super) struct Resets(Option<Cursor>);

impl Resets {
    /// `kept` in the lanes that continue at this step, and `fresh` in those that reset.
    #[inline(always)]
    pub unsafe fn choose<P: Pack, const K: usize>(
        self,
        step: usize,
        kept: [P; K],
        fresh: [P; K],
    ) -> [P; K] {
        let Some(flags) = self.0 else { return kept };
        let continuing = flags.load::<P>(step).equals(P::splat(0));
        each!(|i| P::select(continuing, kept[i], fresh[i]))
    }
}
