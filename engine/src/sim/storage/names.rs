//! The tree of directories. A change to one is safe once that directory is synced.

use super::contents::Contents;
use crate::sim::Rng;
use parking_lot::Mutex;
use rand::RngExt;
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

pub(super) type DirId = usize;
type Entries = BTreeMap<OsString, Node>;

pub(super) struct Inode {
    pub number: u64,
    pub device: usize,
    pub contents: Mutex<Contents>,
}

#[derive(Clone)]
pub(super) enum Node {
    Dir(DirId),
    File(Arc<Inode>),
}

/// One atomic change to a directory.
struct Edit {
    removed: Option<OsString>,
    added: Option<(OsString, Node)>,
}

#[derive(Default)]
struct Dir {
    device: usize,
    entries: Entries,
    durable: Entries,
    unsynced: Vec<Edit>,
}

/// The root comes first.
pub(super) struct Names(Vec<Dir>);

impl Edit {
    fn apply(&self, entries: &mut Entries) {
        self.removed.iter().for_each(|name| drop(entries.remove(name)));
        entries.extend(self.added.clone());
    }
}

impl Names {
    pub fn new() -> Self {
        Self(vec![Dir::default()])
    }

    pub fn find(&self, path: &Path) -> Option<&Node> {
        path.iter().skip(1).try_fold(&Node::Dir(0), |node, name| match node {
            Node::Dir(dir) => self.0[*dir].entries.get(name),
            Node::File(_) => None,
        })
    }

    pub fn dir(&self, path: &Path) -> Option<DirId> {
        if let Node::Dir(dir) = self.find(path)? { Some(*dir) } else { None }
    }

    pub fn file(&self, path: &Path) -> Option<&Arc<Inode>> {
        if let Node::File(inode) = self.find(path)? { Some(inode) } else { None }
    }

    /// The directory that a path is in, and its name there.
    pub fn locate<'a>(&self, path: &'a Path) -> io::Result<(DirId, &'a OsStr)> {
        Ok(path.parent().and_then(|dir| self.dir(dir)).zip(path.file_name()).ok_or(ErrorKind::NotFound)?)
    }

    pub fn device(&self, dir: DirId) -> usize {
        self.0[dir].device
    }

    pub fn set_device(&mut self, dir: DirId, device: usize) {
        self.0[dir].device = device;
    }

    pub fn list(&self, dir: DirId) -> Vec<String> {
        self.0[dir].entries.keys().map(|name| name.to_string_lossy().into_owned()).collect()
    }

    pub fn edit(&mut self, dir: DirId, removed: Option<&OsStr>, added: Option<(&OsStr, Node)>) {
        let edit =
            Edit { removed: removed.map(Into::into), added: added.map(|(name, node)| (name.into(), node)) };
        edit.apply(&mut self.0[dir].entries);
        self.0[dir].unsynced.push(edit);
    }

    /// Makes any missing parents too.
    pub fn create_dir(&mut self, path: &Path) -> io::Result<DirId> {
        path.iter().skip(1).try_fold(0, |parent, name| match self.0[parent].entries.get(name) {
            Some(Node::Dir(dir)) => Ok(*dir),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None => {
                let dir = self.0.len();
                self.0.push(Dir { device: self.device(parent), ..Dir::default() });
                self.edit(parent, None, Some((name, Node::Dir(dir))));
                Ok(dir)
            }
        })
    }

    pub fn sync(&mut self, dir: DirId) {
        let Dir { durable, unsynced, .. } = &mut self.0[dir];
        unsynced.drain(..).for_each(|edit| edit.apply(durable));
    }

    /// Keeps or loses each change that was not synced, whatever became of those before it.
    pub fn lose_unsynced(&mut self, rng: &mut Rng) {
        for Dir { entries, durable, unsynced, .. } in self.0.iter_mut().filter(|dir| !dir.unsynced.is_empty())
        {
            unsynced.drain(..).filter(|_| rng.random()).for_each(|edit| edit.apply(durable));
            entries.clone_from(durable);
        }
    }

    /// Calls `visit` with each name of each file, in order of path.
    pub fn visit<'a>(&'a self, mut visit: impl FnMut(&Path, &OsStr, &'a Arc<Inode>)) {
        self.visit_below(0, &mut PathBuf::from("/"), &mut visit);
    }

    fn visit_below<'a>(
        &'a self,
        dir: DirId,
        path: &mut PathBuf,
        visit: &mut impl FnMut(&Path, &OsStr, &'a Arc<Inode>),
    ) {
        for (name, node) in &self.0[dir].entries {
            match node {
                Node::File(inode) => visit(path, name, inode),
                Node::Dir(child) => {
                    path.push(name);
                    self.visit_below(*child, path, visit);
                    path.pop();
                }
            }
        }
    }

    pub fn files(&self) -> Vec<(PathBuf, &Arc<Inode>)> {
        let mut files = Vec::new();
        self.visit(|dir, name, inode| files.push((dir.join(name), inode)));
        files
    }

    /// Each file once, however many names it has.
    pub fn inodes(&self) -> Vec<&Arc<Inode>> {
        let mut inodes = Vec::new();
        self.visit(|_, _, inode| inodes.push(inode));
        inodes.sort_unstable_by_key(|inode| inode.number);
        inodes.dedup_by_key(|inode| inode.number);
        inodes
    }
}
