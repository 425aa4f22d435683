//! The runtimes that databases get when they are given none.

use super::{Runtime, RuntimeOptions};
use crate::{
    base::{ProcessId, Result},
    runtime::Host,
};
use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// One for each set of options that is in use. Each lasts only as long as its users.
pub(crate) struct SharedRuntimes {
    running: Mutex<Vec<(RuntimeOptions, Weak<Host>)>>,
    process: ProcessId,
}

/// Those of this process. A forked child starts afresh, and takes no lock that it has inherited.
pub(in crate::db) fn process_runtimes() -> Arc<SharedRuntimes> {
    static RUNTIMES: ArcSwapOption<SharedRuntimes> = ArcSwapOption::const_empty();
    ProcessId::watch_forks();
    loop {
        let found = RUNTIMES.load_full();
        if let Some(own) = found.as_ref().filter(|runtimes| runtimes.process.is_current()) {
            return own.clone();
        }
        RUNTIMES.compare_and_swap(&found, Some(Arc::new(SharedRuntimes::new())));
    }
}

impl SharedRuntimes {
    pub fn new() -> Self {
        Self { running: Mutex::default(), process: ProcessId::current() }
    }

    pub fn get_or_start(
        &self,
        options: &RuntimeOptions,
        start: impl FnOnce() -> Result<Runtime>,
    ) -> Result<Runtime> {
        let mut running = self.running.lock();
        running.retain(|(_, host)| host.strong_count() > 0);
        if let Some(host) =
            running.iter().filter(|(key, _)| key == options).find_map(|(_, host)| host.upgrade())
        {
            return Ok(Runtime(host));
        }
        let runtime = start()?;
        running.push((options.clone(), Arc::downgrade(&runtime.0)));
        Ok(runtime)
    }
}
