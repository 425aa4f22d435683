use super::change::{CommittedBatch, Decoder};
use crate::{
    base::{Error, ErrorKind, Result, Seq},
    db::Db,
    engine::Via,
    format::{
        Damage, Locate,
        frame::Position,
        log_record::{FeedRecord, LogRange, LogRecord, Numbering},
        row::{Kind, count_commits, rows_in},
    },
    io::{Lane, at_once},
    log::{LogReader, Window, fetch_values},
    memory::{Charge, MemoryUse},
};
use futures_util::future::{Either, select};
use std::{collections::VecDeque, fmt, pin::pin, sync::Arc, time::Duration};

/// Few enough bytes of rows that they are still in the CPU's cache when they are given out.
const DECODED_AHEAD: usize = 8 << 10;

/// Durable commits, in order. As an iterator it gives `None` when it has caught up, and goes on later.
///
/// It also gives `None` once after an error, and stays where it was.
/// It keeps nothing from being deleted: to resume after a restart,
/// store the last [`seq`](CommittedBatch::seq) that was dealt with.
///
/// ```
/// use ringwood::{Operation, Options};
///
/// # let dir = tempfile::tempdir().unwrap();
/// let db = Options::new().change_retention(64 << 20).open(dir.path())?;
/// let users = db.table("users")?;
/// let snapshot = db.snapshot(); // copy this, and follow the feed from there
/// users.delete("ada")?;
///
/// let batch = db.changes(snapshot.seq())?.next().unwrap()?;
/// assert_eq!(&*batch.changes[0].table, "users");
/// assert_eq!(batch.changes[0].operation, Operation::Delete(b"ada"[..].into()));
/// # Ok::<(), ringwood::Error>(())
/// ```
pub struct ChangeFeed {
    db: Db,
    /// The last commit given out.
    after: Seq,
    /// The commits that follow it.
    ready: VecDeque<CommittedBatch>,
    /// How many steps the clock had taken when those were decoded.
    clock_steps: u64,
    /// Where reading stopped, and the last commit before there.
    resume_at: Option<(Position, Seq)>,
    /// What has been read beyond there.
    window: Option<Window>,
    /// For `ready`.
    charge: Charge,
    has_just_failed: bool,
}

impl Db {
    /// The commits after `after`, such as a snapshot's. The database must have a
    /// [`change_retention`](crate::Options::change_retention). Here or later, the error is `NotRetained`
    /// if the next commit is older than that keeps, or if the database has been restored to before `after`.
    pub fn changes(&self, after: Seq) -> Result<ChangeFeed> {
        self.engine().read_states.check_open()?;
        let (last, log) = (self.engine().pipeline.last(), self.engine().versions.log());
        retained(&log, after)?;
        if after > last && log.numbering != Numbering::Own {
            return Err(never_had(after));
        } else if after > last {
            let message = format!("there is no commit {after}: the last is {last}");
            return Err(Error::invalid(message));
        }
        Ok(ChangeFeed {
            db: self.clone(),
            after,
            ready: VecDeque::new(),
            clock_steps: 0,
            resume_at: None,
            window: None,
            charge: self.engine().store.memory.charge(MemoryUse::Feeds, 0),
            has_just_failed: false,
        })
    }
}

fn retained(log: &LogRecord, after: Seq) -> Result<&FeedRecord> {
    let Some(feed) = &log.feed else {
        let message = "the database keeps no changes: open it with Options::change_retention";
        return Err(Error::invalid(message));
    };
    if after < feed.floor {
        let message =
            format!("the changes after commit {after} are gone: only those after {} are kept", feed.floor);
        return Err(Error::new(ErrorKind::NotRetained, message));
    }
    match log.numbering {
        Numbering::Jumped { from, to } if from < after && after < to => Err(never_had(after)),
        _ => Ok(feed),
    }
}

fn never_had(seq: Seq) -> Error {
    let message = format!(
        "this database was restored from a copy that did not have commit {seq}: copy it again, and follow from there"
    );
    Error::new(ErrorKind::NotRetained, message)
}

impl ChangeFeed {
    /// The last commit that it has given, or that it began after.
    pub fn seq(&self) -> Seq {
        self.after
    }

    /// The next commit, if there is one within `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<CommittedBatch>> {
        let engine = self.db.engine();
        engine.read_states.check_process()?;
        let (lane, next) = (engine.lane(Via::Shard), self.after.plus(1));
        let timer = lane.sleep_until(lane.now().saturating_add(timeout));
        let waiting = async {
            match select(pin!(engine.pipeline.wait_until_durable(next)), pin!(timer)).await {
                Either::Left((waited, _)) => waited,
                Either::Right(_) => Ok(()),
            }
        };
        engine.block_on(waiting)?;
        self.try_next()
    }

    fn try_next(&mut self) -> Result<Option<CommittedBatch>> {
        let db = self.db.clone();
        db.engine().read_states.check_open()?;
        (self.after < db.durable_seq()).then(|| at_once(self.take(&db.engine().caller))).transpose()
    }

    /// The next commit, for async code: it waits until there is one. Dropping the future loses none.
    pub async fn next_async(&mut self) -> Result<CommittedBatch> {
        let db = self.db.clone();
        db.engine().pipeline.wait_until_durable(self.after.plus(1)).await?;
        self.take(db.engine().lane(Via::Shard)).await
    }

    /// Needs the next commit to be durable.
    async fn take(&mut self, lane: &Lane) -> Result<CommittedBatch> {
        self.db.engine().read_states.check_open()?;
        loop {
            // A deadline that was decoded under a wrong clock must not outlive its correction.
            if self.ready.front().is_some_and(CommittedBatch::has_deadline)
                && self.clock_steps != lane.timeline().steps()
            {
                self.ready.clear();
                self.resume_at = None;
                self.window = None;
            }
            if let Some(batch) = self.ready.pop_front() {
                self.after = batch.seq;
                if self.ready.is_empty() {
                    self.charge.resize(0);
                }
                return Ok(batch);
            }
            self.clock_steps = lane.timeline().steps();
            let log = self.db.engine().versions.log();
            // A segment is deleted or recycled only once the record has changed, and then the new one decides.
            if let Err(error) = self.read(&log, lane).await
                && self.ready.is_empty()
                && Arc::ptr_eq(&log, &self.db.engine().versions.log())
            {
                return Err(error);
            }
        }
    }

    /// Reads the next commit, and a few more.
    async fn read(&mut self, log: &LogRecord, lane: &Lane) -> Result<()> {
        let (engine, next) = (self.db.engine(), self.after.plus(1));

        let mut decoder = Decoder::new(self.db.catalog(), lane.timeline());
        let kept = retained(log, self.after)?.kept.iter().find(|kept| kept.last == next);
        if let Numbering::Jumped { from, to } = log.numbering
            && from == self.after
        {
            self.ready.push_back(decoder.finish(to));
            return Ok(());
        }
        if let Some(table) = kept.and_then(|kept| kept.ingested) {
            decoder.add_ingestion(table).at(engine.store.dir.path(), 0)?;
            self.ready.push_back(decoder.finish(next));
            return Ok(());
        }
        if let Some(rows) = engine.unlogged.as_ref().and_then(|unlogged| unlogged.commit(next)) {
            let batches = decode(rows, self.after, self.after, &mut decoder);
            self.ready.extend(batches.at(engine.deferred.path(), 0)?);
            return Ok(());
        }
        let missing =
            || Error::corrupt(engine.log.location.path(), 0, format!("commit {next} is not in the log"));
        let log_range =
            *log.all_ranges().filter(|log_range| log_range.after < next).last().ok_or_else(missing)?;
        let (start, mut seq) = self.resume_at.unwrap_or_default().max((log_range.start, log_range.after));
        let end = Some(log_range.end.or(engine.pipeline.log_end()).ok_or_else(missing)?);
        let reader = LogReader::new(lane, &engine.log, LogRange { after: seq, start, end });
        let (mut reader, mut bytes) = (reader.resuming(self.window.take()), 0);
        while self.ready.is_empty() || bytes < DECODED_AHEAD {
            let (position, mut rows) = (reader.position(), Vec::new());
            if !reader.read_group(seq, &mut rows).await? {
                return self.ready.front().map(drop).ok_or_else(missing);
            }
            let last = seq.plus(count_commits(&rows).or_else(|damage| reader.damaged(position, damage))?);
            // The values of earlier groups may be gone.
            if last > self.after {
                let rows = fetch_values(lane, &engine.store.dir, rows, drop).await?;
                let batches = decode(&rows, seq, self.after, &mut decoder);
                self.ready.extend(batches.or_else(|damage| reader.damaged(position, damage))?);
                bytes += rows.len();
            }
            seq = last;
            self.resume_at = Some((reader.position(), seq));
        }
        self.charge.resize(bytes);
        self.window = reader.into_window();
        if let Some(window) = &mut self.window {
            window.count_for_feed();
        }
        Ok(())
    }
}

/// The commits after `after` in a group that has been checked, and follows commit `seq`.
fn decode(
    group: &[u8],
    mut seq: Seq,
    after: Seq,
    decoder: &mut Decoder<'_>,
) -> Result<Vec<CommittedBatch>, Damage> {
    let mut batches = Vec::new();
    for row in rows_in(group) {
        let is_wanted = seq >= after;
        if row.kind == Kind::Commit {
            seq = seq.plus(1);
            batches.extend(is_wanted.then(|| decoder.finish(seq)));
        } else if is_wanted {
            decoder.add(row)?;
        }
    }
    Ok(batches)
}

impl Iterator for ChangeFeed {
    type Item = Result<CommittedBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if std::mem::take(&mut self.has_just_failed) {
            return None;
        }
        self.try_next().inspect_err(|_| self.has_just_failed = true).transpose()
    }
}

impl fmt::Debug for ChangeFeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ChangeFeed").field(&self.after).finish()
    }
}
