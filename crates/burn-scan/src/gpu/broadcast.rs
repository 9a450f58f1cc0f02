//! Sums the gradient of a broadcast operand inside the backward kernel.
//!
//! A gate of shape `[batch, length, channels, 1]` serves every number of a state, so its gradient is
//! a sum over those lanes. Writing each lane's term out would take a tensor of the whole broadcast
//! shape. Instead each cube is given a box of lanes that is long on the broadcast axes, and the
//! units whose lanes share an element add their terms in shared memory. Only those partial sums are
//! written. Where an axis is longer than the box, a reduction then adds the partial sums.

use burn::tensor::Shape;
use burn_scan_core::shape::Dims;

use super::team_layout::{SECTOR, TeamLayout};

/// A group has up to 32 units. One unit adds up a group's terms, so larger ones would be slow.
const MOST_GROUP_BITS: u32 = 5;

/// The lanes that one cube works on. It has the base-2 logarithm of their extent on each axis.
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
    /// The box that best sums the gradients of `operands`, unless none is broadcast across lanes.
    pub fn new(
        shape: &Shape,
        axis: usize,
        team_layout: TeamLayout,
        operands: &[Shape],
    ) -> Option<Self> {
        let mut shared: Vec<_> =
            operands.iter().map(|operand| shared_axes(shape, axis, operand)).collect();
        shared.retain(|axes| !axes.is_empty());
        // Lanes beyond the tensor's are idle, so any axis can take a doubling that no other needs.
        let spare = *shared.first()?.last()?;

        let mut bits: Dims<u32> = smallvec::smallvec![0; shape.num_dims()];
        for doubling in 0..team_layout.teams().ilog2() {
            let can_grow = |&d: &usize| d != axis && 1 << bits[d] < shape[d];
            let group_bits = |axes: &Dims<usize>| axes.iter().map(|&d| bits[d]).sum::<u32>();
            // First neighbouring units must read neighbouring memory. Then the smallest group grows.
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

    /// The lanes of this box that share an element of `operand`, unless no two of them do.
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

/// The shape of the terms that a kernel writes, for lanes of this shape.
pub(super) fn partial_shape(shape: &Shape, summed: Option<&SummedLanes>) -> Shape {
    let Some(SummedLanes(bits)) = summed else { return shape.clone() };
    shape.iter().zip(bits).map(|(size, bits)| size.div_ceil(1 << bits)).collect::<Vec<_>>().into()
}
