//! A model of the ring: rows fall into vnodes, and vnodes are dealt to shards.

use anyhow::Result;
use ringwood::{Partitioner, Token, VnodeInfo};

/// The latest writes are the last of this many equal parts of the file.
const PARTS_OF_FILE: usize = 10;

/// Rows sort by token and then by key, as they are stored.
type Position<'a> = (Token, &'a [u8]);

pub struct Placed<'a> {
    pub position: Position<'a>,
    pub bytes: u64,
}

/// The heaviest shard's shares, from 0 to 1.
pub struct Spread {
    /// Of the data, in vnodes that are equal parts of the token space.
    pub fixed: f64,
    /// Of the data, in vnodes that follow it.
    pub adaptive: f64,
    /// Of the latest writes, in vnodes that follow the data before them: no cut can foresee a write.
    pub latest: f64,
}

impl Spread {
    /// `rows` are in the order written, and there is at least one.
    pub fn of(rows: &[Placed<'_>], partitioner: Partitioner, shards: usize) -> Result<Self> {
        let vnodes = shards * VnodeInfo::PER_SHARD;
        let (earlier, latest) = rows.split_at(rows.len() - rows.len().div_ceil(PARTS_OF_FILE));
        let data = stored(rows);
        let fixed = loads(&fixed_cuts(partitioner, vnodes)?, data.iter().copied());
        let round_robin = (0..shards).map(|shard| fixed.iter().skip(shard).step_by(shards).sum());
        Ok(Self {
            fixed: heaviest_share(&round_robin.collect::<Vec<u64>>()),
            adaptive: heaviest_share(&balance(
                loads(&even_cuts(&data, vnodes), data.iter().copied()),
                shards,
            )),
            latest: heaviest_share(&balance(loads(&even_cuts(&stored(earlier), vnodes), latest), shards)),
        })
    }
}

/// The last row of each key, in ring order.
fn stored<'r, 'a>(rows: &'r [Placed<'a>]) -> Vec<&'r Placed<'a>> {
    let mut stored: Vec<&Placed<'_>> = rows.iter().rev().collect();
    stored.sort_by_key(|&row| &row.position);
    stored.dedup_by_key(|&mut row| &row.position);
    stored
}

fn fixed_cuts(partitioner: Partitioner, vnodes: usize) -> Result<Vec<Position<'static>>> {
    let cut = |vnode: usize| {
        // The way round the ring, in 64 bits.
        let fraction: u128 = ((vnode as u128) << 64) / vnodes as u128;
        let token = match partitioner {
            Partitioner::HashPrefix => (fraction >> 48).to_string(),
            Partitioner::Md5 => (fraction << 63).to_string(),
            Partitioner::Murmur3 => (fraction.cast_signed() + i128::from(i64::MIN)).to_string(),
            _ => format!("{fraction:016x}"),
        };
        Ok((partitioner.parse_token(&token)?, &[][..]))
    };
    (1..vnodes).map(cut).collect()
}

/// Where to cut rows that are in ring order into pieces of about equal size.
fn even_cuts<'a>(rows: &[&Placed<'a>], vnodes: usize) -> Vec<Position<'a>> {
    let total: u64 = rows.iter().map(|row| row.bytes).sum();
    let (mut cuts, mut before, mut piece) = (Vec::new(), 0_u64, 0_u64);
    for row in rows {
        let own_piece = before * vnodes as u64 / total.max(1);
        if own_piece > piece {
            cuts.push(row.position.clone());
            piece = own_piece;
        }
        before += row.bytes;
    }
    cuts
}

/// The bytes that fall into each vnode.
fn loads<'r, 'a: 'r>(cuts: &[Position<'a>], rows: impl IntoIterator<Item = &'r Placed<'a>>) -> Vec<u64> {
    let mut loads = vec![0; cuts.len() + 1];
    for row in rows {
        loads[cuts.partition_point(|cut| *cut <= row.position)] += row.bytes;
    }
    loads
}

/// Each shard's load, once vnodes have gone to the lightest shard, heaviest first.
fn balance(mut vnodes: Vec<u64>, shards: usize) -> Vec<u64> {
    vnodes.sort_unstable();
    let mut loads = vec![0; shards];
    for vnode in vnodes.into_iter().rev() {
        if let Some(lightest) = loads.iter_mut().min() {
            *lightest += vnode;
        }
    }
    loads
}

fn heaviest_share(loads: &[u64]) -> f64 {
    loads.iter().max().map_or(0.0, |&heaviest| heaviest as f64 / loads.iter().sum::<u64>().max(1) as f64)
}
