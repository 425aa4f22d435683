use std::io::Read;
use std::iter;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use crc32fast::Hasher;
use ringwood::limits::{MAX_KEY, MAX_VALUE};

use super::layout::{DATABASE, END, FORMAT_VERSION, MAGIC, RECORD_BYTES, ROW_HEADER, ROWS, Row, TABLE};
use super::{DatabaseHeading, TableHeading};

const LONGEST_RECORD: usize = RECORD_BYTES + ROW_HEADER + MAX_KEY + MAX_VALUE;

pub enum Record {
    Table(TableHeading),
    Rows(Rows),
}

/// Gives only records whose checksums have matched.
pub struct Reader<R> {
    input: R,
    checksum: Hasher,
    offset: u64,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Result<(Self, DatabaseHeading)> {
        let mut reader = Self { input, checksum: Hasher::new(), offset: 0 };
        ensure!(reader.read_up_to(MAGIC.len())? == MAGIC, "It is not a Ringwood dump.");
        let version = reader.word()?;
        ensure!(
            version == FORMAT_VERSION,
            "It has format version {version}, and this release reads version {FORMAT_VERSION}."
        );
        reader.checksum.update(&[&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat());
        let (DATABASE, heading) = reader.record()? else {
            bail!("It does not begin by describing a database.")
        };
        Ok((reader, serde_json::from_slice(&heading)?))
    }

    /// `None` means that the dump is whole.
    pub fn next(&mut self) -> Result<Option<Record>> {
        match self.record()? {
            (TABLE, heading) => Ok(Some(Record::Table(serde_json::from_slice(&heading)?))),
            (ROWS, rows) => Ok(Some(Record::Rows(Rows(rows)))),
            (END, _) => {
                let end = self.offset;
                ensure!(self.read_up_to(1)?.is_empty(), "It goes on past its end, at byte {end}.");
                Ok(None)
            }
            (tag, _) => bail!("It has a record with the unknown tag {tag}."),
        }
    }

    fn record(&mut self) -> Result<(u8, Vec<u8>)> {
        let (start, tag, len) = (self.offset, self.read(1)?[0], self.word()?);
        let damaged = || format!("The record at byte {start} is damaged, or has been altered.");
        ensure!(len as usize <= LONGEST_RECORD, damaged());
        let payload = self.read(len as usize)?;
        [&[tag][..], &len.to_le_bytes(), &payload].into_iter().for_each(|part| self.checksum.update(part));
        ensure!(self.word()? == self.checksum.clone().finalize(), damaged());
        Ok((tag, payload))
    }

    fn word(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.read(4)?[..].try_into()?))
    }

    fn read(&mut self, len: usize) -> Result<Vec<u8>> {
        let bytes = self.read_up_to(len)?;
        ensure!(bytes.len() == len, "It ends too soon, after {} bytes.", self.offset);
        Ok(bytes)
    }

    /// Memory grows with what is read, and not with what a damaged length asks for.
    fn read_up_to(&mut self, len: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(len.min(2 * RECORD_BYTES));
        self.offset += self.input.by_ref().take(len as u64).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }
}

pub struct Rows(Vec<u8>);

impl Rows {
    pub fn iter(&self) -> impl Iterator<Item = Result<Row<'_>>> {
        let mut rest = &self.0[..];
        iter::from_fn(move || {
            let row = (!rest.is_empty()).then(|| take_row(&mut rest))?;
            rest = if row.is_some() { rest } else { &[] };
            Some(row.context("A row is longer than its record."))
        })
    }
}

fn take_row<'a>(rest: &mut &'a [u8]) -> Option<Row<'a>> {
    let key_len = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    let value_len = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    let micros = u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?);
    let (key, value) = (rest.split_off(..key_len as usize)?, rest.split_off(..value_len as usize)?);
    Some(Row { key, value, deadline: (micros > 0).then(|| UNIX_EPOCH + Duration::from_micros(micros)) })
}
