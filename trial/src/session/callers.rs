//! Callers that run side by side, and whose futures are parked or dropped on the way.

use super::Session;
use crate::{
    plan::{Call, Interruption, Parking},
    violation::Verdict,
};
use futures_channel::oneshot;
use futures_util::{TryStreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use ringwood::sim::hooks::Hooks;
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    task::Poll,
    time::Duration,
};

/// Knows when every caller has ended or is parked.
struct Callers {
    running: Cell<usize>,
    parked: RefCell<Vec<oneshot::Sender<()>>>,
}

impl Callers {
    /// The last to stop running resumes one that is parked. That is the latest, which is the likeliest to
    /// be queued behind the others.
    fn stop_running(&self) {
        let resumed = if self.running.get() == 1 { self.parked.borrow_mut().pop() } else { None };
        match resumed {
            Some(caller) => caller.send(()).expect("a parked caller waits"),
            None => self.running.update(|running| running - 1),
        }
    }

    async fn park_until_others_end(&self) {
        if self.running.get() == 1 && self.parked.borrow().is_empty() {
            return;
        }
        let (resume, resumed) = oneshot::channel();
        self.parked.borrow_mut().push(resume);
        self.stop_running();
        resumed.await.expect("a parked caller is resumed");
    }
}

/// Polls a call until it has had to wait so many times, or has ended.
async fn advance(call: &mut LocalBoxFuture<'_, Verdict>, mut waits: u32) -> Poll<Verdict> {
    poll_fn(|context| {
        let poll = call.as_mut().poll(context);
        waits -= 1;
        if poll.is_ready() || waits == 0 { Poll::Ready(poll) } else { Poll::Pending }
    })
    .await
}

impl Session<'_> {
    /// A caller is polled only when it has been woken, so a lost wake-up is a hang.
    pub fn run(&self, plans: &[Vec<Call>]) -> Verdict {
        let callers = &Callers { running: Cell::new(plans.len()), parked: RefCell::default() };
        let caller = async |calls: &Vec<Call>| {
            for call in calls {
                if self.oracle().conditions.is_dead() {
                    break;
                }
                match call {
                    Call::Interrupted(interruption, call) => {
                        self.interrupt(call, *interruption, callers).await?
                    }
                    call => self.call(call).await?,
                }
                Hooks::of(self.sim).allow_for(Duration::ZERO);
            }
            callers.stop_running();
            Ok(())
        };
        self.sim.block_on(plans.iter().map(caller).collect::<FuturesUnordered<_>>().try_collect())
    }

    async fn call(&self, call: &Call) -> Verdict {
        match call {
            Call::Write(style, changes) => self.write(*style, changes).await.map(drop)?,
            Call::AwaitSubmitted => self.await_submitted().await?,
            Call::Read(table, read) => self.read(*table, read).await?,
            Call::TakeSnapshot => self.take_snapshot()?,
            Call::ReadSnapshot(snapshot, table, read) => self.read_snapshot(*snapshot, *table, read).await?,
            Call::SwapIterator(table) => self.swap_iterator(*table)?,
            Call::Pause(time) => self.pause(*time).await,
            Call::Crash(fault) => self.sim.inject(*fault),
            Call::Transact(transaction) => Box::pin(self.transact(transaction)).await?,
            Call::Swap(wait, table, key, expected, new) => {
                self.swap(*wait, *table, key, expected, new.as_ref()).await?
            }
            Call::Add(wait, table, key, amount) => self.add(*wait, *table, key, *amount).await?,
            Call::Sync(wait) => self.sync(Some(*wait)).await?,
            Call::AwaitDurable => self.sync(None).await?,
            Call::Follow(wait, most) => self.follow(*wait, *most).await?,
            Call::ReadPast(wait, past, read) => self.read_past(*wait, *past, read).await?,
            Call::KeepHistory(wait, length) => self.keep_history(*wait, *length).await?,
            Call::Revisions(wait, key) => self.revisions(*wait, key).await?,
            Call::Checkpoint(wait, backup) => self.checkpoint(*wait, *backup).await?,
            Call::Ingest(wait, rows) => self.ingest(*wait, rows).await?,
            Call::Flush => self.maintain(self.db.flush_async()).await.map(drop)?,
            Call::Compact => self.maintain(self.db.compact_async()).await.map(drop)?,
            Call::DropTable(wait, table) => self.drop_table(*wait, *table).await?,
            Call::OpenTable(wait, table) => self.open_table(*wait, *table).await?,
            Call::Close(wait) => self.close(*wait).await?,
            Call::Interrupted(..) => unreachable!("a call is interrupted once"),
        }
        Ok(())
    }

    async fn interrupt(&self, call: &Call, interruption: Interruption, callers: &Callers) -> Verdict {
        let mut call: LocalBoxFuture<'_, Verdict> = Box::pin(self.call(call));
        if let Poll::Ready(verdict) = advance(&mut call, interruption.at_wait).await {
            return verdict;
        }
        let start = self.sim.elapsed();
        match interruption.parking {
            Parking::None => {}
            Parking::For(time) => self.pause(time).await,
            Parking::UntilOthersEnd => callers.park_until_others_end().await,
        }
        if interruption.is_dropped {
            self.oracle().count("futures dropped");
            return Ok(());
        }
        self.oracle().count("futures parked");
        // A transaction that keeps losing may make writers wait for twice as long as its last try took.
        Hooks::of(self.sim).allow_for(2 * (self.sim.elapsed() - start));
        call.await
    }
}
