//! Choosing a partitioner and key types from a file of keys.
//!
//! [`sample`] reads the file, [`fit`] finds the types that suit it, [`spread`] places it on a model of the
//! ring, and [`report`] weighs the outcomes.

mod fit;
pub mod report;
mod sample;
mod spread;

use anyhow::Result;
use ringwood::Partitioner;
use ringwood::key::KeyLayout;

pub use self::sample::Sample;
use self::spread::{Placed, Spread};

/// One way to make the table, and what would come of it.
pub struct Candidate {
    partitioner: Partitioner,
    layout: KeyLayout,
    mean_key_bytes: f64,
    spread: Spread,
}

/// Tries every partitioner with every layout that fits.
pub fn compare(sample: &Sample, shards: usize) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for layout in &sample.layouts {
        let keys: Vec<Vec<u8>> =
            sample.kept.iter().map(|row| layout.encode(&row.key)).collect::<Result<_, _>>()?;
        let mean_key_bytes = keys.iter().map(Vec::len).sum::<usize>() as f64 / keys.len() as f64;
        for &partitioner in Partitioner::ALL {
            let rows = keys.iter().zip(&sample.kept).map(|(key, row)| Placed {
                position: (partitioner.token(key), key),
                bytes: (key.len() + row.value_bytes) as u64,
            });
            let spread = Spread::of(&rows.collect::<Vec<Placed<'_>>>(), partitioner, shards)?;
            candidates.push(Candidate { partitioner, layout: layout.clone(), mean_key_bytes, spread });
        }
    }
    candidates.sort_by_key(|candidate| candidate.partitioner);
    Ok(candidates)
}
