//! What the bytes of a manifest say, and what is wrong with them. Opening, `verify` and `salvage` all read it here.

use super::{
    layout::{EditLogHeader, FirstDocument, HEADER_BLOCKS, Record, half_len},
    state::{Manifest, ManifestEdit},
};
use crate::{
    base::Result,
    format::{
        Damage, Locate,
        document::{self, Document},
        extensions, parse,
    },
    memory::BLOCK,
};
use serde::de::DeserializeOwned;
use std::path::Path;

const FIRST_RECORD: usize = HEADER_BLOCKS * BLOCK;
const FOREIGN_DOCUMENT: Damage = Damage("it was meant for another file");

#[derive(Default)]
pub(crate) struct Reading {
    /// The exact state, or `None` if damage has left that unknown.
    pub manifest: Option<Manifest>,
    pub is_edit_log: bool,
    /// Each edit that is part of the state, with its offset.
    pub edits: Vec<(u64, ManifestEdit)>,
    pub flaws: Vec<Flaw>,
}

/// Damage at one place in the file.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub offset: u64,
    pub damage: Damage,
    /// Opening does without a second copy, and without one header, which a power cut may tear.
    stops_opening: bool,
}

/// Which copies of a record are intact.
#[derive(Clone, Copy, Debug)]
pub(super) enum Intact {
    Both,
    OnlyFirst,
    OnlySecond,
    Neither,
}

/// What becomes of the record at some place in an edit log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    KeepButFirstIsDamaged,
    KeepButSecondIsDamaged,
    /// The edits end here: nothing was written, or a crash tore it.
    End,
    /// The state is unknown.
    Lost,
}

/// Past the length that a header gives as durable, a record that is intact counts, since it may be the
/// header that was lost. One that is not intact there is no damage, since its write may have been torn.
pub(super) fn judge(intact: Intact, is_known_durable: bool) -> Verdict {
    match (intact, is_known_durable) {
        (Intact::Neither, true) => Verdict::Lost,
        (Intact::Neither, false) => Verdict::End,
        (Intact::OnlySecond, true) => Verdict::KeepButFirstIsDamaged,
        (Intact::OnlyFirst, true) => Verdict::KeepButSecondIsDamaged,
        (Intact::Both, _) | (_, false) => Verdict::Keep,
    }
}

impl Reading {
    /// Reads the whole file at `path`. The error is a format that this release cannot read.
    pub fn of(file: &[u8], path: &Path) -> Result<Self> {
        let mut reading = Self::default();
        let first = FirstDocument::try_decode(file, path)?.and_then(closed_state);
        let is_closed = first.as_ref().is_ok_and(|manifest| closed_len(file, manifest) == file.len());
        if !is_closed {
            let headers = [header_at(file, 0, path)?, header_at(file, BLOCK, path)?];
            // In a closed file, a block that looks like a header may have been meant for another file.
            let has_records = headers.iter().flatten().any(|header| is_of_file(header, file));
            if has_records || headers.iter().all(Result::is_ok) {
                reading.read_edit_log(file, path, headers)?;
                return Ok(reading);
            }
        }
        reading.read_closed(file, path, first)?;
        Ok(reading)
    }

    /// The state, unless the file has damage that an opening must report.
    pub fn for_opening(self, path: &Path) -> Result<Manifest> {
        match self.flaws.iter().find(|flaw| flaw.stops_opening) {
            Some(flaw) => Err(flaw.damage).at(path, flaw.offset),
            None => self.manifest.ok_or(Damage::MALFORMED).at(path, 0),
        }
    }

    fn note_fatal(&mut self, offset: usize, damage: Damage) {
        self.flaws.push(Flaw { offset: offset as u64, damage, stops_opening: true });
    }

    fn note_harmless(&mut self, offset: usize, damage: Damage) {
        self.flaws.push(Flaw { offset: offset as u64, damage, stops_opening: false });
    }

    fn check_len(&mut self, found: usize, expected: usize) {
        if found < expected {
            self.note_fatal(found, Damage::CUT_SHORT);
        } else if found > expected {
            self.note_fatal(expected, Damage::TOO_LONG);
        }
    }

    fn read_closed(&mut self, file: &[u8], path: &Path, first: Result<Manifest, Damage>) -> Result<()> {
        let (first_half, second_half) = file.split_at(file.len() / 2);
        let is_whole = |copy: &[u8], manifest: &Manifest| closed_len(copy, manifest) == file.len();
        if first.as_ref().is_ok_and(|manifest| is_whole(file, manifest)) {
            if !second_half.starts_with(&first_half[..document::stored_len(file).unwrap_or_default()]) {
                self.note_harmless(first_half.len(), Damage::CHECKSUM);
            }
            self.manifest = first.ok();
            return Ok(());
        }
        let second = FirstDocument::try_decode(second_half, path)?.and_then(closed_state);
        match (first, second) {
            (first, Ok(second)) if is_whole(second_half, &second) => {
                self.note_fatal(0, first.err().unwrap_or(FOREIGN_DOCUMENT));
                self.manifest = Some(second);
            }
            (Ok(first), _) => {
                self.check_len(file.len(), closed_len(file, &first));
                self.manifest = Some(first);
            }
            (Err(damage), second) => {
                self.note_fatal(0, damage);
                self.note_fatal(first_half.len(), second.err().unwrap_or(FOREIGN_DOCUMENT));
            }
        }
        Ok(())
    }

    fn read_edit_log(
        &mut self,
        file: &[u8],
        path: &Path,
        headers: [Result<EditLogHeader, Damage>; HEADER_BLOCKS],
    ) -> Result<()> {
        self.is_edit_log = true;
        let own = headers.iter().flatten().filter(|header| is_of_file(header, file));
        let Some(&latest) = own.max_by_key(|header| header.durable_len) else {
            self.note_fatal(FIRST_RECORD.min(file.len()), Damage::CHECKSUM);
            return Ok(());
        };
        for (block, header) in headers.into_iter().enumerate() {
            match header {
                Ok(header) if header.salt == latest.salt => {}
                Ok(_) => self.note_harmless(block * BLOCK, FOREIGN_DOCUMENT),
                Err(damage) => self.note_harmless(block * BLOCK, damage),
            }
        }
        self.check_len(file.len(), latest.file_len);
        self.manifest = self.replay(file, path, latest)?;
        Ok(())
    }

    /// Applies each edit to the state that is the first record.
    fn replay(&mut self, file: &[u8], path: &Path, header: EditLogHeader) -> Result<Option<Manifest>> {
        let (mut state, mut start) = (None::<Manifest>, FIRST_RECORD);
        loop {
            let (intact, record) = find_record(file, &header, start);
            let copy_len = record.as_ref().map_or(0, Record::copy_len);
            match judge(intact, start < header.durable_len) {
                Verdict::Keep | Verdict::End => {}
                Verdict::KeepButFirstIsDamaged => self.note_fatal(start, Damage::CHECKSUM),
                Verdict::KeepButSecondIsDamaged => self.note_harmless(start + copy_len, Damage::CHECKSUM),
                Verdict::Lost => {
                    self.note_fatal(
                        start,
                        Damage("a record that was durable no longer matches its checksum"),
                    );
                    return Ok(None);
                }
            }
            let Some(record) = record else { return Ok(state) };
            let applied = match &mut state {
                None => parse_record(&record, path)?.map(|manifest| state = Some(manifest)),
                Some(manifest) => parse_record(&record, path)?.and_then(|edit: ManifestEdit| {
                    self.edits.push((start as u64, edit.clone()));
                    manifest.apply(edit)
                }),
            };
            if let Err(damage) = applied {
                self.note_fatal(start, damage);
                return Ok(None);
            }
            start += record.stored_len();
        }
    }
}

/// How long a closed file must be that begins with the document of `manifest`.
fn closed_len(file: &[u8], manifest: &Manifest) -> usize {
    2 * half_len(document::stored_len(file).unwrap_or_default(), manifest.format_version)
}

fn closed_state(document: FirstDocument<'_>) -> Result<Manifest, Damage> {
    match document {
        FirstDocument::Closed(manifest) => Ok(manifest.into_owned()),
        FirstDocument::EditLog(_) => Err(Damage("the records that this header is for are missing")),
    }
}

fn header_at(file: &[u8], offset: usize, path: &Path) -> Result<Result<EditLogHeader, Damage>> {
    let block = file.get(offset..file.len().min(offset + BLOCK)).unwrap_or_default();
    Ok(FirstDocument::try_decode(block, path)?.and_then(|document| match document {
        FirstDocument::EditLog(header) => Ok(header),
        FirstDocument::Closed(_) => Err(FOREIGN_DOCUMENT),
    }))
}

/// Whether the file's first record has the header's salt.
fn is_of_file(header: &EditLogHeader, file: &[u8]) -> bool {
    find_record(file, header, FIRST_RECORD).1.is_some()
}

/// The record at `start`, from whichever copy is intact.
fn find_record<'a>(file: &'a [u8], header: &EditLogHeader, start: usize) -> (Intact, Option<Record<'a>>) {
    let second_copy = |copy_len| Record::second_copy(file, header.salt, start, copy_len);
    if let Some(first) = Record::first_copy(file, header.salt, start) {
        let intact = if second_copy(first.copy_len()).is_some() { Intact::Both } else { Intact::OnlyFirst };
        return (intact, Some(first));
    }
    // The first copy's length cannot be trusted, so the second may begin at any later block.
    match (BLOCK..file.len().saturating_sub(start)).step_by(BLOCK).find_map(second_copy) {
        Some(second) => (Intact::OnlySecond, Some(second)),
        None => (Intact::Neither, None),
    }
}

fn parse_record<T: DeserializeOwned>(record: &Record<'_>, path: &Path) -> Result<Result<T, Damage>> {
    Ok(extensions::skip(&record.body, path)?.and_then(parse))
}
