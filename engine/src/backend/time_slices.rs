//! From Linux 6.12, a thread that has shorter time slices than the running one cuts in when it wakes. Its
//! share of the CPU stays the same. Older kernels ignore the request.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TimeSlices {
    Usual,
    Short,
}

impl TimeSlices {
    /// Applies to this thread, and to those that it starts. A refusal costs only time.
    pub fn request(self) {
        const SHORTEST_NANOS: u64 = 100_000;
        const SIZE: u32 = size_of::<libc::sched_attr>() as u32;
        // SAFETY: the attributes are plain integers.
        let mut attributes: libc::sched_attr = unsafe { std::mem::zeroed() };
        // SAFETY: the kernel writes no more than `SIZE` bytes of them.
        let is_known =
            unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, SIZE, 0) } == 0;
        if is_known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = if self == Self::Short { SHORTEST_NANOS } else { 0 };
            // SAFETY: the kernel reads as many bytes as it has just written, and keeps no pointer.
            unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) };
        }
    }
}
