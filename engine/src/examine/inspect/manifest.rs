//! A manifest as lines of text: the state that it gives, and then the edits that led to that.

use super::spelling::{key, quoted, range};
use crate::format::{
    frame::Position,
    log_record::LogRange,
    manifest::{LayerChange, LayerRecord, Manifest, Reading, StoredEdit, VersionRecord, VnodeChange},
};
use std::path::Path;

pub(super) fn describe(reading: &Reading) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(manifest) = &reading.manifest {
        describe_head(manifest, &mut lines);
        describe_version(&manifest.version, &mut lines);
    }
    for (offset, edit) in &reading.edits {
        describe_edit(*offset, edit, &mut lines);
    }
    lines
}

fn describe_head(Manifest { format_version, head, version }: &Manifest, lines: &mut Vec<String>) {
    lines.push(format!("manifest of database {}", hex::encode(head.database.0)));
    lines.push(format!("format version {format_version}"));
    if let Some(source) = head.checkpoint_of {
        lines.push(format!("checkpoint of {}", hex::encode(source.0)));
    }
    lines.push(format!("flushed through commit {}, next file {}", version.flushed, head.next_file));
    let log_dir = quoted(head.log_path(Path::new("")).as_os_str().as_encoded_bytes());
    lines.push(format!("log in {log_dir}, next segment {}", head.log.next_segment));
    if let Some(feed) = &head.log.feed {
        lines.push(format!("  change feed after commit {}, retaining {} bytes", feed.floor, feed.retention));
    }
    for LogRange { after, start, end } in head.log.all_ranges() {
        let place = |at: &Position| format!("segment {} offset {}", at.segment, at.offset);
        let end = end.as_ref().map_or("an end that is not recorded".into(), place);
        lines.push(format!("  after commit {after}: {} to {end}", place(start)));
    }
}

fn describe_version(version: &VersionRecord, lines: &mut Vec<String>) {
    for run in &version.runs {
        lines.push(format!("run {}: {} bytes, tail at {}", run.id, run.size, run.tail_offset));
    }
    for file in &version.blob_files {
        lines.push(format!("blob file {}: {} bytes", file.id, file.size));
    }
    for (bounds, vnode) in version.ranges() {
        lines.push(format!("vnode {}", range(&bounds)));
        for layer in vnode.layers.iter().rev() {
            describe_layer("  ", layer, lines);
        }
    }
}

fn describe_layer(prefix: &str, layer: &LayerRecord, lines: &mut Vec<String>) {
    match layer {
        LayerRecord::Rows { last_commit, run, part } => {
            let (keys, rows) = (range(&part.range), part.rows);
            lines.push(format!("{prefix}as of commit {last_commit}: run {run}, about {rows} rows, {keys}"));
        }
        LayerRecord::RangeTombstones { last_commit, ranges } => {
            for keys in ranges {
                lines.push(format!("{prefix}as of commit {last_commit}: range tombstone {}", range(keys)));
            }
        }
    }
}

fn describe_edit(offset: u64, StoredEdit { version: change, .. }: &StoredEdit, lines: &mut Vec<String>) {
    lines.push(format!("edit at {offset}: flushed through commit {}", change.flushed));
    lines.extend(change.runs.added.iter().map(|run| format!("  adds run {}", run.id)));
    lines.extend(change.runs.removed.iter().map(|id| format!("  removes run {id}")));
    lines.extend(change.blob_files.added.iter().map(|file| format!("  adds blob file {}", file.id)));
    lines.extend(change.blob_files.removed.iter().map(|id| format!("  removes blob file {id}")));
    for vnode in &change.changed_vnodes {
        describe_vnode_change(vnode, lines);
    }
    lines.extend(change.removed_vnodes.iter().map(|position| format!("  removes vnode {position}")));
    for vnode in &change.added_vnodes {
        lines.push(format!("  adds a vnode from {}", key(&vnode.start)));
        for layer in vnode.layers.iter().rev() {
            describe_layer("    ", layer, lines);
        }
    }
}

fn describe_vnode_change(change: &VnodeChange, lines: &mut Vec<String>) {
    lines.push(format!("  changes vnode {}", change.position));
    for step in &change.layers {
        match step {
            LayerChange::Keep(count) => lines.push(format!("    keeps {count} layers")),
            LayerChange::Remove(count) => lines.push(format!("    removes {count} layers")),
            LayerChange::Add(layer) => describe_layer("    adds, ", layer, lines),
            LayerChange::AddDeadSamples(samples) => {
                lines.push(format!(
                    "    keeps a layer, in which {} more sampled keys are dead",
                    samples.len()
                ));
            }
        }
    }
}
