//! How much of each file a version still uses. A file is deleted only when nothing uses it, so what is unused
//! but stuck in a used file is *stranded*, and is blamed on the slices that keep the file.

use super::{Slice, Version, Vnode};
use crate::run::Run;
use std::collections::{BTreeMap, BTreeSet};

/// A blob file that is smaller than this fraction of all of them is gathered up, which bounds their number.
const MOST_BLOB_FILES: f64 = 2048.0;

/// When the values of a blob file are moved out.
#[derive(Clone, Copy)]
pub(crate) struct Stranding {
    /// Once it has this many dead bytes for each live one.
    pub dead_per_live: f64,
    /// Only so many of the emptiest count. A file is freed when every vnode has moved out, so emptying many at once
    /// takes room.
    most_files: usize,
}

impl Stranding {
    pub const USUAL: Self = Self { dead_per_live: 1.0 / 3.0, most_files: usize::MAX };
    pub const ONE_FILE_AT_A_TIME: Self = Self { most_files: 1, ..Self::USUAL };
    /// Less than one byte's worth, and more than rounding makes.
    pub const NONE: Self = Self { dead_per_live: 1e-12, ..Self::USUAL };
}

pub(crate) struct Usage {
    runs: BTreeMap<u64, RunUsage>,
    sparse_blob_files: BTreeSet<u64>,
}

/// Bytes on disk, blobs included.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    pub stored: f64,
    /// Those that are kept from being freed.
    pub stranded: f64,
}

struct RunUsage {
    /// As if one slice covered the whole run.
    footprint: Footprint,
    /// It refers to a blob file with more dead bytes than are tolerated.
    keeps_dead_values: bool,
}

struct CoveredRun<'a> {
    run: &'a Run,
    /// The fraction of it that slices cover.
    share: f64,
}

#[derive(Clone, Copy)]
struct Occupancy {
    live: f64,
    total: f64,
}

impl Occupancy {
    fn dead_per_live(self) -> f64 {
        (self.total / self.live.max(1.0) - 1.0).max(0.0)
    }
}

impl Usage {
    pub fn of(version: &Version, stranding: Stranding) -> Self {
        let mut runs = BTreeMap::new();
        for slice in version.slices() {
            runs.entry(slice.run.record.id).or_insert(CoveredRun { run: &slice.run, share: 0.0 }).share +=
                slice.share();
        }
        let mut blob_files = BTreeMap::new();
        for CoveredRun { run, share } in runs.values() {
            for (file, bytes) in &run.blobs {
                let empty = Occupancy { live: 0.0, total: file.record.blob_bytes as f64 };
                blob_files.entry(file.record.id).or_insert(empty).live += *bytes as f64 * share;
            }
        }
        let sparse_blob_files = sparse_files(&blob_files, stranding);

        let usage_of = |CoveredRun { run, share }: CoveredRun<'_>| {
            let size = run.record.size as f64;
            let stranded = Occupancy { live: share * size, total: size }.dead_per_live() * size;
            let mut usage =
                RunUsage { footprint: Footprint { stored: size, stranded }, keeps_dead_values: false };
            for (file, bytes) in &run.blobs {
                let (dead_per_live, bytes) = (blob_files[&file.record.id].dead_per_live(), *bytes as f64);
                let is_too_dead = dead_per_live >= stranding.dead_per_live;
                usage.keeps_dead_values |= is_too_dead;
                if sparse_blob_files.contains(&file.record.id) {
                    usage.footprint.stored += bytes;
                    usage.footprint.stranded += dead_per_live * bytes;
                } else if !is_too_dead {
                    // One that has to wait to be emptied is left out, or it would water down those that need not.
                    usage.footprint.stored += bytes;
                }
            }
            usage
        };
        Self { runs: runs.into_iter().map(|(id, run)| (id, usage_of(run))).collect(), sparse_blob_files }
    }

    /// The blob files whose values a compaction should move out.
    pub fn into_sparse_blob_files(self) -> BTreeSet<u64> {
        self.sparse_blob_files
    }

    pub fn keeps_dead_values(&self, slice: &Slice) -> bool {
        self.runs[&slice.run.record.id].keeps_dead_values
    }

    pub fn of_slice(&self, slice: &Slice) -> Footprint {
        let whole = self.runs[&slice.run.record.id].footprint;
        Footprint { stored: whole.stored * slice.share(), stranded: whole.stranded * slice.share() }
    }

    pub fn of_vnode(&self, vnode: &Vnode) -> Footprint {
        let mut sum = Footprint::default();
        for footprint in vnode.slices().map(|slice| self.of_slice(slice)) {
            sum.stored += footprint.stored;
            sum.stranded += footprint.stranded;
        }
        sum
    }

    /// The disk space that the largest compaction of a version could need.
    pub fn largest_compaction(version: &Version) -> u64 {
        let usage = Self::of(version, Stranding::USUAL);
        version.vnodes.iter().map(|vnode| usage.of_vnode(vnode).stored as u64).max().unwrap_or(0)
    }
}

fn sparse_files(files: &BTreeMap<u64, Occupancy>, stranding: Stranding) -> BTreeSet<u64> {
    let smallest = files.values().map(|file| file.live).sum::<f64>() / MOST_BLOB_FILES;
    let is_sparse =
        |file: &Occupancy| file.dead_per_live() >= stranding.dead_per_live || file.total < smallest;
    let mut sparse: Vec<_> = files.iter().filter(|(_, file)| is_sparse(file)).collect();
    sparse.sort_by(|(_, a), (_, b)| b.dead_per_live().total_cmp(&a.dead_per_live()));
    sparse.into_iter().take(stranding.most_files).map(|(&id, _)| id).collect()
}
