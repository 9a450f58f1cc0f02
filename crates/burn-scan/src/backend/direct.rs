//! Small scans of plain Flex tensors, which skip Burn's dispatch and the ops' validation.
//!
//! For a small scan, dispatch and validation would cost more than the scan itself. Only calls that
//! are plainly valid take this shortcut. Any other call gets `None` and takes the usual path, which
//! reports its errors.

use burn_scan_core::Program;
use smallvec::SmallVec;

use crate::erased::Erased;

pub(crate) type ResultTensors = SmallVec<[Erased; 2]>;

/// A scan with no resets, whose results have the dtype of its inputs.
pub(crate) struct DirectCall<'a> {
    pub program: &'a Program,
    pub inputs: &'a [Erased],
    /// The initial state. It is either empty or has as many tensors as the op takes.
    pub initial: &'a [Erased],
    pub axis: isize,
    pub reverse: bool,
    pub exclusive: bool,
    pub reduces: bool,
    pub returns_state: bool,
}

impl DirectCall<'_> {
    #[cfg(not(feature = "flex"))]
    pub fn try_run(&self) -> Option<ResultTensors> {
        None
    }

    #[cfg(feature = "flex")]
    pub fn try_run(&self) -> Option<ResultTensors> {
        on_flex::try_run(self)
    }
}

#[cfg(feature = "flex")]
mod on_flex {
    use burn::{
        backend::{
            BackendTensor, DispatchAutodiffContext, DispatchTensorKind,
            flex::{FlexTensor, Layout},
        },
        tensor::{AsIndex, DType},
    };
    use burn_scan_core::{cpu::scan, operator::MOST_STATES};
    use smallvec::SmallVec;

    use super::{DirectCall, Erased, ResultTensors};
    use crate::{backend::host::into_bytes, dtype::stored_as, shape::resized, tuning::Tuning};

    pub fn try_run(direct: &DirectCall) -> Option<ResultTensors> {
        let DirectCall { program, inputs, initial, reverse, exclusive, reduces, .. } = *direct;
        let first = plain(inputs.first()?)?;
        let (shape, dtype) = (first.layout().shape(), first.dtype());
        let axis = direct.axis.try_dim_index(shape.len()).ok()?;
        if !matches!(dtype, DType::F32 | DType::F64) || Tuning::current() != Tuning::DEFAULT {
            return None;
        }

        let mut operands = SmallVec::<[&[u8]; 8]>::new();
        for (index, operand) in inputs.iter().chain(initial).enumerate() {
            let (tensor, length) =
                (plain(operand)?, if index < inputs.len() { shape[axis] } else { 1 });
            let found = tensor.layout().shape();
            let has_size = |dim: usize| found[dim] == if dim == axis { length } else { shape[dim] };
            let fits = found.len() == shape.len() && (0..found.len()).all(has_size);
            if !fits || tensor.dtype() != dtype || tensor.layout().contiguous_offsets()?.0 != 0 {
                return None;
            }
            operands.push(tensor.bytes());
        }

        let (stored, outputs) = (stored_as(dtype), program.traits().outputs);
        let dtypes = [stored; MOST_STATES];
        let call = scan::Call {
            reverse,
            exclusive,
            inputs: inputs.len(),
            reduces,
            state: direct.returns_state.then_some(stored),
            ..scan::Call::plain(program, shape, axis, &dtypes[..outputs])
        };
        let mut results = ResultTensors::new();
        for (index, buffer) in
            scan::try_forward_dense(&call, stored, &operands)?.into_iter().enumerate()
        {
            let has_steps = index < outputs && !reduces;
            let shape = if has_steps { shape.clone() } else { resized(shape, axis, 1) };
            let tensor = FlexTensor::new(into_bytes(buffer), Layout::contiguous(shape), dtype);
            let kind = DispatchTensorKind::Flex(BackendTensor::Float(tensor));
            results.push(Erased { kind, autodiff: DispatchAutodiffContext::Disabled });
        }
        Some(results)
    }

    /// The tensor, if it holds floats on Flex and has nothing to do with autodiff.
    fn plain(tensor: &Erased) -> Option<&FlexTensor> {
        match tensor {
            Erased {
                kind: DispatchTensorKind::Flex(BackendTensor::Float(tensor)),
                autodiff: DispatchAutodiffContext::Disabled,
            } => Some(tensor),
            _ => None,
        }
    }
}
