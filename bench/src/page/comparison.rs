//! The tables that set runs side by side.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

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
                let other = run.document.metric(&metric.name).filter(|other| {
                    (&other.metric.title, other.metric.unit) == (&metric.title, metric.unit)
                })?;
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

/// A row for each parameter, other than the folder, that is not the same in all runs.
pub fn differences(section: &Section) -> Option<Table> {
    let runs: Vec<BTreeMap<String, String>> =
        section.runs.iter().map(|run| leaves("", &run.document.parameters).into_iter().collect()).collect();
    let names: BTreeSet<&String> =
        runs.iter().flat_map(BTreeMap::keys).filter(|name| *name != "dir").collect();
    let row = |name: &String| {
        let cells: Vec<String> =
            runs.iter().map(|run| run.get(name).map_or("not set", String::as_str).to_owned()).collect();
        cells.iter().any(|cell| *cell != cells[0]).then(|| [vec![name.clone()], cells].concat())
    };
    let mut header: Vec<&str> = vec!["parameter"];
    header.extend(section.runs.iter().map(|run| run.label.as_str()));
    Table::new(&header, &names.into_iter().filter_map(row).collect::<Vec<Vec<String>>>())
}

/// Each value that is set, under a name such as `definitions.0.records`.
fn leaves(name: &str, value: &Value) -> Vec<(String, String)> {
    let within = |key: &str, value: &Value| leaves(format!("{name}.{key}").trim_start_matches('.'), value);
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| within(key, value)).collect(),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().enumerate().flat_map(|(index, item)| within(&index.to_string(), item)).collect()
        }
        _ => vec![(name.to_owned(), value.to_string())],
    }
}
