//! Tries a user's operator on a sample of its real inputs, before an engine relies on its laws.

use std::{any::TypeId, collections::BTreeSet, sync::Mutex};

use burn::backend::{Dispatch, TensorMetadata, ops::FloatTensorOps};
use burn_scan_core::shape::Part;

use super::{check::Check, request::Request};
use crate::{
    backend::cpu_may_regroup,
    erased::{Erased, ErasedOps},
    kernels::uses_cpu_kernels,
};

/// The sample has up to this many steps of this many lanes, evenly spaced.
const STEPS: usize = 64;
const LANES: usize = 3;

/// The operators that have passed on a GPU. Reading a sample makes the host wait for the GPU, so
/// each operator is tested there only once. The GPU's kernels also compare each regrouped tile with
/// its steps taken in order.
static PASSED_ON_A_GPU: Mutex<BTreeSet<TypeId>> = Mutex::new(BTreeSet::new());

impl Request {
    /// Panics if the engine may regroup the elements and the operator breaks a law on a sample of
    /// them. `kind` is the operator's type.
    #[track_caller]
    pub fn check_laws(&self, check: Check, kind: TypeId) {
        let (values, call) = (&self.operands[0], &self.call);
        let passed = || PASSED_ON_A_GPU.lock().expect("nothing panics under this lock");
        let is_on_cpu = uses_cpu_kernels(values, call.tuning);
        let is_on_gpu = !is_on_cpu && self.kernels().is_some();
        if call.length() < 2
            || call.shape.contains(&0)
            || is_on_cpu && !cpu_may_regroup(call)
            || is_on_gpu && passed().contains(&kind)
        {
            return;
        }

        let sample = Sample::of(self);
        for lane in 0..sample.lanes.count {
            let (state, elements) = (sample.state(lane), sample.elements(lane));
            if let Err(violation) = call.program.spot_check(&state, &elements) {
                check.fail(format_args!(
                    "the operator breaks a law on these inputs, so its results would depend on \
                     their shape. Mend it, or implement `Recurrence` and call `recur`, which needs \
                     no laws. Here {violation}"
                ));
            }
        }
        if is_on_gpu {
            passed().insert(kind);
        }
    }
}

/// Some steps of some lanes of a request's operands, copied to the host.
struct Sample<'a> {
    request: &'a Request,
    steps: Part,
    /// The sampled lanes, which lie along the largest axis that is not scanned. Every further axis
    /// gives only its first entry.
    lanes: Part,
    operands: Vec<SampledOperand>,
}

/// One operand's sampled values. A stride is zero where the operand broadcasts.
struct SampledOperand {
    values: Vec<f64>,
    lane_stride: usize,
    step_stride: usize,
}

impl<'a> Sample<'a> {
    fn of(request: &'a Request) -> Self {
        let (shape, axis) = (&request.call.shape, request.call.axis);
        let across = (0..shape.num_dims()).filter(|&dim| dim != axis).max_by_key(|&dim| shape[dim]);
        let steps = spread(shape[axis], STEPS);
        let lanes = spread(across.map_or(1, |dim| shape[dim]), LANES);

        let sampled = |operand: &Erased| {
            let mut sample = Dispatch::float_detach(operand.clone());
            for dim in (0..shape.num_dims()).filter(|&dim| operand.size(dim) > 1) {
                let part = if Some(dim) == across { lanes } else { Part::run(0..1) };
                sample = sample.part(dim, if dim == axis { steps } else { part });
            }
            let sizes = sample.shape();
            let stride =
                |dim: usize| if sizes[dim] > 1 { sizes[dim + 1..].iter().product() } else { 0 };
            let values = sample.read().expect("a float tensor can be read");
            SampledOperand {
                values,
                lane_stride: across.map_or(0, stride),
                step_stride: stride(axis),
            }
        };
        Self { request, steps, lanes, operands: request.operands.iter().map(sampled).collect() }
    }

    fn state(&self, lane: usize) -> Vec<f64> {
        match &self.operands[self.request.call.inputs..] {
            [] => self.request.call.program.start().to_vec(),
            initial => initial.iter().map(|sampled| sampled.at(lane, 0)).collect(),
        }
    }

    /// The sampled elements of one lane, in the order of the scan.
    fn elements(&self, lane: usize) -> Vec<f64> {
        let (call, count) = (&self.request.call, self.steps.count);
        let steps = (0..count).map(|turn| if call.reverse { count - 1 - turn } else { turn });
        let element =
            |step| self.operands[..call.inputs].iter().map(move |sampled| sampled.at(lane, step));
        steps.flat_map(element).collect()
    }
}

impl SampledOperand {
    fn at(&self, lane: usize, step: usize) -> f64 {
        self.values[lane * self.lane_stride + step * self.step_stride]
    }
}

/// Chooses up to `most` evenly spaced positions below `size`. The spacing is odd, so that the
/// sample sees both phases of an alternating input.
fn spread(size: usize, most: usize) -> Part {
    let step = size.div_ceil(most) | 1;
    Part { first: 0, step, count: size.div_ceil(step) }
}
