//! Many scratch files that blocking threads overwrite durably, as they would the logs of many databases.

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};

use super::BLOCK;
use crate::dataset;
use crate::system::files;

const FILE_BYTES: usize = 1 << 20;

/// Direct I/O needs its memory aligned.
#[repr(align(4096))]
struct Block([u8; BLOCK]);

/// Opens a file for writes that bypass the page cache, and are durable when they return.
pub(super) fn open_durable(path: &Path) -> Result<File> {
    let file = File::options().write(true).custom_flags(libc::O_DIRECT | libc::O_DSYNC).open(path);
    file.context("cannot open a file with O_DIRECT")
}

pub struct Files {
    /// Each with the number of blocks that have been overwritten in it.
    files: Vec<(File, AtomicU64)>,
}

impl Files {
    /// Writes `count` whole files in `dir`, so that overwriting them allocates nothing.
    pub fn create(dir: &Path, count: usize) -> Result<Self> {
        let mut contents: Vec<u8> = vec![0; FILE_BYTES];
        let create = |number: usize| {
            let path = dir.join(number.to_string());
            dataset::fill_value(&dataset::key(number as u64), &mut contents);
            let file = File::create_new(&path)?;
            file.write_all_at(&contents, 0)?;
            file.sync_all()?;
            Ok((open_durable(&path)?, AtomicU64::new(0)))
        };
        let files = (0..count).map(create).collect::<Result<_>>()?;
        // Or each first overwrite would have a cached page to drop.
        files::evict_from_page_cache(dir)?;
        Ok(Self { files })
    }

    /// Overwrites a file's next block, with bytes that depend on the `row`.
    pub fn overwrite(&self, number: usize, row: u64) -> Result<()> {
        let ((file, written), mut block) = (&self.files[number], Block([0; BLOCK]));
        dataset::fill_value(&dataset::key(row), &mut block.0);
        let offset: u64 = written.fetch_add(1, Relaxed) * BLOCK as u64 % FILE_BYTES as u64;
        Ok(file.write_all_at(&block.0, offset)?)
    }
}
