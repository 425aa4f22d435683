//! The tree of directories. A change to one is safe once that directory is synced.

use super::contents::Contents;
use crate::sim::rng::Rng;
use parking_lot::Mutex;
use rand::RngExt;
use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

pub(super) type DirId = usize;
pub(super) const ROOT: DirId = 0;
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

struct Dir {
    /// Itself, so that a search that goes nowhere has something to find.
    node: Node,
    /// It may still be open, but nothing can be made in it.
    is_deleted: bool,
    device: usize,
    entries: Entries,
    durable: Entries,
    unsynced: Vec<Edit>,
}

/// The root comes first.
pub(super) struct Names(Vec<Dir>);

impl Edit {
    fn apply(&self, entries: &mut Entries) {
        if let Some(name) = &self.removed {
            entries.remove(name);
        }
        entries.extend(self.added.clone());
    }
}

impl Dir {
    fn new(id: DirId, device: usize) -> Self {
        Self {
            node: Node::Dir(id),
            is_deleted: false,
            device,
            entries: Entries::new(),
            durable: Entries::new(),
            unsynced: Vec::new(),
        }
    }
}

fn steps(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.components()
        .filter(|step| !matches!(step, Component::RootDir | Component::CurDir))
        .map(Component::as_os_str)
}

impl Names {
    pub fn new() -> Self {
        Self(vec![Dir::new(ROOT, 0)])
    }

    pub fn find(&self, path: &Path) -> Option<&Node> {
        self.find_from(ROOT, path)
    }

    pub fn find_from(&self, base: DirId, path: &Path) -> Option<&Node> {
        steps(path).try_fold(&self.0[base].node, |node, name| match node {
            Node::Dir(dir) if name == ".." => self.parent_of(*dir).map(|parent| &parent.node),
            Node::Dir(dir) => self.0[*dir].entries.get(name),
            Node::File(_) => None,
        })
    }

    fn parent_of(&self, child: DirId) -> Option<&Dir> {
        self.0
            .iter()
            .find(|dir| dir.entries.values().any(|node| matches!(node, Node::Dir(id) if *id == child)))
    }

    pub fn dir(&self, path: &Path) -> Option<DirId> {
        if let Node::Dir(dir) = self.find(path)? { Some(*dir) } else { None }
    }

    pub fn file(&self, path: &Path) -> Option<&Arc<Inode>> {
        if let Node::File(inode) = self.find(path)? { Some(inode) } else { None }
    }

    /// The directory that a path is in, and its name there.
    pub fn locate<'a>(&self, path: &'a Path) -> io::Result<(DirId, &'a OsStr)> {
        self.locate_from(ROOT, path)
    }

    pub fn locate_from<'a>(&self, base: DirId, path: &'a Path) -> io::Result<(DirId, &'a OsStr)> {
        match (path.parent().and_then(|dir| self.find_from(base, dir)), path.file_name()) {
            (Some(&Node::Dir(dir)), Some(name)) if !self.0[dir].is_deleted => Ok((dir, name)),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn device(&self, dir: DirId) -> usize {
        self.0[dir].device
    }

    /// The device of as much of a path as exists.
    pub fn device_along(&self, base: DirId, path: &Path) -> usize {
        let deepest = path.ancestors().find_map(|part| self.find_from(base, part));
        deepest.map_or(self.device(base), |node| self.device_of(node))
    }

    pub fn device_of(&self, node: &Node) -> usize {
        match node {
            Node::File(inode) => inode.device,
            Node::Dir(dir) => self.device(*dir),
        }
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
    pub fn create_dir(&mut self, base: DirId, path: &Path) -> io::Result<DirId> {
        steps(path).try_fold(base, |parent, name| match self.0[parent].entries.get(name) {
            Some(Node::Dir(dir)) => Ok(*dir),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None if self.0[parent].is_deleted => Err(ErrorKind::NotFound.into()),
            None => {
                let dir = self.0.len();
                self.0.push(Dir::new(dir, self.device(parent)));
                self.edit(parent, None, Some((name, Node::Dir(dir))));
                Ok(dir)
            }
        })
    }

    /// Fails if `to` is taken, or is inside `from`.
    pub fn move_entry(&mut self, from: &Path, to: &Path) -> Option<()> {
        let node = self.find(from).filter(|_| self.find(to).is_none() && !to.starts_with(from))?.clone();
        let ((source, old), (target, new)) = (self.locate(from).ok()?, self.locate(to).ok()?);
        self.edit(source, Some(old), None);
        self.edit(target, None, Some((new, node)));
        self.sync(source);
        self.sync(target);
        Some(())
    }

    pub fn delete_entry(&mut self, path: &Path) -> Option<()> {
        let (node, (parent, name)) = (self.find(path)?.clone(), self.locate(path).ok()?);
        self.edit(parent, Some(name), None);
        self.sync(parent);
        self.delete_below(&node);
        Some(())
    }

    fn delete_below(&mut self, node: &Node) {
        let &Node::Dir(dir) = node else { return };
        let emptied = Dir { is_deleted: true, ..Dir::new(dir, self.device(dir)) };
        std::mem::replace(&mut self.0[dir], emptied)
            .entries
            .values()
            .for_each(|child| self.delete_below(child));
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
        self.visit_below(ROOT, &mut PathBuf::from("/"), &mut visit);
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
