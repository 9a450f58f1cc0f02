//! A scan's arrays by role, and the launches that it takes.

use burn::tensor::{DType, Shape};

use super::{
    kernel::{Flow, Role},
    spec::ScanSpec,
};
use crate::{
    call::{F32_INTEGERS, ScanCall},
    gpu::{
        DeviceArray, Gpu,
        broadcast::{LaneBox, SummedLanes},
        device::Precision,
        team_layout::TeamLayout,
    },
    shape::resized,
};

#[derive(Clone)]
pub(super) struct Job {
    pub spec: ScanSpec,
    pub parameters: Vec<f64>,
    pub precision: Precision,
    pub flow: Flow,
    pub shape: Shape,
    pub axis: usize,
    pub reverse: bool,
    /// Which number of an element is its position.
    pub position: Option<usize>,
    /// The shape of each operand that wants a gradient at every step.
    pub step_gradients: Vec<Shape>,
    pub operands: Vec<JobArray>,
}

#[derive(Clone)]
pub(super) struct JobArray {
    pub role: Role,
    pub number: usize,
    pub array: DeviceArray,
    pub written: bool,
    /// For an array of partial sums, the lanes that go into each.
    pub summed: Option<SummedLanes>,
}

impl Job {
    /// A forward job that reads these operands and has no results yet.
    pub fn new<'a>(
        gpu: &Gpu,
        operands: impl Iterator<Item = Option<&'a DeviceArray>>,
        resets: Option<DeviceArray>,
        values: DType,
        call: &ScanCall,
    ) -> Self {
        let (spec, parameters) = ScanSpec::new(call, values, resets.is_some());
        let mut precision = gpu.precision(values);
        if call.positions && values.is_float() && call.length() > F32_INTEGERS {
            precision = gpu.precision(DType::F64);
        } else if call.positions
            && values != DType::U64
            && call.outputs[1] == DType::I64
            && !values.is_float()
        {
            precision = gpu.precision(DType::I64);
        }
        let mut job = Self {
            spec,
            parameters,
            precision,
            flow: Flow::States,
            shape: call.shape.clone(),
            axis: call.axis,
            reverse: call.reverse,
            position: call.positions.then_some(call.inputs),
            step_gradients: Vec::new(),
            operands: Vec::new(),
        };
        for (index, operand) in operands.enumerate() {
            match index.checked_sub(call.inputs) {
                None => job.read(Role::Input, index, operand),
                Some(number) => job.read(Role::Initial, number, operand),
            }
        }
        job.read(Role::Input, job.spec.input_size(), &resets);
        job
    }

    pub fn length(&self) -> usize {
        self.shape[self.axis]
    }

    pub fn lanes(&self) -> usize {
        self.with_length(1).num_elements()
    }

    /// Whether its steps may be combined, and so shared among units.
    pub fn regroups(&self) -> bool {
        if self.flow == Flow::States { self.spec.regroups() } else { self.spec.regroups_adjoints() }
    }

    /// The lanes that are neighbours in memory, or 1 if steps are.
    pub fn inner(&self) -> usize {
        let reads_rows = self.streams().all(|operand| operand.array.stride(self.axis) <= 1);
        if reads_rows && !self.streams_out() {
            1
        } else {
            self.shape[self.axis + 1..].iter().product()
        }
    }

    /// The numbers that are loaded for each step.
    pub fn loads(&self) -> usize {
        self.streams().filter(|operand| !operand.written).count()
    }

    pub fn streams_out(&self) -> bool {
        self.streams().any(|operand| operand.written)
    }

    pub fn with_length(&self, length: usize) -> Shape {
        resized(&self.shape, self.axis, length)
    }

    /// Gives arrays the numbers from `first` on. An absent input reads as zeros.
    pub fn read<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a DeviceArray>,
    ) {
        self.bind(role, first, arrays, false);
    }

    pub fn write<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a DeviceArray>,
    ) {
        self.bind(role, first, arrays, true);
    }

    /// The lanes of each cube, if some gradient is to be summed across them.
    pub fn lane_box(&self, team_layout: TeamLayout) -> Option<LaneBox> {
        LaneBox::new(&self.shape, self.axis, team_layout, &self.step_gradients)
    }

    /// Writes the terms of an operand's gradient, which are partial sums if lanes are `summed`.
    pub fn write_terms(
        &mut self,
        role: Role,
        number: usize,
        terms: &DeviceArray,
        summed: Option<SummedLanes>,
    ) {
        if !terms.is_empty() {
            self.operands.push(JobArray {
                role,
                number,
                array: terms.clone(),
                written: true,
                summed,
            });
        }
    }

    /// The same job with only the arrays that it reads in some roles.
    pub fn reading(&self, keeps: impl Fn(Role) -> bool) -> Self {
        let mut job = self.clone();
        job.operands.retain(|operand| !operand.written && keeps(operand.role));
        job.step_gradients.clear();
        job
    }

    fn streams(&self) -> impl Iterator<Item = &JobArray> {
        self.operands.iter().filter(|operand| operand.role.streams())
    }

    fn bind<'a>(
        &mut self,
        role: Role,
        first: usize,
        arrays: impl IntoIterator<Item = &'a DeviceArray>,
        written: bool,
    ) {
        for (number, array) in (first..).zip(arrays).filter(|(_, array)| !array.is_empty()) {
            self.operands.push(JobArray {
                role,
                number,
                array: array.clone(),
                written,
                summed: None,
            });
        }
    }
}
