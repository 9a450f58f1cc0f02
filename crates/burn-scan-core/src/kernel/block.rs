//! What a kernel is given: a small box of lanes × columns × steps, and a tile for each operand.
//!
//! Vectors run along the lanes. Columns are a second dimension of independent lanes, which lets one
//! call of a kernel cover more of them.

use std::{
    ops::{Index, IndexMut},
    ptr::null_mut,
};

use super::StateWords;

/// The part that an operand plays in a kernel. A role has one tile for each of its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The elements of the scan.
    Input,
    /// A mask that is nonzero where the state starts again.
    Reset,
    /// The output of each step or, in a backward pass, its cotangent.
    Output,
    /// The elements' gradients. If a tile's step stride is zero, it receives their sum over the
    /// steps.
    Gradient,
    /// The state before the first step.
    Before,
    /// The state after the last step.
    After,
    /// The output of the last state or, in a backward pass, its cotangent.
    Reduced,
    /// The cotangent of `Before`.
    AdjointBefore,
    /// The cotangent of `After`.
    AdjointAfter,
    /// The state before each step, which a forward pass with no outputs writes for the interpreter.
    Trajectory,
    /// The result of a summarising pass. Its tile is [`Block::summary`].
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

/// The memory of one number of one operand, over a block. `lane`, `column` and `step` are strides
/// in bytes. A vector kernel needs lanes that are adjacent, or else a lane stride of zero with a
/// whole vector stored at each address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    pub origin: *mut u8,
    pub lane: isize,
    pub column: isize,
    pub step: isize,
    /// The distance in bytes to the tile that will be used next, for prefetching. It may be zero.
    pub ahead: isize,
    /// Whether the numbers have 64 bits. Otherwise they have 32.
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

/// How many roles have tiles in a block. They are the roles declared before `Summary`.
const ROLES: usize = Role::Summary as usize;

/// The operands and options of one call of a kernel. Indexing a block by a role gives that role's
/// tiles.
#[derive(Clone)]
pub(crate) struct Block {
    pub lanes: usize,
    pub columns: usize,
    pub steps: usize,
    pub exclusive: bool,
    /// Whether the faster, plain kernel can run. That needs an inclusive scan with no resets, and
    /// 32-bit numbers in every tile that is read or written at each step.
    pub plain: bool,
    /// Whether every tile has room for a whole last vector.
    pub padded: bool,
    /// Whether the gradient is the same for all states, which then need not be recomputed.
    pub additive: bool,
    /// Whether this block starts a new summary. Otherwise it continues the one in `summary`.
    pub fresh: bool,
    /// The state after a reset. It is also the initial state, for any number that has no `Before`
    /// tile.
    pub start: StateWords,
    /// The tile of the summary. Its step stride leads from one number of the summary to the next.
    pub summary: Tile,
    /// Working memory for a backward pass.
    pub scratch: *mut u8,
    tiles: Box<[Tile]>,
    /// The index in `tiles` at which each role's tiles begin, followed by the total number of
    /// tiles.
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

    /// Clears [`plain`](Self::plain) if a tile like this one, in this role, rules out the plain
    /// kernel.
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
