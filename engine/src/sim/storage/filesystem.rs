//! Carrying out requests.

use super::{
    damage::Damage,
    device::{Device, Head, Transfer},
    handle::{Handle, dir_id, downcast, handle, inode, kind_of},
    names::{DirId, Inode, Names, Node, ROOT},
};
use crate::{
    io::{File, Identity, Location, Mode, OpenFile, Reply, Request, Sharing, Status, Time},
    memory::{BLOCK, Buffer},
    sim::{RequestKind, rng::Rng},
};
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::UNIX_EPOCH,
};

pub(in crate::sim) struct Storage {
    pub devices: Vec<Device>,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// Requests that have changed a file or a name, but for those to disks that are set apart.
    pub changes: u64,
    /// Writes that found their disk full.
    pub refusals: u64,
    /// The most files that the living process has had open at once.
    pub most_open_files: usize,
    pub damage: Damage,
    names: Names,
    inodes: u64,
    locks: BTreeMap<DirId, (Weak<OpenFile>, Sharing)>,
    descriptors: Descriptors,
}

/// Each file that the living process has open holds a clone of one.
#[derive(Default)]
struct Descriptors {
    usual: Arc<()>,
    apart: Arc<()>,
}

impl Storage {
    /// Files have even numbers, and directories odd ones. None is used twice.
    fn identity(&self, node: &Node) -> Identity {
        let (device, inode) = match node {
            Node::File(file) => (file.device, 2 * file.number),
            Node::Dir(dir) => (self.names.device(*dir), 2 * *dir as u64 + 1),
        };
        Identity { device: device as u64, inode, created: Some(UNIX_EPOCH) }
    }

    fn resolve<'a>(&self, location: &'a Location) -> io::Result<(DirId, &'a Path)> {
        let at = location.resolve(|parent, name| {
            let node = self.names.find_from(dir_id(parent), name).filter(|node| matches!(node, Node::Dir(_)));
            let node = node.ok_or(ErrorKind::NotFound)?;
            let handle = Handle { node: node.clone(), mode: Mode::Anchor, _descriptor: Arc::default() };
            Ok((OpenFile::directory(name, handle), self.identity(node)))
        })?;
        Ok((at.base.as_ref().map_or(ROOT, dir_id), at.path))
    }

    /// Everything belongs to one user.
    fn status(&self, node: &Node) -> Reply {
        Reply::Status(Status { identity: self.identity(node), user: 0, group: 0, mode: 0o700 })
    }

    pub fn new() -> Self {
        Self {
            devices: vec![Device::new()],
            bytes_read: 0,
            bytes_written: 0,
            changes: 0,
            refusals: 0,
            most_open_files: 0,
            damage: Damage::default(),
            names: Names::new(),
            inodes: 0,
            locks: BTreeMap::new(),
            descriptors: Descriptors::default(),
        }
    }

    /// Returns the device at `path`, which is new unless one was mounted there before.
    pub fn mount(&mut self, path: &Path) -> usize {
        let dir = self.names.create_dir(ROOT, path).expect("a disk is mounted on a directory");
        let parents: Vec<DirId> = path.ancestors().skip(1).filter_map(|dir| self.names.dir(dir)).collect();
        if parents.first().is_some_and(|&parent| self.names.device(parent) == self.names.device(dir)) {
            assert!(self.names.list(dir).is_empty(), "a disk is mounted on an empty directory");
            for parent in parents {
                self.names.sync(parent);
            }
            self.names.set_device(dir, self.devices.len());
            self.devices.push(Device::new());
        }
        self.names.device(dir)
    }

    /// The disks that a request touches. The two are the same unless it names two places.
    pub fn devices_of(&self, request: &Request) -> [usize; 2] {
        // A location that cannot be resolved fails without reaching any disk.
        let at = |location: &Location| {
            self.resolve(location).map_or(0, |(base, path)| self.names.device_along(base, path))
        };
        match request {
            Request::Read { file, .. }
            | Request::Write { file, .. }
            | Request::Allocate { file, .. }
            | Request::Sync { file }
            | Request::SyncDir { dir: file } => [self.names.device_of(&handle(file).node); 2],
            Request::Close { handle } => [self.names.device_of(&downcast(handle).node); 2],
            Request::Rename { from, to } | Request::Link { from, to } => [at(from), at(to)],
            Request::Open { path, .. }
            | Request::LockFile { path, .. }
            | Request::Inspect { path }
            | Request::Remove { path } => [at(path); 2],
            Request::Lock { dir, .. }
            | Request::List { dir }
            | Request::CreateDir { dir }
            | Request::Restrict { dir }
            | Request::SyncFilesystem { dir }
            | Request::FreeSpace { dir } => [at(dir); 2],
        }
    }

    fn touches(&self, request: &Request, is_it: impl Fn(&Device) -> bool) -> bool {
        self.devices.iter().any(&is_it) && self.devices_of(request).iter().any(|&at| is_it(&self.devices[at]))
    }

    pub fn is_stuck(&self, request: &Request) -> bool {
        self.touches(request, |device| device.is_stuck)
    }

    pub fn is_apart(&self, request: &Request) -> bool {
        self.touches(request, |device| device.is_apart)
    }

    /// When a request that is submitted now will be done.
    pub fn accept(&mut self, request: &Request, now: Time, rng: &mut Rng) -> Time {
        let (device, start, len) = match request {
            Request::Read { file, offset, buffer } | Request::Write { file, offset, buffer } => {
                (inode(file).device, Head { file: inode(file).number, offset: *offset }, buffer.len() as u64)
            }
            Request::Sync { file } | Request::Allocate { file, .. } => {
                (inode(file).device, Head::default(), 0)
            }
            Request::SyncDir { dir } => (self.names.device(dir_id(dir)), Head::default(), 0),
            _ => (0, Head::default(), 0),
        };
        self.devices[device].accept(&Transfer { kind: kind_of(request), start, len }, now, rng)
    }

    pub fn perform(&mut self, request: &mut Request) -> io::Result<Reply> {
        let kind = kind_of(request);
        let creates = matches!(request, Request::Open { mode: Mode::Create, .. } | Request::Allocate { .. });
        let is_change = creates || kind.is_write() || kind == RequestKind::Naming;
        self.changes += u64::from(is_change && !self.is_apart(request));
        match request {
            Request::Read { file, offset, buffer } => {
                read(file, *offset as usize, buffer);
                self.bytes_read += buffer.len() as u64;
            }
            Request::Write { file, offset, buffer } => {
                self.write(file, *offset as usize, buffer, kind.syncs())?
            }
            Request::Allocate { file, len } => {
                let end = inode(file).contents.lock().bytes().len();
                let written = self.bytes_written;
                let allocated = self.write(file, end, &vec![0; (*len as usize).saturating_sub(end)], false);
                self.bytes_written = written;
                allocated?;
            }
            Request::Sync { file } => inode(file).contents.lock().sync(),
            Request::Open { path, mode } => return self.open(path, *mode),
            Request::Close { .. } => {}
            Request::Lock { dir, sharing } => return self.lock(dir, *sharing),
            // There is one mount, so the directory's lock is enough.
            Request::LockFile { .. } => return Ok(Reply::Absent),
            Request::Inspect { path } => {
                return Ok(self.find(path)?.map_or(Reply::Absent, |node| self.status(node)));
            }
            Request::List { dir } => {
                return Ok(self
                    .find_dir(dir)
                    .map_or(Reply::Absent, |dir| Reply::Names(self.names.list(dir))));
            }
            Request::CreateDir { dir } => {
                let (base, path) = self.resolve(dir)?;
                self.names.create_dir(base, path)?;
            }
            Request::Restrict { .. } => {}
            Request::SyncFilesystem { .. } => unreachable!("every simulated directory can be opened"),
            Request::SyncDir { dir } => self.names.sync(dir_id(dir)),
            Request::Rename { from, to } => self.rename(from, to)?,
            Request::Link { from, to } => return self.link(from, to),
            Request::Remove { path } => {
                if let (Some(_), Ok((dir, name))) = (self.find(path)?, self.locate(path)) {
                    self.names.edit(dir, Some(name), None);
                }
            }
            Request::FreeSpace { dir } => {
                return Ok(Reply::Bytes(self.free_space(self.names.device(self.find_dir(dir)?))));
            }
        }
        Ok(Reply::Done)
    }

    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        let len = |inode: &Inode| inode.contents.lock().bytes().len() as u64;
        self.names.files().into_iter().map(|(path, inode)| (path, len(inode))).collect()
    }

    pub fn open_files(&self) -> usize {
        Arc::strong_count(&self.descriptors.usual) - 1
    }

    pub fn open_files_apart(&self) -> usize {
        Arc::strong_count(&self.descriptors.apart) - 1
    }

    pub fn used(&self, device: usize) -> u64 {
        self.inodes_on(device).into_iter().map(|inode| inode.contents.lock().bytes().len() as u64).sum()
    }

    fn free_space(&self, device: usize) -> u64 {
        match self.devices[device].capacity {
            u64::MAX => u64::MAX,
            capacity => capacity.saturating_sub(self.used(device)),
        }
    }

    /// On a disk that fills, stores the whole blocks that fit.
    pub(super) fn write(&mut self, file: &File, offset: usize, bytes: &[u8], syncs: bool) -> io::Result<()> {
        let inode = inode(file);
        let growth = (offset + bytes.len()).saturating_sub(inode.contents.lock().bytes().len()) as u64;
        let excess = if growth == 0 { 0 } else { growth.saturating_sub(self.free_space(inode.device)) };
        let fitting = &bytes[..bytes.len().saturating_sub((excess as usize).next_multiple_of(BLOCK))];
        self.bytes_written += fitting.len() as u64;
        match fitting {
            [] => {}
            _ if syncs && excess == 0 => inode.contents.lock().write_through(offset, fitting),
            _ => inode.contents.lock().write(offset, fitting),
        }
        self.refusals += u64::from(excess > 0);
        if excess == 0 { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
    }

    /// It fails on a full disk, as it would on a copy-on-write filesystem.
    pub fn write_mapped(&mut self, file: &File, offset: usize, bytes: &[u8]) -> bool {
        assert!(offset + bytes.len() <= file.len as usize, "a map does not grow");
        let has_room = self.free_space(inode(file).device) > 0;
        if has_room {
            inode(file).contents.lock().write(offset, bytes);
        }
        has_room
    }

    fn find(&self, location: &Location) -> io::Result<Option<&Node>> {
        match self.resolve(location) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            resolved => resolved.map(|(base, path)| self.names.find_from(base, path)),
        }
    }

    fn find_dir(&self, location: &Location) -> io::Result<DirId> {
        if let Some(&Node::Dir(dir)) = self.find(location)? {
            Ok(dir)
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }

    /// The directory that a file is in, and its name there.
    fn locate<'a>(&self, location: &'a Location) -> io::Result<(DirId, &'a OsStr)> {
        self.resolve(location).and_then(|(base, path)| self.names.locate_from(base, path))
    }

    fn rename(&mut self, from: &Location, to: &Location) -> io::Result<()> {
        let node = self.find(from)?.ok_or(ErrorKind::NotFound)?.clone();
        let ((source, old), (target, new)) = (self.locate(from)?, self.locate(to)?);
        assert_eq!(source, target, "only renames within a directory are simulated");
        self.damage.note_name(to.path(), &node);
        self.names.edit(target, Some(old), Some((new, node)));
        Ok(())
    }

    fn link(&mut self, from: &Location, to: &Location) -> io::Result<Reply> {
        let Some(Node::File(inode)) = self.find(from)?.cloned() else {
            return Err(ErrorKind::NotFound.into());
        };
        let (dir, name) = self.locate(to)?;
        if self.find(to)?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        } else if self.names.device(dir) != inode.device {
            return Ok(Reply::Absent);
        }
        let node = Node::File(inode);
        self.damage.note_name(to.path(), &node);
        self.names.edit(dir, None, Some((name, node)));
        Ok(Reply::Done)
    }

    fn open(&mut self, location: &Location, mode: Mode) -> io::Result<Reply> {
        if mode == Mode::Create {
            self.create(location)?;
        }
        let node = self.find(location)?.cloned();
        Ok(node.map_or(Reply::Absent, |node| Reply::File(self.hand_out(location.path(), node, mode))))
    }

    fn create(&mut self, location: &Location) -> io::Result<()> {
        if self.find(location)?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let (dir, name) = self.locate(location)?;
        self.inodes += 1;
        let inode = Inode { number: self.inodes, device: self.names.device(dir), contents: <_>::default() };
        self.names.edit(dir, None, Some((name, Node::File(Arc::new(inode)))));
        Ok(())
    }

    /// Moves a file or a directory, durably, as another program would. Says whether it could.
    pub fn move_entry(&mut self, from: &Path, to: &Path) -> bool {
        self.names.move_entry(from, to).is_some()
    }

    /// Deletes a file, or a directory with all that is in it, durably. Says whether there was one.
    pub fn delete_entry(&mut self, path: &Path) -> bool {
        self.names.delete_entry(path).is_some()
    }

    pub fn end_process(&mut self) {
        self.locks.clear();
        self.descriptors = Descriptors::default();
    }

    pub fn lose_power(&mut self, rng: &mut Rng) {
        let used_before: Vec<u64> = (0..self.devices.len()).map(|device| self.used(device)).collect();
        self.names.lose_unsynced(rng);
        for inode in self.names.inodes() {
            inode.contents.lock().lose_unsynced(rng);
        }
        // Deleted files may have come back. A real disk would still have had their blocks, so they overfill nothing.
        for (device, used_before) in used_before.into_iter().enumerate() {
            let (used, capacity) = (self.used(device), &mut self.devices[device].capacity);
            if used_before <= *capacity {
                *capacity = used.max(*capacity);
            }
        }
    }

    pub(super) fn inodes_on(&self, device: usize) -> Vec<&Arc<Inode>> {
        self.names.inodes().into_iter().filter(|inode| inode.device == device).collect()
    }

    pub(super) fn damage_inode(&mut self, inode: &Arc<Inode>, change: impl FnOnce(&mut Vec<u8>)) {
        self.damage.inflict(&self.names, inode, change);
    }

    /// Says whether the file exists.
    pub fn damage_file(&mut self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> bool {
        let Some(inode) = self.names.file(path) else { return false };
        self.damage.inflict(&self.names, inode, change);
        true
    }

    /// Makes a file vanish until it is repaired.
    pub fn lose(&mut self, path: &Path) {
        self.damage.lose(&mut self.names, path);
    }

    /// Shows what a file holds, and what it would but for damage.
    pub fn compare<T>(&self, path: &Path, look: impl FnOnce(&[u8], &[u8]) -> T) -> Option<T> {
        let contents = self.names.file(path)?.contents.lock();
        Some(look(contents.bytes(), contents.intended().unwrap_or(contents.bytes())))
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.remains(&self.names)
    }

    pub fn repair(&mut self) {
        self.damage.repair(&mut self.names);
    }

    /// Puts the damage to the files in a directory beyond repair.
    pub fn accept_damage(&mut self, within: &Path) {
        self.names.visit(|dir, _, inode| {
            if dir == within {
                inode.contents.lock().accept_damage();
            }
        });
    }

    fn hand_out(&mut self, path: &Path, node: Node, mode: Mode) -> File {
        let len = if let Node::File(inode) = &node { inode.contents.lock().bytes().len() as u64 } else { 0 };
        let identity = self.identity(&node);
        let Descriptors { usual, apart } = &self.descriptors;
        let is_apart = self.devices[self.names.device_of(&node)].is_apart;
        let is_file = matches!(node, Node::File(_));
        let descriptor = if is_apart { apart } else { usual };
        let descriptor = if mode == Mode::Map { Arc::default() } else { descriptor.clone() };
        let mut file = OpenFile::new(path, Handle { node, mode, _descriptor: descriptor });
        file.len = len;
        file.identity = identity;
        file.is_direct = mode != Mode::Directory;
        file.is_remote = is_apart && is_file;
        self.most_open_files = self.most_open_files.max(self.open_files() + self.open_files_apart());
        Arc::new(file)
    }

    fn lock(&mut self, location: &Location, sharing: Sharing) -> io::Result<Reply> {
        let dir = self.find_dir(location)?;
        if let Some((holder, held)) = self.locks.get(&dir)
            && let Some(holder) = holder.upgrade()
        {
            let is_shared = [*held, sharing] == [Sharing::Readers; 2];
            return Ok(if is_shared { Reply::File(holder) } else { Reply::Busy });
        }
        let lock = self.hand_out(location.path(), Node::Dir(dir), Mode::Directory);
        self.locks.insert(dir, (Arc::downgrade(&lock), sharing));
        Ok(Reply::File(lock))
    }
}

fn read(file: &File, offset: usize, buffer: &mut Buffer) {
    let contents = inode(file).contents.lock();
    let bytes = contents.bytes().get(offset..).unwrap_or_default();
    buffer.truncate(bytes.len());
    let len = buffer.len();
    buffer.copy_from_slice(&bytes[..len]);
}
