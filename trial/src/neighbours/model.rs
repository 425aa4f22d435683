//! What a neighbour's one table holds.

use crate::{
    plan::{Bytes, Edits},
    violation::{Guarantee, Verdict, ensure},
};
use std::collections::{BTreeMap, VecDeque};

pub(super) type Rows = BTreeMap<Bytes, Bytes>;

/// There is one caller, which reads only when no batch is in doubt.
#[derive(Default)]
pub(super) struct Model {
    acknowledged: Rows,
    /// In the order that they were submitted.
    in_doubt: VecDeque<Edits>,
}

impl Model {
    pub fn submit(&mut self, edits: Edits) {
        self.in_doubt.push_back(edits);
    }

    pub fn refuse_newest(&mut self) {
        self.in_doubt.pop_back();
    }

    pub fn acknowledge_oldest(&mut self) {
        for (key, value) in self.in_doubt.pop_front().expect("a batch was submitted") {
            match value {
                Some(value) => self.acknowledged.insert(key, value),
                None => self.acknowledged.remove(&key),
            };
        }
    }

    pub fn has_doubts(&self) -> bool {
        !self.in_doubt.is_empty()
    }

    pub fn check_get(&self, key: &Bytes, found: Option<&[u8]>) -> Verdict {
        let (found, expected) = (found.map(Bytes::of), self.acknowledged.get(key));
        ensure!(found.as_ref() == expected, Guarantee::Reads, "{key:?} is {found:?}, and not {expected:?}");
        Ok(())
    }

    pub fn check_scan(&self, found: &Rows) -> Verdict {
        let mut keys = self.acknowledged.keys().chain(found.keys());
        keys.try_for_each(|key| self.check_get(key, found.get(key).map(|value| &**value)))
    }

    /// An opening finds all that was acknowledged, and a prefix of what was in doubt.
    pub fn recover(&mut self, found: &Rows) -> Verdict {
        while self.acknowledged != *found && self.has_doubts() {
            self.acknowledge_oldest();
        }
        self.in_doubt.clear();
        self.check_scan(found).map_err(|violation| violation.of(Guarantee::Durability))
    }
}
