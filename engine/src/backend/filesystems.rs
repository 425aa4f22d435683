//! The kinds of filesystem that need care, by the magic numbers of `statfs(2)`.

use rustix::{fd::AsFd, fs::fstatfs};

const NINE_P: u32 = 0x0102_1997;
const BCACHEFS: u32 = 0xca45_1a4e;
const BTRFS: u32 = 0x9123_683e;
const CEPH: u32 = 0x00c3_6400;
const CIFS: u32 = 0xff53_4d42;
const EXFAT: u32 = 0x2011_bab0;
const FAT: u32 = 0x4d44;
const FUSE: u32 = 0x6573_5546;
const NFS: u32 = 0x6969;
const SMB2: u32 = 0xfe53_4d42;
const ZFS: u32 = 0x2fc1_2fc1;

#[derive(Clone, Copy)]
pub(super) struct Filesystem(u32);

impl Filesystem {
    /// One that will not say counts as an ordinary one.
    pub fn of(file: impl AsFd) -> Self {
        Self(fstatfs(file).map_or(0, |status| status.f_type as u32))
    }

    /// Whether any call on a file, even closing, can wait for a server.
    pub fn is_remote(self) -> bool {
        matches!(self.0, NINE_P | CEPH | CIFS | FUSE | NFS | SMB2)
    }

    /// Whether overwriting a block takes a new one.
    pub fn copies_on_write(self) -> bool {
        matches!(self.0, BCACHEFS | BTRFS | ZFS)
    }

    /// Whether a file that nobody has open may get another inode number.
    pub fn may_renumber(self) -> bool {
        matches!(self.0, CIFS | EXFAT | FAT | FUSE | SMB2)
    }
}
