//! Finding out which call made each commit, even one that never returns its number.
//!
//! A commit takes its number while its own call is polled, or else in a shard's turn. A turn either admits
//! writers that wait in line, and says which, or makes the commit of a background job: an ingestion or an async
//! change to a table. So looking before and after each poll and each turn gives the order exactly, as long
//! as there is one such job at a time.

use parking_lot::Mutex;
use ringwood::{
    Db, Seq,
    sim::hooks::{LastCommit, Observer, WriterId},
};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

/// A call that may commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Author(pub usize);

/// A commit that has taken its number.
pub(super) struct Numbered {
    pub seq: Seq,
    pub author: Option<Author>,
}

pub(super) struct Witness(Mutex<Seen>);

struct Seen {
    last_commit: LastCommit,
    last: Seq,
    /// The call whose code is running.
    actor: Option<Author>,
    polled: Option<Author>,
    job: Option<Author>,
    line: BTreeMap<WriterId, Author>,
    numbered: VecDeque<Numbered>,
}

impl Seen {
    /// Puts down any commit since the last look to the actor.
    fn hand_over_to(&mut self, next: Option<Author>) {
        let author = std::mem::replace(&mut self.actor, next);
        let last = self.last_commit.get().unwrap_or(self.last);
        let before = std::mem::replace(&mut self.last, last);
        if last != before {
            self.numbered.push_back(Numbered { seq: last, author });
        }
        // A jump is the database's own doing.
        if u64::from(last) == u64::from(before) + 1 {
            self.job.take_if(|job| author == Some(*job));
        }
    }
}

impl Witness {
    pub fn new(db: &Db) -> Arc<Self> {
        let last_commit = LastCommit::of(db);
        Arc::new(Self(Mutex::new(Seen {
            last: last_commit.get().expect("the database has a handle"),
            last_commit,
            line: BTreeMap::new(),
            actor: None,
            polled: None,
            job: None,
            numbered: VecDeque::new(),
        })))
    }

    fn switch_to(&self, polled: Option<Author>) {
        let seen = &mut *self.0.lock();
        seen.hand_over_to(polled);
        seen.polled = polled;
    }

    pub fn polling<T>(&self, author: Author, poll: impl FnOnce() -> T) -> T {
        self.switch_to(Some(author));
        let polled = poll();
        self.switch_to(None);
        polled
    }

    /// The call whose background job will commit, and has no number yet.
    pub fn job(&self) -> Option<Author> {
        self.0.lock().job
    }

    pub fn set_job(&self, job: Option<Author>) {
        self.0.lock().job = job;
    }

    pub fn take_numbered(&self) -> Option<Numbered> {
        self.0.lock().numbered.pop_front()
    }
}

impl Observer for Witness {
    fn before_turn(&self) {
        let seen = &mut *self.0.lock();
        seen.hand_over_to(seen.job);
    }

    fn after_turn(&self) {
        let seen = &mut *self.0.lock();
        seen.hand_over_to(seen.polled);
    }

    fn writer_queued(&self, writer: WriterId) {
        let seen = &mut *self.0.lock();
        // One with no author may be in the line of another database, whose names are the same.
        seen.line.extend(seen.actor.map(|author| (writer, author)));
    }

    fn writer_admitted(&self, writer: WriterId) {
        let seen = &mut *self.0.lock();
        let is_of_this_database = seen.last_commit.get().is_some_and(|last| last != seen.last);
        if is_of_this_database {
            seen.actor = seen.line.remove(&writer);
            seen.hand_over_to(seen.job);
        }
    }
}
