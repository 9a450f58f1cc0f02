//! One thread's scratch and staging buffers, and the block that it hands to kernels.

use super::fold;
use super::fold::Fold;
use super::job::ScanJob;
use super::job::Setup;
use super::layout::ScanLayout;
use super::subnormals;
use crate::cpu::memory::Access;
use crate::cpu::memory::Extent;
use crate::cpu::memory::LaneView;
use crate::cpu::memory::Scratch;
use crate::cpu::memory::StagingBuffer;
use crate::cpu::panels::Panel;
use crate::cpu::panels::Panels;
use crate::kernel::Block;
use crate::kernel::Pass;
use crate::kernel::Role;
use crate::kernel::Tile;
use crate::simd::LANES;
use crate::simd::Word;
use smallvec::SmallVec;
use std::ptr::null_mut;
use std::slice::from_raw_parts_mut;

const WORD: usize = size_of::<Word>();

pub(super) struct Workspace<'a> {
    pub setup: &'a Setup<'a>,
    pub length: usize,
    pub tile_steps: usize,
    /// The number of tiles from one checkpoint to the next. With no checkpoints it is the number in
    /// the whole axis.
    pub span_tiles: usize,
    /// The current panel, with one step.
    pub extent: Extent,
    pub block: Block,
    pub fold: Option<Fold>,
    serial: bool,
    has_fading_state: bool,
    operands: SmallVec<[Operand; 4]>,
    /// Slots that carry states from tile to tile. Each slot holds one state for every lane of the
    /// panel.
    states: *mut u8,
    _scratch: Scratch,
}

/// One number of one operand.
struct Operand {
    role: Role,
    number: usize,
    staging: StagingBuffer,
    /// The operand's address in the next panel.
    next_panel: *mut u8,
}

#[inline(always)]
fn with_role(operands: &mut [Operand], role: Role) -> impl Iterator<Item = &mut Operand> {
    operands.iter_mut().filter(move |operand| operand.role == role)
}

impl<'a> Workspace<'a> {
    /// Makes a staging buffer for each of `views`, ready for the `first` panel. `views` are the
    /// job's own views, or a task's private copies of them.
    #[inline(always)]
    pub fn new(
        setup: &'a Setup,
        pass: Pass,
        job: &ScanJob,
        layout: &ScanLayout,
        views: &[LaneView],
        first: &Panel,
    ) -> Self {
        let (extent, tile) = (layout.panels.extent(1), layout.panels.extent(layout.steps));
        let mut block = setup.empty_block(job.length);
        let mut operands = SmallVec::<[Operand; 4]>::new();
        for (&(role, number), view) in job.roles.iter().zip(views) {
            let access = match role {
                _ if view.sums.is_some() => Access::Summed,
                Role::Summary | Role::Checkpoint => Access::Scratch,
                _ if layout.serial => Access::Serial,
                _ => Access::Vectors,
            };
            let formats = [view.format, view.format.in_tile(setup.traits.float)];
            let staging = StagingBuffer::new(
                layout.panels.tile(view),
                formats,
                access,
                null_mut(),
                setup.isa,
            );
            block.note_tile(role, staging.memory);
            block.padded &= !staging.direct;
            operands.push(Operand { role, number, staging, next_panel: view.lane(&first.corner) });
        }

        let number_bytes = extent.padded_size() * WORD;
        let span_tiles = job.span.unwrap_or(job.length).div_ceil(layout.steps).max(1);
        let kept_states = if pass == Pass::Backward && !setup.additive { span_tiles } else { 1 };
        let folds = fold::applies(setup, pass, job) && extent.lanes <= LANES && extent.columns == 1;
        let pieces = [
            kept_states * setup.traits.states * number_bytes,
            if job.has(Role::Summary) { setup.summary_size(pass) * number_bytes } else { 0 },
            setup.scratch_bytes(pass, layout.steps, !layout.serial),
            if folds { Fold::bytes(setup) } else { 0 },
        ];
        let staging_bytes = |operand: &Operand| {
            operand.staging.scratch_bytes(if operand.role.has_steps() { tile } else { extent })
        };
        let mut scratch = Scratch::new(operands.iter().map(staging_bytes).chain(pieces));
        let [states, summary, for_kernels, fold] = pieces.map(|bytes| scratch.take(bytes));
        for operand in &mut operands {
            operand.staging.scratch = scratch.take(staging_bytes(operand));
        }
        (block.summary.origin, block.scratch) = (summary, for_kernels);

        Self {
            setup,
            length: job.length,
            tile_steps: layout.steps,
            span_tiles,
            extent,
            block,
            fold: folds.then(|| Fold::new(setup, fold, layout.steps)),
            serial: layout.serial,
            has_fading_state: subnormals::has_fading_state(setup.program),
            operands,
            states,
            _scratch: scratch,
        }
    }

    /// Starts on `panel` with its initial state, and moves `panel` on to the next.
    pub unsafe fn enter(&mut self, views: &[LaneView], panels: &Panels, panel: &mut Panel) {
        self.extent = panel.extent;
        panels.advance(panel);
        for (operand, view) in self.operands.iter_mut().zip(views) {
            operand.staging.memory.origin =
                std::mem::replace(&mut operand.next_panel, view.lane(&panel.corner));
        }
        (self.block.lanes, self.block.columns) = (self.extent.lanes, self.extent.columns);
        self.block.summary = self.extent.dense_tile(self.block.summary.origin, true);
        self.block.fresh = true;
        self.block.clear(Role::Before);
        self.read(Role::Before, 0);
    }

    /// Folds the rows' whole vectors, makes their partials the block's elements, and returns how
    /// many steps those stand for.
    pub unsafe fn read_folded(&mut self, fold: Fold) -> usize {
        let inputs = self.operands.iter().filter(|operand| operand.role == Role::Input);
        fold.run(
            self.setup,
            &mut self.block,
            inputs.map(|operand| (operand.number, &operand.staging)),
            self.length,
        )
    }

    /// Flushes the summary's smallest numbers to zero. If the operands are 32-bit floats, that is
    /// every subnormal number.
    pub unsafe fn flush_summary(&mut self, pass: Pass) {
        let is_narrow =
            |operand: &Operand| !(operand.role.has_steps() && operand.staging.memory.wide);
        let limit = match self.setup.traits.float && self.operands.iter().all(is_narrow) {
            true => f64::MIN_POSITIVE,
            false if self.has_fading_state => subnormals::NEARLY_ZERO,
            false => return,
        };
        let count = self.extent.padded_size() * self.setup.summary_size(pass);
        subnormals::flush(from_raw_parts_mut(self.block.summary.origin.cast(), count), limit);
    }

    /// Flushes the state or adjoint in slot 0 to zero, wherever it has faded to nearly that.
    pub unsafe fn flush_state(&mut self) {
        if self.has_fading_state {
            let count = self.extent.padded_size() * self.setup.traits.states;
            subnormals::flush(
                from_raw_parts_mut(self.states.cast(), count),
                subnormals::NEARLY_ZERO,
            );
        }
    }

    pub unsafe fn write_summary(&mut self) {
        for Operand { number, staging, .. } in with_role(&mut self.operands, Role::Summary) {
            staging.scratch = self.block.summary.address(0, 0, *number);
            staging.write(0, self.extent);
        }
    }

    /// Saves the state in slot 0 as the checkpoint before this span.
    pub unsafe fn write_checkpoint(&mut self, span: usize) {
        let states = self.kept_states();
        for Operand { number, staging, .. } in with_role(&mut self.operands, Role::Checkpoint) {
            (staging.scratch, staging.memory.ahead) =
                (states.address(0, 0, *number), staging.memory.step);
            staging.write(span, self.extent);
        }
    }

    /// Makes the checkpoint before this span the block's initial state.
    pub unsafe fn read_checkpoint(&mut self, span: usize) {
        for Operand { number, staging, .. } in with_role(&mut self.operands, Role::Checkpoint) {
            staging.memory.ahead = -staging.memory.step;
            self.block[Role::Before][*number] = staging.read(span, self.extent);
        }
    }

    /// A tile over all the state slots. Its steps run over the numbers of slot 0, then those of
    /// slot 1, and so on.
    #[inline(always)]
    pub fn kept_states(&self) -> Tile {
        self.extent.dense_tile(self.states, true)
    }

    /// Reads the inputs and resets of the tile at step `first`. It also aims prefetching at the
    /// tile at step `next`, or at the next panel if there is no such tile.
    pub unsafe fn read_elements(&mut self, first: usize, next: Option<usize>) {
        self.block.steps = self.tile_steps.min(self.length - first);
        let next = next.filter(|&next| next < self.length);
        for Operand { staging, next_panel, .. } in &mut self.operands {
            let target = next.map_or(*next_panel, |next| staging.memory.address(0, 0, next));
            let to_next_tile =
                target.addr().wrapping_sub(staging.memory.address(0, 0, first).addr());
            staging.memory.ahead = to_next_tile.cast_signed();
        }
        self.read(Role::Input, first);
        self.read(Role::Reset, first);
    }

    #[inline(always)]
    fn extent_of(&self, role: Role) -> Extent {
        self.extent.with_steps(if role.has_steps() { self.block.steps } else { 1 })
    }

    #[inline(always)]
    pub unsafe fn read(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for Operand { number, staging, .. } in with_role(&mut self.operands, role) {
            self.block[role][*number] = staging.read(first, extent);
        }
    }

    #[inline(always)]
    pub fn stage(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for Operand { number, staging, .. } in with_role(&mut self.operands, role) {
            self.block[role][*number] = staging.stage(first, extent);
        }
    }

    #[inline(always)]
    pub unsafe fn write(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for operand in with_role(&mut self.operands, role) {
            operand.staging.write(first, extent);
        }
    }

    /// A copy of a role's tiles, so that they can be restored later.
    #[inline(always)]
    pub fn tiles_of(&self, role: Role) -> SmallVec<[Tile; 2]> {
        SmallVec::from_slice(&self.block[role])
    }

    /// Points the tiles of a role at one of the state slots.
    #[inline(always)]
    pub fn use_slot(&mut self, role: Role, slot: usize) {
        let (states, all) = (self.setup.traits.states, self.kept_states());
        for (number, tile) in self.block[role].iter_mut().enumerate() {
            *tile = Tile { origin: all.address(0, 0, slot * states + number), ..all };
        }
    }

    pub unsafe fn launch(&self, pass: Pass) {
        self.setup.launch(pass, !self.serial, &self.block);
    }
}
