//! A dry run of the GPU engine. It lists the kernels that ops would launch and the bytes that each
//! would move, and needs only a description of the device.

use std::{cell::RefCell, sync::Arc};

use burn::tensor::{BoolStore, DType, Shape};
use burn_scan_core::{
    Dtype, builtin,
    cpu::matrix_scan::{Decay, Input, MatrixScan, Rule},
};
use cubecl::{
    prelude::{CubeKernel, DeviceProperties},
    server::Handle,
};

use super::{
    DeviceArray, Gpu, code::Language, device::Queue, launch::Launch, matrix_scan, scan, windowed,
};
use crate::{
    call::{GradientRule, MatrixScanCall, Operand, ScanCall, WindowCall},
    dtype::{state_dtype, stored_as},
    shape::resized,
    tuning::{GpuLimits, GpuTuning, Tuning},
};

/// The forward or the backward pass of one op on one shape.
pub struct Pass {
    /// The op, its dtype and its options.
    pub op: String,
    /// The shape and the axis.
    pub layout: (Vec<usize>, usize),
    /// Whether this is the backward pass.
    pub backward: bool,
    /// The total size of the operands and the results. No implementation can move fewer bytes.
    pub least_bytes: usize,
    /// Each kernel, with the size of the arrays that it is given.
    pub kernels: Vec<(Box<dyn CubeKernel>, usize)>,
}

/// The shapes that speed is judged on.
const MAIN_LAYOUTS: [(&[usize], usize); 5] = [
    (&[8, 1536, 4096], 2),
    (&[16, 16384, 128], 1),
    (&[1 << 28], 0),
    (&[1 << 24, 2], 0),
    (&[512, 8000], 1),
];

/// Shapes that need other kernels: rows that are not aligned to vectors, lanes that get one unit
/// each, and 64-bit indices.
const OTHER_LAYOUTS: [(&[usize], usize); 3] =
    [(&[300, 8001], 1), (&[64, 1 << 20], 0), (&[1 << 16, 1 << 16], 1)];

/// Lists the passes of every operator under every plan, followed by cases that cover every dtype,
/// option and way of indexing.
pub fn dry_run(properties: DeviceProperties) -> Vec<Pass> {
    let (properties, launched, passes) =
        (Arc::new(properties), RefCell::default(), RefCell::default());
    let dry_run = DryRun { properties, launched, passes };
    let (rows, lane) = (MAIN_LAYOUTS[4], MAIN_LAYOUTS[2]);
    for layout in MAIN_LAYOUTS {
        scans(layout, DType::F32).into_iter().for_each(|op| dry_run.scan(op, DType::F32, false));
    }
    for layout in [rows, MAIN_LAYOUTS[1], lane] {
        reductions(layout).into_iter().for_each(|op| dry_run.scan(op, DType::F32, false));
    }
    for layout in OTHER_LAYOUTS {
        let mut ops = scans(layout, DType::F32);
        ops.retain(|(name, _)| name.ends_with("recurrence"));
        ops.into_iter().for_each(|op| dry_run.scan(op, DType::F32, false));
    }
    for dtype in [DType::F32, DType::F64, DType::BF16] {
        scans(rows, dtype).into_iter().for_each(|op| dry_run.scan(op, dtype, true));
        dry_run.windowed(&[512, 8000], 32, dtype);
    }
    // Gates that are shared by the numbers of a state, by the sequences of a batch, and by rows.
    for (shape, gate, axis) in [
        (&[8, 2048, 256, 16][..], &[8, 2048, 256, 1][..], 1),
        (&[16, 4096, 1024], &[1, 4096, 1024], 1),
        (&[8, 1536, 4096], &[8, 1, 4096], 2),
    ] {
        dry_run.shared_gate(shape.into(), gate.into(), axis);
    }
    dry_run.windowed(&[1, 100_000], 400, DType::F32);
    dry_run.windowed(&[1, 100_000], 100_000, DType::F32);
    for dtype in [DType::F16, DType::I8, DType::U32, DType::I64] {
        let program = builtin::product(stored_as(dtype));
        dry_run.scan(("cumprod", ScanCall::plain(program, lane.0.into(), 0, dtype)), dtype, false);
    }
    let attention = |decay, delta_rule, low_rank| Rule { decay, delta_rule, low_rank };
    for (name, rule, [groups, heads, rows, lanes], dtype) in [
        ("selective_scan", Rule::SELECTIVE, [1, 1, 16, 1536], DType::F32),
        ("selective_scan", Rule::SELECTIVE, [1, 1, 16, 1536], DType::BF16),
        ("Mamba-2", attention(Decay::ByHead, false, false), [1, 24, 64, 64], DType::F32),
        ("gated DeltaNet", attention(Decay::ByHead, true, false), [8, 8, 64, 128], DType::BF16),
        ("RWKV-7", attention(Decay::ByRow, false, true), [12, 12, 64, 64], DType::F32),
    ] {
        let scan = MatrixScan {
            rule,
            batch: 8,
            length: 2048,
            groups,
            heads,
            rows,
            lanes,
            dtype: stored_as(dtype),
            reverse: false,
            has_initial: true,
            returns_state: true,
            checkpoint_interval: None,
        };
        dry_run.matrix_scan(name, MatrixScanCall { scan, dtype, tuning: Tuning::DEFAULT });
    }
    dry_run.passes.take()
}

type Named = (&'static str, ScanCall);

fn scans((shape, axis): (&[usize], usize), dtype: DType) -> Vec<Named> {
    let call = |program, inputs| ScanCall {
        inputs,
        ..ScanCall::plain(program, shape.into(), axis, dtype)
    };
    let mut indexed = call(builtin::indexed_max(Dtype::F32), 1);
    (indexed.positions, indexed.outputs[1]) = (true, DType::I32);
    vec![
        (
            "cumsum",
            ScanCall { gradient: GradientRule::Additive, ..call(builtin::sum(Dtype::F32), 1) },
        ),
        ("cumprod", call(builtin::product(Dtype::F32), 1)),
        ("cummax", call(builtin::max(Dtype::F32), 1)),
        ("cummax_with_indices", indexed),
        ("logcumsumexp", call(builtin::log_sum_exp(), 1)),
        ("linear_recurrence", call(builtin::affine(), 2)),
        ("complex_recurrence", call(builtin::complex_affine(), 4)),
    ]
}

fn reductions((shape, axis): (&[usize], usize)) -> Vec<Named> {
    let plain = |program| ScanCall::plain(program, shape.into(), axis, DType::F32);
    let call =
        |program, gradient| ScanCall { inputs: 1, reduces: true, gradient, ..plain(program) };
    let spread = || GradientRule::Broadcast { divisor: 1.0 };
    let shared = |program, share| call(program, GradientRule::Scanned(share));
    vec![
        ("Sum", call(builtin::sum(Dtype::F32), spread())),
        ("Mean", call(builtin::mean(shape[axis] as f64), spread())),
        ("Prod", call(builtin::product(Dtype::F32), GradientRule::Derived)),
        ("Max", shared(builtin::shared_max(), builtin::extremum_gradient())),
        ("LogSumExp", shared(builtin::log_sum_exp(), builtin::log_sum_exp_gradient())),
    ]
}

struct DryRun {
    properties: Arc<DeviceProperties>,
    launched: RefCell<Vec<(Box<dyn CubeKernel>, usize)>>,
    passes: RefCell<Vec<Pass>>,
}

impl Queue for DryRun {
    fn properties(&self) -> Arc<DeviceProperties> {
        self.properties.clone()
    }

    fn language(&self) -> Language {
        Language::Native
    }

    fn limits(&self) -> GpuLimits {
        GpuLimits::from_properties(&self.properties, false)
    }

    fn allocate(&self, _: usize) -> Option<Handle> {
        None
    }

    fn submit(&self, Launch { kernel, arguments, .. }: Launch) {
        self.launched.borrow_mut().push((Box::new(kernel), arguments.bytes));
    }
}

impl DryRun {
    fn scan(&self, (name, mut call): Named, dtype: DType, with_options: bool) {
        let gpu = Gpu::new(self, GpuTuning::default());
        let mut operands = gpu.packed_arrays(call.inputs, call.shape.clone(), dtype);
        let resets =
            with_options.then(|| gpu.array(call.shape.clone(), DType::Bool(BoolStore::U8)));
        if with_options {
            let (states, state) = (call.program.traits().states, state_dtype(dtype));
            (call.reverse, call.exclusive) = (true, true);
            call.state = (call.inputs > 1).then_some(state);
            operands[..call.inputs / 2].fill(gpu.array(call.state_shape(), state));
            operands.extend(gpu.packed_arrays(states, call.state_shape(), state));
        }
        let options = if with_options { " with every option" } else { "" };
        let (op, layout) = (format!("{name}, {}{options}", dtype.name()), (&call.shape, call.axis));

        let results = scan::forward(&gpu, separate(&operands), resets.clone(), &call);
        self.finish(&op, layout, false, operands.iter().chain(&resets).chain(&results));
        if let GradientRule::Scanned(share) = &call.gradient {
            operands.extend(gpu.packed_arrays(3, call.state_shape(), dtype));
            let call = ScanCall::plain(share.clone(), call.shape.clone(), call.axis, dtype);
            let gradient = scan::forward(&gpu, separate(&operands), None, &call);
            self.finish(&op, layout, true, operands.iter().chain(&gradient));
        } else if dtype.is_float()
            && matches!(call.gradient, GradientRule::Derived | GradientRule::Additive)
        {
            let saved = tracked(&operands, call.gradient.needs_inputs());
            let floats = results.into_iter().filter(|result| result.dtype.is_float());
            let cotangents: Vec<_> = floats.map(Some).collect();
            let gradients = scan::backward(&gpu, &saved, resets.clone(), cotangents.clone(), &call);
            let read =
                saved.iter().map(|operand| &operand.tensor).chain(&cotangents).chain([&resets]);
            self.finish(&op, layout, true, read.chain(&gradients).flatten());
        }
    }

    fn shared_gate(&self, shape: Shape, gate: Shape, axis: usize) {
        let gpu = Gpu::new(self, GpuTuning::default());
        let op = format!("linear_recurrence with a gate of {:?}, f32", &gate[..]);
        let call = ScanCall::plain(builtin::affine(), shape.clone(), axis, DType::F32);
        let arrays = [gate, shape.clone(), shape].map(|shape| gpu.array(shape, DType::F32));
        let (saved, cotangents) = (tracked(&arrays[..2], true), vec![Some(arrays[2].clone())]);
        let gradients = scan::backward(&gpu, &saved, None, cotangents, &call);
        let moved = arrays.iter().chain(gradients.iter().flatten());
        self.finish(&op, (&call.shape, axis), true, moved);
    }

    fn windowed(&self, shape: &[usize; 2], length: usize, dtype: DType) {
        let (gpu, shape) = (Gpu::new(self, GpuTuning::default()), Shape::from(*shape));
        let shapes = [shape.clone(), shape.clone(), resized(&[1, 1].into(), 1, length)];
        let operands = shapes.map(|shape| gpu.array(shape, dtype));
        let call =
            WindowCall { elements: shape[1], shape, axis: 1, length, tuning: Tuning::DEFAULT };
        let op = format!("windowed_cumprod_sum of {length}, {}", dtype.name());
        let sums = windowed::forward(&gpu, &operands, &call);
        self.finish(&op, (&call.shape, 1), false, operands.iter().chain([&sums]));
        let gradients = windowed::backward(&gpu, &tracked(&operands, true), &sums, &call);
        let arrays = operands.iter().chain([&sums]).chain(gradients.iter().flatten());
        self.finish(&op, (&call.shape, 1), true, arrays);
    }

    fn matrix_scan(&self, name: &str, mut call: MatrixScanCall) {
        call.scan.checkpoint_interval = Some(self.limits().checkpoint_interval(&call));
        let (gpu, scan) = (Gpu::new(self, GpuTuning::default()), call.scan);
        let array = |input: Input, shape: &[usize]| {
            gpu.array(
                shape.into(),
                if input.has_steps() { call.dtype } else { state_dtype(call.dtype) },
            )
        };
        let operands: Vec<_> =
            scan.inputs().map(|input| array(input, &scan.shape(input))).collect();
        let (op, shape) = (format!("{name}, {}", call.dtype.name()), operands[0].shape.clone());
        let resets = gpu.array([scan.batch, scan.length].into(), DType::Bool(BoolStore::U8));
        let mut results = matrix_scan::forward(&gpu, &operands, Some(&resets), false, &call);
        let checkpoints = results.split_off(2);
        self.finish(&op, (&shape, 1), false, operands.iter().chain(&results));

        let mut saved = tracked(&[&operands[..], &checkpoints].concat(), true);
        for (input, operand) in scan.inputs().zip(&mut saved) {
            operand.shape = scan.gradient_shape(input)[..].into();
        }
        let cotangents: Vec<_> = results.iter().cloned().map(Some).collect();
        let gradients = matrix_scan::backward(&gpu, &saved, Some(&resets), &cotangents, &call);
        let arrays = operands.iter().chain(&results).chain(gradients.iter().flatten());
        self.finish(&op, (&shape, 1), true, arrays);
    }

    fn finish<'a>(
        &self,
        op: &str,
        (shape, axis): (&Shape, usize),
        backward: bool,
        arrays: impl Iterator<Item = &'a DeviceArray>,
    ) {
        self.passes.borrow_mut().push(Pass {
            op: op.to_owned(),
            layout: (shape.to_vec(), axis),
            backward,
            least_bytes: arrays.map(DeviceArray::bytes).sum(),
            kernels: self.launched.take(),
        });
    }
}

/// Copies of the arrays that each have their own allocation, as real tensors do.
fn separate(arrays: &[DeviceArray]) -> Vec<DeviceArray> {
    arrays
        .iter()
        .map(|array| DeviceArray::row_major(None, array.shape.clone(), array.dtype))
        .collect()
}

fn tracked(arrays: &[DeviceArray], kept: bool) -> Vec<Operand<DeviceArray>> {
    let operand = |array: DeviceArray| Operand {
        shape: array.shape.clone(),
        dtype: array.dtype,
        tensor: kept.then_some(array),
        wants_gradient: true,
    };
    separate(arrays).into_iter().map(operand).collect()
}
