//! Buffers of many megabytes.
//!
//! The allocator takes each of those fresh from the system, and the first touch of its pages can cost more than a solve.

/// Asks Linux for huge pages under a large buffer that has yet to be written, as NumPy does.
#[inline]
pub fn on_huge_pages<T>(buffer: Vec<T>) -> Vec<T> {
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        const HUGE: usize = 1 << 21;
        let (start, bytes) = (buffer.as_ptr() as usize, buffer.capacity() * size_of::<T>());
        if bytes >= 2 * HUGE {
            // SAFETY: the range has just the pages that the buffer lies on, and this advice changes no contents. It may be
            // declined. Advice on a part of a mapping would split that, and the allocator could then grow it only by copying.
            unsafe {
                let lead = start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
                libc::madvise((start - lead) as *mut libc::c_void, lead + bytes, libc::MADV_HUGEPAGE);
            }
        }
    }
    buffer
}

/// Makes room for exactly so many `more` entries, on such pages.
#[cold]
pub fn grow<T>(buffer: &mut Vec<T>, more: usize) {
    buffer.reserve_exact(more);
    *buffer = on_huge_pages(std::mem::take(buffer));
}

/// `vec![value; count]`, on such pages.
#[inline]
pub fn filled<T: Clone>(value: T, count: usize) -> Vec<T> {
    let mut buffer = on_huge_pages(Vec::with_capacity(count));
    buffer.resize(count, value);
    buffer
}
