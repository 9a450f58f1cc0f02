//! The windowed sum on a GPU. Each unit takes one start, so neighbours read neighbouring memory.

mod backward;
mod forward;

use burn::tensor::Shape;

use super::{
    Array, Gpu,
    code::*,
    device::Precision,
    grid::{Formation, Grid, Lane, Lanes, PLANE, Seat, View},
    launch::{Arguments, Code, Size},
    scan::sum_to,
};
use crate::{
    call::{Operand, WindowCall},
    shape::resized,
};

/// The backward pass's scratch is at most about this many times `x`,
const SCRATCH_PER_ELEMENT: usize = 8;
/// or this many numbers, so that a few long windows still get many teams.
const SCRATCH_ANYWAY: usize = 1 << 24;

pub(crate) fn forward(gpu: &Gpu, operands: &[Array], call: &WindowCall) -> Array {
    let sums = gpu.array(call.shape.clone(), operands[0].dtype);
    let formation = formation(gpu, call, 0, usize::MAX);
    let layout = Layout { formation, range: formation.size, layers: 1, weights: 0 };
    if !sums.is_empty() {
        launch(gpu, call, layout, operands.iter().collect(), &sums, None);
    }
    sums
}

/// The gradient of each operand that wants one.
///
/// Each team takes a range of starts, and adds its terms into a lane that no other team touches at
/// the same place. Their windows overlap, so for `x` teams take turns among a few layers.
pub(crate) fn backward(
    gpu: &Gpu,
    operands: &[Operand<Array>],
    cotangent: &Array,
    call: &WindowCall,
) -> Vec<Option<Array>> {
    let WindowCall { ref shape, axis, elements, length, .. } = *call;
    let (starts, lanes) = (shape[axis], resized(shape, axis, 1).num_elements());
    let working = gpu.precision(cotangent.dtype).working;
    let formation = formation(gpu, call, backward::SHARED_ROWS * working.size() + 1, PLANE);
    let scratch = (SCRATCH_PER_ELEMENT * elements).max(SCRATCH_ANYWAY / lanes.max(1));
    let range = starts.div_ceil((scratch / length.max(1)).max(1));
    let range = range.max(1).next_multiple_of(formation.size);
    let teams = starts.div_ceil(range).max(1);
    let layers = (range + length).div_ceil(range).min(teams);
    let weights = operands.get(2).map_or(0, |weights| weights.shape[axis]);

    let copies = [layers, 1, teams];
    let terms = |(operand, copies): (&Operand<Array>, usize)| {
        let shape = resized(shape, axis, copies * operand.shape[axis]);
        operand.wants_gradient.then(|| gpu.array(shape, working))
    };
    let terms: Vec<Option<Array>> = operands.iter().zip(copies).map(terms).collect();
    if lanes > 0 && elements > 0 {
        let inputs =
            operands.iter().map(|x| x.tensor.as_ref().expect("operands are kept")).collect();
        let layout = Layout { formation, range, layers, weights };
        launch(gpu, call, layout, inputs, cotangent, Some(&terms));
    }

    let total = |((terms, operand), copies): ((Option<Array>, &Operand<Array>), usize)| {
        let split = |shape: &Shape, copies: usize| -> Shape {
            [&shape[..axis], &[copies, operand.shape[axis]], &shape[axis + 1..]].concat().into()
        };
        let terms = terms?.reshaped(split(shape, copies));
        Some(
            sum_to(gpu, terms, &split(&operand.shape, 1), operand.dtype)
                .reshaped(operand.shape.clone()),
        )
    };
    terms.into_iter().zip(operands).zip(copies).map(total).collect()
}

/// Teams of up to `most` units, each of which needs `bytes` of shared memory.
fn formation(gpu: &Gpu, call: &WindowCall, bytes: usize, most: usize) -> Formation {
    let units = Formation::units(gpu, bytes);
    Formation::forced(gpu.tuning.plan, units).unwrap_or_else(|| {
        let inner: usize = call.shape[call.axis + 1..].iter().product();
        let spacing = inner.next_power_of_two().min(PLANE).min(units);
        let size = call.shape[call.axis].next_power_of_two().min(most).min(units / spacing);
        Formation { units, size, spacing }
    })
}

struct Layout {
    formation: Formation,
    /// Starts for each team: a multiple of its size.
    range: usize,
    layers: usize,
    /// The size of the weights on the axis.
    weights: usize,
}

fn launch(
    gpu: &Gpu,
    call: &WindowCall,
    Layout { formation, range, layers, weights }: Layout,
    inputs: Vec<&Array>,
    sums: &Array,
    gradients: Option<&[Option<Array>]>,
) {
    let written = gradients.unwrap_or_default().iter().flatten();
    let arrays: Vec<&Array> = inputs.iter().copied().chain([sums]).chain(written).collect();
    let (lanes, mut arguments) = (Lanes::new(&call.shape, call.axis, &arrays), Arguments::new());
    let starts = call.shape[call.axis];
    let (grid, cubes) = lanes.grid(&mut arguments, formation, starts.div_ceil(range).max(1));
    let sizes = [call.elements, starts, call.length, range, layers, weights];
    let [elements, starts, length, range, layers, weights] = sizes.map(|size| arguments.size(size));
    let mut view = |array: &Array, written: bool| {
        let buffer = (!array.is_empty()).then(|| arguments.buffer(array, false, written))?;
        Some(lanes.view(&mut arguments, array, buffer))
    };
    let windows = Windows {
        precision: gpu.precision(sums.dtype),
        inputs: std::array::from_fn(|index| view(inputs.get(index)?, false)),
        sums: view(sums, gradients.is_none()),
        gradients: gradients
            .map(|all| std::array::from_fn(|index| view(all.get(index)?.as_ref()?, true))),
        levels: gradients.map_or(0, |_| backward::levels(call.length)),
        grid,
        elements,
        starts,
        length,
        range,
        layers,
        weights,
    };
    gpu.launch(Code::Windows(Box::new(windows)), arguments, cubes, formation.units);
}

/// One kernel as data. Empty arrays have no view.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Windows {
    precision: Precision,
    /// `x`, `y` and the weights.
    inputs: [Option<View>; 3],
    /// Or, in the backward pass, their cotangent.
    sums: Option<View>,
    gradients: Option<[Option<View>; 3]>,
    levels: usize,
    grid: Grid,
    elements: Size,
    starts: Size,
    length: Size,
    range: Size,
    layers: Size,
    weights: Size,
}

impl Windows {
    pub fn name(&self) -> &'static str {
        if self.gradients.is_some() { "windowed_sum_backward" } else { "windowed_sum" }
    }

    pub fn write(&self) {
        self.grid.enter(unit_position(), |seat| match &self.gradients {
            Some(gradients) => backward::write(self, seat, gradients),
            None => forward::write(self, seat),
        });
    }
}

/// One start's operands, in one kind.
struct Window {
    x: Lane,
    weights: Option<Lane>,
    start: Value,
    y: Value,
    /// At least one.
    terms: Value,
}

impl Window {
    /// There must be starts. One beyond the last repeats it.
    fn new(windows: &Windows, seat: &Seat, start: Value, kind: Kind) -> Self {
        let [x, y, weights] =
            windows.inputs.each_ref().map(|view| view.as_ref().map(|view| seat.lane(view)));
        let (x, y) = x.zip(y).expect("there are starts, and so elements");
        let start = start.min(windows.starts.get() - 1);
        let terms = windows.length.get().min(windows.elements.get() - start);
        Self { x, weights, start, y: y.load(start).cast(kind), terms }
    }

    fn x(&self, term: Value) -> Value {
        self.x.load(self.start + term).cast(self.y.kind)
    }

    fn weight(&self, term: Value) -> Value {
        let kind = self.y.kind;
        self.weights.map_or_else(|| 1.of_kind(kind), |weights| weights.load(term).cast(kind))
    }
}
