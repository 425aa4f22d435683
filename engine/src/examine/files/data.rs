//! Runs and blob files, read from front to back by their envelopes' labels and with no index.

use super::Reader;
use crate::{
    base::{Key, Result},
    examine::survey::Survey,
    format::{
        Damage, block,
        document::{DataHeader, Document},
        envelope::{self, Content, Envelope, Label},
        manifest::NamedFile,
        tail::Tail,
    },
    memory::BLOCK,
};
use std::{
    ops::Range,
    path::{Path, PathBuf},
};

/// A run or a blob file.
#[derive(Clone)]
pub(in crate::examine) struct DataFile {
    pub path: PathBuf,
    pub header: DataHeader,
    /// What the manifest says of it, if there is one.
    pub named: Option<NamedFile>,
}

impl DataFile {
    pub fn named(dir: &Path, named: NamedFile) -> Self {
        Self { path: dir.join(named.kind.name(named.header.file)), header: named.header, named: Some(named) }
    }

    /// What a file says of itself. Without its header, no checksum in it can be checked.
    pub fn alone(survey: &Survey, path: &Path) -> Result<Option<Self>> {
        let header = Reader::open(survey, path, 0)?.document(0..BLOCK as u64)?;
        Ok(header.map(|header| Self { path: path.into(), header, named: None }))
    }

    pub fn pieces<'a>(&self, survey: &'a Survey, read_ahead: u64) -> Result<Pieces<'a>> {
        let mut reader = Reader::open(survey, &self.path, read_ahead)?;
        let start_of_file = reader.bytes(0..BLOCK as u64)?;
        let offset = self.header.end_in(start_of_file);
        let end = self.named.map(|named| named.envelopes(start_of_file).end);
        Ok(Pieces { reader, header: self.header, offset, end })
    }
}

/// An envelope, or the damaged bytes up to the next one.
pub(in crate::examine) struct Piece {
    pub extent: Range<u64>,
    /// Known if the label is intact.
    pub content: Option<Content>,
    /// Known if all of it is.
    pub plain: Option<Vec<u8>>,
}

pub(in crate::examine) struct Pieces<'a> {
    pub reader: Reader<'a>,
    /// Where the next piece begins.
    pub offset: u64,
    header: DataHeader,
    /// Where the envelopes end, if the manifest says.
    pub end: Option<u64>,
}

impl Pieces<'_> {
    pub fn next(&mut self) -> Result<Option<Piece>> {
        let (start, len) = (self.offset, self.reader.len);
        if self.is_end(start)? {
            return Ok(None);
        }
        let label = self.label_at(start)?;
        let plain = match label {
            Some(label) => {
                self.offset += label.stored_len() as u64;
                let bytes = self.reader.bytes(start..self.offset)?;
                Envelope::check(bytes, self.header.place(start)).and_then(|envelope| envelope.to_vec())
            }
            None => {
                self.offset = self.search_from(start + 1)?;
                Err(Damage::CHECKSUM)
            }
        };
        let is_cut = label.map_or(start + envelope::HEADER as u64, |_| self.offset) > len;
        let plain = if is_cut {
            self.reader.accept(len, Err(Damage::CUT_SHORT))
        } else {
            self.reader.accept(start, plain)
        };
        Ok(Some(Piece { extent: start..self.offset, content: label.map(|label| label.content), plain }))
    }

    /// The rows of a piece that should be the block after the key `last`, which moves to its end.
    pub fn rows_of(&self, piece: Piece, last: &mut Key) -> Option<Vec<u8>> {
        let (rows, is_block) = (piece.plain?, piece.content == Some(Content::Rows));
        let checked = if is_block { block::check_rows(&rows, last) } else { Err(Damage::MALFORMED) };
        self.reader.accept(piece.extent.start, checked).map(|()| rows)
    }

    /// The tail of a run whose envelopes end at `offset`.
    pub fn tail_at(&mut self, offset: u64) -> Result<Option<Tail>> {
        let tail: Option<Tail> = self.reader.document(offset..u64::MAX)?;
        let is_own = |tail: &Tail| tail.header == self.header && tail.is_sound(offset);
        let check = |tail| Some(tail).filter(is_own).ok_or(Damage("the tail is not this run's"));
        Ok(tail.and_then(|tail| self.reader.accept(offset, check(tail))))
    }

    fn label_at(&mut self, offset: u64) -> Result<Option<Label>> {
        let bytes = self.reader.bytes(offset..offset + envelope::HEADER as u64)?;
        Ok(Label::read(bytes, self.header.place(offset)))
    }

    /// Where the next envelope begins, or else where they end.
    fn search_from(&mut self, start: u64) -> Result<u64> {
        for offset in start..self.reader.len {
            if self.is_end(offset)? || self.label_at(offset)?.is_some() {
                return Ok(offset);
            }
        }
        Ok(self.end.unwrap_or(self.reader.len).max(start))
    }

    /// With no manifest to say, the envelopes end at a run's tail or at the zeros that fill the last block.
    fn is_end(&mut self, offset: u64) -> Result<bool> {
        if let Some(end) = self.end {
            return Ok(offset >= end);
        }
        let rest = self.reader.bytes(offset..offset + BLOCK as u64)?;
        if rest.starts_with(Tail::MAGIC) {
            let tail = self.reader.try_document::<Tail>(offset..u64::MAX)?;
            return Ok(tail.is_ok_and(|tail| tail.header == self.header));
        }
        Ok(rest.len() < BLOCK && rest.iter().all(|&byte| byte == 0))
    }
}
