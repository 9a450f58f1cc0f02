//! Keeps a kernel's arguments in step with its code.
//!
//! The host registers each value with [`Arguments`] and gets back a handle that holds its position.
//! The kernel's code reads the argument through that handle, so the two cannot disagree.

use std::sync::Arc;

use burn::tensor::DType;
use cubecl::server::Handle;

use super::{
    Array,
    code::{Kind, Memory, NON_FINITE, Value, kind_of},
};

/// A count or a stride that is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Size(usize);

/// A float that is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Parameter {
    position: usize,
    pub dtype: DType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Buffer {
    position: usize,
    pub dtype: DType,
    /// Whether it is indexed by vectors.
    pub vectors: bool,
    pub written: bool,
}

impl Size {
    pub fn get(self) -> Value {
        Value::argument(self.0, Kind::Index)
    }
}

impl Parameter {
    pub fn get(self) -> Value {
        Value::argument(self.position, kind_of(self.dtype))
    }
}

impl Buffer {
    pub fn get(self) -> Memory {
        Memory::global(self.position, kind_of(self.dtype))
    }
}

pub(super) struct Arguments {
    pub buffers: Vec<(Buffer, Arc<Option<Handle>>)>,
    pub sizes: Vec<usize>,
    pub parameters: Vec<(Parameter, f64)>,
    /// The largest count or index in any of them.
    pub reach: usize,
    /// The size of the arrays.
    #[cfg(feature = "survey")]
    pub bytes: usize,
}

impl Arguments {
    pub fn new() -> Self {
        let non_finite = |(position, value): (usize, f32)| {
            (Parameter { position, dtype: DType::F32 }, value.into())
        };
        Self {
            buffers: Vec::new(),
            sizes: Vec::new(),
            parameters: NON_FINITE.into_iter().enumerate().map(non_finite).collect(),
            reach: 0,
            #[cfg(feature = "survey")]
            bytes: 0,
        }
    }

    pub fn size(&mut self, size: usize) -> Size {
        self.reach = self.reach.max(size);
        self.sizes.push(size);
        Size(self.sizes.len() - 1)
    }

    pub fn parameter(&mut self, value: f64, dtype: DType) -> Parameter {
        let earlier = self.parameters.iter().filter(|(parameter, _)| parameter.dtype == dtype);
        let parameter = Parameter { position: earlier.count(), dtype };
        self.parameters.push((parameter, value));
        parameter
    }

    pub fn buffer(&mut self, array: &Array, vectors: bool, written: bool) -> Buffer {
        self.reach = self.reach.max(array.extent());
        #[cfg(feature = "survey")]
        (self.bytes += array.bytes());
        let bound = self.buffers.iter().find(|(_, memory)| Arc::ptr_eq(memory, &array.memory));
        bound.map(|&(buffer, _)| buffer).unwrap_or_else(|| {
            let buffer =
                Buffer { position: self.buffers.len(), dtype: array.dtype, vectors, written };
            self.buffers.push((buffer, array.memory.clone()));
            buffer
        })
    }
}
