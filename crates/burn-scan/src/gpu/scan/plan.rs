//! Chooses how a scan's work is divided among units, teams and cubes.

use super::{job::Job, kernel::Flow};
use crate::gpu::{
    Gpu,
    broadcast::shared_axes,
    code::VECTOR,
    team_layout::{PLANE, SECTOR, TeamLayout},
};

/// A core needs this many units in order to keep enough loads in flight to fill the memory bus.
const BUSY_UNITS: usize = 1024;

/// A unit loads about this many numbers for each tile, unless its stores limit it to one vector of
/// steps.
const LOADS: usize = 16;

/// A lane of up to this many tiles is not cut into chunks, because one cube finishes it sooner than
/// several launches would.
const FEWEST_TILES_TO_CHUNK: usize = 32;

/// With this many chunks for each core, little time is lost when the last wave of cubes leaves some
/// cores idle.
const CHUNKS_PER_CORE: usize = 32;

/// A cube has room for at least this many lanes that share an element of a broadcast operand.
const FEWEST_SUMMED_LANES: usize = 8;

/// Whether lanes are cut into chunks. A chunk is a whole number of tiles, both when it is
/// summarised and when it is scanned.
#[derive(Clone, Copy, Debug)]
pub(super) enum Chunking {
    Whole,
    /// Chunks of this length are worked on at the same time, by different cubes.
    Parallel(usize),
    /// Chunks of this length are launched one after another, so that no launch outlasts a watchdog.
    Sequential(usize),
}

impl Chunking {
    pub fn chunks(self, length: usize) -> usize {
        match self {
            Self::Whole => 1,
            Self::Parallel(chunk) | Self::Sequential(chunk) => length.div_ceil(chunk),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ScanPlan {
    pub team_layout: TeamLayout,
    /// The number of consecutive steps that a unit takes in each tile.
    pub steps: usize,
    /// The number of steps that a unit takes in each tile when chunks are only summarised.
    pub summary_steps: usize,
    pub chunking: Chunking,
}

impl ScanPlan {
    pub fn new(gpu: &Gpu, job: &Job) -> Self {
        let units = TeamLayout::units(gpu, shared_bytes(job));
        let plan = match TeamLayout::forced(gpu.tuning.plan, units) {
            // Each lane has one unit. Small cubes spread a few lanes over more cores.
            _ if !job.regroups() => {
                Self::plain(TeamLayout { units: units.min(2 * PLANE), size: 1, spacing: 1 })
            }
            Some(team_layout) => Self::plain(team_layout),
            None => Self::by_shape(gpu, job, units),
        };
        let summary_tile = plan.team_layout.size * plan.summary_steps;
        let longest = (gpu.limits.steps / summary_tile).max(1) * summary_tile;
        let chunking = match plan.parallel_chunk(gpu, job).filter(|&chunk| chunk < job.length()) {
            Some(chunk) => Chunking::Parallel(chunk.min(longest)),
            None if job.length() > longest => Chunking::Sequential(longest),
            None => Chunking::Whole,
        };
        Self { chunking, ..plan }
    }

    /// The number of steps in a tile.
    pub fn tile(&self) -> usize {
        self.team_layout.size * self.steps
    }

    fn plain(team_layout: TeamLayout) -> Self {
        Self { team_layout, steps: VECTOR, summary_steps: VECTOR, chunking: Chunking::Whole }
    }

    /// The length of the chunks that would keep every core busy, if the lanes are too few to do so.
    fn parallel_chunk(&self, gpu: &Gpu, job: &Job) -> Option<usize> {
        let summary_tile = self.team_layout.size * self.summary_steps;
        let cubes = self.team_layout.cubes(job.lanes()).max(1);
        let few_and_long =
            cubes < gpu.cores() && job.length() > FEWEST_TILES_TO_CHUNK * self.tile();
        match gpu.tuning.chunk_tiles {
            _ if !job.regroups() => None,
            Some(tiles) => Some(tiles.max(1) * summary_tile),
            None => few_and_long.then(|| {
                let chunks = (CHUNKS_PER_CORE * gpu.cores()).div_ceil(cubes);
                job.length().div_ceil(chunks).next_multiple_of(summary_tile)
            }),
        }
    }

    fn by_shape(gpu: &Gpu, job: &Job, units: usize) -> Self {
        let (length, lanes, inner) = (job.length(), job.lanes().max(1), job.inner());
        let busy = BUSY_UNITS * gpu.cores();
        let loads = job.loads().next_power_of_two();
        let most_steps = (LOADS / loads).max(VECTOR);

        // Neighbouring units should read neighbouring memory. They take neighbouring steps if those
        // are adjacent, and otherwise neighbouring lanes. A cube takes fewer lanes if that is
        // needed to give every core a cube.
        let mut spacing = inner.next_power_of_two().min(PLANE).min(units);
        while spacing > SECTOR && lanes / spacing < 3 * gpu.cores() / 2 {
            spacing /= 2;
        }
        let wanted = if inner == 1 { (4 * busy).div_ceil(lanes) } else { busy.div_ceil(lanes) };
        let coalescing = if spacing < SECTOR { PLANE / spacing } else { 1 };
        let size = wanted.max(coalescing).min(length.div_ceil(VECTOR)).next_power_of_two();
        let size = size.min(units / spacing.max(fewest_teams(job, spacing).min(units)));

        let needed = length.div_ceil(size).next_power_of_two().max(VECTOR);
        let steps = match (job.flow, job.streams_out()) {
            (Flow::States, false) => most_steps,
            _ if inner == 1 => VECTOR,
            (Flow::States, true) if spacing >= SECTOR => most_steps,
            _ => most_steps.min(2 * VECTOR),
        };
        let steps = steps.min(needed);
        // The backward pass has one checkpoint for each tile, so all its stages need the same tile
        // size.
        let summary_steps = if job.flow == Flow::States { most_steps.min(needed) } else { steps };
        Self {
            team_layout: TeamLayout { units, size, spacing },
            steps,
            summary_steps,
            chunking: Chunking::Whole,
        }
    }
}

/// The fewest teams that a cube needs in order to sum the gradients of broadcast operands.
/// `spacing` is the number of neighbouring lanes that the cube would take anyway.
fn fewest_teams(job: &Job, spacing: usize) -> usize {
    let innermost = job.shape.iter().rposition(|&size| size > 1);
    let teams = |operand| match shared_axes(&job.shape, job.axis, operand).first() {
        None => 1,
        Some(&axis) if Some(axis) == innermost => FEWEST_SUMMED_LANES,
        Some(_) => FEWEST_SUMMED_LANES * spacing.min(SECTOR),
    };
    job.step_gradients.iter().map(teams).max().unwrap_or(1)
}

/// A bound on the shared memory that a unit needs in any of a job's kernels.
fn shared_bytes(job: &Job) -> usize {
    let spec = &job.spec;
    let (working, wide) = (job.precision.working.size(), job.precision.wide.size());
    let numbers =
        spec.element_size().max(if spec.regroups_adjoints() { spec.map_size() } else { 0 });
    numbers.max(LOADS + 1) * working + spec.state_size() * wide + 1
}
