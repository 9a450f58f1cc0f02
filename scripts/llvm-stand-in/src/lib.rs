//! A stand-in for cubecl-llvm, whose build downloads LLVM. It declares only the names that
//! cubecl-cuda imports from that crate.
//!
//! Nothing here can compile a kernel, so a binary needs CubeCL's other CUDA compiler, NVRTC.

use std::{convert::Infallible, ffi::c_char};

use cubecl_core::{
    CompilationError,
    ir::nvidia::SmArch,
    prelude::{BufferIOAttr, KernelDefinition},
};
use nvptx::ptx_version::PtxVersion;

fn absent() -> ! {
    panic!("this build has no LLVM; turn on the feature `cubecl/cuda-cpp`")
}

#[derive(Clone, Debug)]
pub struct PlironCompiler {
    pub target: LlvmTarget,
}

impl PlironCompiler {
    pub fn compile(
        &mut self,
        _: KernelDefinition,
        _: &PlironOptions,
    ) -> Result<PlironArtifact, CompilationError> {
        absent()
    }

    pub fn lang_tag(&self) -> &'static str {
        absent()
    }
}

#[derive(Clone, Debug)]
pub enum LlvmTarget {
    Nvptx,
}

#[derive(Default)]
pub struct PlironOptions {
    pub arch: Option<Infallible>,
    pub grid_constants: bool,
    pub ptx_version: Option<PtxVersion>,
    pub sm_arch: Option<SmArch>,
}

#[non_exhaustive]
pub enum PlironArtifact {
    NvptxCode(NvptxModule),
}

#[derive(Debug)]
pub struct NvptxModule {
    pub io: Vec<BufferIOAttr>,
    pub ir: String,
    pub ptx: Vec<c_char>,
    pub shared_memory_size: usize,
}

pub mod nvptx {
    pub mod ptx_version {
        use std::fmt;

        /// This enum has no variants, because the stand-in supports no version of PTX.
        #[derive(Clone, Copy, Debug)]
        pub enum PtxVersion {}

        impl PtxVersion {
            pub fn for_driver(_version: i32) -> Option<Self> {
                None
            }
        }

        impl fmt::Display for PtxVersion {
            fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {}
            }
        }
    }
}

pub mod shared {
    pub mod lowered_features {
        pub use crate::LlvmTarget as GpuTarget;

        pub fn restrict_features(_: &mut cubecl_core::ir::DeviceProperties, _: GpuTarget) {
            crate::absent()
        }
    }
}
