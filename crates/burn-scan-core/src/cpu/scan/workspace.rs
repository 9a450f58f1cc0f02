//! One thread's scratch and ports, and the block that it hands to kernels.

use smallvec::SmallVec;

use super::{
    checkpoints::SPAN,
    fold,
    fold::Fold,
    job::{Job, Setup},
    layout::Layout,
};
use crate::{
    cpu::{
        memory::{Access, Extent, LaneView, Port, Scratch},
        panels::{Panel, Panels},
    },
    kernel::{Block, Pass, Role, Tile},
    operator::MAX_ARITY,
    simd::{LANES, Word},
};

const WORD: usize = size_of::<Word>();

/// Stands in for the numbers of an element that have no operand.
static ZEROS: [u32; LANES] = [0; LANES];

/// The operator's start state, with a vector for each of its numbers.
pub(super) type StartVectors = [[Word; LANES]; MAX_ARITY];

/// Gives every number of an element and of the initial state the value that it has with no operand.
#[inline(always)]
pub(super) fn set_defaults(block: &mut Block, setup: &Setup, start: *const StartVectors) {
    let zeros = Tile { origin: ZEROS.as_ptr().cast_mut().cast(), ..Tile::ABSENT };
    block.tiles[Role::Input as usize][..setup.traits.elements].fill(zeros);
    for number in 0..setup.traits.states {
        let origin = start.cast::<[Word; LANES]>().wrapping_add(number).cast_mut().cast();
        block.tiles[Role::Before as usize][number] = Tile { origin, wide: true, ..Tile::ABSENT };
    }
}

pub(super) struct Workspace<'a> {
    pub setup: &'a Setup<'a>,
    pub length: usize,
    pub tile_steps: usize,
    /// Tiles from one checkpoint to the next, or all of them if there are none.
    pub span_tiles: usize,
    /// The current panel, with one step.
    pub extent: Extent,
    pub block: Block,
    pub fold: Option<Fold>,
    serial: bool,
    channels: SmallVec<[Channel; 4]>,
    /// Room for states between tiles.
    states: *mut u8,
    start: *mut StartVectors,
    scratch: Scratch,
}

/// One number of one operand.
struct Channel {
    role: Role,
    number: usize,
    port: Port,
    /// Where the port will be in the next panel.
    next_panel: *mut u8,
}

#[inline(always)]
fn with_role(channels: &mut [Channel], role: Role) -> impl Iterator<Item = &mut Channel> {
    channels.iter_mut().filter(move |channel| channel.role == role)
}

impl<'a> Workspace<'a> {
    /// It has no operands until [`Self::connect`].
    #[inline(always)]
    pub fn new(setup: &'a Setup, pass: Pass, job: &Job, layout: &Layout) -> Self {
        let (extent, states) = (layout.panels.extent(1), setup.traits.states);
        let number_bytes = extent.padded_size() * WORD;
        let recomputes = pass == Pass::Backward && !setup.additive;
        let span = if job.has(Role::Checkpoint) { SPAN } else { job.length };
        let span_tiles = span.div_ceil(layout.steps).max(1);
        let kept_states = if recomputes { span_tiles } else { 1 };
        let folds = fold::applies(setup, pass, job) && extent.lanes <= LANES && extent.columns == 1;
        let work_bytes = match pass {
            Pass::Forward => 0,
            Pass::Backward => layout.steps * states * LANES * WORD,
            Pass::Summarise | Pass::SummariseAdjoint => number_bytes * setup.summary_size(pass),
        };
        let fold_bytes = if folds { Fold::BYTES } else { 0 };
        let pieces = [
            kept_states * states * number_bytes,
            size_of::<StartVectors>(),
            work_bytes,
            fold_bytes,
        ];
        let ports = job.roles.iter().map(|&(role, _)| port_bytes(role, extent, layout.steps));
        let mut scratch = Scratch::new(ports.chain(pieces));
        let [states, start, work, fold] = pieces.map(|bytes| scratch.take(bytes));

        Self {
            setup,
            length: job.length,
            tile_steps: layout.steps,
            span_tiles,
            extent,
            block: Block {
                work: Tile { origin: work, ..Tile::ABSENT },
                ..setup.empty_block(job.length)
            },
            fold: folds.then(|| Fold::new(fold, layout.steps)),
            serial: layout.serial,
            channels: SmallVec::new(),
            states,
            start: start.cast(),
            scratch,
        }
    }

    /// Opens a port on each view, ready for `first`.
    pub unsafe fn connect(
        &mut self,
        job: &Job,
        views: &[LaneView],
        panels: &Panels,
        first: &Panel,
    ) {
        self.start.write(self.setup.start.map(|word| [word; LANES]));
        for (&(role, number), view) in job.roles.iter().zip(views) {
            let access = match role {
                _ if view.sums.is_some() => Access::Summed,
                Role::Summary | Role::Checkpoint => Access::Scratch,
                _ if self.serial => Access::Serial,
                _ => Access::Vectors,
            };
            let formats = [view.format, view.format.in_tile(self.setup.traits.float)];
            let scratch = self.scratch.take(port_bytes(role, self.extent, self.tile_steps));
            let port = Port::new(panels.tile(view), formats, access, scratch, self.setup.isa);
            self.block.plain &= role != Role::Reset && !(role.has_steps() && port.memory.wide);
            self.block.padded &= !port.direct;
            self.channels.push(Channel {
                role,
                number,
                port,
                next_panel: view.lane(&first.corner),
            });
        }
    }

    /// Starts on `panel` with its initial state, and moves `panel` on to the next.
    pub unsafe fn enter(&mut self, views: &[LaneView], panels: &Panels, panel: &mut Panel) {
        self.extent = panel.extent;
        panels.advance(panel);
        for (channel, view) in self.channels.iter_mut().zip(views) {
            channel.port.memory.origin =
                std::mem::replace(&mut channel.next_panel, view.lane(&panel.corner));
        }
        (self.block.lanes, self.block.columns) = (self.extent.lanes, self.extent.columns);
        self.block.work = self.extent.dense_tile(self.block.work.origin, true);
        self.block.fresh = true;
        set_defaults(&mut self.block, self.setup, self.start);
        self.read(Role::Before, 0);
    }

    /// Folds the rows' whole vectors, makes their partials the block's elements, and returns how
    /// many steps those stand for.
    pub unsafe fn read_folded(&mut self, fold: Fold) -> usize {
        let inputs = self.channels.iter().filter(|channel| channel.role == Role::Input);
        fold.run(
            self.setup,
            &mut self.block,
            inputs.map(|channel| (channel.number, &channel.port)),
            self.length,
        )
    }

    /// Zeroes what has underflowed in a summary of 32-bit floats. A product of gates above one half
    /// would stay subnormal for ever, and each step of that takes Intel's cores a hundred cycles.
    pub unsafe fn flush_subnormals(&mut self, pass: Pass) {
        let is_narrow = |channel: &Channel| !(channel.role.has_steps() && channel.port.memory.wide);
        if self.setup.traits.float && self.channels.iter().all(is_narrow) {
            let count = self.extent.padded_size() * self.setup.summary_size(pass);
            for number in
                std::slice::from_raw_parts_mut(self.block.work.origin.cast::<f64>(), count)
            {
                *number = if number.abs() < f64::MIN_POSITIVE { 0.0 } else { *number };
            }
        }
    }

    pub unsafe fn write_summary(&mut self) {
        for Channel { number, port, .. } in with_role(&mut self.channels, Role::Summary) {
            port.scratch = self.block.work.address(0, 0, *number);
            port.write(0, self.extent);
        }
    }

    /// Saves the state in the first slot as the one before a span.
    pub unsafe fn write_checkpoint(&mut self, span: usize) {
        let states = self.kept_states();
        for Channel { number, port, .. } in with_role(&mut self.channels, Role::Checkpoint) {
            (port.scratch, port.memory.ahead) = (states.address(0, 0, *number), port.memory.step);
            port.write(span, self.extent);
        }
    }

    /// Makes the state before a span the block's first.
    pub unsafe fn read_checkpoint(&mut self, span: usize) {
        for Channel { number, port, .. } in with_role(&mut self.channels, Role::Checkpoint) {
            port.memory.ahead = -port.memory.step;
            self.block.tiles[Role::Before as usize][*number] = port.read(span, self.extent);
        }
    }

    /// Every slot that carries a state, with a step for each of their numbers.
    #[inline(always)]
    pub fn kept_states(&self) -> Tile {
        self.extent.dense_tile(self.states, true)
    }

    /// Starts on the tile at step `first`. The tile at `next`, or else the next panel, follows it.
    pub unsafe fn read_elements(&mut self, first: usize, next: Option<usize>) {
        self.block.steps = self.tile_steps.min(self.length - first);
        let next = next.filter(|&next| next < self.length);
        for Channel { port, next_panel, .. } in &mut self.channels {
            let target = next.map_or(*next_panel, |next| port.memory.address(0, 0, next));
            let to_next_tile = target.addr().wrapping_sub(port.memory.address(0, 0, first).addr());
            port.memory.ahead = to_next_tile.cast_signed();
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
        for Channel { number, port, .. } in with_role(&mut self.channels, role) {
            self.block.tiles[role as usize][*number] = port.read(first, extent);
        }
    }

    #[inline(always)]
    pub fn stage(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for Channel { number, port, .. } in with_role(&mut self.channels, role) {
            self.block.tiles[role as usize][*number] = port.stage(first, extent);
        }
    }

    #[inline(always)]
    pub unsafe fn write(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for channel in with_role(&mut self.channels, role) {
            channel.port.write(first, extent);
        }
    }

    pub fn clear(&mut self, role: Role) {
        for tile in &mut self.block.tiles[role as usize] {
            tile.origin = std::ptr::null_mut();
        }
    }

    /// Points a state's role at one of the slots that carry states from tile to tile.
    #[inline(always)]
    pub fn keep(&mut self, role: Role, slot: usize) {
        let (states, all) = (self.setup.traits.states, self.kept_states());
        for (number, tile) in self.block.tiles[role as usize][..states].iter_mut().enumerate() {
            *tile = Tile { origin: all.address(0, 0, slot * states + number), ..all };
        }
    }

    pub unsafe fn launch(&self, pass: Pass) {
        self.setup.program.forms().run(pass, (!self.serial).then_some(self.setup.isa), &self.block);
    }
}

fn port_bytes(role: Role, panel: Extent, tile_steps: usize) -> usize {
    panel.with_steps(if role.has_steps() { tile_steps } else { 1 }).padded_size() * WORD
}
