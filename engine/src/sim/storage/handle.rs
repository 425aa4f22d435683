//! What the simulation keeps in an open file.

use super::names::{DirId, Inode, Node};
use crate::{
    io::{File, FileHandle, Mode, Request},
    sim::RequestKind,
};
use std::sync::Arc;

pub(super) struct Handle {
    pub node: Node,
    pub mode: Mode,
    pub _descriptor: Arc<()>,
}

pub(super) fn handle(file: &File) -> &Handle {
    downcast(&file.handle)
}

pub(super) fn downcast(handle: &FileHandle) -> &Handle {
    handle.downcast_ref().expect("the simulation opened the file")
}

pub(super) fn inode(file: &File) -> &Arc<Inode> {
    let Node::File(inode) = &handle(file).node else { panic!("{} is a directory", file.path.display()) };
    inode
}

pub(super) fn dir_id(dir: &File) -> DirId {
    let Node::Dir(id) = handle(dir).node else { panic!("{} is no directory", dir.path.display()) };
    id
}

pub(in crate::sim) fn kind_of(request: &Request) -> RequestKind {
    match request {
        Request::Read { .. } => RequestKind::Read,
        Request::Write { file, .. } if handle(file).mode == Mode::WriteThrough => RequestKind::SyncedWrite,
        Request::Write { .. } => RequestKind::Write,
        Request::Sync { .. } => RequestKind::Sync,
        Request::SyncDir { .. } => RequestKind::SyncDir,
        Request::Rename { .. }
        | Request::Link { .. }
        | Request::Remove { .. }
        | Request::CreateDir { .. } => RequestKind::Naming,
        _ => RequestKind::Opening,
    }
}
