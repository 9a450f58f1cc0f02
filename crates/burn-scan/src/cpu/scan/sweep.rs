//! Takes each panel along the axis, tile by tile.

use super::{
    job::{Job, Setup},
    layout::Layout,
    workspace::Workspace,
};
use crate::cpu::{
    kernel::{Pass, Role},
    schedule::distribute,
};

pub(super) unsafe fn run(setup: &Setup, pass: Pass, job: &Job) {
    let layout = Layout::choose(setup, pass, job);
    let steps = |view: usize, _: &_| 0..if job.roles[view].0.has_steps() { job.length } else { 1 };
    distribute(&job.grid.views, &layout.panels, job.work(setup, pass), steps, |views, indices| {
        let mut workspace = Workspace::new(setup, pass, job, &layout);
        let mut panel = layout.panels.get(indices.start);
        workspace.connect(job, views, &layout.panels, &panel);
        for _ in indices {
            workspace.enter(views, &layout.panels, &mut panel);
            match pass {
                Pass::Forward => workspace.forward(),
                Pass::Backward => workspace.backward(),
                Pass::Summarise | Pass::SummariseAdjoint => workspace.summarise(pass),
            }
        }
    });
}

impl Workspace<'_> {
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
        self.write_summary();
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
        let (before, elements) =
            (self.block.tiles[Role::Before as usize], self.block.tiles[Role::Input as usize]);
        let plain = self.block.plain;
        let folded = self.read_folded(fold);

        self.keep(Role::After, 0);
        self.launch(pass);
        (self.block.tiles[Role::Input as usize], self.block.plain) = (elements, plain);
        let (results, numbers) = match pass {
            Pass::Forward => (self.kept_states(), self.setup.traits.states),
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
}
