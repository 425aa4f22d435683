//! One shard's time, shared among its databases.

use super::executor::{Executor, Urgency};
use crate::io::{Mailbox, TenantId, Turn, Worker, shield};
use crossbeam_channel::Receiver;
use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

/// After this many turns of commit work, a database that has none gets a turn for its other work.
const MOST_FOREGROUND_TURNS: u32 = 8;

/// A database that has had this many foreground turns in a row is likely to want the next at once.
const STREAK: u32 = 16;

/// A turn polls one task. Databases take turns, and commit work goes first. The shard ends with its last executor.
pub(super) struct Shard {
    tenants: BTreeMap<TenantId, Hosted>,
    /// By [`Urgency`], the databases that may have such a task ready.
    queues: [VecDeque<TenantId>; 2],
    foreground_turns: u32,
    /// The database that had the last foreground turn, and how many it has had in a row.
    last_committer: TenantId,
    turns_alone: u32,
    arrivals: Receiver<Executor>,
    mailbox: Arc<Mailbox>,
    /// Dropped when the shard has ended.
    _running: Arc<dyn Any + Send + Sync>,
}

struct Hosted {
    executor: Executor,
    is_queued: [bool; 2],
}

impl Shard {
    /// Whoever sends an executor then wakes its database in the mailbox. The first must have been sent.
    pub fn new(
        mailbox: Arc<Mailbox>,
        arrivals: Receiver<Executor>,
        running: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            tenants: BTreeMap::new(),
            queues: Default::default(),
            foreground_turns: 0,
            last_committer: TenantId::default(),
            turns_alone: 0,
            arrivals,
            mailbox,
            _running: running,
        }
    }

    fn note_woken(&mut self, id: TenantId) {
        if !self.tenants.contains_key(&id) {
            for executor in self.arrivals.try_iter() {
                self.tenants.insert(executor.port.tenant.id, Hosted { executor, is_queued: [false; 2] });
            }
        }
        let Some(hosted) = self.tenants.get_mut(&id) else { return };
        hosted.executor.note_woken();
        if hosted.executor.has_ended() {
            // This drops its tasks, and with the last of them does what ends the database.
            return shield(|| drop(self.tenants.remove(&id)));
        }
        self.enqueue(id);
    }

    fn enqueue(&mut self, id: TenantId) {
        let Some(hosted) = self.tenants.get_mut(&id) else { return };
        for urgency in [Urgency::Foreground, Urgency::Background] {
            let is_queued = &mut hosted.is_queued[urgency as usize];
            if !*is_queued && hosted.executor.has_ready(urgency) {
                *is_queued = true;
                self.queues[urgency as usize].push_back(id);
            }
        }
    }

    /// Gives the next database in a queue its turn, if there is one.
    fn run_next(&mut self, urgency: Urgency) -> Option<TenantId> {
        for _ in 0..self.queues[urgency as usize].len() {
            let Some(id) = self.queues[urgency as usize].pop_front() else { break };
            let Some(Hosted { executor, is_queued }) = self.tenants.get_mut(&id) else { continue };
            is_queued[urgency as usize] = false;
            let has_more_urgent = urgency == Urgency::Background && executor.has_ready(Urgency::Foreground);
            let runs = executor.has_ready(urgency) && !has_more_urgent;
            if runs {
                executor.poll_one(urgency);
            }
            self.enqueue(id);
            if runs {
                return Some(id);
            }
        }
        None
    }
}

impl Worker for Shard {
    fn turn(&mut self) -> Turn {
        if self.mailbox.take_has_woken() {
            while let Some(id) = self.mailbox.next_woken() {
                self.note_woken(id);
            }
        }
        if self.tenants.is_empty() {
            return Turn::Done;
        }
        if self.foreground_turns >= MOST_FOREGROUND_TURNS {
            self.foreground_turns = 0;
            if self.run_next(Urgency::Background).is_some() {
                return Turn::Background;
            }
        }
        if let Some(id) = self.run_next(Urgency::Foreground) {
            self.foreground_turns += 1;
            let is_same = std::mem::replace(&mut self.last_committer, id) == id;
            self.turns_alone = if is_same { self.turns_alone.saturating_add(1) } else { 0 };
            return if self.turns_alone >= STREAK { Turn::Streak } else { Turn::Foreground };
        }
        self.foreground_turns = 0;
        if self.run_next(Urgency::Background).is_some() { Turn::Background } else { Turn::Idle }
    }
}
