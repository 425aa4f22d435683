//! The current read state, the watermarks, and the snapshots that look further back.

use super::{HistoryLength, Horizon, RangeSet, ReadState, Version};
use crate::{
    base::{AsOf, Error, ProcessId, Result, Seq, TableId, Timestamp},
    io::{Event, Lane},
    memtable::Generation,
};
use arc_swap::{ArcSwapOption, Guard};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    ops::{Deref, Range},
    sync::{
        Arc, OnceLock, Weak,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

pub(crate) struct ReadStates {
    /// `None` once closed.
    current: ArcSwapOption<ReadState>,
    /// Says the same, for checks that are made for every row.
    closed: AtomicBool,
    process: ProcessId,
    /// Governs reads. It is ahead of `durable` only after a deferred write.
    visible: CachePadded<AtomicU64>,
    /// Governs acknowledgements, flushes and the change feed.
    durable: CachePadded<AtomicU64>,
    /// Each with the time of the first snapshot to share it.
    pins: Mutex<BTreeMap<Seq, (Weak<SnapshotPin>, Timestamp)>>,
    /// `None` until the list of tables has been read. Its lock is taken before that of the pins.
    history_lengths: Mutex<Option<BTreeMap<TableId, HistoryLength>>>,
    /// Notified when reads, or a change to a history, may have made a flush or a compaction due.
    pub hints: Arc<Event>,
}

/// What a snapshot holds.
#[derive(Clone)]
pub(crate) struct ReadPoint {
    pub pin: Arc<SnapshotPin>,
    pub time: Timestamp,
}

/// A commit that snapshots read at.
///
/// It pins no memtable. While its generation is in memory it reads the current read state at its own `seq`.
/// The flush of that generation keeps the rows that it needs, and leaves it the version of that time. So
/// compactions need not know of snapshots, and runs need no sequence numbers.
pub(crate) struct SnapshotPin {
    pub seq: Seq,
    /// Set by that flush.
    kept: OnceLock<Arc<ReadState>>,
    read_states: Arc<ReadStates>,
}

/// A read state that is held briefly, without touching its reference count.
pub(crate) struct ReadStateRef(Guard<Option<Arc<ReadState>>>);

pub(crate) struct DeletedForAll {
    pub ranges: RangeSet,
    /// They are those of the commits up to this one.
    pub through: Seq,
}

impl Deref for ReadStateRef {
    type Target = Arc<ReadState>;

    #[inline]
    fn deref(&self) -> &Arc<ReadState> {
        self.0.as_ref().expect("made only from an open database")
    }
}

impl ReadStates {
    pub fn new(version: Arc<Version>) -> Arc<Self> {
        let [visible, durable] = [version.flushed; 2].map(|seq| CachePadded::new(AtomicU64::new(seq.into())));
        let hints = Arc::<Event>::default();
        let current =
            ArcSwapOption::from_pointee(ReadState { generations: vec![], version, hints: hints.clone() });
        Arc::new(Self {
            current,
            closed: AtomicBool::new(false),
            process: ProcessId::current(),
            visible,
            durable,
            pins: Mutex::default(),
            history_lengths: Mutex::default(),
            hints,
        })
    }

    #[inline]
    pub fn visible(&self) -> Seq {
        self.visible.load(Acquire).into()
    }

    #[inline]
    pub fn durable(&self) -> Seq {
        self.durable.load(Acquire).into()
    }

    /// Every commit up to `seq` is in its memtables and in the log, so no crash can take back a read.
    pub fn publish(&self, seq: Seq) {
        self.publish_early(seq);
        self.durable.store(seq.into(), Release);
    }

    /// Every commit up to `seq` is in its memtables.
    pub fn publish_early(&self, seq: Seq) {
        self.visible.fetch_max(seq.into(), Release);
    }

    #[inline]
    pub fn current(&self) -> Result<ReadStateRef> {
        self.check_process()?;
        Some(self.current.load())
            .filter(|read_state| read_state.is_some())
            .map(ReadStateRef)
            .ok_or_else(Error::closed)
    }

    /// What to read, and as of when: now, or at a snapshot's read point.
    #[inline]
    pub fn read(&self, read_point: Option<&ReadPoint>) -> Result<(ReadStateRef, AsOf)> {
        let read_state = self.current()?;
        let (read_state, seq) = match read_point.map(|read_point| &read_point.pin) {
            // Loaded after the read state, the watermark cannot be behind its version. If it is ahead of
            // its newest generation, the read is as of that generation's end.
            None => (read_state, self.visible()),
            Some(pin) if read_state.version.flushed <= pin.seq => (read_state, pin.seq),
            Some(pin) => {
                let kept = pin.kept.get().expect("a flush leaves its snapshots a version before it is seen");
                (ReadStateRef(Guard::from_inner(Some(kept.clone()))), pin.seq)
            }
        };
        Ok((read_state, AsOf { seq, time: read_point.map(|read_point| read_point.time) }))
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    #[inline]
    pub fn check_open(&self) -> Result<()> {
        self.check_process()?;
        if self.closed.load(Relaxed) { Err(Error::closed()) } else { Ok(()) }
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
        self.current.store(None);
    }

    fn update(&self, change: impl Fn(&mut ReadState)) {
        self.current.rcu(|read_state| {
            let mut read_state = ReadState::clone(read_state.as_ref()?);
            change(&mut read_state);
            Some(Arc::new(read_state))
        });
    }

    pub fn add_generation(&self, generation: &Arc<Generation>) {
        self.update(|read_state| read_state.generations.insert(0, generation.clone()));
    }

    /// A version that is further on holds the oldest generation, which therefore leaves the read state.
    pub fn set_version(&self, version: &Arc<Version>) {
        self.update(|read_state| {
            if version.flushed > read_state.version.flushed {
                read_state.generations.pop();
            }
            read_state.version = version.clone();
        });
    }

    /// Holds the present: the visible commits, or those up to `applied` while no more can be admitted.
    pub fn read_point(self: &Arc<Self>, applied: Option<Seq>, clock: &Lane) -> ReadPoint {
        let new_pin = |seq| Arc::new(SnapshotPin { seq, kept: OnceLock::new(), read_states: self.clone() });
        if !self.process.is_current() {
            return ReadPoint { pin: new_pin(self.visible()), time: Timestamp::default() };
        }
        // The watermark and the clock are read under the lock, so a flush or a compaction either knows of
        // this pin or is before it.
        let mut pins = self.pins.lock();
        let (seq, time) = (applied.unwrap_or_else(|| self.visible()), clock.timeline().now());
        let pin = pins.get(&seq).and_then(|(pin, _)| pin.upgrade()).unwrap_or_else(|| {
            let pin = new_pin(seq);
            pins.insert(seq, (Arc::downgrade(&pin), time));
            pin
        });
        ReadPoint { pin, time }
    }

    /// What has expired for every reader of the version after commit `flushed`.
    pub fn expiry_horizon(&self, flushed: Seq, clock: &Lane) -> Horizon {
        let Some(lengths) = &*self.history_lengths.lock() else { return Horizon::default() };
        let pins = self.pins.lock();
        let times = pins.range(flushed..).map(|(_, &(_, time))| time);
        Horizon::new(times.fold(clock.timeline().now(), Timestamp::min), lengths)
    }

    /// Lets compactions begin to drop expired rows, now that it is known which are kept for longer.
    pub fn begin_expiry(&self, lengths: BTreeMap<TableId, HistoryLength>) {
        *self.history_lengths.lock() = Some(lengths);
        self.hints.notify();
    }

    /// That of a history whose length has been changed.
    pub fn history_length(&self, history: TableId) -> Option<HistoryLength> {
        self.history_lengths.lock().as_ref()?.get(&history).copied()
    }

    /// Replaces it. No compaction is planned while `change` runs, so that may go by the time.
    pub fn change_history_length(
        &self,
        history: TableId,
        change: impl FnOnce(Option<HistoryLength>) -> HistoryLength,
    ) -> HistoryLength {
        let mut guard = self.history_lengths.lock();
        let lengths = guard.get_or_insert_default();
        let changed = change(lengths.remove(&history));
        lengths.insert(history, changed);
        drop(guard);
        self.hints.notify();
        changed
    }

    pub fn forget_history_length(&self, history: TableId) {
        if let Some(lengths) = &mut *self.history_lengths.lock() {
            lengths.remove(&history);
        }
    }

    /// Shows a version that is one commit on from the current one, with no generation between them.
    pub fn step_to(&self, version: &Arc<Version>) -> Result<()> {
        let before = ReadState::clone(&*self.current()?);
        // Under the lock, nobody can take a snapshot of the old version that does not keep it.
        let pins = self.pins.lock();
        let pin = pins.get(&before.version.flushed).and_then(|(pin, _)| pin.upgrade());
        if let Some(pin) = &pin {
            pin.keep(ReadState::of(before.version.clone()));
        }
        self.set_version(version);
        self.publish(version.flushed);
        drop(pins);
        Ok(())
    }

    /// The unflushed range deletes after commit `after` that every reader must see, even after a crash.
    pub fn deleted_for_all(&self, after: Seq) -> Result<DeletedForAll> {
        let (read_state, durable) = (self.current()?, self.durable());
        let through =
            self.pins(read_state.version.flushed..durable).first().map_or(durable, |oldest| oldest.seq);
        let mut ranges = Vec::new();
        for generation in &read_state.generations {
            let later =
                generation.range_tombstones().as_of(through).filter(|tombstone| tombstone.order.seq > after);
            ranges.extend(later.map(|tombstone| tombstone.range.clone()));
        }
        Ok(DeletedForAll { ranges: ranges.into_iter().collect(), through })
    }

    pub fn oldest_snapshot(&self) -> Option<Seq> {
        self.pins.lock().keys().next().copied()
    }

    /// The pins in a range that is wholly durable, oldest first.
    pub fn pins(&self, within: Range<Seq>) -> Vec<Arc<SnapshotPin>> {
        self.pins.lock().range(within).filter_map(|(_, (pin, _))| pin.upgrade()).collect()
    }
}

impl SnapshotPin {
    pub fn keep(&self, read_state: Arc<ReadState>) {
        self.kept.get_or_init(|| read_state);
    }
}

impl Drop for SnapshotPin {
    fn drop(&mut self) {
        if !self.read_states.process.is_current() {
            return;
        }
        let mut pins = self.read_states.pins.lock();
        if pins.get(&self.seq).is_some_and(|(pin, _)| pin.strong_count() == 0) {
            pins.remove(&self.seq);
        }
    }
}
