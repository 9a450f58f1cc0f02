//! Hands the engine's buffers to Burn without a copy.

use std::mem::MaybeUninit;

use burn_scan_core::{Buffer, Mapping};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty, Bytes};

#[inline]
pub(crate) fn into_bytes(buffer: Buffer) -> Bytes {
    match buffer {
        Buffer::U8(words) => Bytes::from_elems(words),
        Buffer::U16(words) => Bytes::from_elems(words),
        Buffer::U32(words) => Bytes::from_elems(words),
        Buffer::U64(words) => Bytes::from_elems(words),
        Buffer::Mapped(mapping) => {
            let length = mapping.len();
            // SAFETY: the controller's memory is this many initialised bytes.
            unsafe { Bytes::from_controller(Box::new(Mapped(mapping)), length) }
        }
    }
}

/// Owns a pooled mapping. Burn drops it with the last tensor that uses it, which returns the
/// mapping to the pool.
struct Mapped(Mapping);

impl AllocationController for Mapped {
    /// Reports the largest alignment that Burn's own allocator supports. When Burn copies a buffer,
    /// it asks that allocator for the same alignment.
    fn alloc_align(&self) -> usize {
        align_of::<u128>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the two types have one layout.
        Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len()) })
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: as above, and the caller promises to write only initialised bytes.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len()) })
    }
}
