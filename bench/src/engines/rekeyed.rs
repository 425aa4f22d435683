//! An engine whose stored keys have another length than the data set's.

use anyhow::{Context, Result, ensure};

use super::{Engine, OnRow, OnValue, Pipeline, Reader, Store, Walk};
use crate::dataset::{self, Key, Rows};

/// Keys are changed on the way in and out, by [`dataset::resize_key`]. Only whole tables can be scanned.
#[derive(Clone, Copy)]
pub struct Rekeyed<'a> {
    pub store: &'a dyn Store,
    /// At least 8.
    pub key_len: usize,
}

impl Engine for Rekeyed<'_> {
    fn write(&self, rows: &Rows) -> Result<()> {
        self.store.write(&rows.with_key_len(self.key_len))
    }

    fn pipeline(&self) -> Option<Box<dyn Pipeline + '_>> {
        Some(Box::new(Resizing { pipeline: self.store.pipeline()?, key_len: self.key_len }))
    }

    fn flush(&self) -> Result<()> {
        self.store.flush()
    }

    fn reader(&self) -> Result<Box<dyn Reader + '_>> {
        Ok(Box::new(KeyReader { store: self.store, stored_key: vec![0; self.key_len] }))
    }
}

struct Resizing<'a> {
    pipeline: Box<dyn Pipeline + 'a>,
    key_len: usize,
}

impl Pipeline for Resizing<'_> {
    fn submit(&mut self, rows: &Rows) -> Result<()> {
        self.pipeline.submit(&rows.with_key_len(self.key_len))
    }

    fn wait_oldest(&mut self) -> Result<()> {
        self.pipeline.wait_oldest()
    }
}

struct KeyReader<'a> {
    store: &'a dyn Store,
    stored_key: Vec<u8>,
}

impl Reader for KeyReader<'_> {
    fn get(&mut self, key: &Key, on_value: OnValue) -> Result<()> {
        dataset::resize_key(key, &mut self.stored_key);
        self.store.lend(&self.stored_key, &mut |value| on_value(key, value))
    }

    fn scan(&mut self, from: &Key, limit: usize, on_row: OnRow) -> Result<()> {
        ensure!(*from == Key::default(), "a table of resized keys is scanned only from its start");
        self.store.walk(Walk::Cursor, limit, &mut |key, value| {
            let start = key.first_chunk().filter(|_| key.len() == self.stored_key.len());
            on_row(&dataset::key_starting(*start.context("a scan gave a key of the wrong length")?), value)
        })
    }
}
