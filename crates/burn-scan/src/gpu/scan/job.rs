//! One pass of a scan as the host sees it: what it computes, and the role of each of its arrays.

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
    /// If elements include their position along the axis, this says which of their numbers holds
    /// it.
    pub position: Option<usize>,
    /// The shape of each operand that wants a gradient at every step.
    pub step_gradients: Vec<Shape>,
    pub operands: Vec<JobArray>,
}

/// One array of a job.
#[derive(Clone)]
pub(super) struct JobArray {
    pub role: Role,
    /// Which number of the element, the output or the state this array holds.
    pub number: usize,
    pub array: DeviceArray,
    pub written: bool,
    /// If the array holds partial sums, these are the lanes that go into each sum.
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

    /// Whether the job's steps may be combined, which lets several units share a lane.
    pub fn regroups(&self) -> bool {
        if self.flow == Flow::States { self.spec.regroups() } else { self.spec.regroups_adjoints() }
    }

    /// How many lanes lie side by side in memory. It is 1 if consecutive steps lie side by side.
    pub fn inner(&self) -> usize {
        let reads_rows = self.streams().all(|operand| operand.array.stride(self.axis) <= 1);
        if reads_rows && !self.streams_out() {
            1
        } else {
            self.shape[self.axis + 1..].iter().product()
        }
    }

    /// How many numbers are loaded for each step.
    pub fn loads(&self) -> usize {
        self.streams().filter(|operand| !operand.written).count()
    }

    /// Whether the job writes an array that has an entry for each step.
    pub fn streams_out(&self) -> bool {
        self.streams().any(|operand| operand.written)
    }

    pub fn with_length(&self, length: usize) -> Shape {
        resized(&self.shape, self.axis, length)
    }

    /// Adds arrays that the job reads, and numbers them from `first` on. An input number that has
    /// no array reads as zero.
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

    /// The box of lanes that each cube takes, or `None` if no gradient is summed across lanes.
    pub fn lane_box(&self, team_layout: TeamLayout) -> Option<LaneBox> {
        LaneBox::new(&self.shape, self.axis, team_layout, &self.step_gradients)
    }

    /// Adds the array that receives the terms of an operand's gradient. If `summed` is given, the
    /// terms are partial sums over those lanes.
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

    /// A copy of the job that writes nothing, and reads only the arrays whose role passes `keeps`.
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
