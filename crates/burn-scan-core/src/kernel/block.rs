//! What a kernel is given: a small box of lanes × columns × steps, and a tile for each operand.

use std::{
    ops::{Index, IndexMut},
    ptr::null_mut,
};

use super::StateWords;

/// What an operand is to a kernel. A role has one tile for each of its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Elements.
    Input,
    /// Nonzero where the state starts again.
    Reset,
    /// An output for each step or, going backwards, its cotangent.
    Output,
    /// The elements' gradients. A tile whose steps are all one place gets the sum over them.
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
    /// The state before each step, which a forward pass with no outputs writes for the interpreter.
    Trajectory,
    /// What a summarising pass finds. These live in [`Block::summary`].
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
    pub fn is_present(&self) -> bool {
        !self.origin.is_null()
    }

    #[inline(always)]
    pub fn address(&self, lane: usize, column: usize, step: usize) -> *mut u8 {
        let across = lane as isize * self.lane + column as isize * self.column;
        self.origin.wrapping_offset(across + step as isize * self.step)
    }
}

/// The roles that kernels have tiles for.
const ROLES: usize = Role::Summary as usize;

/// Indexing it by a role gives that role's tiles.
#[derive(Clone)]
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
    /// Whether a summary starts here, and is not continued from `summary`.
    pub fresh: bool,
    /// The state at a reset, and before the first step for the numbers that have no tile.
    pub start: StateWords,
    /// It has a step for each of its numbers.
    pub summary: Tile,
    /// What a backward pass works in.
    pub scratch: *mut u8,
    tiles: Box<[Tile]>,
    /// Where each role's tiles begin, and then where they all end.
    firsts: [u8; ROLES + 1],
}

impl Block {
    /// A plain block with no extent, whose tiles are all absent.
    #[inline(always)]
    pub fn new(inputs: usize, start: StateWords, outputs: usize) -> Self {
        use Role::*;
        let mut firsts = [0; ROLES + 1];
        let roles: [Role; ROLES] = [
            Input,
            Reset,
            Output,
            Gradient,
            Before,
            After,
            Reduced,
            AdjointBefore,
            AdjointAfter,
            Trajectory,
        ];
        for role in roles {
            let count = match role {
                Input | Gradient => inputs,
                Reset => 1,
                Output | Reduced => outputs,
                _ => start.len(),
            };
            firsts[role as usize + 1] = firsts[role as usize] + count as u8;
        }
        Self {
            lanes: 0,
            columns: 0,
            steps: 0,
            exclusive: false,
            plain: true,
            padded: true,
            additive: false,
            fresh: true,
            start,
            summary: Tile::ABSENT,
            scratch: null_mut(),
            tiles: vec![Tile::ABSENT; firsts[ROLES].into()].into(),
            firsts,
        }
    }

    /// Gives one number of a role its tile.
    #[inline(always)]
    pub fn set(&mut self, role: Role, number: usize, tile: Tile) {
        self[role][number] = tile;
        self.note_tile(role, tile);
    }

    /// Notes if a role's tiles will rule out the plain kernel, given one that is like them.
    #[inline(always)]
    pub fn note_tile(&mut self, role: Role, tile: Tile) {
        let is_summed = role == Role::Gradient && tile.step == 0;
        let has_wide_steps = role.has_steps() && tile.wide && !is_summed;
        self.plain &= role != Role::Reset && !has_wide_steps;
    }

    /// Makes a role's tiles absent.
    #[inline(always)]
    pub fn clear(&mut self, role: Role) {
        self[role].iter_mut().for_each(|tile| tile.origin = null_mut());
    }
}

impl Index<Role> for Block {
    type Output = [Tile];

    #[inline(always)]
    fn index(&self, role: Role) -> &[Tile] {
        &self.tiles[self.firsts[role as usize].into()..self.firsts[role as usize + 1].into()]
    }
}

impl IndexMut<Role> for Block {
    #[inline(always)]
    fn index_mut(&mut self, role: Role) -> &mut [Tile] {
        &mut self.tiles[self.firsts[role as usize].into()..self.firsts[role as usize + 1].into()]
    }
}
