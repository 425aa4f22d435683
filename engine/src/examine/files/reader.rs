use crate::{
    base::Result,
    examine::survey::Survey,
    format::{Damage, document::Document},
    io::{File, Mode, at_once},
    memory::{BLOCK, Buffer},
};
use std::{
    ops::Range,
    path::{Path, PathBuf},
};

/// Reads a file through a window. A block that the device cannot read is reported and reads as zeros,
/// so it fails its checksum like any other damage.
///
/// It holds no descriptor, so any number can be in use.
pub(in crate::examine) struct Reader<'a> {
    pub survey: &'a Survey,
    pub path: PathBuf,
    /// A file that is missing has been reported, and reads as empty.
    pub exists: bool,
    pub len: u64,
    pub has_unreadable_blocks: bool,
    pub read_ahead: u64,
    window: Option<(u64, Buffer)>,
}

impl<'a> Reader<'a> {
    pub fn open(survey: &'a Survey, path: &Path, read_ahead: u64) -> Result<Self> {
        let file = at_once(survey.lane.try_open(&path.into(), Mode::Read))?;
        if file.is_none() {
            survey.report_missing(path);
        }
        let (exists, len) = (file.is_some(), file.map_or(0, |file| file.len));
        Ok(Self {
            survey,
            path: path.into(),
            exists,
            len,
            has_unreadable_blocks: false,
            read_ahead,
            window: None,
        })
    }

    /// As much of `extent` as the file has.
    pub fn bytes(&mut self, extent: Range<u64>) -> Result<&[u8]> {
        let (start, end) = (extent.start, extent.end.min(self.len));
        if start >= end {
            return Ok(&[]);
        }
        let window = self.window.take().filter(|(at, bytes)| *at <= start && end <= at + bytes.len() as u64);
        let window = match window {
            Some(window) => window,
            None => self.load(start..(start + self.read_ahead).clamp(end, self.len))?,
        };
        let (at, bytes) = self.window.insert(window);
        Ok(&bytes[(start - *at) as usize..(end - *at) as usize])
    }

    /// The document that begins `extent`, if it is intact.
    pub fn document<D: Document>(&mut self, extent: Range<u64>) -> Result<Option<D>> {
        let document = self.try_document(extent.clone())?;
        Ok(self.accept(extent.start, document))
    }

    /// Reports nothing.
    pub fn try_document<D: Document>(&mut self, extent: Range<u64>) -> Result<Result<D, Damage>> {
        let path = self.path.clone();
        D::try_decode(self.bytes(extent)?, &path)
    }

    /// As [`Survey::accept`], but says no more of a missing file.
    pub fn accept<T>(&self, offset: u64, outcome: Result<T, Damage>) -> Option<T> {
        if self.exists { self.survey.accept(&self.path, offset, outcome) } else { outcome.ok() }
    }

    pub fn report(&self, offset: u64, damage: Damage) {
        self.accept::<()>(offset, Err(damage));
    }

    /// Gives the window's memory back.
    pub fn rest(&mut self) {
        self.window = None;
    }

    fn load(&mut self, extent: Range<u64>) -> Result<(u64, Buffer)> {
        let file = at_once(self.survey.lane.open(&self.path.as_path().into(), Mode::Read))?;
        match at_once(self.survey.lane.read(&file, extent.clone())) {
            Err(error) if !error.may_pass() => self.load_by_block(&file, extent),
            outcome => outcome,
        }
    }

    fn load_by_block(&mut self, file: &File, extent: Range<u64>) -> Result<(u64, Buffer)> {
        let (lane, start) = (&self.survey.lane, extent.start / BLOCK as u64 * BLOCK as u64);
        let mut window = lane.buffer((extent.end - start) as usize)?;
        for (block, offset) in window.chunks_mut(BLOCK).zip((start..).step_by(BLOCK)) {
            match at_once(lane.read(file, offset..offset + block.len() as u64)) {
                Ok((_, bytes)) => block.copy_from_slice(&bytes[..block.len()]),
                Err(error) if error.may_pass() => return Err(error),
                Err(error) => {
                    self.survey.report(&self.path, offset, error.to_string());
                    self.has_unreadable_blocks = true;
                    block.fill(0);
                }
            }
        }
        Ok((start, window))
    }
}
