//! Applying committed entries.

use crate::{
    application::{Application, IntoCommand},
    rows::{Changes, CopyId},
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
use ringwood::Seq;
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

/// An entry whose changes can be read, and may not be durable yet.
struct Applied<R> {
    seq: Seq,
    response: Option<R>,
}

impl<C, A> StateMachine<C, A>
where
    C: RaftTypeConfig<R: Default>,
    C::Entry: IntoCommand<C::D>,
    A: Application<C>,
{
    async fn apply_entry(&mut self, entry: C::Entry, live: CopyId) -> io::Result<Applied<C::R>> {
        let (tables, log_id, membership) = (&self.state.tables, entry.log_id(), entry.get_membership());
        let membership =
            membership.map(|members| StoredMembershipOf::<C>::new(Some(log_id.clone()), members));
        let progress = || {
            let mut batch = tables.batch_of(Record::Applied, &Some(log_id.clone()))?;
            if let Some(membership) = &membership {
                tables.set(&mut batch, Record::Membership, membership)?;
            }
            io::Result::Ok(batch)
        };
        let mut changes = Changes::new(&tables.rows, live);
        changes.batch = progress()?;
        let response = match entry.into_command() {
            Some(command) => self.application.apply(command, &self.state.view_of(live), &mut changes).await?,
            None => C::R::default(),
        };
        match tables.publish(changes.batch).await {
            // The limits are constants, so every node refuses the same commands. Any other cause of this
            // error fails the next write too.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => {
                let seq = tables.publish(progress()?).await?;
                tracing::warn!(table = tables.rows.name(), %log_id, %cause, "left out a command's changes");
                Ok(Applied { seq, response: self.application.response_past_limit(cause) })
            }
            written => Ok(Applied { seq: written?, response: Some(response) }),
        }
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
        let live = self.state.hide_writes().await?;
        let (mut last_write, mut answers) = (None, Vec::new());
        while let Some((entry, responder)) = entries.try_next().await? {
            let Applied { seq, response } = self.apply_entry(entry, live).await?;
            last_write = Some(seq);
            answers.extend(responder.zip(response));
        }
        // openraft asks that what is answered be durable. The entries of one call share a sync.
        if let Some(seq) = last_write {
            self.state.tables.durable(seq).await?;
        }
        self.state.show_writes();
        for (responder, response) in answers {
            responder.send(response);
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
