//! Results as rows of text. They are printed as Markdown tables, which read well in a terminal too.

use comfy_table::presets::{ASCII_MARKDOWN, NOTHING};
use comfy_table::{ColumnConstraint, ContentArrangement, Width};

use super::summary::{Median, Summary, Verdict};
use super::{Advice, Bound, Document, Metric, RINGWOOD, Statistic, Unit};
use crate::system::machine::Machine;
use crate::system::messages::printable;

pub const MISSED: &str = "NO";

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Leaves out the columns that no row fills; `None` if there are no rows.
    pub fn new(header: &[&str], rows: &[Vec<String>]) -> Option<Self> {
        let columns: Vec<usize> =
            (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        let cells = |row: &Vec<String>| columns.iter().map(|&column| printable(&row[column])).collect();
        (!rows.is_empty()).then(|| Self {
            header: columns.iter().map(|&column| printable(header[column])).collect(),
            rows: rows.iter().map(cells).collect(),
        })
    }

    pub fn markdown(&self) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(&self.header).add_rows(&self.rows);
        table.to_string()
    }
}

/// Advice comes last, and with the facts that it rests on.
pub fn render(document: &Document) -> String {
    let facts = machines(&[("this machine", &document.machine)]).filter(|_| !document.advice.is_empty());
    let tables = [facts, results(&document.metrics), targets(&document.metrics)];
    let texts = tables.iter().flatten().map(Table::markdown).chain(document.advice.iter().map(paragraph));
    texts.collect::<Vec<String>>().join("\n\n")
}

/// The topic, with the text wrapped beside it.
fn paragraph(advice: &Advice) -> String {
    let topic = if advice.is_warning { "WARNING" } else { &advice.topic };
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_width(100);
    table.add_row([topic, &advice.text]).set_constraints([ColumnConstraint::Absolute(Width::Fixed(16))]);
    table.trim_fmt()
}

/// A column for each machine, under the name given.
pub fn machines(machines: &[(&str, &Machine)]) -> Option<Table> {
    let facts: Vec<_> = machines.iter().map(|(_, machine)| machine.facts()).collect();
    let row = |(index, (name, _)): (usize, &(&str, _))| {
        let cells: Vec<String> =
            facts.iter().map(|facts| facts[index].1.clone().unwrap_or_default()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then(|| [vec![(*name).to_owned()], cells].concat())
    };
    let header: Vec<&str> = ["fact"].into_iter().chain(machines.iter().map(|&(name, _)| name)).collect();
    Table::new(&header, &facts.first()?.iter().enumerate().filter_map(row).collect::<Vec<Vec<String>>>())
}

pub fn results(summaries: &[Summary]) -> Option<Table> {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for Summary { metric, results, .. } in summaries {
        for (rank, median) in results.iter().enumerate() {
            rows.push(result_row(if rank == 0 { &metric.title } else { "" }, metric.unit, median));
        }
    }
    Table::new(&["measure", "engine", "median", "range", "p50", "p99", "p99.9", "max", "note"], &rows)
}

/// Ringwood beside one peer, with a ratio that is above 1 where Ringwood is the better.
pub fn side_by_side(summaries: &[Summary], peer: &str) -> Option<Table> {
    let row = |summary: &Summary| {
        let unit = summary.metric.unit;
        let values = [RINGWOOD, peer].map(|engine| summary.result(engine).map(|median| median.value));
        let ratio = values[0].zip(values[1]).map(|(ours, theirs)| {
            format!("{:.2}×", if unit.higher_is_better() { ours / theirs } else { theirs / ours })
        });
        let [ours, theirs] = values.map(|value| value.map(|value| unit.format(value)).unwrap_or_default());
        vec![summary.metric.title.clone(), ours, theirs, ratio.unwrap_or_default()]
    };
    Table::new(&["line", RINGWOOD, peer, "ratio"], &summaries.iter().map(row).collect::<Vec<Vec<String>>>())
}

pub fn targets(summaries: &[Summary]) -> Option<Table> {
    let rows: Vec<Vec<String>> = summaries
        .iter()
        .flat_map(|summary| summary.targets.iter().map(|verdict| target_row(&summary.metric, verdict)))
        .collect();
    Table::new(&["measure", "measured", "against", "ratio", "target", "met"], &rows)
}

fn result_row(title: &str, unit: Unit, median: &Median) -> Vec<String> {
    let extreme =
        |pick: fn(f64, f64) -> f64| unit.format(median.repeats.iter().copied().fold(median.value, pick));
    let range = (median.repeats.len() > 1).then(|| format!("{} to {}", extreme(f64::min), extreme(f64::max)));
    let latency: Option<[String; 4]> = median.latency.map(|latency| {
        [latency.p50_us, latency.p99_us, latency.p999_us, latency.max_us]
            .map(|us| Unit::Microseconds.format(us))
    });
    let mut row =
        vec![title.into(), median.engine.clone(), unit.format(median.value), range.unwrap_or_default()];
    row.extend(latency.unwrap_or_default());
    row.push(median.note.clone().unwrap_or_default());
    row
}

fn target_row(metric: &Metric, verdict: &Verdict) -> Vec<String> {
    let (suffix, unit) = match verdict.target.statistic {
        Statistic::Value => ("", metric.unit),
        Statistic::Worst => (", worst run", metric.unit),
        Statistic::P50 => (", p50", Unit::Microseconds),
        Statistic::P99 => (", p99", Unit::Microseconds),
    };
    let spell = |limit: f64| if verdict.is_relative { format!("{limit}×") } else { unit.format(limit) };
    let bound = match verdict.target.bound {
        Bound::AtLeast(limit) => format!("≥ {}", spell(limit)),
        Bound::AtMost(limit) => format!("≤ {}", spell(limit)),
        Bound::Between(least, most) => format!("{} to {}", spell(least), spell(most)),
    };
    let met = match verdict.met {
        Some(true) => "yes",
        Some(false) => MISSED,
        None => "no baseline",
    };
    let subject: String =
        if verdict.subject == RINGWOOD { String::new() } else { format!(", {}", verdict.subject) };
    vec![
        format!("{}{subject}{suffix}", metric.title),
        unit.format(verdict.measured),
        verdict
            .against
            .as_ref()
            .map(|other| format!("{} {}", other.engine, unit.format(other.value)))
            .unwrap_or_default(),
        verdict.against.as_ref().map(|other| format!("{:.2}×", other.ratio)).unwrap_or_default(),
        bound,
        met.into(),
    ]
}
