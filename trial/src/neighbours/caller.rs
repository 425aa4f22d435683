//! The task that makes one neighbour's calls.

use super::{
    model::Rows,
    neighbour::{Neighbour, PANIC},
};
use crate::{
    plan::{Bytes, Edits, NeighbourCall},
    violation::{Verdict, Violation},
};
use parking_lot::{Mutex, MutexGuard};
use ringwood::{Batch, Db, Error, ErrorKind, Table, sim::hooks::panic_on_shard};
use std::sync::Arc;

pub(super) struct Caller {
    pub neighbour: Arc<Mutex<Neighbour>>,
    pub db: Db,
    pub table: Table,
}

enum Failure {
    Error(Error),
    Violation(Violation),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

pub(super) async fn scan(table: &Table) -> ringwood::Result<Rows> {
    let (mut stream, mut rows) = (table.iter().stream(), Rows::new());
    while let Some((key, value)) = stream.next().await.transpose()? {
        rows.insert(Bytes::of(key), Bytes::of(value));
    }
    Ok(rows)
}

impl Caller {
    /// Ends when there are no more calls, or the database has closed.
    pub async fn run(self) {
        let verdict = self.make_calls().await;
        let neighbour = &mut *self.neighbour.lock();
        neighbour.violation = neighbour.violation.take().or(verdict.err());
        neighbour.has_caller = false;
        neighbour.calls.clear();
    }

    async fn make_calls(&self) -> Verdict {
        while let Some(call) = self.begin_call() {
            let is_close = matches!(call, NeighbourCall::Close);
            let outcome = self.call(call).await;
            self.end_call(outcome, is_close)?;
        }
        Ok(())
    }

    fn begin_call(&self) -> Option<NeighbourCall> {
        let neighbour = &mut *self.neighbour.lock();
        let call = neighbour.calls.pop_front().filter(|_| !neighbour.is_dead())?;
        neighbour.waiting_since = Some(neighbour.surroundings.elapsed());
        Some(call)
    }

    fn end_call(&self, outcome: Result<(), Failure>, is_close: bool) -> Verdict {
        let neighbour = &mut *self.neighbour.lock();
        neighbour.check_wait()?;
        neighbour.waiting_since = None;
        match outcome {
            Ok(()) if neighbour.is_beside_stuck_disk => {
                neighbour.checks.push("neighbours: calls beside a stuck disk")
            }
            Ok(()) => {}
            Err(Failure::Violation(violation)) => return Err(violation),
            Err(Failure::Error(error)) => {
                neighbour.excuse(&error)?;
                if error.kind() != ErrorKind::NoSpace || neighbour.model.has_doubts() {
                    neighbour.calls = [NeighbourCall::Close].into();
                }
            }
        }
        if is_close {
            neighbour.handles = None;
            neighbour.calls.clear();
        }
        Ok(())
    }

    async fn call(&self, call: NeighbourCall) -> Result<(), Failure> {
        let Self { neighbour, db, table } = self;
        match call {
            NeighbourCall::Write(batches) => self.write(batches).await?,
            NeighbourCall::Get(key) => {
                let found = table.get_async(&key).await?;
                self.reader().model.check_get(&key, found.as_deref())?;
            }
            NeighbourCall::GetMany(keys) => {
                let found = table.get_many_async(&keys).await?;
                let model = &self.reader().model;
                keys.iter().zip(found).try_for_each(|(key, found)| model.check_get(key, found.as_deref()))?;
            }
            NeighbourCall::Scan => {
                let found = scan(table).await?;
                self.reader().model.check_scan(&found)?;
            }
            NeighbourCall::Flush => db.flush_async().await?,
            NeighbourCall::Compact => db.compact_async().await?,
            NeighbourCall::Pause(time) => {
                let surroundings = neighbour.lock().surroundings.clone();
                surroundings.sleep(time).await;
            }
            NeighbourCall::SetMemory(bytes) => db.runtime()?.set_memory(bytes)?,
            NeighbourCall::SetBackgroundRate(rate) => db.runtime()?.set_background_rate(rate)?,
            NeighbourCall::Panic { shard } => {
                let neighbour = &mut *neighbour.lock();
                neighbour.excuses.has_panicked = true;
                neighbour.troubles.push(PANIC);
                panic_on_shard(db, shard);
            }
            NeighbourCall::Close => db.close_async().await?,
        }
        Ok(())
    }

    /// Counts a read.
    fn reader(&self) -> MutexGuard<'_, Neighbour> {
        let mut neighbour = self.neighbour.lock();
        neighbour.checks.push("neighbours: reads checked");
        neighbour
    }

    async fn write(&self, batches: Vec<Edits>) -> Result<(), Failure> {
        let mut commits = Vec::new();
        for edits in batches {
            let mut batch = Batch::new();
            for (key, value) in &edits {
                match value {
                    Some(value) => batch.put(&self.table, key, value),
                    None => batch.delete(&self.table, key),
                }
            }
            self.neighbour.lock().model.submit(edits);
            match self.db.submit_async(batch).await {
                Ok(commit) => commits.push(commit),
                Err(error) if error.kind() == ErrorKind::NoSpace => {
                    let neighbour = &mut *self.neighbour.lock();
                    neighbour.excuse(&error)?;
                    neighbour.model.refuse_newest();
                }
                Err(error) => return Err(error.into()),
            }
        }
        for commit in commits {
            commit.await?;
            self.neighbour.lock().model.acknowledge_oldest();
        }
        Ok(())
    }
}
