//! Fewer page faults. Faulting in an output 4 KiB at a time takes several times as long as a scan.

const HUGE_PAGE: usize = 2 << 20;

pub(super) fn advise_huge_pages(origin: *mut u8, bytes: usize) {
    if bytes < 2 * HUGE_PAGE {
        return;
    }
    #[cfg(target_os = "linux")]
    {
        let lead = origin.align_offset(HUGE_PAGE);
        let whole_pages = (bytes - lead) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies inside the allocation, and advice changes no contents.
        unsafe { libc::madvise(origin.add(lead).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = origin;
}

/// glibc unmaps the top of its heap once that is twice the largest block yet freed. An output and
/// its cotangent are just that, so each training step would fault both in again. Freeing one
/// untouched block moves the limit to glibc's own maximum of 64 MiB, as freeing any tensor of that
/// size would. Limits that the user has set are left alone.
pub(super) fn keep_freed_memory_mapped(output_bytes: usize) {
    // A few outputs of this size, freed together, already reach glibc's first limit of 128 KiB.
    const SMALLEST_OUTPUT: usize = 16 << 10;
    if output_bytes < SMALLEST_OUTPUT {
        return;
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const LARGEST_THAT_COUNTS: usize = (32 << 20) - (64 << 10);
        static DONE: std::sync::Once = std::sync::Once::new();
        // SAFETY: the block is freed once and never used.
        DONE.call_once(|| unsafe {
            libc::free(std::hint::black_box(libc::malloc(LARGEST_THAT_COUNTS)))
        });
    }
}
