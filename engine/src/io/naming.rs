//! A lane's requests that find files and directories by name.

use super::{File, Identity, Lane, Location, Mode, Reply, Request, Sharing, Status};
use crate::{
    base::{Error, ErrorKind, Result},
    memory::Buffer,
};

/// How many zeros are written at a time, unless commits would have to wait for them.
pub(crate) const PADDING_STEP: usize = 256 << 10;

/// The zeros that follow a new file's contents, up to this length.
#[derive(Clone, Copy)]
pub(crate) enum Padding {
    None,
    /// Overwriting them later changes no metadata, so a synced write needs no commit of the journal.
    /// They are written `step` bytes at a time.
    Written {
        len: u64,
        step: usize,
    },
    /// They cost the device nothing now, but the first write to each block changes metadata.
    Allocated(u64),
}

impl Lane {
    pub async fn try_open(&self, path: &Location, mode: Mode) -> Result<Option<File>> {
        self.start_opening(|| Request::Open { path: path.clone(), mode }).await.map(Reply::into_file)
    }

    /// Opens a file that the database cannot do without.
    pub async fn open(&self, path: &Location, mode: Mode) -> Result<File> {
        self.try_open(path, mode).await?.ok_or_else(|| Error::missing(path.path()))
    }

    /// Opens a directory, if it exists, so that its files are reached from it whatever becomes of its path.
    pub async fn anchor(&self, dir: &Location) -> Result<Option<Location>> {
        Ok(self.try_open(dir, Mode::Anchor).await?.map(|opened| dir.anchored_at(opened)))
    }

    pub async fn lock(&self, dir: &Location, sharing: Sharing) -> Result<Option<File>> {
        self.start_opening(|| Request::Lock { dir: dir.clone(), sharing }).await.map(Reply::into_file)
    }

    pub async fn inspect(&self, path: &Location) -> Result<Option<Status>> {
        let reply = self.start(Request::Inspect { path: path.clone() }).await?;
        Ok(if let Reply::Status(status) = reply { Some(status) } else { None })
    }

    /// Fails if a file has been deleted, or if `opened` is given and another file has taken its name.
    /// A lookup that fails shows neither.
    pub async fn check_present(&self, path: &Location, opened: Option<Identity>) -> Result<()> {
        match self.inspect(path).await {
            Ok(None) => Err(path.lost("deleted")),
            Ok(Some(found)) if opened.is_some_and(|opened| !opened.is_same_as(found.identity)) => {
                Err(path.lost("replaced"))
            }
            _ => Ok(()),
        }
    }

    pub async fn read_file(&self, path: &Location) -> Result<Option<Buffer>> {
        match self.try_open(path, Mode::Read).await? {
            Some(file) => Ok(Some(self.read(&file, 0..file.len).await?.1)),
            None => Ok(None),
        }
    }

    /// Durably puts a file of `bytes` and zeros at `path`, by way of `temp`: a crash leaves the old file
    /// or the new one. After an error that may pass, the old one is certain.
    pub async fn replace(
        &self,
        temp: &Location,
        path: &Location,
        bytes: &[u8],
        padding: Padding,
    ) -> Result<File> {
        let _permit = self.permit_file_change().await;
        let replaced = async {
            // One that a crash left may have other names, so it is not written over.
            self.remove(temp).await?;
            let file = self.create_with_permit(temp, bytes, padding).await?;
            self.sync(&file).await?;
            self.rename_with_permit(temp, path).await.map(|()| file)
        };
        let replaced = replaced.await;
        if replaced.is_err() {
            let _ = self.remove(temp).await;
        }
        replaced
    }

    /// Makes a file of `bytes` and zeros under a free name. Neither the file nor its name is durable.
    pub async fn create(&self, path: &Location, bytes: &[u8], padding: Padding) -> Result<File> {
        let _permit = self.permit_file_change().await;
        self.create_with_permit(path, bytes, padding).await
    }

    async fn create_with_permit(&self, path: &Location, bytes: &[u8], padding: Padding) -> Result<File> {
        let file = self.open(path, Mode::Create).await?;
        let (written_len, step) = match padding {
            Padding::None => (0, PADDING_STEP),
            Padding::Allocated(len) if self.allocate(&file, len).await? => (0, PADDING_STEP),
            Padding::Allocated(len) => (len, PADDING_STEP),
            Padding::Written { len, step } => (len, step),
        };
        self.write_padded(&file, bytes, written_len, step).await.map(|()| file)
    }

    async fn allocate(&self, file: &File, len: u64) -> Result<bool> {
        Ok(matches!(self.start(Request::Allocate { file: file.clone(), len }).await?, Reply::Done))
    }

    pub async fn sync_dir(&self, dir: &Location) -> Result<()> {
        let _permit = self.permit_file_change().await;
        self.sync_open_dir(self.try_open(dir, Mode::Directory).await?).await
    }

    /// A failure never invites a retry, because what a failed sync dropped is unknown.
    pub async fn sync_open_dir(&self, dir: Option<File>) -> Result<()> {
        let Some(dir) = dir else { return Ok(()) };
        let synced = self.start(Request::SyncDir { dir }).await;
        synced.map(drop).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
    }

    pub async fn sync_filesystem(&self, dir: &Location) -> Result<()> {
        self.start(Request::SyncFilesystem { dir: dir.clone() }).await.map(drop)
    }

    pub async fn create_dir(&self, dir: &Location) -> Result<()> {
        self.start(Request::CreateDir { dir: dir.clone() }).await.map(drop)
    }

    pub async fn restrict(&self, dir: &Location) -> Result<()> {
        self.start(Request::Restrict { dir: dir.clone() }).await.map(drop)
    }

    /// Renames within one directory, durably.
    pub async fn rename(&self, from: &Location, to: &Location) -> Result<()> {
        let _permit = self.permit_file_change().await;
        self.rename_with_permit(from, to).await
    }

    async fn rename_with_permit(&self, from: &Location, to: &Location) -> Result<()> {
        // Opening can fail for want of descriptors, which must not happen once the name has changed.
        let dir = self.try_open(&to.parent(), Mode::Directory).await?;
        self.start(Request::Rename { from: from.clone(), to: to.clone() }).await?;
        self.sync_open_dir(dir).await
    }

    /// Gives a file a second name, and says whether the filesystem could.
    pub async fn link(&self, from: &Location, to: &Location) -> Result<bool> {
        let reply = self.start(Request::Link { from: from.clone(), to: to.clone() }).await?;
        Ok(matches!(reply, Reply::Done))
    }

    pub async fn remove(&self, path: &Location) -> Result<()> {
        self.start(Request::Remove { path: path.clone() }).await.map(drop)
    }

    pub async fn list(&self, dir: &Location) -> Result<Option<Vec<String>>> {
        let reply = self.start(Request::List { dir: dir.clone() }).await?;
        Ok(if let Reply::Names(names) = reply { Some(names) } else { None })
    }

    pub async fn free_space(&self, dir: &Location) -> Result<u64> {
        let reply = self.start(Request::FreeSpace { dir: dir.clone() }).await?;
        Ok(if let Reply::Bytes(bytes) = reply { bytes } else { u64::MAX })
    }
}

impl Reply {
    fn into_file(self) -> Option<File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }
}
