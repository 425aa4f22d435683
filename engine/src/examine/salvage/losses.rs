//! Saying in each table's own keys what has been lost.

use crate::{
    base::{KeyRange, TableId},
    examine::{Loss, LostRange, Salvage, SalvagedTable, stack::Losses, tables::Tables},
    format::catalog::CATALOG,
    version::RangeSet,
};
use std::collections::BTreeMap;

pub(super) fn attribute(
    mut losses: Losses,
    tables: &Tables,
    copied: BTreeMap<TableId, SalvagedTable>,
    report: &mut Salvage,
) {
    if report.lost_manifest || !report.lost_commits.is_empty() {
        losses.push((KeyRange::all(), Loss::Doubtful));
    }
    let [missing, doubtful] = [Loss::Missing, Loss::Doubtful].map(|wanted| {
        losses
            .iter()
            .filter(|(_, loss)| *loss == wanted)
            .map(|(range, _)| range.clone())
            .collect::<RangeSet>()
    });
    let lost_in = |id: TableId| {
        let is_news =
            |range: &&KeyRange| !doubtful.overlapping(range).iter().any(|worse| worse.covers(range));
        let missing =
            missing.overlapping(&id.range()).iter().filter(is_news).map(|range| (range, Loss::Missing));
        let doubtful = doubtful.overlapping(&id.range()).iter().map(|range| (range, Loss::Doubtful));
        let mut lost: Vec<_> = missing.chain(doubtful).map(|(range, loss)| within(id, range, loss)).collect();
        lost.sort_by(|a, b| a.start.cmp(&b.start));
        lost
    };
    report.lost_names = lost_in(CATALOG);
    // The empty name holds only the next table number, which has been worked out anew.
    report.lost_names.retain(|range| range.end.as_deref() != Some(&[0]));
    for (id, mut table) in copied {
        // An outdated entry may be that of an earlier table of this name.
        let is_unsure =
            !table.is_stray && doubtful.contains(&[&CATALOG.prefix(), table.name.as_bytes()].concat());
        table.lost = if is_unsure { vec![within(id, &id.range(), Loss::Doubtful)] } else { lost_in(id) };
        let history = tables.entries.get(&id).and_then(|entry| entry.history);
        table.has_doubtful_history =
            history.is_some_and(|id| !table.lost.is_empty() || !lost_in(id).is_empty());
        report.tables.push(table);
    }
    report.tables.sort_by(|a, b| a.name.cmp(&b.name));
}

/// The part of a range that is in a table which it overlaps.
fn within(id: TableId, range: &KeyRange, loss: Loss) -> LostRange {
    let inside = |bound: &[u8]| bound.strip_prefix(&*id.prefix()).map(<[u8]>::to_vec);
    LostRange { start: inside(&range.start).unwrap_or_default(), end: inside(&range.end), loss }
}
