//! Keeping a copy no more open than its source.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;

use crate::output::messages;

pub const PRIVATE_FILE: u32 = 0o600;
pub const PRIVATE_DIR: u32 = 0o700;

// The bits of one class of users.
const READ: u32 = 0o4;
const WRITE: u32 = 0o2;
const SEARCH: u32 = 0o1;
const ALL: u32 = READ | WRITE | SEARCH;

const GROUP_SHIFT: u32 = 3;
/// The owner's bits, and the set-id and sticky bits.
const NOT_LIMITED: u32 = 0o7700;

/// Who can get at some data.
pub struct Audience {
    owner: u32,
    /// A user may do what every one of these allows.
    gates: Vec<Gate>,
}

/// What one file or directory lets users other than its owner do with the data.
struct Gate {
    gid: u32,
    group: u32,
    others: u32,
}

impl Gate {
    /// `allowed` turns the bits of a class into what that class may do.
    fn new(metadata: &Metadata, allowed: impl Fn(u32) -> u32) -> Self {
        let mode = metadata.mode();
        Self { gid: metadata.gid(), group: allowed(mode >> GROUP_SHIFT & ALL), others: allowed(mode & ALL) }
    }

    fn file(metadata: &Metadata) -> Self {
        Self::new(metadata, |bits| if bits & READ == 0 { 0 } else { bits | SEARCH })
    }

    fn directory(metadata: &Metadata, needed: u32) -> Self {
        Self::new(metadata, |bits| if bits & needed == needed { ALL } else { 0 })
    }
}

impl Audience {
    pub fn of_file(metadata: &Metadata) -> Self {
        Self { owner: metadata.uid(), gates: vec![Gate::file(metadata)] }
    }

    pub fn of_database(dir: &Path) -> io::Result<Self> {
        let mut audience = Self::of_file(&fs::metadata(dir.join("MANIFEST"))?);
        audience.gates.push(Gate::directory(&fs::metadata(dir)?, READ | SEARCH));
        Ok(audience)
    }

    /// Takes in the directories that guard `source` and will not guard `copy`, whose path is canonical.
    pub fn leaving(mut self, source: &Path, copy: &Path) -> io::Result<Self> {
        for dir in source.canonicalize()?.ancestors().skip(1).filter(|dir| !copy.starts_with(dir)) {
            self.gates.push(Gate::directory(&fs::metadata(dir)?, SEARCH));
        }
        Ok(self)
    }

    /// Whether this user is known to be able to read the data.
    pub fn includes(&self, uid: u32) -> bool {
        uid == self.owner || self.gates.iter().all(|gate| gate.group & gate.others & READ != 0)
    }

    /// Gives a file or directory as much of `mode` as lets in nobody else.
    pub fn limit(&self, copy: &File, mode: u32) -> io::Result<()> {
        let metadata = copy.metadata()?;
        let (mut group, mut others) = (ALL, ALL);
        for gate in &self.gates {
            // Under another group, either class of the copy may have users of both classes of the source.
            let is_same_group = gate.gid == metadata.gid();
            group &= if is_same_group { gate.group } else { gate.group & gate.others };
            others &= if is_same_group { gate.others } else { gate.group & gate.others };
        }
        let mode = mode & (NOT_LIMITED | group << GROUP_SHIFT | others);
        if mode == mode_of(&metadata) {
            return Ok(());
        }
        match copy.set_permissions(Permissions::from_mode(mode)) {
            // FAT and some network mounts give all files one mode, and a redirect may be to another's file.
            Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::PermissionDenied) => {
                messages::note(&format!("Cannot give the copy the mode {mode:o}: {error}."));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

/// Narrows the mode of a file that is to hold data from the database in `dir`. A pipe or a device is left alone.
pub fn limit_to_database(out: &File, dir: &Path) -> io::Result<()> {
    let metadata = out.metadata()?;
    if !metadata.is_file() {
        return Ok(());
    }
    Audience::of_database(dir)?.leaving(dir, &path_of(out))?.limit(out, mode_of(&metadata))
}

/// The canonical path of something that may not exist yet.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(canonical(parent)?.join(name)),
        (outcome, ..) => outcome,
    }
}

/// Where an open file is, or the root directory if that cannot be told.
pub fn path_of(file: &File) -> PathBuf {
    fs::canonicalize(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap_or_else(|_| "/".into())
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

/// What the umask leaves of `mode`. Reading it means setting it, so no other thread may be creating files.
pub fn under_umask(mode: u32) -> u32 {
    let umask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(umask);
    mode & !umask.bits()
}
