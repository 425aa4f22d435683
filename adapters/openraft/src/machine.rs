//! Applying committed entries.

use crate::{
    application::{Application, IntoCommand},
    rows::Changes,
    snapshot::SnapshotData,
    state::State,
    tables::Record,
};
use futures_util::{Stream, TryStreamExt};
use openraft::{
    RaftSnapshotBuilder, RaftTypeConfig,
    entry::RaftEntry,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf},
};
use std::io;

/// One group's [`RaftStateMachine`], from [`open`](crate::open).
///
/// An entry that holds no command gets the default response.
#[derive(Debug)]
pub struct StateMachine<C, A> {
    state: State<C>,
    application: A,
}

impl<C: RaftTypeConfig, A> StateMachine<C, A> {
    pub(crate) fn new(state: State<C>, application: A) -> Self {
        Self { state, application }
    }

    /// A handle to keep when the state machine is given to openraft.
    pub fn state(&self) -> State<C> {
        self.state.clone()
    }
}

impl<C, A> RaftStateMachine<C> for StateMachine<C, A>
where
    C: RaftTypeConfig<R: Default>,
    C::Entry: IntoCommand<C::D>,
    A: Application<C>,
{
    type SnapshotData = SnapshotData<C>;
    type SnapshotBuilder = SnapshotBuilder<C>;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<C>>, StoredMembershipOf<C>)> {
        let meta = self.state.snapshot().await?.meta;
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<C>>> + Unpin + Send,
    {
        self.state.staging.sweep().await?;
        let (tables, live) = (&self.state.tables, self.state.view().await?.copy);
        while let Some((entry, responder)) = entries.try_next().await? {
            let (log_id, mut changes) = (Some(entry.log_id()), Changes::new(&tables.rows, live));
            tables.set(&mut changes.batch, Record::Applied, &log_id)?;
            if let Some(membership) = entry.get_membership() {
                let membership = StoredMembershipOf::<C>::new(log_id, membership);
                tables.set(&mut changes.batch, Record::Membership, &membership)?;
            }
            let response = match entry.into_command() {
                Some(command) => {
                    self.application.apply(command, &self.state.view_of(live), &mut changes).await?
                }
                None => C::R::default(),
            };
            // No sync is needed. The entry is durable on a quorum, and a crash that takes its changes back
            // takes back `Applied` and any later purge too, so the entry is applied again.
            tables.publish(changes.batch).await?;
            if let Some(responder) = responder {
                responder.send(response);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder<C> {
        SnapshotBuilder(Some(self.state.snapshot().await))
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<C>, data: SnapshotData<C>) -> io::Result<()> {
        self.state.install(meta, data).await
    }

    /// Always the present state. It covers every purged entry, and unlike a kept one it pins no dead rows.
    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<C, SnapshotData<C>>>> {
        let data = self.state.snapshot().await?;
        Ok(data.meta.last_log_id.is_some().then(|| data.into_snapshot()))
    }
}

/// Gives, once, the snapshot of the instant at which it was made.
#[derive(Debug)]
pub struct SnapshotBuilder<C: RaftTypeConfig>(Option<io::Result<SnapshotData<C>>>);

impl<C: RaftTypeConfig> RaftSnapshotBuilder<C> for SnapshotBuilder<C> {
    type SnapshotData = SnapshotData<C>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<C, SnapshotData<C>>> {
        let data = self.0.take().ok_or_else(|| io::Error::other("this builder has given its snapshot"))?;
        data.map(SnapshotData::into_snapshot)
    }
}
