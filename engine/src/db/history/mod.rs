//! Tables that keep their old values.
//!
//! Each commit to such a table also writes, to a table of its own, what it replaced. Those rows expire like
//! any others. The past is the present with the first later undo row of each key laid over it.

mod past;
mod recording;
mod revisions;
mod rows;

pub use past::PastTable;
pub use revisions::{Revision, Revisions};
pub(crate) use rows::commit_of;

use super::keyspace::Keyspace;
use crate::{
    base::{AsOf, Error, Result, TableId},
    io::Lane,
    tree::View,
};
use parking_lot::Mutex;
use rows::{Entry, Layout};
use std::sync::Arc;

pub(super) struct History {
    layout: Layout,
    /// The last commit admitted, once this opening has looked.
    last: Arc<Mutex<Option<Entry>>>,
}

impl History {
    pub fn new(id: TableId) -> Self {
        Self { layout: Layout::new(id), last: Arc::default() }
    }

    async fn last_entry(&self, (view, at): (&View, AsOf), lane: &Lane) -> Result<Entry> {
        view.get(lane, self.layout.last_entry(), at)
            .await?
            .map_or(Ok(Entry::default()), |bytes| Entry::decode(&bytes))
    }
}

impl Keyspace {
    fn history(&self) -> Result<&History> {
        let none = || Error::invalid(format!("table {:?} keeps no history", self.name));
        self.history.as_ref().ok_or_else(none)
    }
}
