//! Arrays in memory: the views that the engine reads, and the buffers that it returns.

#[cfg(feature = "cpu")]
mod buffer;
mod dtype;
#[cfg(feature = "cpu")]
mod pool;
#[cfg(feature = "cpu")]
mod view;

#[cfg(feature = "cpu")]
pub(crate) use buffer::Unwritten;
#[cfg(feature = "cpu")]
pub use buffer::{Array, Buffer};
pub use dtype::{Dtype, Number};
#[cfg(feature = "cpu")]
pub use pool::{Mapping, mapped_bytes, release_buffers};
#[cfg(feature = "cpu")]
pub use view::View;

/// Where the memory for results comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Allocation {
    /// Large results are mapped from the operating system, and their memory is reused once they are
    /// dropped.
    #[default]
    Pooled,
    /// Every result is a `Vec`, for a caller that would otherwise have to copy it into one.
    Heap,
}
