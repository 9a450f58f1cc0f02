//! Writes out the kernels that an H100 would run. A dry run finds them, so no GPU is needed.

use std::{collections::HashSet, fs, path::Path};

use anyhow::Result;
use burn_scan::dry_run::{Pass, dry_run};
use cubecl::{
    Compiler,
    features::Plane,
    ir::{DeviceIdentity, HardwareProperties, MemoryDeviceProperties},
    prelude::{CubeKernel, DeviceProperties},
    profile::TimingMethod,
};
use cubecl_cpp::{
    shared::{CompilationOptions, CppCompiler},
    target::Cuda,
};

use crate::{heading, row};

/// These kernels are launched, but move almost no bytes unless regrouping has gone wrong.
const IDLE_KERNELS: [&str; 2] = ["verify", "redo"];

/// Writes each distinct kernel to `folder`, and returns a table of the bytes that each op moves.
pub fn write(folder: &Path) -> Result<String> {
    fs::create_dir_all(folder)?;
    let mut table =
        heading(&["Op", "Shape", "Axis", "Pass", "Kernels (MB)", "Least (MB)", "Ratio"]);
    let mut written = HashSet::new();
    for Pass { op, layout: (shape, axis), backward, least_bytes, kernels } in dry_run(h100()) {
        let (mut moved, mut parts) = (0, Vec::new());
        for (kernel, bytes) in kernels {
            if written.insert(kernel.id()) {
                let file = format!("{}.cu", kernel.id().entrypoint_name(kernel.name()));
                let origin = format!("// {op}, {shape:?} on axis {axis}\n");
                fs::write(folder.join(file), origin + &cuda_source(&*kernel)?)?;
            }
            let bytes = if IDLE_KERNELS.contains(&kernel.name()) { 0 } else { bytes };
            parts.push(format!("{} {}", kernel.name(), megabytes(bytes)));
            moved += bytes;
        }
        table += &row([
            op,
            format!("{shape:?}"),
            axis.to_string(),
            if backward { "backward" } else { "forward" }.into(),
            parts.join(", "),
            megabytes(least_bytes),
            format!("{:.2}", moved as f64 / least_bytes as f64),
        ]);
    }
    Ok(table)
}

fn megabytes(bytes: usize) -> String {
    format!("{:.1}", bytes as f64 / 1e6)
}

fn cuda_source(kernel: &dyn CubeKernel) -> Result<String> {
    let mut options = CompilationOptions { warp_size: 32, ..Default::default() };
    options.supports_features.grid_constants = true;
    Ok(CppCompiler::<Cuda>::default().compile(kernel.define(), &options)?.to_string())
}

/// The properties of an H100 SXM5, as CubeCL would report them.
fn h100() -> DeviceProperties {
    let hardware = HardwareProperties {
        num_streaming_multiprocessors: Some(132),
        plane_size_min: 32,
        plane_size_max: 32,
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        max_cube_count: (u32::MAX / 2, u16::MAX.into(), u16::MAX.into()),
        max_shared_memory_size: 227 << 10,
        max_bindings: 1024,
        max_vector_size: usize::MAX,
        load_width: 128,
        cube_mma_reserved_shared_memory: 0,
        last_level_cache_size: None,
        min_tensor_cores_dim: None,
        num_cpu_cores: None,
        num_tensor_cores: None,
        vector_register_count: None,
    };
    let identity =
        DeviceIdentity { name: "H100".into(), fingerprint: String::new(), physical: None };
    let memory = MemoryDeviceProperties::new(80 << 30, 512);
    let mut properties =
        DeviceProperties::new(Default::default(), memory, hardware, TimingMethod::Device, identity);
    cubecl_cpp::register_supported_types(&mut properties);
    properties.features.plane.insert(Plane::Ops);
    properties
}
