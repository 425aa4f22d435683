//! A group's applied state: reading it, and replacing it with a snapshot.

use crate::{
    encoding::invalid_data,
    frames::FrameReader,
    rows::{Changes, CopyId, View},
    snapshot::{Pages, ReceivedPage, SnapshotData},
    staging::{Staged, Staging},
    tables::{Record, Tables, check_format_version},
};
use futures_util::AsyncRead;
use openraft::{
    RaftTypeConfig, SnapshotMeta,
    type_config::alias::{SnapshotMetaOf, SnapshotOf},
};
use parking_lot::Mutex;
use ringwood::Snapshot;
use std::{io, marker::PhantomData, pin::pin, sync::Arc};

/// What the rest of a program needs of a [`StateMachine`](crate::StateMachine) once openraft owns it:
/// reading rows, and taking in snapshots. Clones share it.
#[derive(Clone, Debug)]
pub struct State<C> {
    pub(crate) tables: Tables,
    pub(crate) staging: Arc<Staging>,
    /// What readers get while later changes to the rows are not yet durable.
    held: Arc<Mutex<Option<Snapshot>>>,
    config: PhantomData<C>,
}

impl<C: RaftTypeConfig> State<C> {
    pub(crate) fn recover(tables: Tables) -> io::Result<Self> {
        let live = tables.read_blocking(Record::LiveCopy)?.unwrap_or_default();
        let staging = Staging::recover(tables.clone(), live)?;
        Ok(Self { tables, staging, held: Arc::default(), config: PhantomData })
    }

    /// The rows as this node has durably applied them. For a linearizable read, first await
    /// [`Raft::ensure_linearizable`](openraft::Raft::ensure_linearizable).
    pub async fn view(&self) -> io::Result<View> {
        // Taken under the lock, so that no `apply` can begin in between.
        let at = self.held.lock().as_ref().map_or_else(|| self.tables.db.snapshot(), Snapshot::clone);
        self.view_at(at).await
    }

    /// Keeps readers at the present rows until [`show_writes`](Self::show_writes), and gives the live copy.
    /// After a failure they stay there.
    pub(crate) async fn hide_writes(&self) -> io::Result<CopyId> {
        let now = self.tables.db.snapshot();
        self.held.lock().get_or_insert_with(|| now.clone());
        Ok(self.view_at(now).await?.copy)
    }

    pub(crate) fn show_writes(&self) {
        *self.held.lock() = None;
    }

    async fn view_at(&self, at: Snapshot) -> io::Result<View> {
        let copy = self.tables.read(&at, Record::LiveCopy).await?.unwrap_or_default();
        Ok(View { at, table: self.tables.rows.clone(), copy })
    }

    /// Stores the bytes of [`SnapshotData::into_chunks`] as they arrive, beside the live rows, and returns
    /// what [`Raft::install_full_snapshot`](openraft::Raft::install_full_snapshot) takes.
    ///
    /// Bytes that are damaged or cut short are an error. The rows of a snapshot that is not installed are
    /// removed when the group next applies entries, receives a snapshot or is opened.
    pub async fn receive(&self, bytes: impl AsyncRead) -> io::Result<SnapshotOf<C, SnapshotData<C>>> {
        let bytes = pin!(bytes);
        let mut frames = FrameReader::new(bytes);
        check_format_version(frames.next().await?, "the snapshot")?;
        let meta = frames.next().await?;
        let staged = self.staging.begin().await?;
        while self.stage(&staged, frames.next::<ReceivedPage>().await?).await? {}
        Ok(SnapshotData { meta, view: self.view_of(staged.copy), staged: Some(staged) }.into_snapshot())
    }

    pub(crate) fn view_of(&self, copy: CopyId) -> View {
        View { at: self.tables.db.snapshot(), table: self.tables.rows.clone(), copy }
    }

    /// The rows, and the position in the log that they are the result of.
    pub(crate) async fn snapshot(&self) -> io::Result<SnapshotData<C>> {
        let view = self.view_at(self.tables.db.snapshot()).await?;
        // Only an `apply` that failed or was cancelled leaves changes to wait for.
        if self.held.lock().is_some() {
            self.tables.durable(view.at.seq()).await?;
        }
        let meta = SnapshotMeta {
            last_log_id: self.tables.read(&view.at, Record::Applied).await?.flatten(),
            last_membership: self.tables.read(&view.at, Record::Membership).await?.unwrap_or_default(),
        };
        Ok(SnapshotData { meta, view, staged: None })
    }

    /// Makes a snapshot live with one commit, so a crash leaves either all of the old state or all of the new.
    pub(crate) async fn install(&self, meta: &SnapshotMetaOf<C>, data: SnapshotData<C>) -> io::Result<()> {
        if *meta != data.meta {
            return Err(invalid_data(format!("the snapshot holds {}, not {meta}", data.meta)));
        }
        let staged = match data.staged.filter(|staged| staged.is_from(&self.staging)) {
            Some(staged) => staged,
            None => {
                let (staged, mut pages) = (self.staging.begin().await?, Pages::new(data.view));
                while self.stage(&staged, pages.read().await?).await? {}
                staged
            }
        };
        let mut batch = self.tables.batch_of(Record::LiveCopy, &staged.copy)?;
        self.tables.set(&mut batch, Record::Applied, &meta.last_log_id)?;
        self.tables.set(&mut batch, Record::Membership, &meta.last_membership)?;
        batch.delete_range(&self.tables.rows, self.hide_writes().await?.range(..));
        // Even a write that fails or is cancelled may have made the copy live.
        staged.keep();
        self.tables.persist(batch).await?;
        self.show_writes();
        Ok(())
    }

    /// Adds a page to a copy, and says whether more are to come.
    async fn stage<B: AsRef<[u8]>>(&self, staged: &Staged, page: Vec<(B, B)>) -> io::Result<bool> {
        if page.is_empty() {
            return Ok(false);
        }
        let mut changes = Changes::new(&self.tables.rows, staged.copy);
        page.into_iter().for_each(|(key, value)| changes.put(key, value));
        self.tables.publish(changes.batch).await.map(|_| true)
    }
}
