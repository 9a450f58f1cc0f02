//! What a kernel is given: a small box of lanes × columns × steps, and a tile for each operand.

use std::ptr::null_mut;

use super::Words;
use crate::{
    cpu::simd::Pack,
    operator::{MAX_ARITY, each},
};

/// What an operand is to a kernel. A role has one tile for each of its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Elements.
    Input,
    /// Nonzero where the state starts again.
    Reset,
    /// An output for each step or, going backwards, its cotangent.
    Output,
    /// The elements' gradients.
    Gradient,
    /// The state before the first step.
    Before,
    /// The state after the last step.
    After,
    /// The output of the state after the last step or, going backwards, its cotangent.
    Reduced,
    /// The cotangent of `Before`.
    AdjointBefore,
    /// The cotangent of `After`.
    AdjointAfter,
    /// What a summarising pass finds. These live in [`Block::work`].
    Summary,
}

impl Role {
    /// Whether the operand has a value for each step, and not just one for each lane.
    pub fn has_steps(self) -> bool {
        matches!(self, Self::Input | Self::Reset | Self::Output | Self::Gradient)
    }
}

/// One number of one operand, over a block. Strides are in bytes. For vector kernels, whole
/// vectors of adjacent lanes are addressable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    pub origin: *mut u8,
    pub lane: isize,
    pub column: isize,
    pub step: isize,
    /// Whether numbers have 64 bits and not 32.
    pub wide: bool,
}

impl Tile {
    pub const ABSENT: Self = Self { origin: null_mut(), lane: 0, column: 0, step: 0, wide: false };

    #[inline(always)]
    pub fn address(&self, lane: usize, column: usize, step: usize) -> *mut u8 {
        let across = lane as isize * self.lane + column as isize * self.column;
        self.origin.wrapping_offset(across + step as isize * self.step)
    }

    #[inline(always)]
    fn at(&self, (column, lane): (usize, usize)) -> Cursor {
        Cursor { origin: self.address(lane, column, 0), step: self.step, wide: self.wide }
    }
}

pub(crate) struct Block {
    pub lanes: usize,
    pub columns: usize,
    pub steps: usize,
    pub exclusive: bool,
    /// Whether the gradient is the same for all states, which then need not be recomputed.
    pub additive: bool,
    /// Whether a summary starts here, and is not continued from `work`.
    pub fresh: bool,
    /// The state at a reset.
    pub start: Words,
    pub tiles: [[Tile; MAX_ARITY]; Role::Summary as usize],
    /// A summary, with a step for each of its numbers, or room for one pack's state at each step.
    pub work: Tile,
}

impl Block {
    /// The column and first lane of each pack.
    #[inline(always)]
    pub(super) fn places<P: Pack>(&self) -> impl Iterator<Item = (usize, usize)> {
        let (lanes, columns) = (self.lanes, self.columns);
        let (mut column, mut lane) = (0, 0);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if lane >= lanes {
                    (column, lane) = (column + 1, 0);
                }
                lane += P::WIDTH;
                (column < columns).then_some((column, lane - P::WIDTH))
            },
        )
    }

    #[inline(always)]
    pub(super) fn cursors<const K: usize>(&self, role: Role, place: (usize, usize)) -> Cursors<K> {
        Cursors(each!(|i| self.tiles[role as usize][i].at(place)))
    }

    #[inline(always)]
    pub(super) fn summary(&self, place: (usize, usize)) -> Cursor {
        Cursor { wide: true, ..self.work.at(place) }
    }

    #[inline(always)]
    pub(super) fn start<P: Pack, const S: usize>(&self) -> [P; S] {
        each!(|i| P::splat(self.start[i]))
    }
}

/// One pack's path through a tile.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    origin: *mut u8,
    step: isize,
    wide: bool,
}

impl Cursor {
    #[inline(always)]
    pub unsafe fn load<P: Pack>(self, step: usize) -> P {
        P::load(self.origin.offset(step as isize * self.step), self.wide)
    }

    #[inline(always)]
    pub unsafe fn store<P: Pack>(self, step: usize, value: P) {
        value.store(self.origin.offset(step as isize * self.step), self.wide);
    }
}

/// A cursor for each number of a role.
#[derive(Clone, Copy)]
pub(super) struct Cursors<const K: usize>([Cursor; K]);

impl<const K: usize> Cursors<K> {
    #[inline(always)]
    pub fn any_present(self) -> bool {
        let mut present = false;
        let _: [(); K] = each!(|i| present |= !self.0[i].origin.is_null());
        present
    }

    /// For roles that are always present.
    #[inline(always)]
    pub unsafe fn load<P: Pack>(self, step: usize) -> [P; K] {
        each!(|i| self.0[i].load(step))
    }

    #[inline(always)]
    pub unsafe fn load_or_zero<P: Pack>(self, step: usize) -> [P; K] {
        each!(|i| if self.0[i].origin.is_null() { P::splat(0) } else { self.0[i].load(step) })
    }

    /// Stores the numbers that have a tile.
    #[inline(always)]
    pub unsafe fn store<P: Pack>(self, step: usize, values: [P; K]) {
        let _: [(); K] = each!(|i| if !self.0[i].origin.is_null() {
            self.0[i].store(step, values[i]);
        });
    }
}

impl Cursors<1> {
    /// Which lanes keep their state at this step, if there are resets at all.
    #[inline(always)]
    pub unsafe fn continuing<P: Pack>(self, step: usize) -> Option<P::Mask> {
        if !self.any_present() {
            return None;
        }
        let [flag] = self.load::<P>(step);
        Some(flag.equals(P::splat(0)))
    }
}

/// `kept` in the lanes that continue, and `fresh` in those that reset.
#[inline(always)]
pub(super) fn unless_reset<P: Pack, const K: usize>(
    continuing: Option<P::Mask>,
    kept: [P; K],
    fresh: [P; K],
) -> [P; K] {
    match continuing {
        Some(mask) => each!(|i| P::select(mask, kept[i], fresh[i])),
        None => kept,
    }
}
