use super::Finding;
use crate::{
    base::Result,
    engine::DirLock,
    format::Damage,
    io::{Lane, Platform, Sharing, at_once},
};
use std::{cell::RefCell, collections::BTreeSet, path::Path, sync::Arc};

const SPARE_BUFFERS: usize = 8 << 20;

/// One examination: its way to the disk, and the damage that it has met.
pub(super) struct Survey {
    pub lane: Lane,
    findings: RefCell<BTreeSet<Finding>>,
}

impl Survey {
    pub fn new(platform: Arc<dyn Platform>) -> Self {
        Self { lane: Lane::standalone(platform, SPARE_BUFFERS), findings: RefCell::default() }
    }

    /// A problem counts once, however often its place is read.
    pub fn report(&self, file: &Path, offset: impl Into<Option<u64>>, problem: impl Into<String>) {
        let finding = Finding { file: file.into(), offset: offset.into(), problem: problem.into() };
        self.findings.borrow_mut().insert(finding);
    }

    pub fn report_missing(&self, file: &Path) {
        self.report(file, None, "it is missing");
    }

    /// Gives what is intact, and reports what is not.
    pub fn accept<T>(&self, file: &Path, offset: u64, outcome: Result<T, Damage>) -> Option<T> {
        outcome.inspect_err(|damage| self.report(file, offset, damage.0)).ok()
    }

    /// The names in a directory, in order.
    pub fn list(&self, dir: &Path) -> Result<Option<Vec<String>>> {
        let mut names = at_once(self.lane.list(&dir.into()))?;
        if let Some(names) = &mut names {
            names.sort_unstable();
        }
        Ok(names)
    }

    pub fn lock(&self, dir: &Path) -> Result<DirLock> {
        at_once(DirLock::take(&self.lane, &dir.into(), Sharing::Readers))
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.findings.borrow().iter().cloned().collect()
    }
}
