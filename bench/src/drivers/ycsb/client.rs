//! One client: performs operations, checks what they read, and times them.

use std::time::Instant;

use anyhow::Result;

use super::choice::Chooser;
use super::updates::Updates;
use super::{Operation, Records, Workload};
use crate::dataset::{self, Rows};
use crate::drivers::reads;
use crate::engines::{Engine, Reader};
use crate::report::{Latencies, Progress};

pub struct Client<'a> {
    engine: &'a dyn Engine,
    workload: &'a Workload,
    records: &'a Records,
    chooser: Chooser<'a>,
    /// A reader may hold a snapshot, so one is kept only if nobody writes.
    kept_reader: Option<Box<dyn Reader + 'a>>,
    buffer: Rows,
    tally: Tally,
}

/// What a client has done.
pub struct Tally {
    pub done: u64,
    /// For each of [`Operation::ALL`].
    pub latencies: [Latencies; Operation::ALL.len()],
    pub progress: Progress,
    pub updates: Updates,
}

impl<'a> Client<'a> {
    pub fn new(
        engine: &'a dyn Engine,
        workload: &'a Workload,
        records: &'a Records,
        id: u64,
        progress: Progress,
    ) -> Result<Self> {
        Ok(Self {
            engine,
            workload,
            records,
            chooser: Chooser::new(workload, id)?,
            kept_reader: (!workload.writes()).then(|| engine.reader()).transpose()?,
            buffer: Rows::new(workload.value_len),
            tally: Tally { done: 0, latencies: Default::default(), progress, updates: Updates::new(id) },
        })
    }

    /// Performs one operation, timed from `began`, and returns when it ended.
    pub fn operate(&mut self, began: Instant) -> Result<Instant> {
        let operation = self.chooser.operation();
        if operation == Operation::Insert {
            self.insert()?;
        } else {
            let row = self.workload.first_row() + self.chooser.record(self.records.readable());
            if operation != Operation::Update {
                self.read(row, operation)?;
            }
            if matches!(operation, Operation::Update | Operation::ReadModifyWrite) {
                self.engine.write(self.buffer.fill_version(row, self.tally.updates.begin(row)))?;
            }
        }
        let now = Instant::now();
        self.tally.done += 1;
        self.tally.latencies[operation as usize].record(now - began);
        self.tally.progress.observe(now, self.tally.done);
        Ok(now)
    }

    pub fn finish(self) -> Tally {
        self.tally
    }

    fn insert(&mut self) -> Result<()> {
        let record = self.records.begin_insert();
        self.engine.write(self.buffer.fill([self.workload.first_row() + record]))?;
        self.records.acknowledge(record);
        Ok(())
    }

    fn read(&mut self, row: u64, operation: Operation) -> Result<()> {
        let mut fresh_reader = None;
        let reader = match &mut self.kept_reader {
            Some(reader) => reader,
            None => fresh_reader.insert(self.engine.reader()?),
        };
        let (key, value_len) = (dataset::key(row), self.workload.value_len);
        if operation == Operation::Scan {
            let check = |key: &_, value: &_| dataset::version_of(key, value, value_len).map(drop);
            reads::seek(&mut **reader, &key, self.chooser.scan_length(), check)
        } else {
            reader.get(&key, &mut |key, value| self.tally.updates.check(row, key, value, value_len))
        }
    }
}
