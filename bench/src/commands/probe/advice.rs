//! From the probe's results to what an operator should do.

use anyhow::{Context, Result};
use ringwood::IoPath;
use serde::Serialize;

use super::log_disk::{self, Placement, Syncs};
use super::patterns::{BANDWIDTH, BESIDE_FLUSH, LOG_DISK, LOG_DISK_BESIDE_FLUSH, SYNC_4K};
use super::rig::EngineFacts;
use super::settings::{Candidate, Change, LOADS, SHARDS_LOAD, WINDOW_LOAD};
use super::warnings::{FEWEST_REPEATS, doubt_about_figures, doubt_about_syncs, fault_in_syncs};
use crate::commands::commit::Load;
use crate::report::{Advice, DEVICE, Document, Median, Percentiles, RINGWOOD, Unit};
use crate::system::machine::Volume;

/// Short runs are noisy, so another setting has to win by this much, and in every repeat.
const CLEAR_WIN: f64 = 1.15;

#[derive(Serialize)]
struct Conclusions {
    /// Of one durable 4 KiB overwrite at a time, on the data disk.
    sync_4k_median_us: f64,
    sync_window_us: u64,
    shards: usize,
    log_needs_own_disk: bool,
    /// By the name of `commit`'s load.
    expected_writes_per_second: serde_json::Map<String, serde_json::Value>,
}

struct Adviser<'a> {
    document: &'a Document,
    candidates: &'a [Candidate],
    advice: Vec<Advice>,
}

pub fn add_to(document: &mut Document, engine: &EngineFacts, candidates: &[Candidate]) -> Result<()> {
    let mut adviser = Adviser { document, candidates, advice: Vec::new() };
    let conclusions = adviser.conclude(engine)?;
    document.advice = adviser.advice;
    document.conclusions = serde_json::from_value(serde_json::to_value(conclusions)?)?;
    Ok(())
}

fn wins_clearly(rival: &Median, usual: &Median) -> bool {
    let is_always_ahead = rival.repeats.iter().zip(&usual.repeats).all(|(rival, usual)| rival > usual);
    rival.repeats.len() >= FEWEST_REPEATS && is_always_ahead && rival.value >= CLEAR_WIN * usual.value
}

impl<'a> Adviser<'a> {
    fn conclude(&mut self, engine: &EngineFacts) -> Result<Conclusions> {
        let stats = &engine.stats;
        let (mut window, mut shards) = (stats.sync_window, stats.shards);
        let usual_shards = Change::Shards(shards.try_into()?);
        for choice in [
            self.choose("Sync window", WINDOW_LOAD, Change::Window(window), "Options::sync_window")?,
            self.choose("Shards", SHARDS_LOAD, usual_shards, "Options::shards")?,
        ] {
            match choice {
                Change::Window(chosen) => window = chosen,
                Change::Shards(chosen) => shards = chosen.get(),
            }
        }
        let conclusions = Conclusions {
            sync_4k_median_us: self.latency(SYNC_4K)?.p50_us,
            sync_window_us: window.as_micros().try_into()?,
            shards,
            log_needs_own_disk: self.place_log()?,
            expected_writes_per_second: self.expect()?,
        };
        self.warn(engine);
        Ok(conclusions)
    }

    fn result(&self, metric: &str, engine: &str) -> Result<&'a Median> {
        let result = self.document.metric(metric).and_then(|summary| summary.result(engine));
        result.with_context(|| format!("{metric} was not measured"))
    }

    fn latency(&self, metric: &str) -> Result<Percentiles> {
        self.result(metric, DEVICE)?.latency.with_context(|| format!("{metric} completed no operation"))
    }

    fn say(&mut self, topic: &str, text: String) {
        self.advice.push(Advice { topic: topic.to_owned(), text, is_warning: false });
    }

    /// The `usual` setting, unless one that was tried under this load clearly beats it.
    fn choose(&mut self, topic: &str, load: Load, usual: Change, option: &str) -> Result<Change> {
        let metric = load.metric();
        let baseline = self.result(&metric.name, RINGWOOD)?;
        let mut tried: Vec<(Change, &Median)> = vec![(usual, baseline)];
        for candidate in self.candidates.iter().filter(|candidate| candidate.load == load) {
            if let Some(change) = candidate.change {
                tried.push((change, self.result(&candidate.metric().name, RINGWOOD)?));
            }
        }
        let winners = tried.iter().filter(|(_, result)| wins_clearly(result, baseline));
        let winner = winners.max_by(|a, b| a.1.value.total_cmp(&b.1.value)).map(|&(change, _)| change);
        let verdict = match winner {
            Some(change) => format!("Use {}, through {option}.", change.in_words()),
            None => format!("Keep {}.", usual.in_words()),
        };
        let rates: Vec<String> = tried
            .iter()
            .map(|(change, result)| {
                format!("{} with {}", metric.unit.format(result.value), change.in_words())
            })
            .collect();
        self.say(topic, format!("{verdict} {} wrote {}.", metric.title, rates.join(", ")));
        Ok(winner.unwrap_or(usual))
    }

    fn place_log(&mut self) -> Result<bool> {
        let syncs = |metric: &str| {
            anyhow::Ok(Syncs {
                per_second: self.result(metric, DEVICE)?.value,
                p99_us: self.latency(metric)?.p99_us,
            })
        };
        let placement = |quiet: &str, busy: &str| {
            anyhow::Ok(Placement { quiet: syncs(quiet)?, beside_flush: syncs(busy)? })
        };
        let apart =
            self.document.metric(LOG_DISK).map(|_| placement(LOG_DISK, LOG_DISK_BESIDE_FLUSH)).transpose()?;
        let machine = &self.document.machine;
        let [data, log] = [&machine.data, &machine.log].map(|volume| volume.as_ref()?.disk.as_ref());
        let fault =
            self.latency(LOG_DISK).ok().and_then(|syncs| fault_in_syncs(machine.log.as_ref(), syncs.p50_us));
        let (shared, is_same_disk) = (placement(SYNC_4K, BESIDE_FLUSH)?, log.is_some() && log == data);
        let (is_needed, text) = match fault {
            Some(fault) => log_disk::reject(shared, &fault),
            None => log_disk::judge(shared, apart, is_same_disk),
        };
        self.say("Log disk", text);
        Ok(is_needed)
    }

    fn expect(&mut self) -> Result<serde_json::Map<String, serde_json::Value>> {
        let (mut rates, mut phrases) = (serde_json::Map::new(), Vec::new());
        for metric in LOADS.map(Load::metric) {
            let rate = self.result(&metric.name, RINGWOOD)?.value;
            phrases.push(format!("{} with {}", metric.unit.format(rate), metric.title));
            rates.insert(metric.name, rate.round().into());
        }
        let bandwidth = Unit::BytesPerSecond.format(self.result(BANDWIDTH, DEVICE)?.value);
        let mut text = format!(
            "Durable writes of 100-byte values: {}. Large values are limited by the data disk's {bandwidth} of \
             synced writes.",
            phrases.join(", ")
        );
        if self.document.metric(LOG_DISK).is_some() {
            text += " These rates, and the advice on the window and shards, are for a log in --log-dir. For a \
                log with the data, probe without it.";
        }
        self.say("Expect", text);
        Ok(rates)
    }

    fn warn(&mut self, engine: &EngineFacts) {
        let machine = &self.document.machine;
        let doubt = |name: &str, volume: &Option<Volume>, metric: &str| {
            let doubt = doubt_about_syncs(volume.as_ref(), self.latency(metric).ok()?.p50_us)?;
            Some(("Durability", format!("The {name} directory {doubt}")))
        };
        let lacks_io_uring = engine.stats.io_path != IoPath::IoUring && !engine.flags.syscalls;
        let uring = "io_uring is refused here, as by a container's default seccomp profile. Writes are as \
            durable through plain system calls, but take more CPU.";
        let direct = "The log's filesystem has no O_DIRECT. Writes go through the page cache, outside the \
            memory budget, and are still synced.";
        let warnings = [
            doubt_about_figures(&self.document.metrics).map(|doubt| ("Noise", doubt)),
            lacks_io_uring.then(|| ("io_uring", uring.to_owned())),
            (!engine.stats.direct_io).then(|| ("O_DIRECT", direct.to_owned())),
            doubt("data", &machine.data, SYNC_4K),
            doubt("log", &machine.log, LOG_DISK),
        ];
        for (topic, text) in warnings.into_iter().flatten() {
            self.advice.push(Advice { topic: topic.to_owned(), text, is_warning: true });
        }
    }
}
