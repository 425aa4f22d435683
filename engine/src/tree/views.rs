//! The current view, the watermarks, and the snapshots that look further back.

use super::{HistoryLength, Horizon, RangeSet, Tree, View};
use crate::{
    base::{AsOf, Error, ProcessId, Result, Seq, TableId, Timestamp},
    io::{Event, Lane},
    memtable::Generation,
};
use arc_swap::{ArcSwapOption, Guard};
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

pub(crate) struct Views {
    /// `None` once closed.
    current: ArcSwapOption<View>,
    closed: AtomicBool,
    process: ProcessId,
    /// Governs reads. It is ahead of `durable` only after a deferred write.
    visible: OwnLine<AtomicU64>,
    /// Governs acknowledgements, flushes and the change feed.
    durable: OwnLine<AtomicU64>,
    /// Each with the time of the first snapshot to share it.
    moments: Mutex<BTreeMap<Seq, (Weak<Moment>, Timestamp)>>,
    /// `None` until the list of tables has been read. Its lock is taken before that of the moments.
    history_lengths: Mutex<Option<BTreeMap<TableId, HistoryLength>>>,
    /// Notified when there may be a flush or a merge to do.
    pub chores: Arc<Event>,
}

/// Keeps a word that is often written away from those that are only read.
#[repr(align(128))]
struct OwnLine<T>(T);

/// What a snapshot holds.
#[derive(Clone)]
pub(crate) struct Instant {
    pub moment: Arc<Moment>,
    pub time: Timestamp,
}

/// A commit that snapshots read at.
///
/// It pins no memtable. While its generation is in memory it reads the current view at its own `seq`.
/// The flush of that generation keeps the versions it needs, and leaves it the tree of that time. So
/// merges need not know of snapshots, and runs need no sequence numbers.
pub(crate) struct Moment {
    pub seq: Seq,
    settled: OnceLock<Arc<View>>,
    views: Arc<Views>,
}

/// A view that is held briefly, without touching its reference count.
pub(crate) struct ViewRef(Guard<Option<Arc<View>>>);

impl Deref for ViewRef {
    type Target = Arc<View>;

    #[inline]
    fn deref(&self) -> &Arc<View> {
        self.0.as_ref().expect("made only from an open view")
    }
}

impl Views {
    pub fn new(tree: Arc<Tree>) -> Arc<Self> {
        let [visible, durable] = [tree.flushed; 2].map(|seq| OwnLine(AtomicU64::new(seq.into())));
        let chores = Arc::<Event>::default();
        let current = ArcSwapOption::from_pointee(View { generations: vec![], tree, chores: chores.clone() });
        Arc::new(Self {
            current,
            closed: AtomicBool::new(false),
            process: ProcessId::current(),
            visible,
            durable,
            moments: Mutex::default(),
            history_lengths: Mutex::default(),
            chores,
        })
    }

    #[inline]
    pub fn visible(&self) -> Seq {
        self.visible.0.load(Acquire).into()
    }

    #[inline]
    pub fn durable(&self) -> Seq {
        self.durable.0.load(Acquire).into()
    }

    /// Every commit up to `seq` is in its memtables and in the log, so no crash can take back a read.
    pub fn publish(&self, seq: Seq) {
        self.publish_early(seq);
        self.durable.0.store(seq.into(), Release);
    }

    /// Every commit up to `seq` is in its memtables.
    pub fn publish_early(&self, seq: Seq) {
        self.visible.0.fetch_max(seq.into(), Release);
    }

    #[inline]
    pub fn current(&self) -> Result<ViewRef> {
        self.check_process()?;
        Some(self.current.load()).filter(|view| view.is_some()).map(ViewRef).ok_or_else(Error::closed)
    }

    /// The view to read, and as of when: now, or a snapshot's instant.
    #[inline]
    pub fn read(&self, instant: Option<&Instant>) -> Result<(ViewRef, AsOf)> {
        let view = self.current()?;
        let (view, seq) = match instant.map(|instant| &instant.moment) {
            // Loaded after the view, the watermark cannot be behind the view's tree. If it is ahead of
            // the view's newest generation, the read is as of that generation's end.
            None => (view, self.visible()),
            Some(moment) if view.tree.flushed <= moment.seq => (view, moment.seq),
            Some(moment) => {
                let settled = moment.settled.get().expect("a flush settles its moments before it is seen");
                (ViewRef(Guard::from_inner(Some(settled.clone()))), moment.seq)
            }
        };
        Ok((view, AsOf { seq, time: instant.map(|instant| instant.time) }))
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

    fn update(&self, change: impl Fn(&mut View)) {
        self.current.rcu(|view| {
            let mut view = View::clone(view.as_ref()?);
            change(&mut view);
            Some(Arc::new(view))
        });
    }

    pub fn add_generation(&self, generation: &Arc<Generation>) {
        self.update(|view| view.generations.insert(0, generation.clone()));
    }

    /// A tree that is further on holds the oldest generation, which therefore leaves the view.
    pub fn set_tree(&self, tree: &Arc<Tree>) {
        self.update(|view| {
            if tree.flushed > view.tree.flushed {
                view.generations.pop();
            }
            view.tree = tree.clone();
        });
    }

    /// Holds the present: the visible commits, or those up to `applied` while no more can be admitted.
    pub fn instant(self: &Arc<Self>, applied: Option<Seq>, clock: &Lane) -> Instant {
        let new_moment = |seq| Arc::new(Moment { seq, settled: OnceLock::new(), views: self.clone() });
        if !self.process.is_current() {
            return Instant { moment: new_moment(self.visible()), time: Timestamp::default() };
        }
        // The watermark and the clock are read under the lock, so a flush or a merge either knows of this
        // moment or is before it.
        let mut moments = self.moments.lock();
        let (seq, time) = (applied.unwrap_or_else(|| self.visible()), clock.timeline().now());
        let moment = moments.get(&seq).and_then(|(moment, _)| moment.upgrade()).unwrap_or_else(|| {
            let moment = new_moment(seq);
            moments.insert(seq, (Arc::downgrade(&moment), time));
            moment
        });
        Instant { moment, time }
    }

    /// What has expired for every reader of the tree after commit `flushed`.
    pub fn expiry_horizon(&self, flushed: Seq, clock: &Lane) -> Horizon {
        let Some(lengths) = &*self.history_lengths.lock() else { return Horizon::default() };
        let moments = self.moments.lock();
        let times = moments.range(flushed..).map(|(_, &(_, time))| time);
        Horizon::new(times.fold(clock.timeline().now(), Timestamp::min), lengths)
    }

    /// Lets merges begin to drop expired rows, now that it is known which are kept for longer.
    pub fn begin_expiry(&self, lengths: BTreeMap<TableId, HistoryLength>) {
        *self.history_lengths.lock() = Some(lengths);
        self.chores.notify();
    }

    /// That of a history whose length has been changed.
    pub fn history_length(&self, history: TableId) -> Option<HistoryLength> {
        self.history_lengths.lock().as_ref()?.get(&history).copied()
    }

    /// Replaces it. No merge is planned while `change` runs, so that may go by the time.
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
        self.chores.notify();
        changed
    }

    pub fn forget_history_length(&self, history: TableId) {
        if let Some(lengths) = &mut *self.history_lengths.lock() {
            lengths.remove(&history);
        }
    }

    /// Shows a tree that is one commit on from the current one, with no generation between them.
    pub fn step_to(&self, tree: &Arc<Tree>) -> Result<()> {
        let before = View::clone(&*self.current()?);
        // Under the lock, nobody can take a snapshot of the old tree that is not settled on it.
        let moments = self.moments.lock();
        let moment = moments.get(&before.tree.flushed).and_then(|(moment, _)| moment.upgrade());
        moment.iter().for_each(|moment| moment.settle(View::of(before.tree.clone())));
        self.set_tree(tree);
        self.publish(tree.flushed);
        drop(moments);
        Ok(())
    }

    /// The unflushed range deletes after commit `after` that every reader must see, even after a crash,
    /// and the commit up to which that holds.
    pub fn erased_for_all(&self, after: Seq) -> Result<(RangeSet, Seq)> {
        let (view, durable) = (self.current()?, self.durable());
        let through = self.moments(view.tree.flushed..durable).first().map_or(durable, |oldest| oldest.seq);
        let mut ranges = Vec::new();
        for erasures in view.generations.iter().filter_map(|generation| generation.erasures().clone()) {
            let later = erasures.as_of(through).iter().filter(|erasure| erasure.stamp.seq > after);
            ranges.extend(later.map(|erasure| erasure.range.clone()));
        }
        Ok((ranges.into_iter().collect(), through))
    }

    pub fn oldest_moment(&self) -> Option<Seq> {
        self.moments.lock().keys().next().copied()
    }

    /// The moments in a range that is wholly durable, oldest first.
    pub fn moments(&self, within: Range<Seq>) -> Vec<Arc<Moment>> {
        self.moments.lock().range(within).filter_map(|(_, (moment, _))| moment.upgrade()).collect()
    }
}

impl Moment {
    pub fn settle(&self, view: Arc<View>) {
        self.settled.get_or_init(|| view);
    }
}

impl Drop for Moment {
    fn drop(&mut self) {
        if !self.views.process.is_current() {
            return;
        }
        let mut moments = self.views.moments.lock();
        if moments.get(&self.seq).is_some_and(|(moment, _)| moment.strong_count() == 0) {
            moments.remove(&self.seq);
        }
    }
}
