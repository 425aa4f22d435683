//! Reading a table, now or at a snapshot.

use super::{
    Cursor, Iter, Table,
    keyspace::{Bounds, Selection, with_prefix},
    lookups::{Answer, look_up_all},
    walk::Walk,
};
use crate::{
    base::{AsOf, Key, Result, Timestamp, Value},
    engine::{Engine, Via},
    io::{Lane, at_once},
    version::{Purpose, ReadPoint, ReadStateRef, Scan},
};
use std::ops::Bound;

/// `get_many` reads a longer value on the caller's thread, since unpacking it would hold a shard up.
const LONGEST_ON_A_SHARD: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub table: &'a Table,
    pub read_point: Option<&'a ReadPoint>,
}

impl Table {
    #[inline]
    pub(super) fn reader(&self) -> Reader<'_> {
        Reader { table: self, read_point: None }
    }
}

impl Reader<'_> {
    #[inline]
    fn engine(&self) -> &Engine {
        self.table.db().engine()
    }

    #[inline]
    pub fn read_state(&self) -> Result<(ReadStateRef, AsOf)> {
        let (read_state, at) = self.engine().read_states.read(self.read_point)?;
        self.table.keyspace().check_exists(at.seq)?;
        self.engine().store.note_demand();
        Ok((read_state, at))
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Value>> {
        let key = self.table.keyspace().stored_key(key)?;
        let (read_state, at) = self.read_state()?;
        at_once(read_state.get(&self.engine().caller, &key, at))
    }

    pub fn get_with<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        let key = self.table.keyspace().stored_key(key)?;
        let (read_state, at) = self.read_state()?;
        let lane = &self.engine().caller;
        let located = at_once(read_state.locate(lane, &key, at))?;
        located.map(|(located, _)| at_once(located.lend(lane, read))).transpose()
    }

    pub async fn get_async(&self, key: Result<Key>) -> Result<Option<Value>> {
        let key = key?;
        Ok(self.row(self.engine().lane_for(&key), &key).await?.map(|(value, _)| value))
    }

    /// A stored key's value and deadline.
    pub async fn row(&self, lane: &Lane, key: &[u8]) -> Result<Option<(Value, Option<Timestamp>)>> {
        let (read_state, at) = self.read_state()?;
        let Some((located, deadline)) = read_state.locate(lane, key, at).await? else { return Ok(None) };
        Ok(Some((located.fetch(lane).await?, deadline)))
    }

    pub fn get_many<K: AsRef<[u8]>>(&self, keys: impl IntoIterator<Item = K>) -> Result<Vec<Option<Value>>> {
        self.engine().block_on_read(self.get_many_via(&keys.into_iter().collect::<Vec<K>>(), Via::Caller))
    }

    pub async fn get_many_via<K: AsRef<[u8]>>(&self, keys: &[K], via: Via) -> Result<Vec<Option<Value>>> {
        let (read_state, at) = self.read_state()?;
        let answers = look_up_all(self.table, (&read_state, at), keys, LONGEST_ON_A_SHARD, via)?.await?;
        let mut values = Vec::with_capacity(keys.len());
        for (answer, key) in answers.into_iter().zip(keys) {
            values.push(match answer {
                Answer::Known(value) => value,
                Answer::Unread => {
                    let key = self.table.keyspace().stored_key(key.as_ref())?;
                    read_state.get(self.engine().lane(via), &key, at).await?
                }
            });
        }
        Ok(values)
    }

    pub fn range(&self, bounds: Bounds<'_>) -> Iter {
        self.iter(self.table.keyspace().select(bounds))
    }

    pub fn prefix(&self, prefix: &[u8]) -> Iter {
        with_prefix(prefix, |bounds| self.range(bounds))
    }

    pub fn iter(&self, selection: Result<Selection>) -> Iter {
        Iter::new(self.walk(selection))
    }

    pub fn cursor(&self) -> Cursor {
        Cursor::new(self.walk(self.table.keyspace().select((Bound::Unbounded, Bound::Unbounded))))
    }

    pub fn walk(&self, selection: Result<Selection>) -> Result<Walk> {
        Ok(Walk::new(self.scan()?, self.table.clone(), selection?))
    }

    pub fn scan(&self) -> Result<Scan> {
        let (read_state, at) = self.read_state()?;
        Ok(Scan::new(read_state.clone(), (at.seq, self.engine().caller.time_of(at)), Purpose::Read))
    }
}
