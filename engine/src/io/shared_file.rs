//! Reaching files by way of the runtime's set of open ones.

use super::{File, FileId, FileKey, Identity, Lane, Location, Mode, open_files::LentPlace};
use crate::base::{ProcessId, Result};

/// A file that a database writes to for long, and that need not stay open meanwhile.
pub(crate) struct SharedFile {
    pub location: Location,
    identity: Identity,
    /// Where an identity holds only while its file is open.
    _kept_open: Option<File>,
    key: FileKey,
    held: Option<(File, LentPlace)>,
    lane: Lane,
    process: ProcessId,
}

impl Lane {
    pub fn file_key(&self, file: FileId, mode: Mode) -> FileKey {
        FileKey { tenant: self.tenant_id(), file, mode }
    }

    /// Opens a file unless the set has it.
    pub async fn open_shared(&self, location: impl FnOnce() -> Location, key: FileKey) -> Result<File> {
        if let Some(file) = self.open_files().get(key) {
            return Ok(file);
        }
        let location = location();
        let file = self.open(&location, key.mode).await?;
        self.keep_open(&location, key, &file);
        Ok(file)
    }

    fn keep_open(&self, location: &Location, key: FileKey, file: &File) {
        self.open_files().add(key, file, || !location.is_released());
    }
}

impl SharedFile {
    /// Takes over a file that has been opened in `mode`.
    pub fn new(lane: &Lane, location: Location, mode: Mode, file: &File) -> Self {
        let shared = Self::closed(lane, location, mode, file);
        lane.keep_open(&shared.location, shared.key, file);
        shared
    }

    /// The same file as `file`, which is opened in `mode` when it is first used.
    pub fn closed(lane: &Lane, location: Location, mode: Mode, file: &File) -> Self {
        let key = lane.file_key(lane.open_files().new_id(), mode);
        Self {
            location,
            identity: file.identity,
            _kept_open: file.identity.created.is_none().then(|| file.clone()),
            key,
            held: None,
            lane: lane.clone(),
            process: ProcessId::current(),
        }
    }

    /// Fails if the file has been deleted, or if another has taken its name.
    pub async fn get(&self, lane: &Lane) -> Result<File> {
        let held = self.held.as_ref().map(|(file, _)| file.clone());
        match held.or_else(|| lane.open_files().get(self.key)) {
            Some(file) => Ok(file),
            None => Box::pin(self.reopen(lane)).await,
        }
    }

    async fn reopen(&self, lane: &Lane) -> Result<File> {
        let opened = lane.open(&self.location, self.key.mode).await;
        match opened {
            Ok(file) if file.identity.is_same_as(self.identity) => {
                lane.keep_open(&self.location, self.key, &file);
                Ok(file)
            }
            Ok(_) => Err(self.location.lost("replaced")),
            Err(error) => self.check_present(lane).await.and(Err(error)),
        }
    }

    pub async fn check_present(&self, lane: &Lane) -> Result<()> {
        lane.check_present(&self.location, Some(self.identity)).await
    }

    pub fn device(&self) -> u64 {
        self.identity.device
    }

    pub fn is(&self, file: &File) -> bool {
        file.identity.is_same_as(self.identity)
    }

    /// Keeps it open until it is [closed](Self::close), if it is open now and the set has a place to lend.
    pub fn hold(&mut self) {
        let files = self.lane.open_files();
        if self.held.is_none()
            && let Some(file) = files.get(self.key)
            && let Some(place) = files.lend_place()
        {
            files.remove(self.key);
            self.held = Some((file, place));
        }
    }

    /// It can still be used afterwards.
    pub fn close(&mut self) {
        self.held = None;
        self.lane.open_files().remove(self.key);
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        if self.process.is_current() {
            self.close();
        } else {
            // A forked child must take no lock.
            std::mem::forget(self.held.take());
        }
    }
}
