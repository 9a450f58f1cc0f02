//! What a GPU can bind and index, and for how long a kernel may run on it.

#[cfg(feature = "cube")]
use cubecl::prelude::{AddressType, Client, DeviceProperties};

/// How many numbers a vector load or store moves.
pub(crate) const VECTOR: usize = 4;

/// The limits of one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub struct GpuLimits {
    /// The most elements that a kernel can index.
    pub elements: usize,
    /// The size of the largest buffer.
    pub buffer_bytes: usize,
    /// The most buffers that a kernel can bind, besides the one that holds its scalar arguments.
    pub buffers: usize,
    /// The most steps of one lane that a launch may take, so that no watchdog ends it.
    pub steps: usize,
}

/// The most steps of one lane that a launch may take on a GPU with a watchdog.
///
/// Shaders usually run on the GPU that draws the display, and so does everything on Windows. The
/// driver then ends a launch after about two seconds. A step that is redone in order and in f64
/// takes some microseconds, so this many steps leave a margin.
#[cfg(feature = "cube")]
const STEPS_UNDER_A_WATCHDOG: usize = 1 << 17;

/// The most elements that a kernel with 32-bit indices can reach. It is half of their range, so
/// that the sum of two indices cannot wrap.
#[cfg(feature = "cube")]
pub(crate) const MOST_NARROW_ELEMENTS: usize = i32::MAX as usize;

#[cfg(feature = "cube")]
impl GpuLimits {
    pub(crate) fn of(client: &Client) -> Self {
        Self::from_properties(client.properties(), cfg!(windows) || runs_shaders(client))
    }

    pub(crate) fn from_properties(properties: &DeviceProperties, has_watchdog: bool) -> Self {
        let has_wide_indices = properties.supports_address(AddressType::U64);
        Self {
            elements: if has_wide_indices { usize::MAX } else { MOST_NARROW_ELEMENTS },
            buffer_bytes: properties.memory.max_page_size.try_into().unwrap_or(usize::MAX),
            buffers: properties.hardware.max_bindings as usize,
            steps: if has_watchdog { STEPS_UNDER_A_WATCHDOG } else { usize::MAX },
        }
    }
}

/// Whether the client's kernels are compiled as shaders, and not as CUDA or HIP.
#[cfg(feature = "cube")]
pub(crate) fn runs_shaders(client: &Client) -> bool {
    !["cuda", "hip"].contains(&client.name())
}
