//! `ringwood stats`

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use ringwood::{Access, Counters, Db, ShardLoad};
use serde_json::{Map, Value, json};

use super::Answer;
use crate::database::Settings;
use crate::output::messages::counted;
use crate::output::{columns, results};

const EXAMPLES: &str = "\
Commits, group sizes, sync latencies, cache hits and stalls are those of the last opening that committed and \
was closed. A running program reads its own with Db::stats.

Examples:
  ringwood stats data
  ringwood stats data --json --shards 8";

/// Print a database's sizes and shape, and how it last ran
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Stats {
    /// The database's directory
    dir: PathBuf,
    /// Print one JSON object, with sizes in bytes
    #[arg(long)]
    json: bool,
}

/// One statistic, for programs and for people.
struct Figure {
    name: &'static str,
    value: Value,
    text: String,
}

impl Stats {
    pub fn run(self, settings: &Settings) -> Result<Answer> {
        let db = settings.open(&self.dir, Access::Read)?;
        let figures = figures(&db);
        db.close()?;
        if self.json {
            let object: Map<_, _> =
                figures.into_iter().map(|figure| (figure.name.into(), figure.value)).collect();
            results::print(Value::from(object).to_string().as_bytes())?;
        } else {
            let line = |figure: Figure| format!("{}\t{}", figure.name.replace('_', " "), figure.text);
            columns::print(&figures.into_iter().map(line).collect::<Vec<_>>())?;
        }
        Ok(Answer::Yes)
    }
}

fn figures(db: &Db) -> Vec<Figure> {
    let stats = db.stats();
    let mut figures = vec![
        plain("io_path", stats.io_path.to_string()),
        plain("direct_io", stats.direct_io),
        time("sync_window", stats.sync_window),
        plain("tables", db.table_names().len()),
        plain("last_seq", u64::from(db.snapshot().seq())),
        plain("flushed_seq", u64::from(stats.flushed_seq)),
        size("memtable_bytes", stats.memtable_bytes),
        size("change_retention", stats.change_retention),
        size("file_bytes", stats.file_bytes),
        size("row_bytes", stats.row_bytes),
        size("dead_row_bytes", stats.dead_row_bytes),
        ratio("space_amplification", stats.space_amplification()),
        plain("runs", stats.runs),
        plain("vnodes", stats.vnodes),
        plain("depth", stats.depth),
        plain("shards", stats.shards),
        loads("shard_loads", &stats.shard_loads),
    ];
    figures.extend(stats.last_writer.iter().flat_map(counted_figures));
    figures
}

fn counted_figures(counters: &Counters) -> Vec<Figure> {
    let (sizes, syncs) = (counters.group_size, counters.sync_latency);
    let happened = || counters.activities.iter().filter(|&(_, &count)| count > 0);
    vec![
        plain("commits", counters.commits),
        plain("groups", counters.groups),
        plain("group_size_p50", sizes.p50),
        plain("group_size_p99", sizes.p99),
        time("sync_latency_p50", syncs.p50),
        time("sync_latency_p99", syncs.p99),
        time("sync_latency_max", syncs.max),
        plain("stalls", counters.stalls),
        time("stall_time", counters.stall_time),
        Figure {
            name: "shard_rows",
            value: counters.shard_rows.clone().into(),
            text: format!("{:?}", counters.shard_rows),
        },
        plain("cache_hits", counters.cache_hits),
        plain("cache_misses", counters.cache_misses),
        size("bytes_committed", counters.bytes_committed),
        size("bytes_written", counters.bytes_written),
        size("bytes_read", counters.bytes_read),
        ratio("write_amplification", counters.write_amplification()),
        Figure {
            name: "activities",
            value: happened().map(|(activity, &count)| (activity.to_string(), count)).collect(),
            text: happened()
                .map(|(activity, count)| format!("{activity}: {count}"))
                .collect::<Vec<_>>()
                .join("\n\t"),
        },
    ]
}

fn plain(name: &'static str, value: impl ToString + Into<Value>) -> Figure {
    Figure { name, text: value.to_string(), value: value.into() }
}

fn size(name: &'static str, bytes: u64) -> Figure {
    Figure { name, value: bytes.into(), text: ByteSize(bytes).to_string() }
}

fn time(name: &'static str, time: Duration) -> Figure {
    Figure { name, value: time.as_secs_f64().into(), text: format!("{time:?}") }
}

fn ratio(name: &'static str, ratio: Option<f64>) -> Figure {
    Figure { name, value: ratio.into(), text: ratio.map_or("none yet".into(), |ratio| format!("{ratio:.2}")) }
}

fn loads(name: &'static str, loads: &[ShardLoad]) -> Figure {
    let value = |load: &ShardLoad| json!({"vnodes": load.vnodes, "row_bytes": load.row_bytes});
    let text = |load: &ShardLoad| {
        format!("{} in {}", ByteSize(load.row_bytes), counted(load.vnodes as u64, "vnode"))
    };
    Figure {
        name,
        value: loads.iter().map(value).collect(),
        text: loads.iter().map(text).collect::<Vec<_>>().join("\n\t"),
    }
}
