//! A run's samples and verdict, as tables or JSON.

use anyhow::Result;
use serde::Serialize;

use super::Args;
use super::flatness::{self, HOLDINGS, LATENCIES, Trend};
use super::lives::Record;
use crate::report::table::{MISSED, Table};
use crate::report::{Unit, median};
use crate::system::machine::Machine;
use crate::system::messages::{print, printable};

#[derive(Serialize)]
pub struct Outcome<'a> {
    machine: Machine,
    parameters: &'a Args,
    lives: Vec<Record>,
    trends: Vec<Trend>,
    /// What ended the run early.
    fault: Option<String>,
    pub passed: bool,
}

impl<'a> Outcome<'a> {
    pub fn of(parameters: &'a Args, lives: Vec<Record>, fault: Option<String>) -> Self {
        let trends = flatness::trends(&lives);
        let passed = fault.is_none() && trends.iter().all(Trend::is_flat);
        Self { machine: Machine::describe(&parameters.dir, None), parameters, lives, trends, fault, passed }
    }

    pub fn print(&self, json: bool) -> Result<()> {
        if json {
            return Ok(print(&serde_json::to_string_pretty(self)?)?);
        }
        let tables = [self.samples(), self.trends()].into_iter().flatten().map(|table| table.markdown());
        Ok(print(&tables.chain([self.verdict()]).collect::<Vec<String>>().join("\n\n"))?)
    }

    /// The medians of each five windows of each life.
    fn samples(&self) -> Option<Table> {
        let gauges = [HOLDINGS, LATENCIES].concat();
        let mut rows: Vec<Vec<String>> = Vec::new();
        for (life, number) in self.lives.iter().zip(1_usize..) {
            for (index, windows) in life.windows.chunks(5).enumerate() {
                let cell = |unit: Unit, read: fn(&_) -> Option<f64>| {
                    median(windows.iter().filter_map(read).collect())
                        .map(|value| unit.format(value))
                        .unwrap_or_default()
                };
                let reopen = life.reopen.map_or(0.0, |time| time.as_secs_f64() * 1e6);
                let heading = [
                    number.to_string(),
                    format!("{} s", life.began.as_secs()),
                    Unit::Microseconds.format(reopen),
                ];
                let mut row = Vec::from(if index == 0 { heading } else { Default::default() });
                row.push(cell(Unit::PerSecond, |window| Some(window.commits_per_second)));
                row.push(cell(Unit::Count, |window| Some(window.cores_used * 100.0)));
                row.extend(gauges.iter().map(|gauge| cell(gauge.unit, gauge.read)));
                rows.push(row);
            }
        }
        let header = ["life", "began", "reopen", "commits", "CPU %"]
            .into_iter()
            .chain(gauges.iter().map(|gauge| gauge.name));
        Table::new(&header.collect::<Vec<&str>>(), &rows)
    }

    fn trends(&self) -> Option<Table> {
        let row = |trend: &Trend| {
            let over = trend.life.map_or("the run".to_owned(), |life| format!("life {life}"));
            let [early, late, limit] =
                [trend.early, trend.late, trend.limit].map(|value| trend.unit.format(value));
            vec![
                trend.gauge.into(),
                over,
                early,
                late,
                limit,
                if trend.is_flat() { "yes" } else { MISSED }.into(),
            ]
        };
        let rows: Vec<Vec<String>> = self.trends.iter().map(row).collect();
        Table::new(&["measure", "over", "early", "late", "limit", "flat"], &rows)
    }

    fn verdict(&self) -> String {
        if let Some(fault) = &self.fault {
            return printable(&format!("FAILED in {fault}"));
        }
        let commits: u64 = self.lives.iter().map(|life| life.commits).sum();
        let flatness = match self.passed {
            _ if self.trends.is_empty() => "The run was too short to judge growth.",
            true => "Nothing grew.",
            false => "FAILED: something grew.",
        };
        format!("{} kills lost none of {commits} acknowledged commits. {flatness}", self.lives.len())
    }
}
