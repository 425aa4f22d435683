//! Loading sorted rows straight into runs. The caller encodes one piece while the shards write others.

use super::{Batch, Pending, Table};
use crate::{
    background::ingestion,
    base::{Error, Key, KeyRange, Result, Seq, Timestamp, Value, after},
    commit::WriteMode,
    format::row::Row,
    jobs::SortedRows,
    memory::{Charge, MemoryUse},
    resources::Claim,
    version::Flushed,
};
use futures_util::{FutureExt, future::BoxFuture};
use std::{collections::VecDeque, fmt, time::SystemTime};

/// With the piece that is being filled, those being written come to at most a generation.
const PIECES_WRITING: usize = 3;
/// Each piece becomes a file, so one that is short of memory has fewer pieces rather than smaller ones than this.
const SMALLEST_PIECE: usize = 256 << 10;
/// Its memory is counted, and its pieces are sized again, each time that it has taken this much.
const RECKONING_STEP: usize = 64 << 10;

/// How an ingestion divides its memory.
#[derive(Clone, Copy, Default)]
struct Pieces {
    size: usize,
    /// How many may be being written while it takes more rows.
    most_writing: usize,
}

impl Pieces {
    /// They keep within the `room` that others leave of a `generation`, and begin small, so that the shards soon have work.
    fn after(bytes_sent: usize, room: usize, generation: usize) -> Self {
        let alone = generation / (PIECES_WRITING + 1);
        let largest = (room / (PIECES_WRITING + 1)).max(SMALLEST_PIECE).min(alone);
        Self {
            size: (bytes_sent / 2).max(alone / 8).min(largest),
            most_writing: (room / largest).clamp(1, PIECES_WRITING) - 1,
        }
    }
}

struct Writing {
    bytes: usize,
    /// Gives the piece's run, and its memory back.
    job: BoxFuture<'static, Result<(Flushed, Vec<u8>)>>,
}

/// Rows on their way into a table, which all appear at once when it is finished. Dropping it discards them.
///
/// They must come in the order that [`Table::iter`] gives, with no key twice. They replace the rows with
/// the same keys, and leave the others. After an error it can only be dropped.
///
/// ```
/// # let dir = tempfile::tempdir().unwrap();
/// # let db = ringwood::Db::open(dir.path())?;
/// # let words = db.table("words")?;
/// let mut ingestion = words.ingestion()?;
/// for word in ["ash", "beech", "oak"] {
///     ingestion.put(word, "tree")?;
/// }
/// assert_eq!(words.iter().count(), 0);
/// ingestion.finish()?;
/// assert_eq!(words.iter().count(), 3);
/// # Ok::<(), ringwood::Error>(())
/// ```
#[must_use = "nothing is stored until it is finished"]
pub struct Ingestion {
    writing: VecDeque<Writing>,
    /// The memory of a piece that has been written, which is cheaper to use again than to fault in.
    spare: Vec<u8>,
    written: Vec<Flushed>,
    piece: Batch,
    /// The piece's first stored key, and the last of all.
    keys: KeyRange,
    bytes: u64,
    pieces_sent: usize,
    pieces: Pieces,
    /// How much of the memory of `piece` has been touched for an earlier one.
    reused: usize,
    next_reckoning: usize,
    claim: Claim,
    charge: Charge,
    failure: Option<Error>,
    table: Table,
}

impl Table {
    /// Stores sorted rows as one commit, durably, bypassing the log and the memtables. See [`Ingestion`].
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let squares = ringwood::Db::open(dir.path())?.table("squares")?;
    /// squares.ingest((0..1000u32).map(|n| (n.to_be_bytes(), (n * n).to_string())))?;
    /// assert_eq!(squares.get(12u32.to_be_bytes())?.as_deref(), Some(&b"144"[..]));
    /// # Ok::<(), ringwood::Error>(())
    /// ```
    pub fn ingest(
        &self,
        rows: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
    ) -> Result<Seq> {
        let mut ingestion = self.ingestion()?;
        rows.into_iter().try_for_each(|(key, value)| ingestion.put(key, value))?;
        ingestion.finish()
    }

    /// Begins an [`Ingestion`]. A table with an ordered index or a history takes only batches.
    pub fn ingestion(&self) -> Result<Ingestion> {
        self.db().engine().controller.check_admits(self.keyspace().id)?;
        if self.keyspace().options.ids() > 1 {
            let message =
                format!("table {:?} has an ordered index or a history, so it cannot ingest", self.name());
            return Err(Error::invalid(message));
        }
        let store = &self.db().engine().store;
        Ok(Ingestion {
            writing: VecDeque::new(),
            spare: Vec::new(),
            written: Vec::new(),
            piece: Batch::new(),
            keys: KeyRange::default(),
            bytes: 0,
            pieces_sent: 0,
            pieces: Pieces::default(),
            reused: 0,
            next_reckoning: 0,
            claim: store.resources.ingested.join(),
            charge: store.memory.charge(MemoryUse::Batches, 0),
            failure: None,
            table: self.clone(),
        })
    }
}

impl Ingestion {
    /// Adds a row. It blocks while the shards are behind.
    pub fn put(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        self.put_row(key.as_ref(), value.as_ref(), self.table.default_deadline())
    }

    /// Adds a row with a deadline, as [`Batch::put_until`] does.
    pub fn put_until(
        &mut self,
        key: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
        deadline: Option<SystemTime>,
    ) -> Result<()> {
        self.put_row(
            key.as_ref(),
            value.as_ref(),
            deadline.map(|time| self.table.timeline().deadline_at(time)),
        )
    }

    fn put_row(&mut self, key: &[u8], value: &[u8], deadline: Option<Timestamp>) -> Result<()> {
        self.add(key, value, deadline)?;
        if self.writing.len() <= self.pieces.most_writing {
            return Ok(());
        }
        let db = self.table.db().clone();
        db.engine().block_on(self.wait_for_pieces(self.pieces.most_writing))
    }

    /// [`put`](Self::put) for async code. The row is added when the future is first polled.
    pub async fn put_async(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        self.add(key.as_ref(), value.as_ref(), self.table.default_deadline())?;
        self.wait_for_pieces(self.pieces.most_writing).await
    }

    /// Commits the rows. Other writers wait for a moment, while the memtables are flushed.
    pub fn finish(self) -> Result<Seq> {
        let db = self.table.db().clone();
        db.engine().block_on(self.finish_async())
    }

    /// [`finish`](Self::finish) for async code. If the future is dropped, all the rows are stored or none.
    pub fn finish_async(mut self) -> Pending<Seq> {
        Pending::new(async move {
            self.failure.clone().map_or(Ok(()), Err)?;
            self.send_piece()?;
            self.wait_for_pieces(0).await?;
            let (db, table) = (self.table.db(), self.table.keyspace().id);
            if self.written.is_empty() {
                return super::Commit::from(db.admit(Batch::new(), WriteMode::NonBlocking).await?).await;
            }
            let (owners, runs) = (db.engine().owners.clone(), self.written);
            db.engine().housekeeper().run(async move |_| ingestion::commit(&owners, table, runs).await).await
        })
    }

    fn add(&mut self, key: &[u8], value: &[u8], deadline: Option<Timestamp>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        self.try_add(key, value, deadline).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn try_add(&mut self, key: &[u8], value: &[u8], deadline: Option<Timestamp>) -> Result<()> {
        let offset = self.piece.rows()?.len();
        if offset == 0 {
            self.begin_piece();
        }
        self.piece.put_row(&self.table, key, value, deadline);
        let rows = self.piece.rows()?;
        let stored = Row::at(rows, offset).key;
        if *stored <= *self.keys.end {
            let (key, last) = (Value::from(key), Value::from(self.table.keyspace().own_key(&self.keys.end)));
            let message =
                format!("ingested keys must ascend in the table's order, but {key:?} follows {last:?}");
            return Err(Error::invalid(message));
        }
        if offset == 0 {
            self.keys.start = Key::from_slice(stored);
        }
        self.keys.end.clear();
        self.keys.end.extend_from_slice(stored);
        let filled = rows.len();
        if filled >= self.next_reckoning {
            self.reckon(filled)?;
        }
        if filled >= self.pieces.size { self.send_piece() } else { Ok(()) }
    }

    fn begin_piece(&mut self) {
        let mut buffer = std::mem::take(&mut self.spare);
        if buffer.len() > self.pieces.size + self.pieces.size / 4 {
            buffer = Vec::new();
        }
        (self.reused, self.next_reckoning) = (buffer.len(), 0);
        self.piece = Batch::in_buffer(buffer);
    }

    /// Counts its memory, and sizes its pieces by what the runtime's other ingestions leave.
    #[cold]
    fn reckon(&mut self, filled: usize) -> Result<()> {
        let engine = self.table.db().engine();
        engine.lifecycle.check_process()?;
        self.next_reckoning = filled + RECKONING_STEP;
        let writing: usize = self.writing.iter().map(|piece| piece.bytes).sum();
        let held = writing + self.next_reckoning.max(self.reused);
        self.claim.set(held);
        self.charge.resize(held);
        engine.store.cache.trim();
        let generation = engine.store.budget.generation;
        let room = engine.store.resources.budget().generation.saturating_sub(self.claim.others());
        self.pieces = Pieces::after(self.bytes as usize, room, generation);
        Ok(())
    }

    fn send_piece(&mut self) -> Result<()> {
        let db = self.table.db();
        let rows = std::mem::take(&mut self.piece).into_encoded(db)?.into_rows();
        if !rows.is_empty() {
            self.bytes += rows.len() as u64;
            self.pieces_sent += 1;
            let bytes = rows.len();
            let sorted = SortedRows {
                rows,
                range: KeyRange { start: self.keys.start.clone(), end: after(&self.keys.end) },
            };
            let (owners, shards, total) = (db.engine().owners.clone(), &db.engine().shards, self.bytes);
            let job = shards[self.pieces_sent % shards.len()].jobs.run(async move |lane| {
                Ok((ingestion::write_piece(&owners, &lane, &sorted, total).await?, sorted.rows))
            });
            self.writing.push_back(Writing { bytes, job: job.boxed() });
        }
        Ok(())
    }

    /// Waits until no more than `most` pieces are being written.
    async fn wait_for_pieces(&mut self, most: usize) -> Result<()> {
        while self.writing.len() > most {
            let written = (&mut self.writing[0].job).await;
            self.writing.pop_front();
            let (run, spare) = written.inspect_err(|error| self.failure = Some(error.clone()))?;
            self.written.push(run);
            self.spare = spare;
        }
        Ok(())
    }
}

impl fmt::Debug for Ingestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ingestion").field(&self.table.name()).finish()
    }
}
