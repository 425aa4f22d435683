use super::{Run, file::Window};
use crate::{
    base::{Direction, KeyRange, Result},
    cache::{Page, Preview, Priority},
    format::{
        block::{Block, PAGE},
        row::Row,
    },
    io::Lane,
};
use std::{ops::Range, sync::Arc};

/// A scan is through a block of so few rows too soon for the next to be fetched on demand.
const FEW_ROWS: usize = 24;
/// A cursor that skips more blocks than this is no longer reading in sequence, and starts its read-ahead anew.
const SHORT_SKIP: usize = 2;

/// Visits the rows of a key range in one direction.
pub(crate) struct RunCursor {
    // The pages come before the run, which keeps their cache alive until they are dropped.
    /// With its number of rows.
    block: Option<(Page, usize)>,
    index: Option<Page>,
    pub run: Arc<Run>,
    range: KeyRange,
    direction: Direction,
    priority: Priority,
    section: usize,
    block_number: usize,
    /// The positions in the block that are in range and not yet passed.
    left: Range<usize>,
    /// The range ends within the current block.
    is_last_block: bool,
    /// The next block is the one at the range's edge, which need not follow the current one.
    is_seeking: bool,
    /// Of the next block.
    preview: Preview,
    window: Option<Window>,
    /// How far the next read goes beyond what it needs. It doubles as a scan goes on.
    read_ahead: u64,
}

impl RunCursor {
    /// A cursor that is on its first row once [`load`](Self::load) has been called.
    pub fn new(run: Arc<Run>, range: KeyRange, direction: Direction, priority: Priority) -> Self {
        let section = run.fences.find(range.edge(direction), direction).unwrap_or(0);
        let read_ahead = if priority == Priority::None { run.file.store.chunk() as u64 / 4 } else { 0 };
        let is_last_block = run.sections.is_empty();
        Self {
            block: None,
            index: None,
            run,
            range,
            direction,
            priority,
            section,
            block_number: 0,
            left: 0..0,
            is_last_block,
            is_seeking: true,
            preview: Preview::default(),
            window: None,
            read_ahead,
        }
    }

    /// The current row. There is none at the end, or when the next block has to be loaded.
    #[inline]
    pub fn row(&self) -> Option<Row<'_>> {
        self.row_ahead(0)
    }

    /// A later row, if it is in the same block.
    #[inline(always)]
    pub fn row_ahead(&self, ahead: usize) -> Option<Row<'_>> {
        let (page, rows) = self.block.as_ref().filter(|_| ahead < self.left.len())?;
        let forward = self.direction == Direction::Forward;
        Some(Block { page, rows: *rows }.row(if forward {
            self.left.start + ahead
        } else {
            self.left.end - 1 - ahead
        }))
    }

    #[inline]
    pub fn advance(&mut self) {
        self.preview.step();
        match self.direction {
            Direction::Forward => self.left.start += 1,
            Direction::Backward => self.left.end -= 1,
        }
    }

    /// Passes over the rows up to `edge`, reading none of the blocks in between.
    pub fn skip_to(&mut self, edge: &[u8]) {
        self.range.skip_to(edge, self.direction);
        if let Some((page, rows)) = self.block.as_ref().filter(|_| !self.left.is_empty()) {
            let cut = Block { page, rows: *rows }.rows_before(edge).clamp(self.left.start, self.left.end);
            match self.direction {
                Direction::Forward => self.left.start = cut,
                Direction::Backward => self.left.end = cut,
            }
        }
        self.is_last_block |= self.range.is_empty();
        if self.needs_load() {
            self.is_seeking = true;
            let section = self.run.fences.find(self.range.edge(self.direction), self.direction).unwrap_or(0);
            if section != self.section {
                (self.section, self.index, self.read_ahead) = (section, None, 0);
            }
        }
    }

    #[inline]
    pub fn needs_load(&self) -> bool {
        self.left.is_empty() && !self.is_last_block
    }

    /// Moves to the next block that has rows in range, if there is one.
    pub async fn load(&mut self, lane: &Lane) -> Result<()> {
        while self.needs_load() {
            if self.is_seeking {
                self.seek_block(lane).await?;
                self.enter_block(lane, true).await?;
                self.is_seeking = false;
            } else if self.next_block() {
                self.enter_block(lane, false).await?;
            } else if self.next_section() {
                self.enter_section(lane).await?;
                self.enter_block(lane, false).await?;
            } else {
                self.is_last_block = true;
            }
        }
        Ok(())
    }

    fn next_block(&mut self) -> bool {
        step(&mut self.block_number, self.run.sections[self.section].shape.blocks.into(), self.direction)
    }

    fn next_section(&mut self) -> bool {
        step(&mut self.section, self.run.sections.len(), self.direction)
    }

    /// Finds the block of the current section that the range's edge is in.
    async fn seek_block(&mut self, lane: &Lane) -> Result<()> {
        let previous = self.index.is_some().then_some(self.block_number);
        if previous.is_none() {
            self.enter_section(lane).await?;
        }
        let index = self.index.as_deref().expect("the section has been entered");
        self.block_number =
            self.run.section(self.section, index).find(self.range.edge(self.direction), self.direction);
        if previous.is_some_and(|previous| previous.abs_diff(self.block_number) > SHORT_SKIP) {
            self.read_ahead = 0;
        }
        self.preview = Preview::default();
        Ok(())
    }

    async fn enter_section(&mut self, lane: &Lane) -> Result<()> {
        let priority = if self.priority == Priority::None { Priority::None } else { Priority::Index };
        let page = match self.run.file.store.cache.get(self.run.index_id(self.section), 0..0) {
            Some(page) => page,
            None => Box::pin(self.run.load_index(lane, self.section, priority)).await?,
        };
        self.block_number = match self.direction {
            Direction::Forward => 0,
            Direction::Backward => usize::from(self.run.sections[self.section].shape.blocks) - 1,
        };
        self.index = Some(page);
        Ok(())
    }

    async fn enter_block(&mut self, lane: &Lane, is_seek: bool) -> Result<()> {
        let index = self.index.as_deref().expect("a section is entered before its blocks");
        let place =
            self.run.block_place(self.section, self.run.section(self.section, index), self.block_number);
        let page = match self.run.file.store.cache.get(place.id, self.preview.fetched..PAGE) {
            Some(page) => page,
            None => {
                let window = match self.window.take().filter(|window| window.get(&place.extent).is_some()) {
                    Some(window) => window,
                    None => Box::pin(self.read_around(lane, place.extent.clone())).await?,
                };
                let priority = if window.deserves_slot(&self.run.file.store.cache) {
                    self.priority
                } else {
                    Priority::None
                };
                let page = self.run.unpack_block(&place, window.part(&place.extent), priority)?;
                self.window = Some(window);
                page
            }
        };
        let (block, KeyRange { start, end }) = (Block { page: &page, rows: place.rows }, &self.range);
        let forward = self.direction == Direction::Forward;
        self.is_last_block =
            if forward { *block.row(block.rows - 1).key >= **end } else { *block.row(0).key < **start };
        let (cuts_start, cuts_end) =
            if forward { (is_seek, self.is_last_block) } else { (self.is_last_block, is_seek) };
        let first = if cuts_start { block.rows_before(start) } else { 0 };
        self.left = first..if cuts_end { block.rows_before(end) } else { block.rows };
        self.block = Some((page, place.rows));
        let next =
            (!self.is_last_block && place.rows <= FEW_ROWS).then(|| place.id.neighbour(self.direction));
        self.preview =
            next.and_then(|next| self.run.file.store.cache.preview(next, place.rows)).unwrap_or_default();
        Ok(())
    }

    async fn read_around(&mut self, lane: &Lane, needed: Range<u64>) -> Result<Window> {
        let section = &self.run.sections[self.section];
        let wanted = match self.direction {
            Direction::Forward => {
                needed.start..(needed.start + self.read_ahead).clamp(needed.end, section.index.start)
            }
            Direction::Backward => {
                needed.end.saturating_sub(self.read_ahead).clamp(section.start, needed.start)..needed.end
            }
        };
        // The slack keeps an aligned read within one buffer of the chunk's size.
        let most = (self.run.file.store.chunk() as u64).saturating_sub(PAGE as u64);
        self.read_ahead = (2 * self.read_ahead + PAGE as u64).min(most);
        self.run.file.read(lane, wanted, self.priority).await
    }
}

/// Moves `position` one place within `0..len`, and says whether it could.
fn step(position: &mut usize, len: usize, direction: Direction) -> bool {
    let next = if direction == Direction::Forward { Some(*position + 1) } else { position.checked_sub(1) };
    let Some(next) = next.filter(|&next| next < len) else { return false };
    *position = next;
    true
}
