use super::locks::Lock;
use crate::io::File;
use std::os::fd::{AsFd, BorrowedFd};

pub(super) fn descriptor(file: &File) -> &std::fs::File {
    file.handle.downcast_ref().expect("this platform opened the file")
}

/// That of an anchor, which may be a directory's lock.
pub(super) fn anchor_descriptor(dir: &File) -> BorrowedFd<'_> {
    dir.handle.downcast_ref::<Lock>().map_or_else(|| descriptor(dir).as_fd(), Lock::as_fd)
}
