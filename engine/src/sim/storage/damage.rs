//! Silent damage, and how it is undone.

use super::names::{Inode, Names, Node};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Default)]
pub(in crate::sim) struct Damage {
    /// Every name that a damaged file has had.
    paths: BTreeSet<PathBuf>,
    /// Files that have been made to vanish.
    missing: Vec<(PathBuf, Node)>,
}

fn is_damaged(inode: &Inode) -> bool {
    inode.contents.lock().intended().is_some()
}

impl Damage {
    pub fn paths(&self) -> &BTreeSet<PathBuf> {
        &self.paths
    }

    pub fn forget_paths(&mut self) {
        self.paths.clear();
    }

    pub(super) fn inflict(&mut self, names: &Names, inode: &Arc<Inode>, change: impl FnOnce(&mut Vec<u8>)) {
        inode.contents.lock().damage(change);
        names.visit(|dir, name, other| {
            if Arc::ptr_eq(inode, other) {
                self.paths.insert(dir.join(name));
            }
        });
    }

    /// A file or a directory is given another name.
    pub(super) fn note_name(&mut self, path: &Path, node: &Node) {
        if matches!(node, Node::File(inode) if is_damaged(inode)) {
            self.paths.insert(path.into());
        }
    }

    pub(super) fn lose(&mut self, names: &mut Names, path: &Path) {
        if let (Some(node), Ok((dir, name))) = (names.find(path).cloned(), names.locate(path)) {
            names.edit(dir, Some(name), None);
            names.sync(dir);
            self.missing.push((path.into(), node));
            self.paths.insert(path.into());
        }
    }

    pub(super) fn remains(&self, names: &Names) -> bool {
        !self.paths.is_empty()
            && (!self.missing.is_empty() || names.inodes().into_iter().any(|inode| is_damaged(inode)))
    }

    pub(super) fn repair(&mut self, names: &mut Names) {
        for (path, node) in self.missing.drain(..) {
            if let (None, Ok((dir, name))) = (names.find(&path), names.locate(&path)) {
                names.edit(dir, None, Some((name, node)));
                names.sync(dir);
            }
        }
        for inode in names.inodes() {
            inode.contents.lock().repair();
        }
    }
}
