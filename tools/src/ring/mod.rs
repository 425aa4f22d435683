//! Where a table's rows are, to be shown as [`bars`] or as a [`picture`].

pub mod bars;
pub mod picture;

use anyhow::Result;
use bytesize::ByteSize;
use ringwood::{Partitioner, Table, TableOptions, VnodeInfo};
use serde_json::json;

use crate::keys::KeySpelling;
use crate::output::escape;
use crate::output::messages::counted;
use crate::spelling::Spelling;

pub struct Survey {
    /// Quoted and escaped.
    name: String,
    options: TableOptions,
    /// Each with its start as people would write it.
    vnodes: Vec<(String, VnodeInfo)>,
    shards: Vec<Load>,
    total: Load,
}

#[derive(Clone, Copy, Default)]
struct Load {
    vnodes: u64,
    bytes: u64,
    recent_bytes: u64,
}

impl Survey {
    pub fn of(table: &Table, shard_count: usize) -> Result<Self> {
        let vnodes = table.vnodes()?;
        let (mut shards, mut total) = (vec![Load::default(); shard_count], Load::default());
        for vnode in &vnodes {
            for load in [&mut shards[vnode.shard], &mut total] {
                load.vnodes += 1;
                load.bytes += vnode.bytes;
                load.recent_bytes += vnode.recent_bytes;
            }
        }
        let vnodes = vnodes.into_iter().map(|vnode| (label(table, &vnode.start), vnode)).collect();
        Ok(Self { name: format!("{:?}", table.name()), options: table.options(), vnodes, shards, total })
    }

    pub fn to_json(&self) -> serde_json::Value {
        let vnodes = self.vnodes.iter().map(|(_, VnodeInfo { start, shard, bytes, recent_bytes, .. })| {
            json!({"start": const_hex::encode(start), "shard": shard, "bytes": bytes, "recent_bytes": recent_bytes})
        });
        json!({"shards": self.shards.len(), "vnodes": vnodes.collect::<Vec<serde_json::Value>>()})
    }

    /// The sentence that sums the table up.
    fn verdict(&self) -> String {
        if self.total.bytes == 0 {
            return "The table is empty.".to_owned();
        }
        format!(
            "{} in {} on {}. The heaviest shard has {:.2}× the mean.",
            ByteSize(self.total.bytes),
            counted(self.total.vnodes, "vnode"),
            counted(self.shards.len() as u64, "shard"),
            share(self.heaviest_shard(), self.total.bytes) * self.shards.len() as f64
        )
    }

    fn heaviest_shard(&self) -> u64 {
        self.shards.iter().map(|load| load.bytes).max().unwrap_or(0)
    }

    fn most_in_a_vnode(&self, measure: fn(&VnodeInfo) -> u64) -> u64 {
        self.vnodes.iter().map(|(_, vnode)| measure(vnode)).max().unwrap_or(0)
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// A vnode's start as a key where it is one, and otherwise in hexadecimal.
fn label(table: &Table, start: &[u8]) -> String {
    const LONGEST_FIXED_PART: usize = 16;
    let options = table.options();
    let keys = KeySpelling::new(Spelling { hex: false }, Some(table));
    // A start may be cut short. Zeros make it the least key that the vnode can hold.
    let padded = |zeros: usize| {
        let mut text = Vec::new();
        keys.print(&[start, &vec![0; zeros]].concat(), &mut text).ok().and(String::from_utf8(text).ok())
    };
    let is_key = options.partitioner == Partitioner::ByteOrdered
        && (options.key_layout.is_some() || escape::is_plain(start));
    match start {
        [] => "(start)".to_owned(),
        _ if is_key && let Some(key) = (0..=LONGEST_FIXED_PART).find_map(padded) => key,
        _ => format!("0x{}", const_hex::encode(start)),
    }
}
