use super::{
    claims::{Claims, VnodeClaim},
    edit::{Edited, FlushedGeneration, VersionEdit},
    writer::{ClosingRecord, ManifestWriter},
};
use crate::{
    base::{Direction, Error, KeyRange, Result, Seq},
    commit::{AdmissionGate, Ingested},
    format::{
        clock::EarlyExpiry,
        frame::Position,
        log_record::{LogRecord, Numbering},
        names::Numbered,
    },
    io::{Activity, Bell, FairGuard, FairMutex, Lane},
    ring::Ring,
    space::ReserveUse,
    version::{RangeSet, ReadState, ReadStates, Version},
};
use arc_swap::ArcSwap;
use futures_channel::oneshot;
use parking_lot::Mutex;
use std::{collections::VecDeque, sync::Arc};

/// The only writer of the manifest. Edits that wait for it are committed together.
pub(crate) struct VersionSet {
    writer: FairMutex<ManifestWriter>,
    waiting: Mutex<VecDeque<WaitingEdit>>,
    claims: Claims,
    /// For those who must not wait for a write.
    published: ArcSwap<Published>,
    changed: Bell,
    gate: Arc<AdmissionGate>,
    read_states: Arc<ReadStates>,
    shards: usize,
    smallest_vnode: usize,
}

struct Published {
    version: Arc<Version>,
    log: Arc<LogRecord>,
    durable_log: Option<Arc<LogRecord>>,
    early_expiry: Option<EarlyExpiry>,
    is_pristine: bool,
}

struct WaitingEdit {
    edit: VersionEdit,
    reserve_use: ReserveUse,
    /// Gets the last flushed commit after the edit.
    answer: oneshot::Sender<Result<Seq>>,
}

/// An edit that has been applied in memory.
struct Step {
    edit: VersionEdit,
    before: Arc<Version>,
    after: Arc<Version>,
}

/// The latest version. No edit is applied while this is held.
pub(crate) struct LockedVersion<'a> {
    claims: &'a Claims,
    writer: FairGuard<'a, ManifestWriter>,
}

impl Published {
    fn of(writer: &ManifestWriter) -> Self {
        Self {
            version: writer.version().clone(),
            log: Arc::new(writer.log.clone()),
            durable_log: writer.is_certain().then(|| Arc::new(writer.head().log.clone())),
            early_expiry: writer.head().early_expiry,
            is_pristine: writer.is_pristine(),
        }
    }
}

impl VersionSet {
    pub fn new(
        writer: ManifestWriter,
        gate: Arc<AdmissionGate>,
        read_states: Arc<ReadStates>,
        shards: usize,
        smallest_vnode: usize,
    ) -> Self {
        gate.set_depth(writer.version().depth());
        Self {
            published: ArcSwap::from_pointee(Published::of(&writer)),
            writer: FairMutex::new(writer),
            waiting: Mutex::default(),
            claims: Claims::default(),
            changed: Bell::default(),
            gate,
            read_states,
            shards,
            smallest_vnode,
        }
    }

    pub fn current(&self) -> Arc<Version> {
        self.published.load().version.clone()
    }

    /// Where the commits that can still be read from the log are.
    pub fn log(&self) -> Arc<LogRecord> {
        self.published.load().log.clone()
    }

    /// The log that a recovery would need, unless a killed process's last edit may yet change that.
    pub fn durable_log(&self) -> Option<Arc<LogRecord>> {
        self.published.load().durable_log.clone()
    }

    pub fn early_expiry(&self) -> Option<EarlyExpiry> {
        self.published.load().early_expiry
    }

    /// Whether no file may change unless the caller asks: it is of an earlier format version, or a checkpoint.
    pub fn is_pristine(&self) -> bool {
        self.published.load().is_pristine
    }

    /// For the scheduler.
    pub fn changed(&self) -> impl Future<Output = ()> + Unpin {
        self.changed.rung()
    }

    /// Makes an edit durable and shows it to readers. Returns the last flushed commit after it.
    ///
    /// Only a shard's task may call this, since it may write the edits of others.
    pub async fn apply(&self, lane: &Lane, edit: VersionEdit, reserve_use: ReserveUse) -> Result<Seq> {
        let (answer, mut answered) = oneshot::channel();
        self.waiting.lock().push_back(WaitingEdit { edit, reserve_use, answer });
        let writer = &mut *self.writer.lock().await;
        loop {
            if let Some(outcome) = answered.try_recv().map_err(|_| Error::closed())? {
                return outcome;
            }
            self.commit_group(lane, writer).await;
        }
    }

    /// Waits until no edit is being written, so that a compaction can be planned and claim its vnode.
    pub async fn lock(&self) -> LockedVersion<'_> {
        LockedVersion { claims: &self.claims, writer: self.writer.lock().await }
    }

    /// Ends any log range that is open at `end`. No later one will begin before `next_segment`.
    /// The next write of the manifest records it.
    pub async fn end_log_at(&self, end: Option<Position>, next_segment: u64) {
        let writer = &mut *self.writer.lock().await;
        if let Some(end) = end {
            writer.log.end_at(end);
        }
        writer.log.next_segment = writer.log.next_segment.max(next_segment);
        self.published.store(Arc::new(Published::of(writer)));
    }

    /// Recovery has found that the last commit is `last`. A writer gives `adoption`.
    pub async fn note_recovered(&self, last: Seq, adoption: Option<Adoption<'_>>) {
        let writer = &mut *self.writer.lock().await;
        writer.limit_early_expiry(last);
        if let Some(Adoption { lane, orphans, change_retention }) = adoption {
            writer.adopt(lane, orphans).await;
            if let Some(bytes) = change_retention {
                writer.log.set_retention(bytes, last);
            }
        }
        self.published.store(Arc::new(Published::of(writer)));
    }

    /// Stops writes if the directory no longer holds this database.
    pub async fn check_present(&self, lane: &Lane) -> Result<()> {
        self.writer.lock().await.check_present(lane).await
    }

    /// Writes the last manifest, unless there is no `record`, and refuses further edits.
    /// Says whether the log or the counters were news.
    pub async fn close(&self, lane: &Lane, record: Option<ClosingRecord>) -> Result<bool> {
        let writer = &mut *self.writer.lock().await;
        let closed = writer.close(lane, record).await;
        self.published.store(Arc::new(Published::of(writer)));
        closed
    }

    /// Commits the oldest waiting edits that agree on the use of the reserve.
    async fn commit_group(&self, lane: &Lane, writer: &mut ManifestWriter) {
        let (edits, answers, reserve_use): (Vec<_>, Vec<_>, _) = {
            let mut waiting = self.waiting.lock();
            let reserve_use = waiting.front().expect("the caller's own edit is waiting").reserve_use;
            let alike = waiting.iter().take_while(|next| next.reserve_use == reserve_use).count();
            let (edits, answers) = waiting.drain(..alike).map(|next| (next.edit, next.answer)).unzip();
            (edits, answers, reserve_use)
        };
        let committed = async {
            if writer.log.numbering == Numbering::Inherited && edits.iter().any(VersionEdit::begins_writes) {
                let jump =
                    VersionEdit::Jump { random: u128::from_le_bytes(lane.platform().random()?) as u64 };
                self.commit_edits(lane, writer, vec![jump], reserve_use).await?;
            }
            self.commit_edits(lane, writer, edits, reserve_use).await
        };
        // The versions in between are dropped by now, so whoever has an answer finds the replaced files released.
        match committed.await {
            Ok(flushed) => {
                answers.into_iter().zip(flushed).for_each(|(answer, seq)| drop(answer.send(Ok(seq))))
            }
            Err(error) => answers.into_iter().for_each(|answer| drop(answer.send(Err(error.clone())))),
        }
    }

    async fn commit_edits(
        &self,
        lane: &Lane,
        writer: &mut ManifestWriter,
        edits: Vec<VersionEdit>,
        reserve_use: ReserveUse,
    ) -> Result<Vec<Seq>> {
        writer.check_present(lane).await?;
        if edits.iter().any(VersionEdit::adds_files) {
            writer.sync_names(lane).await?;
        }
        let (mut version, mut log) = (writer.version().clone(), writer.log.clone());
        let mut claims = self.claims.ranges();
        let (mut steps, mut flushed) = (Vec::new(), Vec::new());
        for edit in edits {
            if let VersionEdit::Compaction { claim, .. } = &edit {
                claims.retain(|range| range != claim.range());
            }
            if let Some(Edited { flushed, vnodes }) = edit.apply(&version, &mut log, lane).await {
                let vnodes = Version::reshape(vnodes, &claims, self.shards, self.smallest_vnode());
                let after = Arc::new(Version::new(flushed, vnodes, self.shards));
                steps.push(Step { edit, before: std::mem::replace(&mut version, after.clone()), after });
            }
            flushed.push(version.flushed);
        }
        writer.commit(lane, version, log, reserve_use).await?;
        // The change feed must find a commit in the record of the log before it finds it durable.
        self.published.store(Arc::new(Published::of(writer)));
        for step in steps {
            self.publish(lane, step)?;
        }
        self.gate.set_depth(writer.version().depth());
        self.changed.ring();
        Ok(flushed)
    }

    /// Small vnodes spread a small database over the shards. Where other databases do that, they only make more files.
    fn smallest_vnode(&self) -> usize {
        const MOST_GROWTH: usize = 32;
        let other_writers = self.gate.buffers().crowding().map_or(0, |crowding| crowding.other_writers);
        self.smallest_vnode * (other_writers / self.shards).clamp(1, MOST_GROWTH)
    }

    fn publish(&self, lane: &Lane, Step { edit, before, after }: Step) -> Result<()> {
        note_ring_changes(lane, &before.ring, &after.ring);
        match edit {
            VersionEdit::Flush(flushed) => {
                give_snapshots_their_versions(lane, &flushed, &before);
                self.read_states.set_version(&after);
                self.gate.buffers().retire_oldest();
            }
            VersionEdit::Ingestion { runs, .. } => {
                let keys: RangeSet = runs.iter().map(|run| run.slice.part.range.clone()).collect();
                let bytes = runs.iter().map(|run| run.slice.logical_bytes()).sum();
                self.gate.skip_to(&after, Some(Ingested { keys: &keys, bytes }))?;
            }
            VersionEdit::Jump { .. } => self.gate.skip_to(&after, None)?,
            _ => self.read_states.set_version(&after),
        }
        Ok(())
    }
}

/// What an opening for writing does to the manifest.
pub(crate) struct Adoption<'a> {
    pub lane: &'a Lane,
    /// The runs and blob files that it does not name.
    pub orphans: Vec<(u64, Numbered)>,
    /// How much flushed log to keep for the change feed. `None` keeps what the manifest says.
    pub change_retention: Option<u64>,
}

impl LockedVersion<'_> {
    pub fn version(&self) -> &Arc<Version> {
        self.writer.version()
    }

    pub fn claim(&self, range: &KeyRange) -> VnodeClaim {
        self.claims.claim(range)
    }
}

/// The snapshots of a generation read its memtables, which are about to go.
fn give_snapshots_their_versions(lane: &Lane, flushed: &FlushedGeneration, before: &Arc<Version>) {
    let FlushedGeneration { status, runs, pins, .. } = flushed;
    let (just_before, inside) = pins.split_at(pins.partition_point(|pin| pin.seq == before.flushed));
    just_before.iter().for_each(|pin| pin.keep(ReadState::of(before.clone())));
    if let Some(newest) = inside.last() {
        let read_state = ReadState::of(before.for_snapshots(
            &status.buffer.generation,
            status.last,
            runs,
            newest.seq,
            lane.memory(),
        ));
        inside.iter().for_each(|pin| pin.keep(read_state.clone()));
        lane.note(Activity::SnapshotSettling);
    }
}

fn note_ring_changes(lane: &Lane, before: &Ring, after: &Ring) {
    let mut splits = 0;
    for vnode in 0..after.len() {
        let start = after.range(vnode).start;
        let old = before.locate(&start, Direction::Forward);
        if before.range(old).start != start {
            splits += 1;
            lane.note(Activity::VnodeSplit);
        } else if before.owner(old) != after.owner(vnode) {
            lane.note(Activity::VnodeMove);
        }
    }
    let joins = before.len() + splits - after.len();
    (0..joins).for_each(|_| lane.note(Activity::VnodeJoin));
}
