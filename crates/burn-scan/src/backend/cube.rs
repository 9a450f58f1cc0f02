//! Runs the ops on CubeCL's tensors, by handing them to the GPU engine as arrays.

use super::ScanGradients;
use super::ScanOps;
use super::Tensors;
use super::converted;
use crate::call::MatrixScanCall;
use crate::call::Operand;
use crate::call::ScanCall;
use crate::call::WindowCall;
use crate::call_shapes::GivenShapes;
use crate::dtype::state_dtype;
use crate::gpu;
use crate::gpu::DeviceArray;
use crate::gpu::Gpu;
use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::CubeDevice;
use burn_cubecl::kernel::untile;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::Client;
use std::sync::Arc;

const MISMATCH: &str = "the tensors do not have the shapes of this call";

impl ScanOps for CubeBackend {
    fn scan(mut operands: Tensors<Self>, call: ScanCall) -> Tensors<Self> {
        assert!(forward_shapes(&operands).fit_scan(&call), "{MISMATCH}: {call:?}");
        let (resets, operands) = (operands.mask.take().map(array), operands.into_numbers());
        let placement = Placement::of(&operands[0]);
        let gpu = Gpu::new(&placement.client, call.tuning.gpu);
        let results = gpu::scan::forward(&gpu, converted(operands, array), resets, &call);
        Tensors::new(converted(results, |result| placement.tensor(result)), None)
    }

    fn windowed_sum(operands: Tensors<Self>, call: WindowCall) -> Tensors<Self> {
        assert!(forward_shapes(&operands).fit_windowed_sum(&call), "{MISMATCH}: {call:?}");
        let placement = Placement::of(&operands.floats[0]);
        let gpu = Gpu::new(&placement.client, call.tuning.gpu);
        let sums = gpu::windowed::forward(&gpu, &converted(operands.floats, array), &call);
        Tensors::of_floats(vec![placement.tensor(sums)])
    }

    fn matrix_scan(operands: Tensors<Self>, call: MatrixScanCall) -> Tensors<Self> {
        assert!(forward_shapes(&operands).fit_matrix_scan(&call), "{MISMATCH}: {call:?}");
        let Tensors { floats, mask, .. } = operands;
        let placement = Placement::of(&floats[0]);
        let gpu = Gpu::new(&placement.client, call.tuning.gpu);
        let overwrites_initial =
            floats.last().filter(|_| call.scan.has_initial).is_some_and(|initial| {
                initial.dtype == state_dtype(call.dtype)
                    && initial.can_mut()
                    && initial.is_contiguous()
            });
        let (operands, resets) = (converted(floats, array), mask.map(array));
        let results =
            gpu::matrix_scan::forward(&gpu, &operands, resets.as_ref(), overwrites_initial, &call);
        Tensors::of_floats(converted(results, |result| placement.tensor(result)))
    }
}

impl ScanGradients for CubeBackend {
    const EXPANDS_WITHOUT_COPYING: bool = true;

    type Checkpoints = ();

    fn scan_backward(
        operands: Vec<Operand<CubeTensor>>,
        resets: Option<CubeTensor>,
        cotangents: Vec<Option<CubeTensor>>,
        (): (),
        call: &ScanCall,
    ) -> Vec<Option<CubeTensor>> {
        let shapes = backward_shapes(&operands, resets.as_ref(), &cotangents);
        assert!(shapes.fit_scan(call), "{MISMATCH}: {call:?}");
        let placement =
            Placement::of(cotangents.iter().flatten().next().expect("a result was used"));
        let gradients = gpu::scan::backward(
            &Gpu::new(&placement.client, call.tuning.gpu),
            &converted(operands, |operand| operand.map(array)),
            resets.map(array),
            converted(cotangents, |cotangent| cotangent.map(array)),
            call,
        );
        placement.gradients(gradients)
    }

    fn windowed_sum_backward(
        operands: Vec<Operand<CubeTensor>>,
        cotangent: CubeTensor,
        call: &WindowCall,
    ) -> Vec<Option<CubeTensor>> {
        let shapes = backward_shapes(&operands, None, &[Some(cotangent.clone())]);
        assert!(shapes.fit_windowed_sum(call), "{MISMATCH}: {call:?}");
        let (placement, operands) =
            (Placement::of(&cotangent), converted(operands, |x| x.map(array)));
        let gpu = Gpu::new(&placement.client, call.tuning.gpu);
        placement.gradients(gpu::windowed::backward(&gpu, &operands, &array(cotangent), call))
    }

    fn matrix_scan_backward(
        operands: Vec<Operand<CubeTensor>>,
        resets: Option<CubeTensor>,
        cotangents: Vec<Option<CubeTensor>>,
        call: &MatrixScanCall,
    ) -> Vec<Option<CubeTensor>> {
        let shapes = backward_shapes(&operands, resets.as_ref(), &cotangents);
        assert!(shapes.fit_matrix_scan(call), "{MISMATCH}: {call:?}");
        let placement = Placement::of(cotangents[0].as_ref().expect("the output has a cotangent"));
        placement.gradients(gpu::matrix_scan::backward(
            &Gpu::new(&placement.client, call.tuning.gpu),
            &converted(operands, |operand| operand.map(array)),
            resets.map(array).as_ref(),
            &converted(cotangents, |cotangent| cotangent.map(array)),
            call,
        ))
    }
}

fn forward_shapes(tensors: &Tensors<CubeBackend>) -> GivenShapes {
    let numbers = tensors.floats.iter().chain(&tensors.integers);
    GivenShapes {
        operands: numbers.map(|tensor| Some(tensor.shape())).collect(),
        resets: tensors.mask.as_ref().map(CubeTensor::shape),
        ..GivenShapes::default()
    }
}

fn backward_shapes(
    operands: &[Operand<CubeTensor>],
    resets: Option<&CubeTensor>,
    cotangents: &[Option<CubeTensor>],
) -> GivenShapes {
    let shape = |tensor: &Option<CubeTensor>| tensor.as_ref().map(CubeTensor::shape);
    GivenShapes {
        operands: operands.iter().map(|operand| shape(&operand.tensor)).collect(),
        resets: resets.map(CubeTensor::shape),
        gradients: operands.iter().map(|operand| operand.shape.clone()).collect(),
        cotangents: cotangents.iter().map(shape).collect(),
    }
}

fn array(tensor: CubeTensor) -> DeviceArray {
    let tensor = untile(tensor);
    let (shape, strides) = (tensor.shape(), tensor.meta.strides().iter().copied().collect());
    DeviceArray {
        memory: Arc::new(Some(tensor.handle)),
        offset: 0,
        dtype: tensor.dtype,
        shape,
        strides,
    }
}

/// Where an op's tensors live.
struct Placement {
    client: Client,
    device: CubeDevice,
}

impl Placement {
    fn of(tensor: &CubeTensor) -> Self {
        Self { client: tensor.client.clone(), device: tensor.device.clone() }
    }

    /// Wraps a result as a tensor. The engine's results are always row-major.
    fn tensor(&self, DeviceArray { memory, shape, dtype, .. }: DeviceArray) -> CubeTensor {
        let handle = Arc::unwrap_or_clone(memory).expect("a client allocated it");
        CubeTensor::new_contiguous(self.client.clone(), self.device.clone(), shape, handle, dtype)
    }

    fn gradients(&self, gradients: Vec<Option<DeviceArray>>) -> Vec<Option<CubeTensor>> {
        converted(gradients, |gradient| gradient.map(|gradient| self.tensor(gradient)))
    }
}
