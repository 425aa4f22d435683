//! What a program supplies.

use crate::rows::{Changes, View};
use openraft::{
    AppData, Entry, EntryPayload, RaftTypeConfig, membership::RaftMembership, vote::RaftCommittedLeaderId,
};
use std::io;

/// What a group's commands do.
pub trait Application<C: RaftTypeConfig>: Send + Sync + 'static {
    /// Carries out a committed command, and returns the client's response.
    ///
    /// `rows` holds the changes of every earlier command, and none of this one's. Every node must make
    /// the same changes, so they may depend on nothing but `command` and `rows`. A command may be carried
    /// out again after a crash, on the same `rows`.
    ///
    /// # Errors
    /// An error stops the group on this node. To refuse a command, change nothing and say so in the response.
    fn apply(
        &mut self,
        command: C::D,
        rows: &View,
        changes: &mut Changes,
    ) -> impl Future<Output = io::Result<C::R>> + Send;

    /// The response to a command whose changes are past [`MAX_KEY`](crate::MAX_KEY) or [`ringwood::limits`].
    /// Every node leaves out all of its changes, and goes on.
    ///
    /// With `None` there is no response, which openraft reports to that client alone as `Fatal::Stopped`.
    fn response_past_limit(&mut self, _cause: io::Error) -> Option<C::R> {
        None
    }
}

/// Finds the command in a log entry. Only a program with its own entry type implements this.
pub trait IntoCommand<D> {
    /// The command, unless the entry is blank or only changes the membership.
    fn into_command(self) -> Option<D>;
}

impl<L: RaftCommittedLeaderId, D: AppData, M: RaftMembership> IntoCommand<D>
    for Entry<L, EntryPayload<D, M>>
{
    fn into_command(self) -> Option<D> {
        if let EntryPayload::Normal(command) = self.payload { Some(command) } else { None }
    }
}
