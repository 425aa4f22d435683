//! Copying what can be read into a new database.
//!
//! Rows are copied under their stored keys, straight into runs, so they keep all that the engine knows of
//! them. Ordered indexes are not copied but built anew from the rows that survive.

mod copy;
mod destination;
mod losses;

use super::{
    Salvage,
    inventory::Inventory,
    stack::{Stack, Values},
    survey::Survey,
    tables::Tables,
};
use crate::base::{KeyRange, Result};
use copy::Copy;
use destination::Destination;
use std::path::Path;

pub(super) fn salvage(
    survey: &Survey,
    inventory: &Inventory,
    new_dir: &Path,
    memory: usize,
) -> Result<Salvage> {
    let destination = Destination::claim(survey, inventory, new_dir, memory)?;
    fill(survey, inventory, &destination).inspect_err(|_| destination.abandon())
}

fn fill(survey: &Survey, inventory: &Inventory, destination: &Destination<'_>) -> Result<Salvage> {
    let mut stack = Stack::of(survey, inventory);
    let log = inventory.replay(survey, |group| {
        stack.pile.apply(group);
        destination.spill_if_full(&mut stack)
    })?;
    let tables = Tables::read(survey, &inventory.dir, &stack)?;
    let mut copy = Copy::new(survey, &inventory.dir, &tables, destination);
    let mut losses =
        stack.scan(&[KeyRange::all()].into_iter().collect(), Values::Fetch, &mut |row| copy.add(row))?;
    drop(stack);
    let last = log.last.unwrap_or_default().max(copy.last_in_history);
    let (slices, copied) = copy.finish()?;
    destination.finish(slices, last, inventory)?;

    losses.extend(tables.losses.iter().cloned());
    let (lost_commits, lost_manifest) = (log.lost(), inventory.manifest.is_none());
    let mut report =
        Salvage { lost_commits, lost_manifest, findings: survey.findings(), ..Salvage::default() };
    losses::attribute(losses, &tables, copied, &mut report);
    Ok(report)
}
