//! The owner of an open database's manifest.

use super::room::{Demand, Room};
use crate::{
    base::{Error, ErrorKind, Result},
    format::{
        Origin,
        document::FORMAT_VERSION,
        manifest::{
            EditLogHeader, HEADER_BLOCKS, Manifest, ManifestEdit, ManifestHead, Reading, Record, StoredEdit,
            closed_file, closed_file_len,
        },
        names::MANIFEST,
    },
    io::{File, Lane, Location, Mode, PADDING_STEP, Padding, SharedFile},
    memory::{BLOCK, Buffer},
};
use serde::Serialize;
use std::time::Duration;

/// How long a dead process's last write is given to reach the file.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// Only a file that this opening wrote is appended to. One that it found may have other names.
pub(crate) struct ManifestFile {
    file: SharedFile,
    /// `None` if the file takes no edits.
    edit_log: Option<EditLog>,
    /// Of the file as it was found, if it is an edit log that an earlier opening left.
    abandoned_checksum: Option<u32>,
    /// At least the serialized length of the version in the file.
    version_len: usize,
}

/// How far an edit log has been filled.
struct EditLog {
    /// The latest.
    header: EditLogHeader,
    /// The block with the older header.
    next_header_block: usize,
    /// The bytes of its edits.
    used: usize,
    /// That of the state after them.
    head: ManifestHead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub(crate) enum Appended {
    Yes,
    /// Nothing was written. The manifest has to be rewritten, with the edit applied.
    NoRoom,
}

impl ManifestFile {
    /// Reads the manifest in `dir`, if there is one, and makes what it says durable. It changes nothing.
    pub async fn open(lane: &Lane, dir: &Location) -> Result<Option<(Self, Manifest)>> {
        let path = dir.join(MANIFEST);
        let Some(file) = lane.try_open(&path, Mode::Read).await? else { return Ok(None) };
        let mut reading = read(lane, &file).await?;
        let mut abandoned_checksum = None;
        if reading.is_edit_log {
            // Its writer may have died in an append.
            let bytes = read_durably(lane, &file).await?;
            reading = Reading::of(&bytes, &file.path)?;
            abandoned_checksum = Some(crc32fast::hash(&bytes));
        }
        // Or between a rename and its sync.
        lane.sync_dir(dir).await?;
        for flaw in &reading.flaws {
            tracing::warn!(file = %path.display(), offset = flaw.offset, "found damage: {}", flaw.damage.0);
        }
        let manifest = reading.for_opening(path.path())?;
        let version_len = serialized_len(&manifest.version);
        let file = SharedFile::new(lane, path, Mode::Read, &file);
        Ok(Some((Self { file, edit_log: None, abandoned_checksum, version_len }, manifest)))
    }

    /// Whether the file is an edit log that an earlier opening left. If that was killed, its last append may be
    /// torn, or may still reach the disk. So rewrite the file before deleting others that it does not name.
    pub fn is_abandoned_edit_log(&self) -> bool {
        self.abandoned_checksum.is_some()
    }

    /// For a disk with no room to rewrite an abandoned edit log: waits for any late append, and says whether the
    /// file then durably says what it did at opening.
    pub async fn has_settled(&self, lane: &Lane) -> Result<bool> {
        let Some(found) = self.abandoned_checksum else { return Ok(false) };
        lane.sleep_until(lane.now() + SETTLING_TIME).await;
        let file = self.file.get(lane).await?;
        Ok(crc32fast::hash(&read_durably(lane, &file).await?) == found)
    }

    pub fn device(&self) -> u64 {
        self.file.device()
    }

    /// Whether this opening has left room for edits in it.
    pub fn takes_edits(&self) -> bool {
        self.edit_log.is_some()
    }

    /// Durably adds an edit, which needs no disk space unless the filesystem copies on write. After an error that
    /// may pass, nothing was written. After any other, the edit may or may not count.
    pub async fn append(&mut self, lane: &Lane, edit: &ManifestEdit) -> Result<Appended> {
        let Some(log) = &self.edit_log else { return Ok(Appended::NoRoom) };
        let record = Record::new(&StoredEdit::new(edit.clone(), &log.head));
        let start = log.header.durable_len;
        let header = EditLogHeader { durable_len: start + record.stored_len(), ..log.header };
        if header.durable_len > header.file_len {
            return Ok(Appended::NoRoom);
        }
        let file = &self.file.get(lane).await?;
        let mut record_bytes = lane.buffer(record.stored_len())?;
        record.encode(header.salt, start, &mut record_bytes);
        let mut header_bytes = lane.buffer(BLOCK)?;
        header_bytes.copy_from_slice(&header.to_block());
        let header_offset = log.next_header_block * BLOCK;
        let appended = EditLog {
            header,
            next_header_block: (log.next_header_block + 1) % HEADER_BLOCKS,
            used: log.used + record.stored_len(),
            head: edit.head.clone(),
        };

        // If a write fails, or this future is dropped, what the file holds is unknown.
        self.edit_log = None;
        lane.write(file, start as u64, record_bytes).await.map_err(lasting)?;
        lane.write(file, header_offset as u64, header_bytes).await.map_err(lasting)?;
        self.edit_log = Some(appended);
        self.version_len += serialized_len(&edit.version);
        Ok(Appended::Yes)
    }

    /// Durably replaces the file with one of the latest format version. After an error that may pass,
    /// the old file is certain and can still be appended to.
    pub async fn rewrite(&mut self, lane: &Lane, manifest: &Manifest, room: Room) -> Result<()> {
        let path = self.file.location.clone();
        let (file, header) = match room {
            Room::None => (replace(lane, &path, &closed_file(manifest, FORMAT_VERSION), 0).await?, None),
            Room::ForEdits => {
                let used = self.edit_log.as_ref().map_or(0, |log| log.used);
                let (header, bytes) = new_edit_log(manifest, Origin(lane.platform().random()?), used);
                (replace(lane, &path, &bytes, header.file_len).await?, Some(header))
            }
        };
        self.file = SharedFile::closed(lane, path, Mode::Read, &file);
        drop(file);
        self.edit_log = None;
        self.abandoned_checksum = None;
        self.version_len = serialized_len(&manifest.version);
        match header {
            Some(header) => self.reopen_for_edits(lane, header, &manifest.head).await,
            None => Ok(()),
        }
    }

    async fn reopen_for_edits(
        &mut self,
        lane: &Lane,
        header: EditLogHeader,
        head: &ManifestHead,
    ) -> Result<()> {
        match lane.try_open(&self.file.location, Mode::WriteThrough).await {
            Ok(Some(file)) if self.file.is(&file) => {
                self.file = SharedFile::new(lane, self.file.location.clone(), Mode::WriteThrough, &file);
                self.edit_log = Some(EditLog { header, next_header_block: 0, used: 0, head: head.clone() });
                Ok(())
            }
            // The rewrite is done, and the next change will make another.
            Err(error) if error.may_pass() => Ok(()),
            Err(error) => Err(error),
            Ok(_) => self.check_present(lane).await,
        }
    }

    /// At least the length of the file that a rewrite with no room would make, once `edit` is applied.
    pub fn size_after(&self, edit: &ManifestEdit) -> u64 {
        // A change is never shorter than what it adds to a version.
        closed_file_len(self.version_len + serialized_len(&edit.head) + serialized_len(&edit.version)) as u64
    }

    /// Fails if the file has been deleted, or another has taken its name.
    pub async fn check_present(&self, lane: &Lane) -> Result<()> {
        self.file.check_present(lane).await
    }
}

/// Durably writes a closed file, in the manifest's own format version, in a directory that no opening is changing.
pub(crate) async fn write_manifest(lane: &Lane, dir: &Location, manifest: &Manifest) -> Result<()> {
    replace(lane, &dir.join(MANIFEST), &closed_file(manifest, manifest.format_version), 0).await.map(drop)
}

/// What the manifest in `dir` says, which may not be durable.
pub(crate) async fn read_manifest(lane: &Lane, dir: &Location) -> Result<Option<Manifest>> {
    let Some(file) = lane.try_open(&dir.join(MANIFEST), Mode::Read).await? else { return Ok(None) };
    read(lane, &file).await?.for_opening(&file.path).map(Some)
}

async fn read(lane: &Lane, file: &File) -> Result<Reading> {
    let (_, bytes) = lane.read(file, 0..file.len).await?;
    Reading::of(&bytes, &file.path)
}

/// After a sync, a read shows what the device holds.
async fn read_durably(lane: &Lane, file: &File) -> Result<Buffer> {
    lane.sync(file).await?;
    lane.read(file, 0..file.len).await.map(|(_, bytes)| bytes)
}

async fn replace(lane: &Lane, path: &Location, bytes: &[u8], len: usize) -> Result<File> {
    lane.replace(
        &path.with_extension("new"),
        path,
        bytes,
        Padding::Written { len: len as u64, step: PADDING_STEP },
    )
    .await
}

/// The header of an edit log that begins with `manifest`, and its bytes up to its room.
fn new_edit_log(manifest: &Manifest, salt: Origin, used_before: usize) -> (EditLogHeader, Vec<u8>) {
    let (state, start) = (Record::new(manifest), HEADER_BLOCKS * BLOCK);
    let durable_len = start + state.stored_len();
    let demand =
        Demand { state: state.stored_len(), edits: used_before, files: manifest.version.file_bytes() };
    let file_len = durable_len + demand.room();
    let header = EditLogHeader { salt, file_len, durable_len };
    let mut bytes = header.to_block().repeat(HEADER_BLOCKS);
    bytes.resize(durable_len, 0);
    state.encode(salt, start, &mut bytes[start..]);
    (header, bytes)
}

fn serialized_len(structure: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(structure, postcard::ser_flavors::Size::default())
        .expect("a manifest holds only types that serialize")
}

/// A write that was refused room may have stored a whole copy of its record, so it must not invite a retry.
fn lasting(error: Error) -> Error {
    Error::new(ErrorKind::Io, error.to_string())
}
