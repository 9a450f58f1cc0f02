//! Keeps a kernel's arguments in step with its code.
//!
//! Registering an argument returns its position. A [`Code`] holds only such positions and the
//! choices that shape its instructions, so it is also the key of CubeCL's kernel cache.

use std::sync::Arc;

use burn::tensor::DType;
use cubecl::{ir::types::VectorType, prelude::*, server::Handle};

use super::{
    Array, Gpu,
    code::{self, Kind, Language, Memory, NON_FINITE, VECTOR, Value, kind_of},
    matrix_scan::MatrixKernel,
    scan::Sweep,
    windowed::Windows,
};
use crate::gpu_limits::MOST_NARROW_ELEMENTS;

/// One kernel, as data.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Code {
    Sweep(Box<Sweep>),
    Windows(Box<Windows>),
    Matrix(Box<MatrixKernel>),
}

impl Code {
    fn name(&self) -> &'static str {
        match self {
            Self::Sweep(sweep) => sweep.name(),
            Self::Windows(windows) => windows.name(),
            Self::Matrix(kernel) => kernel.name(),
        }
    }

    fn write(&self) {
        match self {
            Self::Sweep(sweep) => sweep.write(),
            Self::Windows(windows) => windows.write(),
            Self::Matrix(kernel) => kernel.write(),
        }
    }
}

/// A count or a stride that is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Size(usize);

/// A float that is given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Parameter(usize, DType);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Buffer {
    position: usize,
    dtype: DType,
    /// Whether it is indexed by vectors.
    pub vectors: bool,
    written: bool,
}

impl Size {
    pub fn get(self) -> Value {
        Value::argument(self.0, Kind::Index)
    }
}

impl Parameter {
    pub fn get(self) -> Value {
        Value::argument(self.0, kind_of(self.1))
    }
}

impl Buffer {
    pub fn get(self) -> Memory {
        Memory::global(self.position, kind_of(self.dtype))
    }
}

pub(super) struct Arguments {
    buffers: Vec<(Buffer, Arc<Option<Handle>>)>,
    sizes: Vec<usize>,
    parameters: Vec<(Parameter, f64)>,
    /// The largest count or index in any of them.
    reach: usize,
    /// The size of the arrays.
    #[cfg(feature = "survey")]
    pub bytes: usize,
}

impl Arguments {
    pub fn new() -> Self {
        let non_finite =
            |(position, value): (usize, f32)| (Parameter(position, DType::F32), value.into());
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
        let earlier = self.parameters.iter().filter(|(parameter, _)| parameter.1 == dtype);
        let parameter = Parameter(earlier.count(), dtype);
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

pub(crate) struct Launch {
    pub(super) kernel: Kernel,
    pub(super) arguments: Arguments,
    cubes: CubeCount,
}

impl Gpu<'_> {
    /// The grid may hold a few more than `cubes`, which the code must leave idle.
    pub(super) fn launch(&self, code: Code, arguments: Arguments, cubes: usize, units: usize) {
        let reach = arguments.reach;
        assert!(reach <= self.limits.elements, "this device cannot index {reach} numbers");
        let buffers = arguments.buffers.len();
        assert!(buffers <= self.limits.buffers, "this device cannot bind {buffers} buffers");
        let address =
            if reach > MOST_NARROW_ELEMENTS { AddressType::U64 } else { AddressType::U32 };
        let dim = CubeDim::new_1d(units as u32).into();
        // Every index is clamped or guarded in the code, and every loop has a fixed bound.
        let settings = KernelSettings::new(dim, ExecutionMode::Unchecked, address);
        let signature = Signature {
            language: self.queue.language(),
            buffers: arguments.buffers.iter().map(|&(buffer, _)| buffer).collect(),
            sizes: arguments.sizes.len(),
            parameters: arguments.parameters.iter().map(|&(parameter, _)| parameter).collect(),
        };
        let kernel = Kernel {
            source: Arc::new((signature, code)),
            settings,
            properties: self.properties.clone(),
        };
        let rows = cubes.div_ceil(self.properties.hardware.max_cube_count.0 as usize);
        let cubes = CubeCount::Static(cubes.div_ceil(rows) as u32, rows as u32, 1);
        self.queue.submit(Launch { kernel, arguments, cubes });
    }
}

impl Launch {
    pub(super) fn send(self, client: &Client) {
        let Arguments { buffers, sizes, parameters, .. } = self.arguments;
        let mut launcher = KernelLauncher::new(self.kernel.settings.clone());
        for (buffer, memory) in buffers {
            let handle = Arc::unwrap_or_clone(memory).expect("a client allocated it");
            let size = buffer.dtype.size() * if buffer.vectors { VECTOR } else { 1 };
            let length = handle.size_in_used() as usize / size;
            let io = if buffer.written { BufferIOAttr::ReadWrite } else { BufferIOAttr::ReadOnly };
            launcher.declare_io(io);
            // SAFETY: the length is the handle's own.
            launcher.register_buffer(unsafe { BufferArg::from_raw_parts(handle, length) }, size);
        }
        sizes.iter().for_each(|size| ScalarArgSettings::register(size, &mut launcher));
        for (Parameter(_, dtype), value) in parameters {
            match dtype {
                DType::F64 => launcher.register_scalar(value),
                _ => launcher.register_scalar(value as f32),
            }
        }
        launcher.launch(self.cubes, self.kernel, client);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Signature {
    language: Language,
    buffers: Vec<Buffer>,
    sizes: usize,
    parameters: Vec<Parameter>,
}

pub(super) struct Kernel {
    source: Arc<(Signature, Code)>,
    settings: KernelSettings,
    properties: Arc<DeviceProperties>,
}

impl KernelMetadata for Kernel {
    fn name(&self) -> &'static str {
        self.source.1.name()
    }

    fn id(&self) -> KernelId {
        let KernelSettings { cube_dim, address_type, execution_mode, .. } = self.settings;
        let id = KernelId::new::<Self>().cube_dim(cube_dim).address_type(address_type);
        id.mode(execution_mode).info(self.source.clone())
    }

    fn address_type(&self) -> Kind {
        self.settings.address_type.unsigned_type()
    }
}

impl CubeKernel for Kernel {
    fn define(&self) -> KernelDefinition {
        let (signature, code) = &*self.source;
        let name = self.id().entrypoint_name(self.name());
        let mut builder = KernelBuilder::new(self.settings.clone().kernel_name(name));
        builder.device_properties(&self.properties);
        for buffer in &signature.buffers {
            let number = kind_of(buffer.dtype).to_type(builder.ctx());
            let vector = VectorType::get(builder.ctx(), number, VECTOR).into();
            builder.buffer(if buffer.vectors { vector } else { number });
        }
        let floats = signature.parameters.iter().map(|parameter| kind_of(parameter.1));
        for kind in std::iter::repeat_n(Kind::Index, signature.sizes).chain(floats) {
            builder.scalar(kind);
        }
        code::write_kernel(&builder.scope, signature.language, || code.write());
        builder.build()
    }
}
