//! How the units of a cube are divided into teams. A *team* of units works on one lane.

use super::Gpu;
use crate::tuning::GpuPlan;

/// Every device allows this many units in a cube.
const MOST_UNITS: usize = 256;

/// The usual size of a plane. The loads of this many neighbouring units are coalesced.
pub(super) const PLANE: usize = 32;

/// How many four-byte numbers the smallest memory transaction holds.
pub(super) const SECTOR: usize = 8;

/// How the teams of a cube are arranged. All three numbers are powers of two.
#[derive(Clone, Copy, Debug)]
pub(super) struct TeamLayout {
    /// Units in the cube.
    pub units: usize,
    /// Units in a team.
    pub size: usize,
    /// The distance from one member of a team to the next. The units in between serve neighbouring
    /// lanes.
    pub spacing: usize,
}

impl TeamLayout {
    /// The number of units in the largest cube that can give each unit `bytes` of shared memory.
    pub fn units(gpu: &Gpu, bytes: usize) -> usize {
        let hardware = &gpu.properties.hardware;
        let fitting = hardware.max_shared_memory_size / bytes.max(1);
        1 << fitting.min(MOST_UNITS).min(hardware.max_units_per_cube as usize).ilog2()
    }

    /// The layout that a test has asked for, if any.
    pub fn forced(plan: GpuPlan, units: usize) -> Option<Self> {
        let fitted = |size: usize| size.next_power_of_two().min(units);
        let (size, spacing) = match plan {
            GpuPlan::Auto => return None,
            GpuPlan::Lanes => (1, 1),
            GpuPlan::Rows(size) => (fitted(size), 1),
            GpuPlan::Columns(size) => (fitted(size), units / fitted(size)),
        };
        Some(Self { units, size, spacing })
    }

    /// The number of teams in a cube, which is also the number of lanes that the cube works on.
    pub fn teams(self) -> usize {
        self.units / self.size
    }

    /// The number of cubes needed to give each of `lanes` lanes one team.
    pub fn cubes(self, lanes: usize) -> usize {
        lanes.div_ceil(self.teams())
    }

    /// Converts a mask over the bits of a team's number into a mask over the bits of a unit's
    /// number.
    pub fn unit_bits(self, team_bits: usize) -> usize {
        team_bits / self.spacing * self.spacing * self.size + team_bits % self.spacing
    }
}
