//! Hands out copies for snapshots to arrive in, and removes those that are never installed.

use crate::{rows::CopyId, tables::Tables};
use parking_lot::Mutex;
use ringwood::Batch;
use std::{io, sync::Arc};

#[derive(Debug)]
pub struct Staging {
    tables: Tables,
    newest: Mutex<CopyId>,
    /// `drop` cannot wait for a write, so these wait for the next [`sweep`](Self::sweep).
    abandoned: Mutex<Vec<CopyId>>,
}

impl Staging {
    /// Removes every copy but the live one: a crash may have left some half received.
    pub fn recover(tables: Tables, live: CopyId) -> io::Result<Arc<Self>> {
        let mut batch = Batch::new();
        batch.delete_range(&tables.rows, ..live.key(&[]));
        batch.delete_range(&tables.rows, live.next().key(&[])..);
        tables.db.write(batch)?;
        Ok(Arc::new(Self { tables, newest: Mutex::new(live), abandoned: Mutex::default() }))
    }

    /// An empty copy.
    pub async fn begin(self: &Arc<Self>) -> io::Result<Staged> {
        self.sweep().await?;
        let mut newest = self.newest.lock();
        *newest = newest.next();
        Ok(Staged { copy: *newest, staging: Some(self.clone()) })
    }

    pub async fn sweep(&self) -> io::Result<()> {
        let mut batch = Batch::new();
        self.abandoned
            .lock()
            .drain(..)
            .for_each(|copy| batch.delete_range(&self.tables.rows, copy.range(..)));
        if !batch.is_empty() {
            self.tables.publish(batch).await?;
        }
        Ok(())
    }
}

/// A copy that is not live. Dropping this abandons it.
#[derive(Debug)]
pub struct Staged {
    pub copy: CopyId,
    staging: Option<Arc<Staging>>,
}

impl Staged {
    pub fn is_from(&self, staging: &Arc<Staging>) -> bool {
        self.staging.as_ref().is_some_and(|own| Arc::ptr_eq(own, staging))
    }

    pub fn keep(mut self) {
        self.staging = None;
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(staging) = &self.staging {
            staging.abandoned.lock().push(self.copy);
        }
    }
}
