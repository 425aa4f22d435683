//! The current row of each key, as far as damaged layers can tell it.
//!
//! Like the engine's scan, this goes span by span, so that each layer counts for all of a span or none.

use super::{
    Loss,
    files::{Blobs, DataFile, RunRows},
    inventory::Inventory,
    pile::Pile,
    survey::Survey,
};
use crate::{
    base::{Direction, Key, KeyRange, Result, after},
    format::{
        manifest::LayerRecord,
        row::{Kind, Row},
    },
    version::{RangeSet, Slice},
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    mem::take,
    path::Path,
};

/// The runs of one span share this much memory for reading ahead.
const READ_AHEAD: u64 = 16 << 20;
/// What one of them gets of it.
const LEAST_READ_AHEAD: u64 = 16 << 10;
const MOST_READ_AHEAD: u64 = 1 << 20;

/// Which directory a file's number belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Directory {
    Original,
    Scratch,
}

type FileId = (Directory, u64);

enum StackLayer {
    Rows(FileId, KeyRange),
    RangeTombstones(RangeSet),
}

/// Whether a scan follows references into blob files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Values {
    Fetch,
    Skip,
}

/// Stored keys of which a scan could not read everything.
pub(super) type Losses = Vec<(KeyRange, Loss)>;

pub(super) struct Stack<'a> {
    survey: &'a Survey,
    files: BTreeMap<FileId, DataFile>,
    /// Each with its layers, oldest first.
    vnodes: Vec<(KeyRange, Vec<StackLayer>)>,
    /// Earlier piles, which lie over every vnode.
    spilled: Vec<StackLayer>,
    /// Keeps their files from being released.
    scratch: Vec<Slice>,
    /// The newest layer.
    pub pile: Pile,
}

impl<'a> Stack<'a> {
    pub fn empty(survey: &'a Survey) -> Self {
        let vnodes = vec![(KeyRange::all(), Vec::new())];
        Self {
            survey,
            files: BTreeMap::new(),
            vnodes,
            spilled: Vec::new(),
            scratch: Vec::new(),
            pile: Pile::default(),
        }
    }

    /// The flushed commits. With no manifest, a run with a higher number is taken to be newer.
    pub fn of(survey: &'a Survey, inventory: &Inventory) -> Self {
        let mut stack = Self::empty(survey);
        let files = inventory.runs.iter().chain(&inventory.blob_files);
        stack.files = files.map(|(&id, file)| ((Directory::Original, id), file.clone())).collect();
        let rows = |run, range| StackLayer::Rows((Directory::Original, run), range);
        let stack_layer = |layer: &LayerRecord| match layer {
            LayerRecord::Rows { run, part, .. } => rows(*run, part.range.clone()),
            LayerRecord::RangeTombstones { ranges, .. } => {
                StackLayer::RangeTombstones(ranges.iter().cloned().collect())
            }
        };
        match inventory.manifest.as_ref().map(|manifest| &manifest.version) {
            None => {
                stack.vnodes[0].1 = inventory.runs.keys().map(|&run| rows(run, KeyRange::all())).collect()
            }
            Some(version) if version.vnodes.is_empty() => {}
            Some(version) => {
                let vnodes = version
                    .ranges()
                    .map(|(range, vnode)| (range, vnode.layers.iter().map(stack_layer).collect()));
                stack.vnodes = vnodes.collect();
            }
        }
        stack
    }

    /// Replaces the pile with `slices`, which hold its rows and are in `dir`.
    pub fn replace_pile(&mut self, dir: &Path, slices: Vec<Slice>) {
        self.spilled.push(StackLayer::RangeTombstones(take(&mut self.pile).deleted()));
        for Slice { run, part } in &slices {
            let blob_files = run.blobs.iter().map(|(file, _)| DataFile::named(dir, file.record.file()));
            let files = blob_files.chain([DataFile::named(dir, run.record.file())]);
            self.files.extend(files.map(|file| ((Directory::Scratch, file.header.file), file)));
            self.spilled.push(StackLayer::Rows((Directory::Scratch, run.record.id), part.range.clone()));
        }
        self.scratch.extend(slices);
    }

    /// Gives `visit` each row in `ranges` that has not been deleted, in order.
    pub fn scan(
        &self,
        ranges: &RangeSet,
        values: Values,
        visit: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<Losses> {
        let blobs = (values == Values::Fetch).then(|| Blobs::new(self.survey));
        let mut scan = Scan { stack: self, idle: BTreeMap::new(), blobs, losses: Vec::new(), visit };
        let deleted = StackLayer::RangeTombstones(self.pile.deleted());
        for (bounds, own) in &self.vnodes {
            for mut rest in ranges.overlapping(bounds).iter().filter_map(|range| range.intersection(bounds)) {
                while !rest.is_empty() {
                    let mut span = rest.clone();
                    let runs = narrow(own.iter().chain(&self.spilled).chain([&deleted]).rev(), &mut span);
                    scan.read_span(&span, &runs)?;
                    rest.start = span.end;
                }
            }
        }
        Ok(scan.losses)
    }
}

/// Cuts `span` back until it crosses no edge of these layers, and gives the runs that count in it.
fn narrow<'a>(newest_first: impl Iterator<Item = &'a StackLayer>, span: &mut KeyRange) -> Vec<FileId> {
    let mut runs = Vec::new();
    for stack_layer in newest_first {
        match stack_layer {
            StackLayer::RangeTombstones(deleted) if deleted.narrow(span, Direction::Forward) => break,
            StackLayer::RangeTombstones(_) => {}
            StackLayer::Rows(run, range) => {
                span.stop_at_edges(range, Direction::Forward);
                runs.extend(range.covers(span).then_some(*run));
            }
        }
    }
    runs
}

struct Scan<'a> {
    stack: &'a Stack<'a>,
    /// A run is read once, however many spans it is in.
    idle: BTreeMap<FileId, RunRows<'a>>,
    blobs: Option<Blobs<'a>>,
    losses: Losses,
    visit: &'a mut dyn FnMut(Row<'_>) -> Result<()>,
}

impl<'a> Scan<'a> {
    /// `ids` are newest first.
    fn read_span(&mut self, span: &KeyRange, ids: &[FileId]) -> Result<()> {
        let is_unused = |(id, _): &(&FileId, _)| !ids.contains(id);
        self.idle.iter_mut().filter(is_unused).for_each(|(_, run)| run.pieces.reader.rest());
        let read_ahead = (READ_AHEAD / ids.len().max(1) as u64).clamp(LEAST_READ_AHEAD, MOST_READ_AHEAD);
        let runs = ids.iter().map(|id| self.resume(id, &span.start, read_ahead));
        let mut runs = runs.collect::<Result<Vec<_>>>()?;
        self.give_newest_rows(span, ids, &mut runs)?;
        for (depth, (&id, mut run)) in ids.iter().zip(runs).enumerate() {
            // A gap in the oldest layer uncovers nothing.
            let loss = if depth + 1 == ids.len() { Loss::Missing } else { Loss::Doubtful };
            self.losses.extend(run.gaps.iter().filter_map(|gap| Some((gap.intersection(span)?, loss))));
            run.gaps.retain(|gap| gap.end > span.end);
            self.idle.insert(id, run);
        }
        Ok(())
    }

    fn resume(&mut self, id: &FileId, start: &[u8], read_ahead: u64) -> Result<RunRows<'a>> {
        let mut run = match self.idle.remove(id) {
            Some(run) => run,
            None => RunRows::new(self.stack.files[id].pieces(self.stack.survey, 0)?)?,
        };
        run.pieces.reader.read_ahead = read_ahead;
        while run.row().is_some_and(|row| row.key < start) {
            run.advance()?;
        }
        Ok(run)
    }

    fn give_newest_rows(&mut self, span: &KeyRange, ids: &[FileId], runs: &mut [RunRows<'a>]) -> Result<()> {
        let entry = |run: &RunRows<'_>, depth: usize| {
            run.row().filter(|row| *row.key < *span.end).map(|row| Reverse((Key::from_slice(row.key), depth)))
        };
        let mut heap: BinaryHeap<_> =
            runs.iter().zip(0..).filter_map(|(run, depth)| entry(run, depth)).collect();
        let (mut pile, mut last) = (self.stack.pile.rows(span).peekable(), Key::new());
        while let Some(Reverse((key, depth))) = heap.pop() {
            while let Some(row) = pile.next_if(|row| *row.key <= *key) {
                last = row.key.into();
                self.give(row, Directory::Scratch)?;
            }
            if let Some(row) = runs[depth].row().filter(|_| key != last) {
                self.give(row, ids[depth].0)?;
            }
            last = key;
            runs[depth].advance()?;
            heap.extend(entry(&runs[depth], depth));
        }
        pile.try_for_each(|row| self.give(row, Directory::Scratch))
    }

    fn give(&mut self, row: Row<'_>, directory: Directory) -> Result<()> {
        let Some((blob, blobs)) = row.blob().zip(self.blobs.as_mut()) else {
            return if row.kind == Kind::Delete { Ok(()) } else { (self.visit)(row) };
        };
        let file = self.stack.files.get(&(directory, blob.file));
        match file.map(|file| blobs.read(file, blob)).transpose()?.flatten() {
            Some(value) => (self.visit)(row.with_value(Kind::Put, &value, &mut Vec::new())),
            None => {
                self.losses.push((KeyRange::new(row.key, &after(row.key)), Loss::Missing));
                Ok(())
            }
        }
    }
}
