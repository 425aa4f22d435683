//! Many point reads at one moment.
//!
//! What is in memory is read on the caller's thread. The rest is shared among the shards, which keep
//! the reads in flight together and unpack the blocks as they come, so that no one CPU is the limit.

use super::Table;
use crate::{
    base::{AsOf, Key, Result, Value},
    engine::Via,
    io::Lane,
    version::ReadState,
};
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, ready, try_join_all},
    stream,
};
use std::sync::Arc;

/// How many of one call's lookups each shard has waiting for the disk.
const IN_FLIGHT: usize = 128;
const LOOKUPS_PER_YIELD: usize = 8;

pub(super) enum Answer {
    Known(Option<Value>),
    /// Left for the caller to read, as a value is that is longer than was asked for.
    Unread,
}

/// Starts the lookups. The answers are in the order of the keys.
pub(super) fn look_up_all<K: AsRef<[u8]>>(
    table: &Table,
    (read_state, at): (&Arc<ReadState>, AsOf),
    keys: impl IntoIterator<Item = K>,
    longest: usize,
    via: Via,
) -> Result<BoxFuture<'static, Result<Vec<Answer>>>> {
    let engine = table.db().engine();
    let (mut answers, mut missed) = (Vec::new(), Vec::new());
    for key in keys {
        let key = table.keyspace().stored_key(key.as_ref())?;
        let in_memory = look_up(read_state, &engine.no_io, &key, at, longest).now_or_never();
        if let Some(Ok(answer)) = in_memory {
            answers.push(answer);
        } else {
            missed.push((answers.len(), key));
            answers.push(Answer::Unread);
        }
    }
    // A shard that blocked on lookups would be waiting for itself, so its caller is left to read them one by one.
    if missed.is_empty() || (via == Via::Caller && engine.caller.platform().on_shard()) {
        return Ok(ready(Ok(answers)).boxed());
    }
    let shares = missed
        .chunks(missed.len().div_ceil(engine.lanes.len()))
        .zip(engine.shards.iter().rev().map(|shard| &shard.jobs));
    let jobs = shares.map(|(keys, shard)| {
        let (read_state, keys) = (read_state.clone(), keys.to_vec());
        shard.read(move |lane| look_up_share(read_state, lane, keys, at, longest))
    });
    let jobs = try_join_all(jobs.collect::<Vec<_>>());
    Ok(Box::pin(async move {
        for (index, answer) in jobs.await?.into_iter().flatten() {
            answers[index] = answer;
        }
        Ok(answers)
    }))
}

async fn look_up_share(
    read_state: Arc<ReadState>,
    lane: Lane,
    keys: Vec<(usize, Key)>,
    at: AsOf,
    longest: usize,
) -> Result<Vec<(usize, Answer)>> {
    let (read_state, lane, mut answers) = (&read_state, &lane, Vec::with_capacity(keys.len()));
    let one = |(index, key): (usize, Key)| async move {
        (index, look_up(read_state, lane, &key, at, longest).await)
    };
    let mut lookups = stream::iter(keys).map(one).buffer_unordered(IN_FLIGHT);
    while let Some((index, answer)) = lookups.next().await {
        answers.push((index, answer?));
        if answers.len() % LOOKUPS_PER_YIELD == 0 {
            lane.yield_now().await;
        }
    }
    Ok(answers)
}

async fn look_up(
    read_state: &ReadState,
    lane: &Lane,
    key: &[u8],
    at: AsOf,
    longest: usize,
) -> Result<Answer> {
    Ok(match read_state.locate(lane, key, at).await? {
        Some((located, _)) if located.unfetched_len() > longest => Answer::Unread,
        Some((located, _)) => Answer::Known(Some(located.fetch(lane).await?)),
        None => Answer::Known(None),
    })
}
