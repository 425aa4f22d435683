//! A filesystem that promises only what POSIX does.
//!
//! A file's contents are safe once it is synced, and its name once its directory is. At a power cut
//! every other write is kept, lost or torn by sector, in any order, and every other change of name
//! is kept or lost. A rename is atomic.

use crate::{
    io::{File, Mode, OpenFile, Reply, Request, Sharing},
    memory::Buffer,
};
use rand::{RngExt, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

const SECTOR: usize = 512;

type Inode = Arc<parking_lot::Mutex<Contents>>;

#[derive(Default)]
struct Contents {
    current: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
}

#[derive(Clone)]
enum Node {
    Dir,
    File(Inode),
}

/// One atomic change to a directory.
struct Renaming {
    removed: Option<PathBuf>,
    added: Option<(PathBuf, Node)>,
}

struct Handle {
    inode: Inode,
    mode: Mode,
}

pub(super) struct Disk {
    pub capacity: u64,
    pub bytes_written: u64,
    names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    unsynced_names: Vec<Renaming>,
    locks: BTreeMap<PathBuf, (Weak<OpenFile>, Sharing)>,
}

fn handle(file: &File) -> &Handle {
    file.handle.downcast_ref().expect("this disk opened the file")
}

fn overwrite(contents: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    contents.resize(contents.len().max(offset + bytes.len()), 0);
    contents[offset..][..bytes.len()].copy_from_slice(bytes);
}

impl Renaming {
    fn apply(&self, names: &mut BTreeMap<PathBuf, Node>) {
        self.removed.iter().for_each(|path| drop(names.remove(path)));
        names.extend(self.added.clone());
    }

    fn dir(&self) -> Option<&Path> {
        self.removed.as_ref().or(self.added.as_ref().map(|(path, _)| path))?.parent()
    }
}

impl Contents {
    fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|(offset, bytes)| overwrite(&mut self.durable, offset, &bytes));
    }

    fn lose_unsynced(&mut self, rng: &mut Rng) {
        self.unsynced.shuffle(rng);
        for (offset, bytes) in self.unsynced.drain(..) {
            let chance = [0.0, 0.5, 0.9, 1.0][rng.random_range(0..4usize)];
            for (sector, bytes) in bytes.chunks(SECTOR).enumerate().filter(|_| rng.random_bool(chance)) {
                overwrite(&mut self.durable, offset + sector * SECTOR, bytes);
            }
        }
        self.current.clone_from(&self.durable);
    }
}

impl Disk {
    pub fn new() -> Self {
        let names = BTreeMap::from([(PathBuf::from("/"), Node::Dir)]);
        Self {
            capacity: u64::MAX,
            bytes_written: 0,
            durable_names: names.clone(),
            names,
            unsynced_names: vec![],
            locks: BTreeMap::new(),
        }
    }

    /// Whether a request waits for the device to empty its cache.
    pub fn syncs(request: &Request) -> bool {
        match request {
            Request::Write { file, .. } => handle(file).mode == Mode::WriteThrough,
            _ => matches!(request, Request::Sync { .. } | Request::SyncDir { .. }),
        }
    }

    pub fn perform(&mut self, request: &mut Request) -> io::Result<Reply> {
        match request {
            Request::Read { file, offset, buffer } => read(file, *offset as usize, buffer),
            Request::Write { file, offset, buffer } => {
                self.write(file, *offset as usize, buffer)?;
                if handle(file).mode == Mode::WriteThrough {
                    let contents = &mut *handle(file).inode.lock();
                    contents.unsynced.pop();
                    overwrite(&mut contents.durable, *offset as usize, buffer);
                }
            }
            Request::Sync { file } => handle(file).inode.lock().sync(),
            Request::Open { path, mode } => return self.open(path, *mode),
            Request::Lock { dir, sharing } => return Ok(self.lock(dir, *sharing)),
            Request::List { dir } => return Ok(self.list(dir)),
            Request::CreateDir { dir } => {
                let missing: Vec<PathBuf> =
                    dir.ancestors().filter(|dir| !self.names.contains_key(*dir)).map(Into::into).collect();
                missing.iter().rev().try_for_each(|dir| self.rename(None, Some((dir, Node::Dir))))?;
            }
            Request::SyncDir { dir } => {
                let synced = self.unsynced_names.extract_if(.., |renaming| renaming.dir() == Some(&dir.path));
                synced.for_each(|renaming| renaming.apply(&mut self.durable_names));
            }
            Request::Rename { from, to } => {
                let node = self.names.get(from).ok_or(ErrorKind::NotFound)?.clone();
                self.rename(Some(from), Some((to, node)))?;
            }
            Request::Link { from, to } => {
                let node = self.names.get(from).ok_or(ErrorKind::NotFound)?.clone();
                if self.names.contains_key(to) {
                    return Err(ErrorKind::AlreadyExists.into());
                }
                self.rename(None, Some((to, node)))?;
            }
            Request::Remove { path } => self.rename(Some(path), None)?,
            Request::FreeSpace { .. } => return Ok(Reply::Bytes(self.free_space())),
        }
        Ok(Reply::Done)
    }

    /// Does a request as far as it may have got when a fault struck it.
    pub fn interrupt(&mut self, request: &mut Request, rng: &mut Rng) {
        match request {
            Request::Write { file, offset, buffer } => {
                let len = if rng.random() {
                    buffer.len()
                } else {
                    rng.random_range(0..=buffer.len() / SECTOR) * SECTOR
                };
                drop(self.write(file, *offset as usize, &buffer[..len]));
            }
            _ if rng.random() => drop(self.perform(request)),
            _ => {}
        }
    }

    /// After a failed sync the kernel may forget what was dirty, and so never write it.
    pub fn fail(&mut self, request: &mut Request, rng: &mut Rng) {
        match request {
            Request::Sync { file } => handle(file).inode.lock().lose_unsynced(rng),
            _ => self.interrupt(request, rng),
        }
    }

    pub fn release_locks(&mut self) {
        self.locks.clear();
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        for renaming in self.unsynced_names.drain(..).filter(|_| rng.random()) {
            renaming.apply(&mut self.durable_names);
        }
        // Parents sort first, so this drops whatever was in a directory that is lost.
        self.names.clear();
        for (path, node) in &self.durable_names {
            if path.parent().is_none_or(|dir| self.names.contains_key(dir)) {
                self.names.insert(path.clone(), node.clone());
            }
        }
        self.durable_names.clone_from(&self.names);
        self.inodes().for_each(|(_, inode)| inode.lock().lose_unsynced(rng));
    }

    fn inodes(&self) -> impl Iterator<Item = (&PathBuf, &Inode)> {
        self.names
            .iter()
            .filter_map(|(path, node)| if let Node::File(inode) = node { Some((path, inode)) } else { None })
    }

    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        self.inodes().map(|(path, inode)| (path.clone(), inode.lock().current.len() as u64)).collect()
    }

    pub fn damage(&mut self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> bool {
        let Some(Node::File(inode)) = self.names.get(path) else { return false };
        let contents = &mut *inode.lock();
        contents.sync();
        change(&mut contents.current);
        contents.durable.clone_from(&contents.current);
        true
    }

    fn free_space(&self) -> u64 {
        if self.capacity == u64::MAX {
            return u64::MAX;
        }
        self.capacity.saturating_sub(self.inodes().map(|(_, inode)| inode.lock().current.len() as u64).sum())
    }

    fn write(&mut self, file: &File, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let inode = &handle(file).inode;
        let growth = (offset + bytes.len()).saturating_sub(inode.lock().current.len());
        if growth as u64 > self.free_space() {
            return Err(ErrorKind::StorageFull.into());
        }
        let contents = &mut *inode.lock();
        overwrite(&mut contents.current, offset, bytes);
        self.bytes_written += bytes.len() as u64;
        contents.unsynced.push((offset, bytes.into()));
        Ok(())
    }

    fn rename(&mut self, removed: Option<&PathBuf>, added: Option<(&PathBuf, Node)>) -> io::Result<()> {
        let renaming =
            Renaming { removed: removed.cloned(), added: added.map(|(path, node)| (path.clone(), node)) };
        if !matches!(renaming.dir().and_then(|dir| self.names.get(dir)), Some(Node::Dir)) {
            return Err(ErrorKind::NotFound.into());
        }
        renaming.apply(&mut self.names);
        self.unsynced_names.push(renaming);
        Ok(())
    }

    fn open(&mut self, path: &PathBuf, mode: Mode) -> io::Result<Reply> {
        if mode == Mode::Directory && self.names.contains_key(path) {
            return Ok(Reply::File(OpenFile::directory(path, ())));
        }
        if mode == Mode::Create {
            self.rename(None, Some((path, Node::File(Inode::default()))))?;
        }
        let Some(Node::File(inode)) = self.names.get(path) else { return Ok(Reply::Absent) };
        let (len, handle) =
            (inode.lock().current.len() as u64, Box::new(Handle { inode: inode.clone(), mode }));
        Ok(Reply::File(Arc::new(OpenFile { path: path.clone(), len, is_direct: true, handle })))
    }

    fn lock(&mut self, dir: &Path, sharing: Sharing) -> Reply {
        if let Some((holder, held)) = self.locks.get(dir)
            && let Some(holder) = holder.upgrade()
        {
            return if [*held, sharing] == [Sharing::Readers; 2] {
                Reply::File(holder)
            } else {
                Reply::Absent
            };
        }
        let lock = OpenFile::directory(dir, ());
        self.locks.insert(dir.into(), (Arc::downgrade(&lock), sharing));
        Reply::File(lock)
    }

    fn list(&self, dir: &Path) -> Reply {
        let inside = self.names.keys().filter(|path| path.parent() == Some(dir));
        let names = inside.filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
        if self.names.contains_key(dir) { Reply::Names(names.collect()) } else { Reply::Absent }
    }
}

fn read(file: &File, offset: usize, buffer: &mut Buffer) {
    let contents = handle(file).inode.lock();
    let bytes = contents.current.get(offset..).unwrap_or_default();
    buffer.truncate(bytes.len());
    let len = buffer.len();
    buffer.copy_from_slice(&bytes[..len]);
}
