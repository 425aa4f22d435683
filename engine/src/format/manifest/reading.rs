//! What the bytes of a manifest say, and what is wrong with them. Opening, `verify` and `salvage` all read it here.

use super::{
    closed::{ClosedVerdict, Half, judge_halves},
    edit::StoredEdit,
    layout::{EditLogHeader, FirstDocument, HEADER_BLOCKS, Record},
    state::Manifest,
};
use crate::{
    base::Result,
    format::{Damage, Locate, document::Document, extensions, parse},
    memory::BLOCK,
};
use serde::de::DeserializeOwned;
use std::path::Path;

const FIRST_RECORD: usize = HEADER_BLOCKS * BLOCK;
const STALE_HALF: Damage = Damage("it is older than the file's other copy");

#[derive(Default)]
pub(crate) struct Reading {
    /// The exact state, or `None` if damage has left that unknown.
    pub manifest: Option<Manifest>,
    pub is_edit_log: bool,
    /// Each edit that is part of the state, with its offset.
    pub edits: Vec<(u64, StoredEdit)>,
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

/// What the start of a file shows of its form.
#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    /// A closed state that fits the file's length.
    FittingState,
    /// A header, and a first record with its salt.
    HeaderWithRecord,
    /// So many headers are intact, but none has a record.
    Headers(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Closed,
    EditLog,
}

pub(super) fn judge_form(start: Start) -> Form {
    match start {
        Start::FittingState => Form::Closed,
        Start::HeaderWithRecord | Start::Headers(HEADER_BLOCKS) => Form::EditLog,
        // One header alone may be a block that was meant for another file.
        Start::Headers(_) => Form::Closed,
    }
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
        let first = Half::at(file, 0, path)?;
        match judge_form(start_of(file, &first, path)?) {
            Form::Closed => reading.read_closed(file.len(), first, Half::at(file, file.len() / 2, path)?),
            Form::EditLog => reading.read_edit_log(file, path)?,
        }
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

    fn read_closed(&mut self, file_len: usize, first: Half, second: Half) {
        let middle = file_len / 2;
        self.manifest = match judge_halves(&first, &second) {
            ClosedVerdict::Keep => first.into_manifest(),
            ClosedVerdict::KeepFirstButSecondIsDamaged => {
                self.note_harmless(middle, second.damage());
                first.into_manifest()
            }
            ClosedVerdict::KeepSecondButFirstIsDamaged => {
                self.note_fatal(0, first.damage());
                second.into_manifest()
            }
            ClosedVerdict::KeepFirstButSecondIsStale => {
                self.note_fatal(middle, STALE_HALF);
                first.into_manifest()
            }
            ClosedVerdict::KeepSecondButFirstIsStale => {
                self.note_fatal(0, STALE_HALF);
                second.into_manifest()
            }
            ClosedVerdict::KeepFirstButLengthIsNot(expected) => {
                self.check_len(file_len, expected);
                first.into_manifest()
            }
            ClosedVerdict::Ambiguous => {
                self.note_fatal(0, Damage("its two copies are of different databases"));
                None
            }
            ClosedVerdict::Lost => {
                self.note_fatal(0, first.damage());
                self.note_fatal(middle, second.damage());
                None
            }
        };
    }

    fn read_edit_log(&mut self, file: &[u8], path: &Path) -> Result<()> {
        let headers = headers(file, path)?;
        self.is_edit_log = true;
        let own = headers.iter().flatten().filter(|header| is_of_file(header, file));
        let Some(&latest) = own.max_by_key(|header| header.durable_len) else {
            self.note_fatal(FIRST_RECORD.min(file.len()), Damage::CHECKSUM);
            return Ok(());
        };
        for (block, header) in headers.into_iter().enumerate() {
            match header {
                Ok(header) if header.salt == latest.salt => {}
                Ok(_) => self.note_harmless(block * BLOCK, Damage::FOREIGN_DOCUMENT),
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
                Some(manifest) => parse_record(&record, path)?.and_then(|edit: StoredEdit| {
                    self.edits.push((start as u64, edit.clone()));
                    edit.apply_to(manifest)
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

fn start_of(file: &[u8], first: &Half, path: &Path) -> Result<Start> {
    // The second block of a long state holds keys, which could look like a header.
    if matches!(first, Half::Fits(_)) {
        return Ok(Start::FittingState);
    }
    let intact: Vec<EditLogHeader> = headers(file, path)?.into_iter().flatten().collect();
    if intact.iter().any(|header| is_of_file(header, file)) {
        return Ok(Start::HeaderWithRecord);
    }
    Ok(Start::Headers(intact.len()))
}

fn headers(file: &[u8], path: &Path) -> Result<[Result<EditLogHeader, Damage>; HEADER_BLOCKS]> {
    Ok([header_at(file, 0, path)?, header_at(file, BLOCK, path)?])
}

fn header_at(file: &[u8], offset: usize, path: &Path) -> Result<Result<EditLogHeader, Damage>> {
    let block = file.get(offset..file.len().min(offset + BLOCK)).unwrap_or_default();
    Ok(FirstDocument::try_decode(block, path)?.and_then(|document| match document {
        FirstDocument::EditLog(header) => Ok(header),
        FirstDocument::Closed(_) => Err(Damage::FOREIGN_DOCUMENT),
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
