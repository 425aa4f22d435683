use crate::{base::Seq, format::log_record::LoggedFile};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// The blob files that the log names values in. Recovery or the change feed may need one that no version does.
#[derive(Default)]
pub(crate) struct LoggedFiles(Mutex<BTreeMap<u64, Logged>>);

#[derive(Default)]
struct Logged {
    /// The last commit that names it.
    last: Seq,
    /// It would have been deleted by now.
    is_unused: bool,
}

impl LoggedFiles {
    pub fn note(&self, id: u64, commit: Seq) {
        let files = &mut *self.0.lock();
        let logged = files.entry(id).or_default();
        logged.last = logged.last.max(commit);
    }

    pub fn list(&self) -> Vec<LoggedFile> {
        self.0.lock().iter().map(|(&id, logged)| LoggedFile { id, last: logged.last }).collect()
    }

    /// Nothing else uses this file. Says whether the log does, and so deleting it is left to [`release`](Self::release).
    pub fn keeps(&self, id: u64) -> bool {
        self.0.lock().get_mut(&id).map(|logged| logged.is_unused = true).is_some()
    }

    /// No commit up to this one will be read from the log again. Returns the files to delete.
    pub fn release(&self, through: Seq) -> Vec<u64> {
        let files = &mut *self.0.lock();
        let released = files.extract_if(.., |_, logged| logged.last <= through);
        released.filter(|(_, logged)| logged.is_unused).map(|(id, _)| id).collect()
    }
}
