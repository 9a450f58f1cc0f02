//! Takes each panel along the axis, tile by tile.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    fold::{self, Fold},
    job::{Job, Setup},
    layout::Layout,
};
use crate::{
    cpu::{
        kernel::{Block, Pass, Role, Tile},
        memory::{Access, Extent, Port, Scratch, View},
        schedule::distribute,
        simd::{LANES, Word},
    },
    operator::MAX_ARITY,
};

const WORD: usize = size_of::<Word>();

/// Stands in for the numbers of an element that have no operand.
static ZEROS: [u32; LANES] = [0; LANES];

pub(super) unsafe fn run(setup: &Setup, pass: Pass, job: &Job) {
    let layout = Layout::choose(setup, pass, job);
    let steps = |view: usize, _: &_| 0..if job.roles[view].0.has_steps() { job.length } else { 1 };
    distribute(&job.grid.views, &layout.panels, job.work(setup, pass), steps, |views, panels| {
        sweep_panels(setup, pass, job, &layout, views, panels);
    });
}

unsafe fn sweep_panels(
    setup: &Setup,
    pass: Pass,
    job: &Job,
    layout: &Layout,
    views: &[View],
    panels: Range<usize>,
) {
    let largest = layout.panels.extent(layout.steps);
    let (states, tiles) = (setup.traits.states, job.length.div_ceil(layout.steps).max(1));
    let number_bytes = largest.with_steps(1).padded_size() * WORD;
    let port_bytes =
        |&(role, _): &(Role, usize)| number_bytes * if role.has_steps() { layout.steps } else { 1 };
    let state_bytes =
        number_bytes * states * if pass == Pass::Backward && !setup.additive { tiles } else { 1 };
    let work_bytes = match pass {
        Pass::Forward => 0,
        Pass::Backward => layout.steps * states * LANES * WORD,
        Pass::Summarise | Pass::SummariseAdjoint => number_bytes * summary_size(setup, pass),
    };
    let folds = fold::applies(setup, pass, job) && largest.lanes <= LANES && largest.columns == 1;
    let fold_bytes = if folds { Fold::BYTES } else { 0 };
    let start_bytes = MAX_ARITY * LANES * WORD;
    let pieces = [state_bytes, work_bytes, fold_bytes, start_bytes];
    let mut scratch = Scratch::new(job.roles.iter().map(port_bytes).chain(pieces));

    let mut sweep = Sweep {
        setup,
        serial: layout.serial,
        length: job.length,
        tile_steps: layout.steps,
        extent: largest,
        channels: SmallVec::new(),
        states: scratch.take(state_bytes),
        start: scratch.take(start_bytes),
        fold: folds.then(|| Fold::new(scratch.take(fold_bytes), layout.steps)),
        block: Block {
            lanes: 0,
            columns: 0,
            steps: 0,
            exclusive: setup.exclusive,
            plain: !setup.exclusive,
            padded: true,
            additive: setup.additive,
            fresh: true,
            start: setup.start,
            tiles: [[Tile::ABSENT; MAX_ARITY]; _],
            work: Tile { origin: scratch.take(work_bytes), ..Tile::ABSENT },
        },
    };
    for (number, &word) in setup.start[..states].iter().enumerate() {
        sweep.start.cast::<[Word; LANES]>().add(number).write([word; LANES]);
    }
    let mut panel = layout.panels.get(panels.start);
    for (operand, view) in job.roles.iter().zip(views) {
        let (role, number) = *operand;
        let access = match role {
            _ if view.sums.is_some() => Access::Summed,
            Role::Summary => Access::Scratch,
            _ if layout.serial => Access::Serial,
            _ => Access::Vectors,
        };
        let formats = [view.format, view.format.in_tile(setup.traits.float)];
        let port = Port::new(
            layout.panels.tile(view),
            formats,
            access,
            scratch.take(port_bytes(operand)),
            setup.isa,
        );
        sweep.block.plain &= role != Role::Reset && !(role.has_steps() && port.memory.wide);
        sweep.block.padded &= !port.direct;
        sweep.channels.push(Channel { role, number, port, next_panel: view.lane(&panel.corner) });
    }

    for _ in panels {
        sweep.extent = panel.extent;
        layout.panels.advance(&mut panel);
        for (channel, view) in sweep.channels.iter_mut().zip(views) {
            channel.port.memory.origin =
                std::mem::replace(&mut channel.next_panel, view.lane(&panel.corner));
        }
        sweep.panel(pass);
    }
}

/// How many numbers a summarising pass finds for each lane.
pub(super) fn summary_size(setup: &Setup, pass: Pass) -> usize {
    match pass {
        Pass::SummariseAdjoint => setup.traits.states * (setup.traits.states + 1),
        _ => setup.traits.elements + 1,
    }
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

/// One thread's progress through one panel.
struct Sweep<'a> {
    setup: &'a Setup<'a>,
    serial: bool,
    length: usize,
    tile_steps: usize,
    /// The panel, with one step.
    extent: Extent,
    channels: SmallVec<[Channel; 4]>,
    /// Room for states between tiles.
    states: *mut u8,
    /// The operator's start state, a vector for each number.
    start: *mut u8,
    fold: Option<Fold>,
    block: Block,
}

impl Sweep<'_> {
    unsafe fn panel(&mut self, pass: Pass) {
        (self.block.lanes, self.block.columns) = (self.extent.lanes, self.extent.columns);
        self.block.work = self.extent.dense_tile(self.block.work.origin, true);
        self.block.fresh = true;
        let zeros = Tile { origin: ZEROS.as_ptr().cast_mut().cast(), ..Tile::ABSENT };
        self.block.tiles[Role::Input as usize] = [zeros; MAX_ARITY];
        self.read_initial_state();
        match pass {
            Pass::Forward => self.forward(),
            Pass::Backward => self.backward(),
            Pass::Summarise | Pass::SummariseAdjoint => self.summarise(pass),
        }
    }

    unsafe fn forward(&mut self) {
        self.clear(Role::Reduced);
        let folded = self.fold_ahead(Pass::Forward);
        let tiles = self.tiles_from(folded);
        for tile in 0..tiles {
            let first = folded + tile * self.tile_steps;
            self.read_elements(first, Some(first + self.tile_steps));
            self.stage(Role::Output, first);
            if tile + 1 < tiles {
                self.keep(Role::After, 0);
            } else {
                self.clear(Role::After);
                self.stage(Role::After, 0);
                self.stage(Role::Reduced, 0);
            }
            self.launch(Pass::Forward);
            self.write(Role::Output, first);
            self.keep(Role::Before, 0);
        }
        self.write(Role::After, 0);
        self.write(Role::Reduced, 0);
    }

    unsafe fn summarise(&mut self, pass: Pass) {
        self.keep(Role::After, 0);
        let folded = self.fold_ahead(pass);
        for tile in 0..self.tiles_from(folded) {
            let first = folded + tile * self.tile_steps;
            self.read_elements(first, Some(first + self.tile_steps));
            self.read(Role::Output, first);
            self.launch(pass);
            self.block.fresh = false;
            self.keep(Role::Before, 0);
        }
        for Channel { number, port, .. } in with_role(&mut self.channels, Role::Summary) {
            port.scratch = self.block.work.address(0, 0, *number);
            port.write(0, self.extent);
        }
    }

    /// Finds the state before each tile, then visits the tiles from the last to the first.
    unsafe fn backward(&mut self) {
        let (tiles, initial) = (self.tiles_from(0), self.block.tiles[Role::Before as usize]);
        let recomputes = !self.setup.additive;
        self.clear(Role::Output);
        self.clear(Role::Reduced);
        for tile in (1..tiles).filter(|_| recomputes) {
            self.read_elements((tile - 1) * self.tile_steps, Some(tile * self.tile_steps));
            self.keep(Role::After, tile);
            self.launch(Pass::Forward);
            self.keep(Role::Before, tile);
        }

        self.clear(Role::AdjointAfter);
        self.read(Role::AdjointAfter, 0);
        self.read(Role::Reduced, 0);
        for tile in (0..tiles).rev() {
            let first = tile * self.tile_steps;
            if tile == 0 {
                self.block.tiles[Role::Before as usize] = initial;
                self.clear(Role::AdjointBefore);
                self.stage(Role::AdjointBefore, 0);
            } else {
                // The first tile's state is the initial one, so its slot is free for the adjoint.
                self.keep(Role::AdjointBefore, 0);
                if recomputes {
                    self.keep(Role::Before, tile);
                }
            }
            self.read_elements(first, first.checked_sub(self.tile_steps));
            self.read(Role::Output, first);
            self.stage(Role::Gradient, first);
            self.launch(Pass::Backward);
            self.write(Role::Gradient, first);
            self.keep(Role::AdjointAfter, 0);
            self.clear(Role::Reduced);
        }
        self.write(Role::AdjointBefore, 0);
    }

    /// Takes as many leading steps as a commutative operator allows out of order, and returns how
    /// many. If regrouping them left the range of `f64`, takes none.
    unsafe fn fold_ahead(&mut self, pass: Pass) -> usize {
        let Some(fold) = self.fold else { return 0 };
        let inputs = self.channels.iter().filter(|channel| channel.role == Role::Input);
        let inputs = inputs.map(|channel| (channel.number, &channel.port));
        let (before, elements) =
            (self.block.tiles[Role::Before as usize], self.block.tiles[Role::Input as usize]);
        let plain = self.block.plain;
        let folded = fold.run(self.setup, &mut self.block, inputs, self.length);

        self.keep(Role::After, 0);
        self.launch(pass);
        (self.block.tiles[Role::Input as usize], self.block.plain) = (elements, plain);
        let (results, numbers) = match pass {
            Pass::Forward => (self.extent.dense_tile(self.states, true), self.setup.traits.states),
            _ => (self.block.work, self.setup.traits.elements),
        };
        if self.setup.traits.float && !fold.is_sound(results, numbers, self.extent.lanes) {
            self.block.tiles[Role::Before as usize] = before;
            return 0;
        }
        self.block.fresh = false;
        self.keep(Role::Before, 0);
        folded
    }

    /// An empty axis still has one tile, which turns the initial state into the last.
    fn tiles_from(&self, first: usize) -> usize {
        (self.length - first).div_ceil(self.tile_steps).max(1)
    }

    unsafe fn read_initial_state(&mut self) {
        for number in 0..self.setup.traits.states {
            let origin = self.start.add(number * LANES * WORD);
            self.block.tiles[Role::Before as usize][number] =
                Tile { origin, wide: true, ..Tile::ABSENT };
        }
        self.read(Role::Before, 0);
    }

    /// Starts on the tile at step `first`. The tile at `next`, or else the next panel, follows it.
    unsafe fn read_elements(&mut self, first: usize, next: Option<usize>) {
        self.block.steps = self.tile_steps.min(self.length - first);
        let next = next.filter(|&next| next < self.length);
        for Channel { port, next_panel, .. } in &mut self.channels {
            let target = next.map_or(*next_panel, |next| port.memory.address(0, 0, next));
            port.memory.ahead =
                target.addr().wrapping_sub(port.memory.address(0, 0, first).addr()) as isize;
        }
        self.read(Role::Input, first);
        self.read(Role::Reset, first);
    }

    #[inline(always)]
    fn extent_of(&self, role: Role) -> Extent {
        self.extent.with_steps(if role.has_steps() { self.block.steps } else { 1 })
    }

    #[inline(always)]
    unsafe fn read(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for Channel { number, port, .. } in with_role(&mut self.channels, role) {
            self.block.tiles[role as usize][*number] = port.read(first, extent);
        }
    }

    #[inline(always)]
    fn stage(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for Channel { number, port, .. } in with_role(&mut self.channels, role) {
            self.block.tiles[role as usize][*number] = port.stage(first, extent);
        }
    }

    #[inline(always)]
    unsafe fn write(&mut self, role: Role, first: usize) {
        let extent = self.extent_of(role);
        for channel in with_role(&mut self.channels, role) {
            channel.port.write(first, extent);
        }
    }

    fn clear(&mut self, role: Role) {
        for tile in &mut self.block.tiles[role as usize] {
            tile.origin = std::ptr::null_mut();
        }
    }

    /// Points a state's role at one of the slots that carry states from tile to tile.
    #[inline(always)]
    fn keep(&mut self, role: Role, slot: usize) {
        let (states, all) = (self.setup.traits.states, self.extent.dense_tile(self.states, true));
        for (number, tile) in self.block.tiles[role as usize][..states].iter_mut().enumerate() {
            *tile = Tile { origin: all.address(0, 0, slot * states + number), ..all };
        }
    }

    unsafe fn launch(&self, pass: Pass) {
        self.setup.program.run(pass, (!self.serial).then_some(self.setup.isa), &self.block);
    }
}
