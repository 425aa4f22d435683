use super::{File, Identity, Permissions};
use crate::base::{Error, ErrorKind};
use parking_lot::Mutex;
use std::{
    io,
    path::{self, Path, PathBuf},
    sync::Arc,
};

/// Where a file or a directory is, or is to be made.
///
/// One that is below an *anchor* is reached from that open directory and not by its path. So renaming the
/// directory, or pointing a link at another, cannot turn a database's requests on a neighbour's files.
#[derive(Clone)]
pub(crate) struct Location {
    /// For messages, and for the system if there is no anchor.
    path: PathBuf,
    anchor: Option<Arc<Anchor>>,
    permissions: Option<Permissions>,
}

struct Anchor {
    path: PathBuf,
    /// `None` once it has been released.
    dir: Mutex<Option<File>>,
    /// If it has no descriptor of its own, and `dir` is unused.
    parent: Option<Parent>,
}

struct Parent {
    anchor: Arc<Anchor>,
    /// That of the child, which is opened for each request.
    child: Identity,
}

/// A location as a platform takes it.
pub(crate) struct Resolved<'a> {
    /// The directory that `path` begins at, unless it is absolute.
    pub base: Option<File>,
    pub path: &'a Path,
}

impl Location {
    /// This directory, reached from now on through `dir`.
    pub(super) fn anchored_at(&self, dir: File) -> Self {
        let anchor = Anchor { path: self.path.clone(), dir: Mutex::new(Some(dir)), parent: None };
        Self { anchor: Some(Arc::new(anchor)), ..self.clone() }
    }

    /// This directory, which is below an anchor, as an anchor that needs no descriptor between requests.
    pub fn anchored_as(&self, identity: Identity) -> Self {
        let parent = self.anchor.clone().map(|anchor| Parent { anchor, child: identity });
        let anchor = Anchor { path: self.path.clone(), dir: Mutex::default(), parent };
        Self { anchor: Some(Arc::new(anchor)), ..self.clone() }
    }

    /// Gives these permissions to whatever is made here or below.
    pub fn with_permissions(self, permissions: Option<Permissions>) -> Self {
        Self { permissions, ..self }
    }

    pub fn permissions(&self) -> Option<Permissions> {
        self.permissions
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn display(&self) -> path::Display<'_> {
        self.path.display()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.moved_to(self.path.join(name))
    }

    pub fn with_extension(&self, extension: &str) -> Self {
        self.moved_to(self.path.with_extension(extension))
    }

    pub fn parent(&self) -> Self {
        self.moved_to(self.path.parent().unwrap_or(&self.path).into())
    }

    fn moved_to(&self, path: PathBuf) -> Self {
        let anchor = self.anchor.clone().filter(|anchor| path.starts_with(&anchor.path));
        Self { path, anchor, permissions: self.permissions }
    }

    /// `open_dir` opens a directory from another, and says what it is. One that has been replaced counts as absent.
    pub fn resolve(
        &self,
        open_dir: impl FnOnce(&File, &Path) -> io::Result<(File, Identity)>,
    ) -> io::Result<Resolved<'_>> {
        let Some(anchor) = &self.anchor else { return Ok(Resolved { base: None, path: &self.path }) };
        let base = match &anchor.parent {
            None => anchor.dir()?,
            Some(parent) => match open_dir(&parent.anchor.dir()?, parent.anchor.below(&anchor.path))? {
                (dir, found) if found.is_same_as(parent.child) => dir,
                _ => return Err(io::ErrorKind::NotFound.into()),
            },
        };
        Ok(Resolved { base: Some(base), path: anchor.below(&self.path) })
    }

    /// Whether its anchor has been closed.
    pub fn is_released(&self) -> bool {
        let Some(anchor) = &self.anchor else { return false };
        anchor.parent.as_ref().map_or(anchor, |parent| &parent.anchor).dir.lock().is_none()
    }

    /// Has every location that shares the anchor use `dir`, which is the same directory, so that one descriptor will do.
    pub fn replace_anchor(&self, dir: File) {
        if let Some(anchor) = &self.anchor {
            let _earlier = anchor.dir.lock().replace(dir);
        }
    }

    /// The error for a file that has been deleted or replaced.
    pub(super) fn lost(&self, fate: &str) -> Error {
        Error::new(ErrorKind::Io, format!("{} was {fate} while the database was open", self.display()))
    }

    /// Closes the anchor's descriptor, for every location that shares it.
    pub fn release(&self) {
        if let Some(anchor) = &self.anchor {
            let _dir = anchor.dir.lock().take();
        }
    }
}

impl Anchor {
    fn dir(&self) -> io::Result<File> {
        self.dir.lock().clone().ok_or_else(|| io::Error::other(Error::closed()))
    }

    fn below<'a>(&self, path: &'a Path) -> &'a Path {
        let below = path.strip_prefix(&self.path).expect("a location keeps only an anchor above it");
        if below.as_os_str().is_empty() { Path::new(".") } else { below }
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        Self { path: path.into(), anchor: None, permissions: None }
    }
}
