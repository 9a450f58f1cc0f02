//! What a kernel is given: a small box of lanes × columns × steps, and a tile for each operand.

use std::{ops::Range, ptr::null_mut};

use super::Words;
use crate::operator::MAX_ARITY;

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
    /// The state before each span of steps. Kernels see it as `Before` or `After`.
    Checkpoint,
}

impl Role {
    /// Whether the operand has a value for each step, and not just one for each lane.
    #[inline(always)]
    pub fn has_steps(self) -> bool {
        matches!(self, Self::Input | Self::Reset | Self::Output | Self::Gradient)
    }
}

/// One number of one operand, over a block. Strides are in bytes. For vector kernels, lanes
/// are adjacent, or repeat one vector.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    pub origin: *mut u8,
    pub lane: isize,
    pub column: isize,
    pub step: isize,
    /// From each number to the one in the tile that will be used next, or zero.
    pub ahead: isize,
    /// Whether numbers have 64 bits and not 32.
    pub wide: bool,
}

impl Tile {
    pub const ABSENT: Self =
        Self { origin: null_mut(), lane: 0, column: 0, step: 0, ahead: 0, wide: false };

    #[inline(always)]
    pub fn address(&self, lane: usize, column: usize, step: usize) -> *mut u8 {
        let across = lane as isize * self.lane + column as isize * self.column;
        self.origin.wrapping_offset(across + step as isize * self.step)
    }
}

pub(crate) struct Block {
    pub lanes: usize,
    pub columns: usize,
    pub steps: usize,
    pub exclusive: bool,
    /// Whether it is inclusive, has no resets, and has no wide tile with steps.
    pub plain: bool,
    /// Whether every tile has room for a whole last vector.
    pub padded: bool,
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
    /// Gives one number of a role its tile, and notes if that rules out the plain kernel.
    #[inline(always)]
    pub fn set(&mut self, role: Role, number: usize, tile: Tile) {
        self.tiles[role as usize][number] = tile;
        self.plain &= role != Role::Reset && !(role.has_steps() && tile.wide);
    }

    /// The packs of each column that the plain kernel takes, and the others.
    #[inline(always)]
    pub(super) fn packs(&self, width: usize, has_plain_kernel: bool) -> [Range<usize>; 2] {
        let all = self.lanes.div_ceil(width);
        let whole = if self.padded { all } else { self.lanes / width };
        let plain = if self.plain && has_plain_kernel { whole } else { 0 };
        [0..plain, plain..all]
    }
}
