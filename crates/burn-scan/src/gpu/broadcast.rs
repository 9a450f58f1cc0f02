//! Sums the gradient of a broadcast operand inside the backward kernel.
//!
//! A gate of shape `[batch, length, channels, 1]` serves every number of a state, so its gradient
//! is a sum over those lanes. Writing out each lane's term would take a tensor of the whole
//! broadcast shape. Instead, each cube is given a box of lanes that is long on the broadcast axes.
//! The units whose lanes share an element of the operand form a *group*, which adds up its terms in
//! shared memory. Only those partial sums are written. If a broadcast axis is longer than the box,
//! a reduction then adds up the partial sums.

use burn::tensor::Shape;
use burn_scan_core::shape::Dims;

use super::team_layout::{SECTOR, TeamLayout};

/// The base-2 logarithm of the size of the largest group. A single unit adds up a group's terms, so
/// groups of over 32 units would be slow.
const MOST_GROUP_BITS: u32 = 5;

/// The box of lanes that one cube works on, given as the base-2 logarithm of its extent on each
/// axis.
#[derive(Clone, Debug)]
pub(super) struct LaneBox(pub Dims<u32>);

/// On each axis, the base-2 logarithm of how many neighbouring lanes go into one partial sum.
#[derive(Clone, Debug)]
pub(super) struct SummedLanes(pub Dims<u32>);

/// The axes of `shape`, other than the one that is scanned, along which `operand` is broadcast.
pub(super) fn shared_axes(shape: &Shape, axis: usize, operand: &Shape) -> Dims<usize> {
    (0..shape.num_dims()).rev().filter(|&d| d != axis && operand[d] == 1 && shape[d] > 1).collect()
}

impl LaneBox {
    /// The box that best sums the gradients of `operands`. Returns `None` if no operand is
    /// broadcast across lanes.
    pub fn new(
        shape: &Shape,
        axis: usize,
        team_layout: TeamLayout,
        operands: &[Shape],
    ) -> Option<Self> {
        let mut shared: Vec<_> =
            operands.iter().map(|operand| shared_axes(shape, axis, operand)).collect();
        shared.retain(|axes| !axes.is_empty());
        // The box grows by doubling one axis at a time. If no axis needs a doubling, this axis
        // takes it, which is harmless because lanes outside the tensor are idle.
        let spare = *shared.first()?.last()?;

        let mut bits: Dims<u32> = smallvec::smallvec![0; shape.num_dims()];
        for doubling in 0..team_layout.teams().ilog2() {
            let can_grow = |&d: &usize| d != axis && 1 << bits[d] < shape[d];
            let group_bits = |axes: &Dims<usize>| axes.iter().map(|&d| bits[d]).sum::<u32>();
            // The first doublings make neighbouring units read neighbouring memory. Later ones
            // enlarge whichever operand's group is smallest.
            let coalescing = (axis + 1..shape.num_dims()).rev().find(can_grow);
            let smallest_group = shared
                .iter()
                .filter_map(|axes| Some((group_bits(axes), axes.iter().copied().find(can_grow)?)))
                .min_by_key(|&(group_bits, _)| group_bits);
            let chosen = coalescing
                .filter(|_| doubling < SECTOR.ilog2())
                .or(smallest_group.filter(|&(size, _)| size < MOST_GROUP_BITS).map(|(_, d)| d))
                .or((0..shape.num_dims()).rev().find(can_grow));
            bits[chosen.unwrap_or(spare)] += 1;
        }
        Some(Self(bits))
    }

    /// The lanes of this box that share an element of `operand`, or `None` if no two of them do.
    pub fn summed(&self, shape: &Shape, axis: usize, operand: &Shape) -> Option<SummedLanes> {
        let (mut bits, mut left): (Dims<u32>, _) =
            (smallvec::smallvec![0; shape.num_dims()], MOST_GROUP_BITS);
        for d in shared_axes(shape, axis, operand) {
            bits[d] = self.0[d].min(left).min(shape[d].next_power_of_two().ilog2());
            left -= bits[d];
        }
        (left < MOST_GROUP_BITS).then_some(SummedLanes(bits))
    }
}

/// The shape of the partial sums that a kernel writes, when the unsummed terms have `shape`.
pub(super) fn partial_shape(shape: &Shape, summed: Option<&SummedLanes>) -> Shape {
    let Some(SummedLanes(bits)) = summed else { return shape.clone() };
    shape.iter().zip(bits).map(|(size, bits)| size.div_ceil(1 << bits)).collect::<Vec<_>>().into()
}
