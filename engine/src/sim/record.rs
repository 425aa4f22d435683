//! What has happened in a simulation.

use super::{fault::Strike, storage::kind_of};
use crate::io::{Activity, Request, Time};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Default)]
pub(super) struct Record {
    pub requests: u64,
    /// How often a shard has run.
    pub turns: u64,
    pub strikes: Vec<Strike>,
    pub activities: [u64; Activity::ALL.len()],
    pub digest: u64,
}

impl Record {
    pub fn note(&mut self, request: &Request, now: Time) {
        self.requests += 1;
        let [offset, contents] = match request {
            Request::Write { offset, buffer, .. } => [*offset, crc32fast::hash(buffer).into()],
            Request::Read { offset, buffer, .. } => [*offset, buffer.len() as u64],
            Request::Open { path, .. } | Request::Remove { path } | Request::Rename { to: path, .. } => {
                [0, crc32fast::hash(path.path().as_os_str().as_encoded_bytes()).into()]
            }
            _ => [0, 0],
        };
        let words = [kind_of(request) as u64, now.as_nanos() as u64, offset, contents];
        self.digest = xxh3_64_with_seed(words.map(u64::to_le_bytes).as_flattened(), self.digest);
    }
}
