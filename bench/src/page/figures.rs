//! Decides which plots a command's results make.

use plotters::style::RGBColor;

use super::plot::{Across, Bar, Body, Line, Plot};
use super::{Run, distinct};
use crate::report::{DEVICE, Median, Metric, Point, RINGWOOD, Unit};

/// Okabe and Ito's colours, which readers with colour blindness can tell apart. The first is Ringwood's.
const PALETTE: [RGBColor; 8] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x00, 0x00, 0x00),
    RGBColor(0x78, 0x5e, 0xf0),
];
const DEVICE_COLOR: RGBColor = RGBColor(0x8a, 0x93, 0x9e);

/// The runs of one command.
pub struct Section<'a> {
    pub runs: Vec<&'a Run>,
    results: Vec<Entry<'a>>,
}

/// One engine's result for one metric in one run.
#[derive(Clone, Copy)]
struct Entry<'a> {
    run: usize,
    metric: &'a Metric,
    median: &'a Median,
}

/// Each group has the entries with one key, and those with none are left out.
fn grouped<'a, K: PartialEq>(
    entries: &[Entry<'a>],
    key: impl Fn(&Entry<'a>) -> Option<K>,
) -> Vec<Vec<Entry<'a>>> {
    let members =
        |wanted: K| entries.iter().copied().filter(|entry| key(entry).as_ref() == Some(&wanted)).collect();
    distinct(entries.iter().filter_map(&key)).into_iter().map(members).collect()
}

impl<'a> Section<'a> {
    pub fn new(runs: Vec<&'a Run>) -> Self {
        let mut results: Vec<Entry> = Vec::new();
        for (run, &Run { document, .. }) in runs.iter().enumerate() {
            for summary in &document.metrics {
                results.extend(summary.results.iter().map(|median| Entry {
                    run,
                    metric: &summary.metric,
                    median,
                }));
            }
        }
        Self { runs, results }
    }

    /// The curves, and how near Ringwood comes to the device.
    pub fn overview(&self) -> Vec<Plot> {
        let curves =
            grouped(&self.results, |entry| Some((&entry.metric.point.as_ref()?.plot, entry.metric.unit)));
        curves.iter().filter_map(|group| self.curve(group)).chain(self.share_of_device()).collect()
    }

    /// Rivals side by side, for each metric that is on no curve.
    pub fn rankings(&self) -> Vec<Plot> {
        let has_rivals =
            |group: &[Entry]| group.iter().any(|entry| entry.median.engine != group[0].median.engine);
        let groups =
            self.by_metric().into_iter().filter(|group| group[0].metric.point.is_none() && has_rivals(group));
        groups.map(|group| self.ranking(&group)).collect()
    }

    /// Latency percentiles and throughput over time, for the featured metrics or for the rest.
    pub fn details(&self, is_featured: bool) -> Vec<Plot> {
        let groups = self.by_metric().into_iter().filter(|group| group[0].metric.is_featured == is_featured);
        groups.flat_map(|group| [self.percentiles(&group), self.over_time(&group)]).flatten().collect()
    }

    fn by_metric(&self) -> Vec<Vec<Entry<'a>>> {
        grouped(&self.results, |entry| Some((&entry.metric.name, &entry.metric.title, entry.metric.unit)))
    }

    /// `name`, with the entry's run if the plot shows several.
    fn label(&self, name: &str, entry: &Entry, plotted: &[Entry]) -> String {
        let has_many_runs = plotted.iter().any(|other| other.run != entry.run);
        if has_many_runs { format!("{name} · {}", self.runs[entry.run].label) } else { name.to_owned() }
    }

    /// An engine has one colour throughout a section.
    fn color(&self, engine: &str) -> RGBColor {
        let mut others = distinct(self.results.iter().map(|entry| entry.median.engine.as_str()));
        others.retain(|other| ![RINGWOOD, DEVICE].contains(other));
        others.sort_unstable();
        match others.iter().position(|&other| other == engine) {
            Some(index) => PALETTE[1 + index % (PALETTE.len() - 1)],
            None if engine == DEVICE => DEVICE_COLOR,
            None => PALETTE[0],
        }
    }

    /// The colour tells the engine, and the dashes the run.
    fn line(&self, entry: &Entry, plotted: &[Entry], points: Vec<(f64, f64)>) -> Line {
        let engine = &entry.median.engine;
        let dashes = distinct(plotted.iter().map(|other| other.run)).partition_point(|&run| run < entry.run);
        Line { label: self.label(engine, entry, plotted), color: self.color(engine), dashes, points }
    }

    fn curve(&self, group: &[Entry<'a>]) -> Option<Plot> {
        let point = |entry: &Entry<'a>| -> Option<&'a Point> { entry.metric.point.as_ref() };
        let mut names: Vec<String> = distinct(group.iter().filter_map(point).map(|point| point.at.clone()));
        if names.iter().all(|name| name.parse::<u64>().is_ok()) {
            names.sort_by_key(|name| name.parse::<u64>().ok());
        }
        let identity = |entry: &Entry<'a>| Some((point(entry)?.line.as_ref()?, &entry.median.engine));
        let named_lines = distinct(group.iter().filter_map(identity));
        let line = |members: Vec<Entry<'a>>| {
            let at = |(name, x): (&String, u32)| {
                let entry =
                    members.iter().find(|entry| point(entry).is_some_and(|point| point.at == *name))?;
                Some((f64::from(x), entry.median.value))
            };
            let mut line = self.line(&members[0], group, names.iter().zip(0..).filter_map(at).collect());
            if members[0].median.engine == DEVICE && group.iter().any(|entry| entry.median.engine == RINGWOOD)
            {
                line.label = self.label("the device's limit", &members[0], group);
            }
            if let Some(own @ (name, engine)) = identity(&members[0]) {
                let name = if engine == DEVICE { name.clone() } else { format!("{name}, {engine}") };
                line.label = self.label(&name, &members[0], group);
                line.color =
                    PALETTE[named_lines.iter().take_while(|&&other| other != own).count() % PALETTE.len()];
            }
            line
        };
        let lines = grouped(group, |entry| Some((entry.run, &point(entry)?.line, &entry.median.engine)));
        let lines: Vec<Line> = lines.into_iter().map(line).collect();
        let Point { plot, axis, .. } = point(&group[0])?;
        let across = Across::Categories { title: axis.clone(), names };
        Some(Plot { title: plot.clone(), body: Body::Lines { across, unit: group[0].metric.unit, lines } })
    }

    fn share_of_device(&self) -> Option<Plot> {
        let bar = |entry: &Entry| {
            let device = self.runs[entry.run].document.metric(&entry.metric.name)?.result(DEVICE)?;
            let value = 100.0 * entry.median.value / device.value;
            let label = self.label(&entry.metric.title, entry, &self.results);
            Some(Bar { label, color: PALETTE[0], value, text: format!("{value:.0}%") })
        };
        let entries = self.by_metric().concat();
        let mut bars: Vec<Bar> =
            entries.iter().filter(|entry| entry.median.engine == RINGWOOD).filter_map(bar).collect();
        // With a single bar, the metric's own ranking says the same.
        (bars.len() > 1).then(|| {
            bars.insert(
                0,
                Bar { label: "the limit".into(), color: DEVICE_COLOR, value: 100.0, text: "100%".into() },
            );
            Plot { title: "Ringwood against the device's limit".to_owned(), body: Body::Bars(bars) }
        })
    }

    fn ranking(&self, group: &[Entry<'a>]) -> Plot {
        let bar = |entry: &Entry| Bar {
            label: self.label(&entry.median.engine, entry, group),
            color: self.color(&entry.median.engine),
            value: entry.median.value,
            text: entry.metric.unit.format(entry.median.value),
        };
        let bars = grouped(group, |entry| Some(&entry.median.engine)).concat().iter().map(bar).collect();
        Plot { title: group[0].metric.title.clone(), body: Body::Bars(bars) }
    }

    fn percentiles(&self, group: &[Entry]) -> Option<Plot> {
        let names = ["p50", "p90", "p99", "p99.9", "max"].map(str::to_owned).to_vec();
        let across = Across::Categories { title: "percentile".to_owned(), names };
        self.per_result("Latency", group, (across, Unit::Microseconds), |median| {
            let latency = median.latency?;
            let values = [latency.p50_us, latency.p90_us, latency.p99_us, latency.p999_us, latency.max_us];
            Some((0..).map(f64::from).zip(values).collect())
        })
    }

    fn over_time(&self, group: &[Entry]) -> Option<Plot> {
        self.per_result("Throughput over time", group, (Across::Seconds, Unit::PerSecond), |median| {
            let timeline = median.timeline.as_ref()?;
            let times = (1..).map(|step| f64::from(step) * timeline.step_seconds);
            Some(times.zip(timeline.rates.iter().copied()).collect())
        })
    }

    /// A line for each of one metric's results that has `points`.
    fn per_result(
        &self,
        what: &str,
        group: &[Entry],
        (across, unit): (Across, Unit),
        points: impl Fn(&Median) -> Option<Vec<(f64, f64)>>,
    ) -> Option<Plot> {
        let lines: Vec<Line> =
            group.iter().filter_map(|entry| Some(self.line(entry, group, points(entry.median)?))).collect();
        let title = format!("{what}: {}", group[0].metric.title);
        (!lines.is_empty()).then_some(Plot { title, body: Body::Lines { across, unit, lines } })
    }
}
