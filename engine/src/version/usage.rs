use super::{Slice, Version, Vnode};
use std::collections::{BTreeMap, BTreeSet};

/// How much of each file the tree still uses. A file is deleted only when nothing uses it, so what is
/// unused but stuck in a used file is *stranded*, and is blamed on the slices that keep the file.
pub(super) struct Usage {
    runs: BTreeMap<u64, RunUsage>,
    /// Blob files whose values a merge should move out.
    pub sparse_blob_files: BTreeSet<u64>,
}

#[derive(Default)]
struct RunUsage {
    /// The fraction of the run that slices cover.
    live: f64,
    /// Bytes on disk, blobs included, and bytes stranded, both as if one slice covered the whole run.
    stored: f64,
    stranded: f64,
    /// It refers to a blob file with more dead bytes than are tolerated.
    keeps_dead_values: bool,
}

fn dead_per_live(live: f64, total: f64) -> f64 {
    (total / live.max(1.0) - 1.0).max(0.0)
}

impl Usage {
    /// A blob file is sparse once its dead bytes are `tolerance` of its live ones. Only the `most_sparse`
    /// emptiest count: a file is freed when every vnode has moved out, so emptying many at once takes room.
    pub fn of(version: &Version, tolerance: f64, most_sparse: usize) -> Self {
        let (mut usage, mut runs) = (BTreeMap::<u64, RunUsage>::new(), BTreeMap::new());
        for slice in version.slices() {
            usage.entry(slice.run.record.id).or_default().live += slice.share();
            runs.insert(slice.run.record.id, &slice.run);
        }
        // The live and the total bytes of each blob file.
        let mut blobs = BTreeMap::<u64, (f64, f64)>::new();
        for (id, run) in &runs {
            for (file, bytes) in &run.blobs {
                let sizes = blobs.entry(file.record.id).or_insert((0.0, file.record.blob_bytes as f64));
                sizes.0 += *bytes as f64 * usage[id].live;
            }
        }
        // Gathering up the smallest files bounds their number.
        let small = blobs.values().map(|(live, _)| live).sum::<f64>() / 2048.0;
        let dead = |file: &u64| dead_per_live(blobs[file].0, blobs[file].1);
        let mut sparse: Vec<u64> =
            blobs.keys().copied().filter(|file| dead(file) >= tolerance || blobs[file].1 < small).collect();
        sparse.sort_by(|a, b| dead(b).total_cmp(&dead(a)));
        let sparse_blob_files: BTreeSet<u64> = sparse.into_iter().take(most_sparse).collect();

        for (id, run) in &mut usage {
            run.stored = runs[id].record.size as f64;
            run.stranded = dead_per_live(run.live * run.stored, run.stored) * run.stored;
            for (file, bytes) in &runs[id].blobs {
                let (file, bytes) = (&file.record.id, *bytes as f64);
                run.keeps_dead_values |= dead(file) >= tolerance;
                // The files that have to wait their turn must not water down those whose turn it is.
                let waits = dead(file) >= tolerance && !sparse_blob_files.contains(file);
                run.stored += if waits { 0.0 } else { bytes };
                run.stranded += if sparse_blob_files.contains(file) { dead(file) * bytes } else { 0.0 };
            }
        }
        Self { runs: usage, sparse_blob_files }
    }

    /// The bytes on disk that a slice uses, and those that it keeps from being freed.
    pub fn of_slice(&self, slice: &Slice) -> (f64, f64) {
        let run = &self.runs[&slice.run.record.id];
        (run.stored * slice.share(), run.stranded * slice.share())
    }

    pub fn keeps_dead_values(&self, slice: &Slice) -> bool {
        self.runs[&slice.run.record.id].keeps_dead_values
    }

    pub fn of_vnode(&self, vnode: &Vnode) -> (f64, f64) {
        vnode
            .slices()
            .map(|slice| self.of_slice(slice))
            .fold((0.0, 0.0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }
}
