//! Random calls. A seed uses a few of the features beyond reading and writing.

use super::dice::{CallKind, Dice, Feature};
use crate::plan::{
    Backup, Bytes, Call, Change, Expected, HASHED, Past, Read, Retention, Step, Transaction, Wait,
};
use rand::RngExt;
use std::{collections::BTreeMap, time::Duration};

impl Dice {
    pub fn call(&mut self) -> Call {
        let call = match self.call_kind() {
            CallKind::Write => self.write(),
            CallKind::Feature => self.feature_call().unwrap_or_else(|| self.write()),
            CallKind::Read => Call::Read(self.table(), self.read()),
            CallKind::Pause => {
                let longest = self.pick(&[50, 300, 15_000]);
                return Call::Pause(Duration::from_micros(self.rng().random_range(0..longest)));
            }
            CallKind::ReadSnapshot => Call::ReadSnapshot(self.below(8), self.table(), self.read()),
            CallKind::TakeSnapshot => return Call::TakeSnapshot,
            CallKind::AwaitSubmitted => Call::AwaitSubmitted,
            CallKind::SwapIterator => return Call::SwapIterator(self.table()),
            CallKind::Maintenance if self.one_in(3) => Call::Compact,
            CallKind::Maintenance => Call::Flush,
            CallKind::TableChange if self.one_in(3) => Call::DropTable(self.wait(), self.table()),
            CallKind::TableChange => Call::OpenTable(self.wait(), self.table()),
        };
        self.perhaps_interrupted(call)
    }

    pub fn feed_retention(&mut self) -> Option<Retention> {
        self.uses(Feature::Feed).then(|| self.pick(&[Retention::Little, Retention::All]))
    }

    pub fn history_length(&mut self) -> Duration {
        self.pick(&[Duration::from_millis(50), Duration::from_secs(30), Duration::from_secs(1 << 30)])
    }

    fn past(&mut self) -> Past {
        let longest = self.pick(&[1000, 100_000, 10_000_000, 400_000_000]);
        if self.one_in(2) {
            Past::Commits(self.below(30) as u64)
        } else {
            Past::Time(Duration::from_micros(self.below(longest) as u64))
        }
    }

    fn transaction(&mut self) -> Transaction {
        let read = |dice: &mut Self| (dice.table(), dice.read());
        Transaction {
            wait: self.wait(),
            retries: !self.one_in(3),
            reads: self.several(3, read),
            pause: Duration::from_micros(self.pick(&[0, 100, 1000, 30_000])),
            changes: if self.one_in(8) { vec![] } else { self.several(3, Self::change) },
            later_reads: if self.one_in(2) { vec![] } else { self.several(2, read) },
        }
    }

    fn add(&mut self) -> Call {
        let counter = Bytes::of(self.pick(&["counter/a", "counter/b"]));
        Call::Add(self.wait(), self.pick(&[0, 1, 1, HASHED]), counter, self.below(20) as i64 - 5)
    }

    fn feature_call(&mut self) -> Option<Call> {
        Some(match self.feature()? {
            Feature::Transactions => Call::Transact(self.transaction()),
            Feature::Atomics if self.one_in(2) => self.add(),
            Feature::Atomics => {
                let key = if self.one_in(2) { Bytes::of("lock") } else { self.key() };
                let value = |dice: &mut Self| (!dice.one_in(4)).then(|| dice.value());
                let expected = if self.one_in(2) { Expected::JustRead } else { Expected::Guess(value(self)) };
                Call::Swap(self.wait(), self.table(), key, expected, value(self))
            }
            Feature::Deferral if self.one_in(3) => Call::AwaitDurable,
            Feature::Deferral => Call::Sync(self.wait()),
            Feature::Feed => Call::Follow(self.wait(), 1 + self.below(20)),
            Feature::History if self.one_in(10) => Call::KeepHistory(self.wait(), self.history_length()),
            Feature::History if self.one_in(3) => Call::Revisions(self.wait(), self.key()),
            Feature::History => Call::ReadPast(self.wait(), self.past(), self.read()),
            Feature::Checkpoints if self.one_in(3) => {
                Call::Checkpoint(self.wait(), self.pick(&[Backup::SameDisk, Backup::OtherDisk]))
            }
            Feature::Ingestion if self.one_in(3) => {
                let rows = BTreeMap::from_iter(self.several(40, |dice| (dice.new_key(), dice.value())));
                Call::Ingest(self.wait(), rows.into_iter().collect())
            }
            _ => return None,
        })
    }

    /// One slow transaction, and callers who keep changing what it reads.
    pub fn contention(&mut self) -> Step {
        let (table, key) = (self.table(), Bytes::of("contested"));
        let rival = |dice: &mut Self| {
            let call = Call::Transact(Transaction {
                wait: Wait::Async,
                retries: true,
                reads: vec![(table, Read::GetAsync(key.clone()))],
                pause: Duration::from_micros(dice.pick(&[0, 0, 50, 400])),
                changes: vec![Change::Put(table, key.clone(), dice.value())],
                later_reads: vec![],
            });
            dice.perhaps_interrupted(call)
        };
        Step::Calls((0..4).map(|_| self.several(8, rival)).collect())
    }
}
