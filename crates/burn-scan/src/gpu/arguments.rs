//! Keeps a kernel's arguments in step with its code.
//!
//! The host registers each value with [`Arguments`] and gets back a handle that holds its position.
//! The kernel's code reads the argument through that handle, so the two cannot disagree.

use std::sync::Arc;

use burn::tensor::DType;
use cubecl::server::Handle;

use super::{
    DeviceArray,
    code::{Kind, Memory, NON_FINITE, Value, kind_of},
};

/// A handle to a count or a stride whose value is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SizeArgument(usize);

/// A handle to a float whose value is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FloatArgument {
    position: usize,
    pub dtype: DType,
}

/// A handle to one of the buffers that a kernel binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BufferArgument {
    position: usize,
    pub dtype: DType,
    /// Whether an index into the buffer counts vectors instead of single numbers.
    pub vectors: bool,
    pub written: bool,
}

impl SizeArgument {
    pub fn get(self) -> Value {
        Value::argument(self.0, Kind::Index)
    }
}

impl FloatArgument {
    pub fn get(self) -> Value {
        Value::argument(self.position, kind_of(self.dtype))
    }
}

impl BufferArgument {
    pub fn get(self) -> Memory {
        Memory::global(self.position, kind_of(self.dtype))
    }
}

/// The values of one launch's arguments, in the order of their positions.
pub(super) struct Arguments {
    pub buffers: Vec<(BufferArgument, Arc<Option<Handle>>)>,
    pub sizes: Vec<usize>,
    pub parameters: Vec<(FloatArgument, f64)>,
    /// The largest size or array index among the arguments. It decides how wide indices must be.
    pub reach: usize,
    /// The total size of the arrays that have been registered.
    #[cfg(feature = "dry-run")]
    pub bytes: usize,
}

impl Arguments {
    pub fn new() -> Self {
        let non_finite = |(position, value): (usize, f32)| {
            (FloatArgument { position, dtype: DType::F32 }, value.into())
        };
        Self {
            buffers: Vec::new(),
            sizes: Vec::new(),
            parameters: NON_FINITE.into_iter().enumerate().map(non_finite).collect(),
            reach: 0,
            #[cfg(feature = "dry-run")]
            bytes: 0,
        }
    }

    pub fn size(&mut self, size: usize) -> SizeArgument {
        self.reach = self.reach.max(size);
        self.sizes.push(size);
        SizeArgument(self.sizes.len() - 1)
    }

    pub fn parameter(&mut self, value: f64, dtype: DType) -> FloatArgument {
        let earlier = self.parameters.iter().filter(|(parameter, _)| parameter.dtype == dtype);
        let parameter = FloatArgument { position: earlier.count(), dtype };
        self.parameters.push((parameter, value));
        parameter
    }

    /// Registers an array. Arrays in the same allocation share one buffer, and the first of them
    /// decides `vectors` and `written` for all.
    pub fn buffer(&mut self, array: &DeviceArray, vectors: bool, written: bool) -> BufferArgument {
        self.reach = self.reach.max(array.extent());
        #[cfg(feature = "dry-run")]
        (self.bytes += array.bytes());
        let bound = self.buffers.iter().find(|(_, memory)| Arc::ptr_eq(memory, &array.memory));
        bound.map(|&(buffer, _)| buffer).unwrap_or_else(|| {
            let buffer = BufferArgument {
                position: self.buffers.len(),
                dtype: array.dtype,
                vectors,
                written,
            };
            self.buffers.push((buffer, array.memory.clone()));
            buffer
        })
    }
}
