//! The windowed sum on a GPU.
//!
//! Each start has its own window of `x`, and its sum depends on no other start. So each unit takes
//! one start, and neighbouring units read neighbouring memory. The backward pass is harder, because
//! windows overlap and many starts add to the gradient of the same element.
//!
//! This file plans the launches and allocates their results. `kernel` describes a kernel, `entry`
//! is its entry point, and `forward` and `backward` are its two bodies.

mod backward;
mod entry;
mod forward;
mod kernel;

use burn::tensor::Shape;
use kernel::WindowedKernel;

use super::{
    DeviceArray, Gpu,
    arguments::Arguments,
    broadcast::{LaneBox, SummedLanes, partial_shape},
    lanes::LanePlan,
    scan::sum_to,
    team_layout::{PLANE, TeamLayout},
};
use crate::{
    call::{Operand, WindowCall},
    gpu_fit::SMALL_SCRATCH,
    shape::resized,
};

/// The backward pass's scratch is at most this many times the size of `x`, unless that is small.
const SCRATCH_PER_ELEMENT: usize = 9;

pub(crate) fn forward(gpu: &Gpu, operands: &[DeviceArray], call: &WindowCall) -> DeviceArray {
    let sums = gpu.array(call.shape.clone(), operands[0].dtype);
    let team_layout = team_layout(gpu, call, 0, usize::MAX);
    let plan =
        WindowPlan { team_layout, range: team_layout.size, layers: 1, weights: 0, lane_box: None };
    if !sums.is_empty() {
        launch(gpu, call, plan, operands.iter().collect(), &sums, None);
    }
    sums
}

/// The gradient of each operand that wants one.
///
/// Each team takes a range of starts, and adds its terms into memory that no other team writes.
/// Every team has its own copy of the weights' gradient. The windows of neighbouring teams overlap,
/// so the gradient of `x` has a few copies, called *layers*. Team `i` uses layer `i % layers`, and
/// there are enough layers that teams on the same one never overlap. The copies are added up
/// afterwards.
pub(crate) fn backward(
    gpu: &Gpu,
    operands: &[Operand<DeviceArray>],
    cotangent: &DeviceArray,
    call: &WindowCall,
) -> Vec<Option<DeviceArray>> {
    let WindowCall { ref shape, axis, elements, length, .. } = *call;
    let (starts, lanes) = (shape[axis], resized(shape, axis, 1).num_elements());
    let working = gpu.precision(cotangent.dtype).working;
    let team_layout = team_layout(gpu, call, backward::SHARED_ROWS * working.size() + 1, PLANE);
    let weights = operands.get(2).map_or(0, |weights| weights.shape[axis]);

    // Shorter ranges give more teams, but need more copies of the gradients.
    let wanted = (SCRATCH_PER_ELEMENT * elements).max(SMALL_SCRATCH / lanes.max(1));
    let scratch = wanted.min(gpu.limits.buffer_bytes / working.size() / lanes.max(1));
    let mut range = team_layout.size;
    let (teams, layers) = loop {
        let teams = starts.div_ceil(range).max(1);
        let layers = (range + length).div_ceil(range).min(teams);
        if teams == 1 || (layers * elements).max(teams * weights) <= scratch {
            break (teams, layers);
        }
        range *= 2;
    };

    let wanting = operands.iter().filter(|operand| operand.wants_gradient);
    let shapes: Vec<Shape> = wanting.map(|operand| operand.shape.clone()).collect();
    let lane_box = LaneBox::new(shape, axis, team_layout, &shapes);
    let terms = |(operand, copies): (&Operand<DeviceArray>, usize)| {
        let summed = lane_box.as_ref().and_then(|lanes| lanes.summed(shape, axis, &operand.shape));
        let shape =
            partial_shape(&resized(shape, axis, copies * operand.shape[axis]), summed.as_ref());
        operand.wants_gradient.then(|| PartialSums {
            array: gpu.array(shape, working),
            copies,
            summed,
        })
    };
    let terms: Vec<Option<PartialSums>> =
        operands.iter().zip([layers, 1, teams]).map(terms).collect();
    if lanes > 0 && elements > 0 {
        let inputs =
            operands.iter().map(|x| x.tensor.as_ref().expect("operands are kept")).collect();
        let plan = WindowPlan { team_layout, range, layers, weights, lane_box };
        launch(gpu, call, plan, inputs, cotangent, Some(&terms));
    }

    let total = |(terms, operand): (Option<PartialSums>, &Operand<DeviceArray>)| {
        let PartialSums { array, copies, .. } = terms?;
        let split = |shape: &Shape, copies: usize| -> Shape {
            [&shape[..axis], &[copies, operand.shape[axis]], &shape[axis + 1..]].concat().into()
        };
        let by_copy = split(&array.shape, copies);
        let sums = sum_to(gpu, array.reshaped(by_copy), &split(&operand.shape, 1), operand.dtype);
        Some(sums.reshaped(operand.shape.clone()))
    };
    terms.into_iter().zip(operands).map(total).collect()
}

/// What the backward kernel writes for one operand, which is added up to give its gradient.
struct PartialSums {
    array: DeviceArray,
    /// How many copies of the operand's axis lie end to end in each lane.
    copies: usize,
    summed: Option<SummedLanes>,
}

/// Chooses teams of up to `most` units, where each unit needs `bytes` of shared memory.
fn team_layout(gpu: &Gpu, call: &WindowCall, bytes: usize, most: usize) -> TeamLayout {
    let units = TeamLayout::units(gpu, bytes);
    TeamLayout::forced(gpu.tuning.plan, units).unwrap_or_else(|| {
        let inner: usize = call.shape[call.axis + 1..].iter().product();
        let spacing = inner.next_power_of_two().min(PLANE).min(units);
        let size = call.shape[call.axis].next_power_of_two().min(most).min(units / spacing);
        TeamLayout { units, size, spacing }
    })
}

struct WindowPlan {
    team_layout: TeamLayout,
    /// The number of starts that each team takes. It is a multiple of the team's size.
    range: usize,
    layers: usize,
    /// The size of the weights on the axis.
    weights: usize,
    lane_box: Option<LaneBox>,
}

fn launch(
    gpu: &Gpu,
    call: &WindowCall,
    WindowPlan { team_layout, range, layers, weights, lane_box }: WindowPlan,
    inputs: Vec<&DeviceArray>,
    sums: &DeviceArray,
    gradients: Option<&[Option<PartialSums>]>,
) {
    let written = gradients.unwrap_or_default().iter().flatten().map(|terms| &terms.array);
    let arrays: Vec<&DeviceArray> = inputs.iter().copied().chain([sums]).chain(written).collect();
    let lanes = LanePlan::new(&call.shape, call.axis, &arrays, team_layout, lane_box);
    let (starts, mut arguments) = (call.shape[call.axis], Arguments::new());
    let teams = starts.div_ceil(range).max(1);
    let (grid, cubes) = lanes.grid(&mut arguments, teams, 0..teams);
    let sizes = [call.elements, starts, call.length, range, layers, weights];
    let [elements, starts, length, range, layers, weights] = sizes.map(|size| arguments.size(size));
    let mut view = |array: &DeviceArray, written: bool, summed: Option<&SummedLanes>| {
        let buffer = (!array.is_empty()).then(|| arguments.buffer(array, false, written))?;
        Some(lanes.view(&mut arguments, array, buffer, summed))
    };
    let kernel = WindowedKernel {
        precision: gpu.precision(sums.dtype),
        inputs: std::array::from_fn(|index| view(inputs.get(index)?, false, None)),
        sums: view(sums, gradients.is_none(), None),
        gradients: gradients.map(|all| {
            std::array::from_fn(|index| {
                let terms = all.get(index)?.as_ref()?;
                view(&terms.array, true, terms.summed.as_ref())
            })
        }),
        levels: gradients.map_or(0, |_| backward::levels(call.length)),
        grid,
        elements,
        starts,
        length,
        range,
        layers,
        weights,
    };
    gpu.launch(kernel, arguments, cubes, team_layout.units);
}
