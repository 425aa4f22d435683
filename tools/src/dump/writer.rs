use std::io::{self, Write};
use std::mem;
use std::time::UNIX_EPOCH;

use crc32fast::Hasher;
use serde::Serialize;

use super::layout::{DATABASE, END, FORMAT_VERSION, MAGIC, RECORD_BYTES, ROWS, Row, TABLE};
use super::{DatabaseHeading, TableHeading};

pub struct Writer<W> {
    out: W,
    checksum: Hasher,
    rows: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, database: &DatabaseHeading) -> io::Result<Self> {
        let mut writer = Self { out, checksum: Hasher::new(), rows: Vec::new() };
        writer.write(&[MAGIC, &FORMAT_VERSION.to_le_bytes()])?;
        writer.heading(DATABASE, database).map(|()| writer)
    }

    pub fn table(&mut self, table: &TableHeading) -> io::Result<()> {
        self.end_rows()?;
        self.heading(TABLE, table)
    }

    pub fn row(&mut self, Row { key, value, deadline }: Row<'_>) -> io::Result<()> {
        // The engine's deadlines are whole microseconds that fit, and a live row's is not zero.
        let micros =
            deadline.map_or(0, |time| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64);
        let lens = [key, value].map(|bytes| (bytes.len() as u32).to_le_bytes());
        for part in [lens.as_flattened(), &micros.to_le_bytes(), key, value] {
            self.rows.extend_from_slice(part);
        }
        if self.rows.len() >= RECORD_BYTES { self.end_rows() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_rows()?;
        self.record(END, &[])?;
        self.out.flush()
    }

    fn end_rows(&mut self) -> io::Result<()> {
        let rows = mem::take(&mut self.rows);
        if rows.is_empty() { Ok(()) } else { self.record(ROWS, &rows) }
    }

    fn heading(&mut self, tag: u8, heading: &impl Serialize) -> io::Result<()> {
        self.record(tag, &serde_json::to_vec(heading)?)
    }

    fn record(&mut self, tag: u8, payload: &[u8]) -> io::Result<()> {
        self.write(&[&[tag], &(payload.len() as u32).to_le_bytes(), payload])?;
        self.out.write_all(&self.checksum.clone().finalize().to_le_bytes())
    }

    fn write(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        parts.iter().try_for_each(|part| {
            self.checksum.update(part);
            self.out.write_all(part)
        })
    }
}
