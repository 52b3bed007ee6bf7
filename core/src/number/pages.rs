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
            let (first, end) = (start.next_multiple_of(HUGE), (start + bytes) / HUGE * HUGE);
            // SAFETY: the range lies in the buffer, and this advice changes no contents. It may be declined.
            unsafe { libc::madvise(first as *mut libc::c_void, end - first, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}

/// `vec![value; count]`, on such pages.
#[inline]
pub fn filled<T: Clone>(value: T, count: usize) -> Vec<T> {
    let mut buffer = on_huge_pages(Vec::with_capacity(count));
    buffer.resize(count, value);
    buffer
}
