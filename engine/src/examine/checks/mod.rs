//! What `verify` checks.

mod contents;
mod data_file;
mod run;

use super::{
    Verification,
    files::{DataFile, Reader},
    inventory::Inventory,
    stack::Stack,
    survey::Survey,
};
use crate::{
    base::Result,
    format::{
        Damage,
        document::ReserveHeader,
        envelope::Content,
        names::{MANIFEST, RESERVE},
    },
    memory::BLOCK,
};
use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed};

pub(super) fn verify(survey: &Survey, inventory: &Inventory) -> Result<Verification> {
    let (runs, blob_files) = (inventory.runs.len() as u64, inventory.blob_files.len() as u64);
    let mut report = Verification { runs, blob_files, ..Verification::default() };
    check_reserves(survey, inventory)?;
    let mut damaged_blob_files = BTreeSet::new();
    for (&id, file) in &inventory.blob_files {
        if !check_blob_file(survey, file, &mut report)? {
            damaged_blob_files.insert(id);
        }
    }
    report.rows = run::check_all(survey, inventory, &damaged_blob_files)?;
    report.commits = check_feed(survey, inventory)?;

    let mut stack = Stack::of(survey, inventory);
    let has_manifest = inventory.manifest.is_some();
    let log = inventory.replay(survey, |group| {
        if has_manifest {
            stack.pile.apply(group);
        }
        Ok(())
    })?;
    report.commits += log.commits;
    // Otherwise what the rows should be is not known.
    if has_manifest && log.lost().is_empty() {
        contents::check(survey, inventory, &stack, &mut report)?;
    }
    let bytes_read = survey.lane.tally().bytes_read.load(Relaxed);
    Ok(Verification { findings: survey.findings(), bytes_read, ..report })
}

/// A reserve that is absent has been spent.
fn check_reserves(survey: &Survey, inventory: &Inventory) -> Result<()> {
    for dir in [&inventory.dir, inventory.log.location.path()] {
        if survey.list(dir)?.is_some_and(|names| names.iter().any(|name| name == RESERVE)) {
            Reader::open(survey, &dir.join(RESERVE), 0)?.document::<ReserveHeader>(0..BLOCK as u64)?;
        }
    }
    Ok(())
}

/// Says whether every value is intact.
fn check_blob_file(survey: &Survey, file: &DataFile, report: &mut Verification) -> Result<bool> {
    let (mut pieces, mut is_intact) = (data_file::open(survey, file)?, true);
    while let Some(piece) = pieces.next()? {
        if piece.content == Some(Content::Auxiliary) {
            continue;
        }
        if piece.plain.is_some() && piece.content != Some(Content::Value) {
            pieces.reader.report(piece.extent.start, Damage::MALFORMED);
        }
        report.blobs += u64::from(piece.plain.is_some());
        is_intact &= piece.plain.is_some();
    }
    Ok(is_intact)
}

/// Checks the flushed commits that are kept in the log, and counts them.
fn check_feed(survey: &Survey, inventory: &Inventory) -> Result<u64> {
    let feed = inventory.manifest.iter().flat_map(|manifest| &manifest.head.log.feed);
    let mut commits = 0;
    for (floor, kept) in feed.flat_map(|feed| feed.kept.iter().map(|kept| (feed.floor, kept))) {
        let Some(first) = kept.ranges.first() else { continue };
        let mut walk = inventory.log_walk(survey, Some(first.after));
        walk.needed_after = floor;
        kept.ranges.iter().try_for_each(|&log_range| walk.read(log_range, &mut |_| Ok(())))?;
        if walk.lost().is_empty() && walk.last != Some(kept.last) {
            let problem = format!("the log kept for the change feed does not end at commit {}", kept.last);
            survey.report(&inventory.dir.join(MANIFEST), None, problem);
        }
        commits += walk.commits;
    }
    Ok(commits)
}
