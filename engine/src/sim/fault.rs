//! What can go wrong, and with which requests.

use std::{fmt, path::PathBuf};

/// Something that goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Writes that were not synced are lost, torn or reordered, and so are changes to directories.
    /// All I/O of the databases that were open fails from then on, and they can be opened anew.
    PowerCut,
    /// As a power cut, but only the process dies: what it wrote stays, synced or not.
    Kill,
    /// One request fails. A write may have been done in part, and a sync drops what it was to save.
    IoError,
    /// A write stores only its beginning, and is refused room for the rest.
    ShortWrite,
    /// A write reports success, but stores one bit wrongly.
    FlippedBit,
    /// A write reports success, but stores nothing.
    LostWrite,
    /// A write reports success, but lands on other blocks, of any file on the same disk.
    MisdirectedWrite,
}

impl Fault {
    /// Every fault.
    pub const ALL: &[Self] = &[
        Self::PowerCut,
        Self::Kill,
        Self::IoError,
        Self::ShortWrite,
        Self::FlippedBit,
        Self::LostWrite,
        Self::MisdirectedWrite,
    ];

    /// What it prints as.
    pub fn name(self) -> &'static str {
        match self {
            Self::PowerCut => "power cut",
            Self::Kill => "kill",
            Self::IoError => "I/O error",
            Self::ShortWrite => "short write",
            Self::FlippedBit => "flipped bit",
            Self::LostWrite => "lost write",
            Self::MisdirectedWrite => "misdirected write",
        }
    }

    pub(super) fn is_crash(self) -> bool {
        matches!(self, Self::PowerCut | Self::Kill)
    }

    /// Whether it damages a file while the request reports success.
    pub fn is_silent(self) -> bool {
        matches!(self, Self::FlippedBit | Self::LostWrite | Self::MisdirectedWrite)
    }

    fn can_strike(self, kind: RequestKind) -> bool {
        self.is_crash() || self == Self::IoError || kind.is_write()
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The kinds of I/O request that a fault can be aimed at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestKind {
    /// Reads from a file.
    Read,
    /// Writes to a file that is synced later: a run, a manifest, or the zeros of a new log segment.
    Write,
    /// Writes and syncs at once, as the log does.
    SyncedWrite,
    /// Syncs a file.
    Sync,
    /// Syncs a directory.
    SyncDir,
    /// Renames, links or removes a file, or makes a directory.
    Naming,
    /// Opens or creates a file, or locks, lists or measures a directory.
    Opening,
}

impl RequestKind {
    pub(super) fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::SyncedWrite)
    }

    pub(super) fn syncs(self) -> bool {
        matches!(self, Self::SyncedWrite | Self::Sync | Self::SyncDir)
    }
}

/// A fault that lies in wait for a request.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    /// What will go wrong.
    pub fault: Fault,
    /// With `None`, it strikes any kind of request that it can.
    pub kind: Option<RequestKind>,
    /// How many requests that it could strike are let through first.
    pub after: u64,
    /// The number of the only disk whose requests it counts and strikes, if there is one.
    pub disk: Option<usize>,
}

impl Trap {
    pub(super) fn springs_on(&mut self, kind: RequestKind) -> bool {
        if !self.fault.can_strike(kind) || self.kind.is_some_and(|wanted| wanted != kind) {
            return false;
        }
        let is_due = self.after == 0;
        self.after = self.after.saturating_sub(1);
        is_due
    }
}

/// A fault that has struck.
#[derive(Clone, Debug)]
pub struct Strike {
    /// What went wrong.
    pub fault: Fault,
    /// `None` for a crash between requests.
    pub kind: Option<RequestKind>,
    /// The file or directory, if the request was for an open one.
    pub path: Option<PathBuf>,
}
