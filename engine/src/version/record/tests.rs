//! An edit takes the record of one version to that of another, and is as small as the difference.

use crate::{
    base::{KeyRange, Seq},
    format::{
        DatabaseId,
        manifest::{Manifest, ManifestEdit, ManifestHead, Part, StoredEdit},
        row::{BlobRef, Kind, Row},
    },
    io::at_once,
    run::{Run, RunWriter, Store},
    testing::{scratch_machine, seeded},
    version::{Content, Layer, Slice, Version, Vnode},
};
use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    test_runner::TestRunner,
};
use std::{collections::BTreeMap, sync::Arc};

/// Each refers to a blob file of its own, and to that of the run before it. Every key is sampled.
fn runs(count: usize) -> Vec<Arc<Run>> {
    let (_sim, lane) = scratch_machine();
    let store = Store::for_tests(lane.pools());
    let mut runs = Vec::<Arc<Run>>::new();
    for _ in 0..count {
        let shared = runs.last().and_then(|run| run.blobs.last()).map(|(file, _)| file.clone());
        let mut writer = at_once(RunWriter::create(&store, &lane, 1)).unwrap();
        at_once(writer.add(Row { kind: Kind::Delete, key: b"0", value: &[] })).unwrap();
        at_once(writer.add(Row { kind: Kind::Put, key: b"a", value: &[7; 3000] })).unwrap();
        if let Some(file) = &shared {
            let blob = BlobRef { file: file.record.id, offset: 0, len: 1, plain_len: 1 };
            at_once(writer.add(Row { kind: Kind::Blob, key: b"b", value: &blob.encode() })).unwrap();
        }
        runs.push(Arc::new(at_once(writer.finish(|_| shared.clone())).unwrap()));
    }
    runs
}

/// Few enough values that two versions drawn apart often have a layer in common.
#[derive(Clone, Debug)]
enum LayerSketch {
    Rows { last_commit: u64, run: usize, rows: u64, dead_samples: Vec<u32> },
    RangeTombstone { last_commit: u64, end: u8 },
}

#[derive(Clone, Debug)]
struct VnodeSketch {
    stale: u64,
    written: u64,
    layers: Vec<LayerSketch>,
}

/// By the one byte of each vnode's first key, where zero stands for the empty key.
type Sketch = BTreeMap<u8, VnodeSketch>;

const RUNS: usize = 4;

fn sketches() -> impl Strategy<Value = Sketch> {
    let rows = (0..2u64, 0..RUNS, prop_oneof![9 => Just(1), 1 => Just(2u64)], vec(0..2u32, 0..3)).prop_map(
        |(last_commit, run, rows, dead_samples)| LayerSketch::Rows { last_commit, run, rows, dead_samples },
    );
    let tombstone =
        (0..2u64, 1..3u8).prop_map(|(last_commit, end)| LayerSketch::RangeTombstone { last_commit, end });
    let vnode = (0..2u64, 0..9u64, vec(prop_oneof![3 => rows, 1 => tombstone], 0..6))
        .prop_map(|(stale, written, layers)| VnodeSketch { stale, written, layers })
        .boxed();
    (vnode.clone(), btree_map(1..5u8, vnode, 0..4)).prop_map(|(first, mut vnodes)| {
        vnodes.insert(0, first);
        vnodes
    })
}

fn layer(sketch: &LayerSketch, runs: &[Arc<Run>]) -> Layer {
    match sketch.clone() {
        LayerSketch::Rows { last_commit, run, rows, dead_samples } => {
            let part = Part { range: KeyRange::all(), rows, dead_samples, ..Part::default() };
            Layer {
                last_commit: last_commit.into(),
                content: Content::Rows(Slice { run: runs[run].clone(), part }),
            }
        }
        LayerSketch::RangeTombstone { last_commit, end } => {
            let ranges = [KeyRange::new(&[0], &[end])].into_iter().collect();
            Layer { last_commit: last_commit.into(), content: Content::RangeTombstones(ranges) }
        }
    }
}

fn version(flushed: u64, sketch: &Sketch, runs: &[Arc<Run>]) -> Version {
    let ends = sketch.keys().skip(1).chain(KeyRange::END);
    let vnode = |((&start, sketch), &end): ((&u8, &VnodeSketch), &u8)| {
        let start = if start == 0 { vec![] } else { vec![start] };
        let layers = sketch.layers.iter().map(|sketch| layer(sketch, runs)).collect();
        let mut vnode = Vnode::new(KeyRange::new(&start, &[end]), layers);
        (vnode.stale, vnode.written) = (sketch.stale, sketch.written);
        vnode
    };
    Version::new(Seq::from(flushed), sketch.iter().zip(ends).map(vnode).collect(), 1)
}

fn encoded_len(structure: &impl serde::Serialize) -> usize {
    postcard::to_allocvec(structure).unwrap().len()
}

#[test]
fn applying_the_changes_since_any_version_gives_the_record_of_any_other() {
    let (runs, head) = (runs(RUNS), ManifestHead::new(DatabaseId([0; 16])));
    let check = |history: Vec<Sketch>| {
        // A new database's record has no vnode, though its version has one.
        let mut before = Version::of_layers(Vec::new());
        let mut manifest = Manifest::new(head.clone(), <_>::default());
        for (flushed, sketch) in (1..).zip(&history) {
            let after = version(flushed, sketch, &runs);
            let change = after.changes_since(&before);
            // The reserve for a full disk is sized by this bound.
            let bound = encoded_len(&manifest.version) + encoded_len(&change);
            let edit = StoredEdit::new(ManifestEdit { head: head.clone(), version: change }, &head);
            prop_assert_eq!(edit.apply_to(&mut manifest), Ok(()));
            prop_assert_eq!(&manifest.version, &after.to_record());
            prop_assert!(encoded_len(&manifest.version) <= bound);
            before = after;
        }
        Ok(())
    };
    TestRunner::new(seeded(1000)).run(&vec(sketches(), 1..4), check).unwrap();
}

#[test]
fn a_flush_changes_as_many_bytes_however_many_vnodes_and_layers_there_are() {
    let runs = runs(2);
    let rows = |last_commit, run| LayerSketch::Rows { last_commit, run, rows: 1, dead_samples: Vec::new() };
    let change_len = |vnodes: u8, layers: u64| {
        let vnode = VnodeSketch {
            stale: 0,
            written: 1000,
            layers: (0..layers).map(|last_commit| rows(last_commit, 0)).collect(),
        };
        let before: Sketch = (0..vnodes).map(|start| (start, vnode.clone())).collect();
        let mut after = before.clone();
        for vnode in after.values_mut() {
            vnode.written /= 2;
        }
        let flushed_into = after.get_mut(&1).unwrap();
        flushed_into.layers.push(rows(100, 1));
        if let LayerSketch::Rows { dead_samples, .. } = &mut flushed_into.layers[0] {
            dead_samples.push(0);
        }
        encoded_len(&version(2, &after, &runs).changes_since(&version(1, &before, &runs)))
    };
    assert_eq!(change_len(250, 50), change_len(2, 2));
}
