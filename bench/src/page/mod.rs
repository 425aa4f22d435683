//! Saved results as one HTML page that needs no other file and runs no script.
//!
//! The results may come from anywhere. maud and plotters escape their markup, and `printable` the rest.

mod axis;
mod comparison;
mod figures;
mod plot;
mod run;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::report::table::{self, Table};
use crate::system::machine::Machine;
use crate::system::messages::printable;
use figures::Section;
use plot::Plot;
pub use run::Run;
use run::distinct;

#[derive(Default)]
pub struct Page {
    pub html: String,
    /// Each plot's SVG, under a name that is safe for a file.
    pub plots: Vec<(String, String)>,
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<&str>>().join("-").to_ascii_lowercase().chars().take(100).collect()
}

pub fn render(runs: &[Run]) -> Result<Page> {
    let mut page = Page::default();
    let commands: Vec<&str> = distinct(runs.iter().map(|run| run.document.command.as_str()));
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Ringwood benchmarks" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { "Ringwood benchmarks" }
                nav { @for command in &commands { a href={ "#" (slug(command)) } { (printable(command)) } } }
                (titled("Measured on", machines(runs)))
                @for &command in &commands {
                    @let runs = runs.iter().filter(|run| run.document.command == command).collect();
                    (page.section(command, &Section::new(runs))?)
                }
            }
        }
    };
    Ok(Page { html: markup.into_string(), ..page })
}

/// One column for each different machine.
fn machines(runs: &[Run]) -> Option<Table> {
    let machines: Vec<&Machine> = distinct(runs.iter().map(|run| &run.document.machine));
    let name = |machine: &&Machine| {
        let there = runs.iter().filter(|run| run.document.machine == **machine);
        there.map(|run| run.label.as_str()).collect::<Vec<&str>>().join(", ")
    };
    let names: Vec<String> = machines.iter().map(name).collect();
    table::machines(&names.iter().map(String::as_str).zip(machines).collect::<Vec<(&str, &Machine)>>())
}

fn titled(title: &str, table: Option<Table>) -> Markup {
    html! {
        @if let Some(table) = table {
            h3 { (title) }
            .table { table {
                thead { tr { @for name in &table.header { th { (name) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td.missed[cell == table::MISSED] { (cell) } } } } }
            } }
        }
    }
}

impl Page {
    fn section(&mut self, command: &str, section: &Section) -> Result<Markup> {
        let of = |what: &str, run: &Run| match section.runs.len() {
            1 => what.to_owned(),
            _ => format!("{what}: {}", printable(&run.label)),
        };
        let others = section.details(false);
        Ok(html! {
            h2 id=(slug(command)) { (printable(command)) }
            @for run in &section.runs {
                p.aside { (printable(&run.label)) ", finished " (printable(&run.document.finished)) }
            }
            @for run in section.runs.iter().filter(|run| !run.document.advice.is_empty()) {
                h3 { (of("Advice", run)) }
                @for advice in &run.document.advice {
                    .advice.warning[advice.is_warning] {
                        strong { (printable(&advice.topic)) } span { (printable(&advice.text)) }
                    }
                }
            }
            (titled("These runs differ in their parameters, so they may not compare", comparison::differences(section)))
            (self.grid(command, &section.overview())?)
            (self.grid(command, &section.rankings())?)
            (self.grid(command, &section.details(true))?)
            (titled("Compared with the first run", comparison::table(section)))
            @for run in &section.runs {
                (titled(&of("Targets", run), table::targets(&run.document.metrics)))
            }
            @if !others.is_empty() {
                details { summary { "Latency and throughput over time for each measure" } (self.grid(command, &others)?) }
            }
            @for run in &section.runs {
                details {
                    summary { (of("All figures, and the parameters", run)) }
                    (titled("Medians", table::results(&run.document.metrics)))
                    @let parameters = serde_json::to_string_pretty(&run.document.parameters)?;
                    pre { @for line in parameters.lines() { (printable(line)) "\n" } }
                }
            }
        })
    }

    fn grid(&mut self, command: &str, plots: &[Plot]) -> Result<Markup> {
        let first = self.plots.len();
        for plot in plots {
            self.plots.push((slug(&format!("{command} {}", plot.title)), plot.svg()?));
        }
        Ok(html! { .plots { @for (_, svg) in &self.plots[first..] { (PreEscaped(svg)) } } })
    }
}
