use super::codec::Codec;
use crate::{
    base::{Result, Value},
    db::{Iter, Rows},
    key::Key,
};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use std::{fmt, iter::FusedIterator, marker::PhantomData};

/// An [`Iter`] that decodes its rows. A row that does not decode gives an error in its place, and the
/// rows after it still follow.
#[must_use = "an iterator reads nothing until it is iterated"]
pub struct TypedIter<K, V> {
    rows: Iter,
    codec: Codec,
    types: PhantomData<fn(K) -> V>,
}

impl<K: Key, V: DeserializeOwned> TypedIter<K, V> {
    pub(super) fn new(rows: Iter, codec: Codec) -> Self {
        Self { rows, codec, types: PhantomData }
    }

    /// As [`Iter::stream`].
    pub fn stream(self) -> Rows<(K::Value, V)>
    where
        K: 'static,
        V: 'static,
    {
        Rows::new(self.rows.stream().map(move |row| Self::decode_row(&self.codec, row)))
    }

    /// As [`Iter::stream_back`].
    pub fn stream_back(self) -> Rows<(K::Value, V)>
    where
        K: 'static,
        V: 'static,
    {
        Rows::new(self.rows.stream_back().map(move |row| Self::decode_row(&self.codec, row)))
    }

    fn decode_row(codec: &Codec, row: Result<(Value, Value)>) -> Result<(K::Value, V)> {
        let (key, value) = row?;
        Ok((K::decode(key)?, codec.decode(&value)?))
    }
}

impl<K: Key, V: DeserializeOwned> Iterator for TypedIter<K, V> {
    type Item = Result<(K::Value, V)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.rows.next().map(|row| Self::decode_row(&self.codec, row))
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl<K: Key, V: DeserializeOwned> DoubleEndedIterator for TypedIter<K, V> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.rows.next_back().map(|row| Self::decode_row(&self.codec, row))
    }
}

impl<K: Key, V: DeserializeOwned> FusedIterator for TypedIter<K, V> {}

impl<K, V> fmt::Debug for TypedIter<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TypedIter")
    }
}
