//! Turns a kernel's description and its arguments into a CubeCL launch.

use std::{fmt::Debug, hash::Hash, sync::Arc};

use burn::tensor::DType;
use cubecl::{ir::types::VectorType, prelude::*};

use super::{
    arguments::{Arguments, BufferArgument, FloatArgument},
    code::{self, Kind, Language, VECTOR, kind_of},
};
use crate::gpu_limits::MOST_NARROW_ELEMENTS;

/// A description of one kernel, from which its instructions can be written.
///
/// It holds the choices that shape the instructions and the positions of the arguments, but never
/// their values. Equal descriptions give equal kernels, so it is also the key of CubeCL's cache.
pub(super) trait KernelSource: Debug + Send + Sync + 'static {
    fn name(&self) -> &'static str;

    /// Writes the kernel's body, as one unit runs it.
    fn write(&self);
}

/// A kernel with its arguments, ready to be sent to a device.
pub(crate) struct Launch {
    pub(super) kernel: CachedKernel,
    pub(super) arguments: Arguments,
    cubes: CubeCount,
}

impl Launch {
    pub(super) fn new(
        source: impl KernelSource + Eq + Hash,
        arguments: Arguments,
        [cubes, units]: [usize; 2],
        language: Language,
        properties: Arc<DeviceProperties>,
    ) -> Self {
        let address = if arguments.reach > MOST_NARROW_ELEMENTS {
            AddressType::U64
        } else {
            AddressType::U32
        };
        let dim = CubeDim::new_1d(units as u32).into();
        // Every index is clamped or guarded in the code, and every loop has a fixed bound.
        let settings = KernelSettings::new(dim, ExecutionMode::Unchecked, address);
        let signature = Arc::new(Signature {
            language,
            buffers: arguments.buffers.iter().map(|&(buffer, _)| buffer).collect(),
            sizes: arguments.sizes.len(),
            parameters: arguments.parameters.iter().map(|&(parameter, _)| parameter).collect(),
        });
        let source = Arc::new(source);
        // CubeCL compares the type of `info` as well as its value, so kernel families never collide.
        let id = KernelId::new::<CachedKernel>()
            .cube_dim(settings.cube_dim)
            .address_type(settings.address_type)
            .mode(settings.execution_mode)
            .info((signature.clone(), source.clone()));
        let rows = cubes.div_ceil(properties.hardware.max_cube_count.0 as usize);
        let cubes = CubeCount::Static(cubes.div_ceil(rows) as u32, rows as u32, 1);
        Self {
            kernel: CachedKernel { id, signature, source, settings, properties },
            arguments,
            cubes,
        }
    }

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
        for (parameter, value) in parameters {
            match parameter.dtype {
                DType::F64 => launcher.register_scalar(value),
                _ => launcher.register_scalar(value as f32),
            }
        }
        launcher.launch(self.cubes, self.kernel, client);
    }
}

/// What a kernel's declaration depends on: its language and the types of its arguments.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Signature {
    language: Language,
    buffers: Vec<BufferArgument>,
    sizes: usize,
    parameters: Vec<FloatArgument>,
}

/// A kernel as CubeCL sees it. CubeCL asks for its definition only if `id` is not in the cache.
pub(super) struct CachedKernel {
    id: KernelId,
    signature: Arc<Signature>,
    source: Arc<dyn KernelSource>,
    settings: KernelSettings,
    properties: Arc<DeviceProperties>,
}

impl KernelMetadata for CachedKernel {
    fn name(&self) -> &'static str {
        self.source.name()
    }

    fn id(&self) -> KernelId {
        self.id.clone()
    }

    fn address_type(&self) -> Kind {
        self.settings.address_type.unsigned_type()
    }
}

impl CubeKernel for CachedKernel {
    fn define(&self) -> KernelDefinition {
        let signature = &self.signature;
        let name = self.id().entrypoint_name(self.name());
        let mut builder = KernelBuilder::new(self.settings.clone().kernel_name(name));
        builder.device_properties(&self.properties);
        for buffer in &signature.buffers {
            let number = kind_of(buffer.dtype).to_type(builder.ctx());
            let vector = VectorType::get(builder.ctx(), number, VECTOR).into();
            builder.buffer(if buffer.vectors { vector } else { number });
        }
        let floats = signature.parameters.iter().map(|parameter| kind_of(parameter.dtype));
        for kind in std::iter::repeat_n(Kind::Index, signature.sizes).chain(floats) {
            builder.scalar(kind);
        }
        code::write_kernel(&builder.scope, signature.language, || self.source.write());
        builder.build()
    }
}
