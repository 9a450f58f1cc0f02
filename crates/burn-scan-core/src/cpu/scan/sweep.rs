//! Takes each panel along the axis, tile by tile.

use super::direct;
use super::job::ScanJob;
use super::job::Setup;
use super::layout::NARROWEST;
use super::layout::ScanLayout;
use super::subnormals;
use super::workspace::Workspace;
use crate::cpu::memory::LaneView;
use crate::cpu::schedule;
use crate::cpu::schedule::MOST_THREADS;
use crate::cpu::threads;
use crate::kernel::Pass;
use crate::kernel::Role;
use std::ops::Range;

/// Shares the job among threads.
pub(super) unsafe fn run(setup: &Setup, pass: Pass, job: &ScanJob) {
    if direct::try_run(setup, pass, job) {
        return;
    }
    if job.grid.views.iter().any(|view| view.sums.is_some()) {
        return run_with_sums(setup, pass, job.clone());
    }
    let layout = ScanLayout::choose(setup, pass, job, threads::available(), job.grid.lanes());
    schedule::share(layout.panels.count(), job.work(setup, pass), |panels| {
        run_panels(setup, pass, job, &layout, &job.grid.views, panels)
    });
}

/// Runs the whole job on this thread, as one task of a larger one.
pub(super) unsafe fn run_alone(setup: &Setup, pass: Pass, mut job: ScanJob) {
    job.grid.coalesce();
    let layout = ScanLayout::choose(setup, pass, &job, 1, job.grid.lanes());
    run_panels(setup, pass, &job, &layout, &job.grid.views, 0..layout.panels.count());
}

/// Runs a job that has broadcast gradients, where no two threads may add to the same sum.
///
/// The lanes that share sums form a group, which is called an owner. If there are enough owners,
/// each task takes some whole owners. Otherwise each task gets a private copy of the sums.
unsafe fn run_with_sums(setup: &Setup, pass: Pass, mut job: ScanJob) {
    let (work, owning_dims) = (job.work(setup, pass), job.grid.put_owning_dims_first());
    let owners: usize = job.grid.sizes[..owning_dims].iter().product();
    let (views, elements) = (&job.grid.views, job.grid.lanes() * job.length);
    let sums = views.iter().filter_map(|view| Some(view.sums?.len())).sum();
    let has_enough_owners = owners == job.grid.lanes()
        || owners / NARROWEST >= schedule::affordable_copies(elements, sums);

    let layout = ScanLayout::choose(setup, pass, &job, threads::available(), owners);
    if has_enough_owners && layout.panels.lanes.dim < owning_dims {
        let each = layout.panels.count_from(owning_dims);
        return schedule::share(layout.panels.count() / each, work, |owners| {
            run_panels(setup, pass, &job, &layout, views, owners.start * each..owners.end * each)
        });
    }
    // The panels now decide the order of the sums, so they must not depend on the machine.
    let threads = (elements >> 18).clamp(2, MOST_THREADS);
    let layout = ScanLayout::choose(setup, pass, &job, threads, job.grid.lanes());
    let steps = |view: usize, _: &_| 0..if job.roles[view].0.has_steps() { job.length } else { 1 };
    schedule::share_with_copies(views, &layout.panels, [work, elements], steps, |views, panels| {
        run_panels(setup, pass, &job, &layout, views, panels)
    });
}

unsafe fn run_panels(
    setup: &Setup,
    pass: Pass,
    job: &ScanJob,
    layout: &ScanLayout,
    views: &[LaneView],
    indices: Range<usize>,
) {
    let mut panel = layout.panels.get(indices.start);
    let mut workspace = Workspace::new(setup, pass, job, layout, views, &panel);
    for _ in indices {
        workspace.enter(views, &layout.panels, &mut panel);
        match pass {
            Pass::Forward => workspace.forward(),
            Pass::Backward => workspace.backward(),
            Pass::Summarise | Pass::SummariseAdjoint => workspace.summarise(pass),
        }
    }
}

impl Workspace<'_> {
    unsafe fn forward(&mut self) {
        self.block.clear(Role::Reduced);
        let folded = self.fold_ahead(Pass::Forward);
        let (tiles, mut next_span) = (self.tiles_from(folded), 1);
        for tile in 0..tiles {
            let first = folded + tile * self.tile_steps;
            if tile > 0 && subnormals::is_due(first, self.tile_steps) {
                self.flush_state();
            }
            if tile == next_span * self.span_tiles {
                self.write_checkpoint(next_span);
                next_span += 1;
            }
            self.read_elements(first, Some(first + self.tile_steps));
            self.stage(Role::Output, first);
            if tile + 1 < tiles {
                self.use_slot(Role::After, 0);
            } else {
                self.block.clear(Role::After);
                self.stage(Role::After, 0);
                self.stage(Role::Reduced, 0);
            }
            self.launch(Pass::Forward);
            self.write(Role::Output, first);
            self.use_slot(Role::Before, 0);
        }
        self.write(Role::After, 0);
        self.write(Role::Reduced, 0);
    }

    unsafe fn summarise(&mut self, pass: Pass) {
        self.use_slot(Role::After, 0);
        let folded = self.fold_ahead(pass);
        for tile in 0..self.tiles_from(folded) {
            let first = folded + tile * self.tile_steps;
            self.read_elements(first, Some(first + self.tile_steps));
            self.read(Role::Output, first);
            self.launch(pass);
            self.block.fresh = false;
            self.use_slot(Role::Before, 0);
            if subnormals::is_due(first, self.tile_steps) {
                self.flush_summary(pass);
            }
        }
        self.write_summary();
    }

    /// Runs the backward pass on the current panel, from its last span to its first.
    unsafe fn backward(&mut self) {
        let (tiles, initial) = (self.tiles_from(0), self.tiles_of(Role::Before));
        self.block.clear(Role::AdjointAfter);
        self.read(Role::AdjointAfter, 0);
        let mut end = tiles;
        for span in (0..tiles.div_ceil(self.span_tiles)).rev() {
            match span {
                0 => self.block[Role::Before].copy_from_slice(&initial),
                _ => self.read_checkpoint(span),
            }
            self.back_through(span * self.span_tiles..end, end == tiles);
            end = span * self.span_tiles;
        }
        self.write(Role::AdjointBefore, 0);
    }

    /// Recomputes the state before each of these tiles, and then runs the backward kernel on them
    /// from the last to the first.
    #[inline(always)]
    unsafe fn back_through(&mut self, tiles: Range<usize>, ends_lane: bool) {
        let (start, steps) = (self.tiles_of(Role::Before), self.tile_steps);
        let recomputes = !self.setup.additive;
        self.block.clear(Role::Output);
        self.block.clear(Role::Reduced);
        for slot in (1..tiles.len()).filter(|_| recomputes) {
            let next = (tiles.start + slot) * steps;
            self.read_elements(next - steps, Some(next));
            self.use_slot(Role::After, slot);
            self.launch(Pass::Forward);
            self.use_slot(Role::Before, slot);
        }

        if ends_lane {
            self.read(Role::Reduced, 0);
        }
        for slot in (0..tiles.len()).rev() {
            let first = (tiles.start + slot) * steps;
            if slot == 0 {
                self.block[Role::Before].copy_from_slice(&start);
            } else if recomputes {
                self.use_slot(Role::Before, slot);
            }
            if first == 0 {
                self.block.clear(Role::AdjointBefore);
                self.stage(Role::AdjointBefore, 0);
            } else {
                // The first tile's state is not stored in a slot, so slot 0 is free to carry the
                // adjoint.
                self.use_slot(Role::AdjointBefore, 0);
            }
            self.read_elements(first, first.checked_sub(steps));
            self.read(Role::Output, first);
            self.stage(Role::Gradient, first);
            self.launch(Pass::Backward);
            self.write(Role::Gradient, first);
            if first > 0 && subnormals::is_due(first, steps) {
                self.flush_state();
            }
            self.use_slot(Role::AdjointAfter, 0);
            self.block.clear(Role::Reduced);
        }
    }

    /// Folds the leading steps of each row out of order, if the job allows it, and returns how many
    /// steps that covered. If the fold overflowed or underflowed, its result is discarded and this
    /// returns 0.
    unsafe fn fold_ahead(&mut self, pass: Pass) -> usize {
        let Some(fold) = self.fold else { return 0 };
        let (before, elements) = (self.tiles_of(Role::Before), self.tiles_of(Role::Input));
        let plain = self.block.plain;
        let folded = self.read_folded(fold);

        self.use_slot(Role::After, 0);
        self.launch(pass);
        self.block[Role::Input].copy_from_slice(&elements);
        self.block.plain = plain;
        let (results, numbers) = match pass {
            Pass::Forward => (self.kept_states(), self.setup.traits.states),
            _ => (self.block.summary, self.setup.traits.elements),
        };
        if self.setup.traits.float && !fold.is_sound(results, numbers, self.extent.lanes) {
            self.block[Role::Before].copy_from_slice(&before);
            return 0;
        }
        self.block.fresh = false;
        self.use_slot(Role::Before, 0);
        folded
    }

    /// An empty axis still has one tile, which turns the initial state into the last.
    fn tiles_from(&self, first: usize) -> usize {
        (self.length - first).div_ceil(self.tile_steps).max(1)
    }
}
