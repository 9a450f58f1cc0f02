//! The cotangents and gradients of a block.

use super::{
    Decay, Input,
    block::TableSizes,
    job::MatrixJob,
    kernel::HISTORY_VECTORS,
    table::{Table, TableAllocator, only_if},
};
use crate::simd::{LANES, Precision};

/// Apart from `cotangent` and `history`, each table holds the gradient of the quantity that it is
/// named for.
pub(super) struct GradientTables<'a, T> {
    /// The cotangent of the output. This table and the next three have a row for each step and a
    /// column for each lane.
    pub cotangent: Table<'a, T>,
    pub value: Table<'a, T>,
    pub recalled: Table<'a, T>,
    pub step_size: Table<'a, T>,
    /// This gradient is summed over steps, and has the shape of one panel of the state.
    pub rate: Table<'a, T>,
    /// The gradients from `query` to `beta` are summed over lanes. They have a column for each
    /// step, since a kernel finishes the sums of one row of the state for a whole tile at once.
    pub query: Table<'a, T>,
    pub key: Table<'a, T>,
    pub log_decay: Table<'a, T>,
    pub a: Table<'a, T>,
    pub b: Table<'a, T>,
    pub beta: Table<'a, T>,
    /// Working space for the kernel.
    pub history: Table<'a, T>,
}

impl<'a, T: Precision> GradientTables<'a, T> {
    pub fn new(
        job: &MatrixJob,
        TableSizes { steps, rows, lanes }: TableSizes,
        allocator: &mut TableAllocator<'a, T>,
    ) -> Self {
        let mut table = |shape| allocator.table(shape);
        let (rule, by_lane, by_row) = (job.call.rule, [steps, lanes], [rows, steps]);
        let decays = match rule.decay {
            Decay::None | Decay::Selective => 0,
            Decay::ByHead => 1,
            Decay::ByRow => rows,
        };
        Self {
            cotangent: table(by_lane),
            value: table(by_lane),
            recalled: table(only_if(rule.low_rank, by_lane)),
            step_size: table(only_if(rule.is_selective(), by_lane)),
            rate: table(only_if(rule.is_selective(), [rows, lanes])),
            query: table(by_row),
            key: table(by_row),
            log_decay: table([decays, steps]),
            a: table(only_if(rule.low_rank, by_row)),
            b: table(only_if(rule.low_rank, by_row)),
            beta: table(only_if(rule.delta_rule, [1, steps])),
            history: table([HISTORY_VECTORS, LANES]),
        }
    }

    /// The sums over all the lanes of a group.
    pub fn of_group(&mut self) -> [(Input, &mut Table<'a, T>); 2] {
        [(Input::Query, &mut self.query), (Input::Key, &mut self.key)]
    }

    /// The sums over all the lanes of a head.
    pub fn of_head(&mut self) -> [(Input, &mut Table<'a, T>); 4] {
        [
            (Input::LogDecay, &mut self.log_decay),
            (Input::LowRankA, &mut self.a),
            (Input::LowRankB, &mut self.b),
            (Input::Beta, &mut self.beta),
        ]
    }
}
