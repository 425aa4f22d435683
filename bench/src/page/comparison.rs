//! The table that sets runs side by side.

use super::figures::Section;
use crate::report::table::Table;

/// A row for each result that the first run shares with another; `None` if there is none.
pub fn table(section: &Section) -> Option<Table> {
    let (first, others) = section.runs.split_first()?;
    let mut rows: Vec<Vec<String>> = Vec::new();
    for summary in &first.document.metrics {
        let metric = &summary.metric;
        for base in &summary.results {
            let cells = others.iter().map(|run| {
                let other =
                    run.document.metric(&metric.name).filter(|other| other.metric.unit == metric.unit)?;
                let value = other.result(&base.engine)?.value;
                let ratio =
                    if base.value > 0.0 { format!("{:.2}×", value / base.value) } else { String::new() };
                Some([metric.unit.format(value), ratio])
            });
            let cells: Vec<String> = cells.flat_map(Option::unwrap_or_default).collect();
            if cells.iter().any(|cell| !cell.is_empty()) {
                let own = vec![metric.title.clone(), base.engine.clone(), metric.unit.format(base.value)];
                rows.push([own, cells].concat());
            }
        }
    }
    let mut header: Vec<&str> = vec!["measure", "engine", &first.label];
    header.extend(others.iter().flat_map(|run| [run.label.as_str(), "ratio"]));
    Table::new(&header, &rows)
}
