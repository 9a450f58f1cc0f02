//! Chooses how a scan is laid over the device.

use super::{job::Job, sweep::Flow};
use crate::gpu::{
    Gpu,
    code::VECTOR,
    grid::{Formation, PLANE},
};

/// Units for each core that keep enough loads in flight to fill the memory bus.
const BUSY_UNITS: usize = 1024;

/// Four-byte numbers in the smallest memory transaction.
pub(super) const SECTOR: usize = 8;

/// A unit loads about this many numbers for each tile, where stores do not limit it to one vector.
const LOADS: usize = 16;

/// Up to this many tiles, one cube finishes a lane before several launches would.
const FEWEST_TILES_TO_CHUNK: usize = 32;

/// So many chunks that the last wave of them hardly matters.
const CHUNKS_PER_CORE: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub formation: Formation,
    /// Consecutive steps that a unit takes in each tile.
    pub steps: usize,
    /// The same when chunks are only summarised.
    pub summary_steps: usize,
    /// The length of a chunk, in whole tiles of either size, if lanes are cut.
    pub chunk: Option<usize>,
}

impl Plan {
    pub fn new(gpu: &Gpu, job: &Job) -> Self {
        let (length, lanes) = (job.length(), job.lanes());
        if !job.regroups() {
            return Self::in_order(gpu, job);
        }
        let units = Formation::units(gpu, shared_bytes(job));
        let tile_by = |formation: Formation, steps: usize| formation.size * steps;
        let mut plan = match Formation::forced(gpu.tuning.plan, units) {
            Some(formation) => {
                Self { formation, steps: VECTOR, summary_steps: VECTOR, chunk: None }
            }
            None => Self::by_shape(gpu, job, units),
        };
        let Self { formation, steps, summary_steps, .. } = plan;
        let cubes = formation.cubes(lanes).max(1);
        let few_and_long =
            cubes < gpu.cores() && length > FEWEST_TILES_TO_CHUNK * tile_by(formation, steps);
        let chunk = match gpu.tuning.chunk_tiles {
            Some(tiles) => Some(tiles.max(1) * tile_by(formation, summary_steps)),
            None => few_and_long.then(|| {
                let chunks = (CHUNKS_PER_CORE * gpu.cores()).div_ceil(cubes);
                length.div_ceil(chunks).next_multiple_of(tile_by(formation, summary_steps))
            }),
        };
        plan.chunk = chunk.filter(|&chunk| chunk < length);
        plan
    }

    pub fn tile(&self) -> usize {
        self.formation.size * self.steps
    }

    /// A unit for each lane. Small cubes spread few lanes over more cores.
    fn in_order(gpu: &Gpu, job: &Job) -> Self {
        let units = Formation::units(gpu, shared_bytes(job)).min(2 * PLANE);
        let formation = Formation { units, size: 1, spacing: 1 };
        Self { formation, steps: VECTOR, summary_steps: VECTOR, chunk: None }
    }

    fn by_shape(gpu: &Gpu, job: &Job, units: usize) -> Self {
        let (length, lanes, inner) = (job.length(), job.lanes().max(1), job.inner());
        let busy = BUSY_UNITS * gpu.cores();
        let loads = job.loads().next_power_of_two();
        let most_steps = (LOADS / loads).max(VECTOR);

        // Neighbouring units read neighbouring memory: along a row, or else across lanes, but over
        // fewer lanes if that gives every core a cube.
        let mut spacing = inner.next_power_of_two().min(PLANE).min(units);
        while spacing > SECTOR && lanes / spacing < 3 * gpu.cores() / 2 {
            spacing /= 2;
        }
        let wanted = if inner == 1 { (4 * busy).div_ceil(lanes) } else { busy.div_ceil(lanes) };
        let coalescing = if spacing < SECTOR { PLANE / spacing } else { 1 };
        let size = wanted.max(coalescing).min(length.div_ceil(VECTOR)).next_power_of_two();
        let size = size.min(units / spacing);

        let needed = length.div_ceil(size).next_power_of_two().max(VECTOR);
        let steps = match (job.flow, job.streams_out()) {
            (Flow::States, false) => most_steps,
            _ if inner == 1 => VECTOR,
            (Flow::States, true) if spacing >= SECTOR => most_steps,
            _ => most_steps.min(2 * VECTOR),
        };
        let steps = steps.min(needed);
        // The backward pass finds its states by tile, so it keeps one size of tile.
        let summary_steps = if job.flow == Flow::States { most_steps.min(needed) } else { steps };
        Self { formation: Formation { units, size, spacing }, steps, summary_steps, chunk: None }
    }
}

/// A bound on the shared memory that a unit needs in any of a job's kernels.
fn shared_bytes(job: &Job) -> usize {
    let rule = &job.rule;
    let (working, wide) = (job.precision.working.size(), job.precision.wide.size());
    let numbers =
        rule.element_size().max(if rule.regroups_adjoints() { rule.map_size() } else { 0 });
    numbers.max(LOADS + 1) * working + rule.state_size() * wide + 1
}
