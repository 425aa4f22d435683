//! `ringwood-bench report`: one HTML page from saved results.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use serde_json::Value;

use crate::page::{self, Run};
use crate::report::Document;
use crate::system::messages::{print, say};

#[derive(Debug, clap::Args)]
#[command(
    about = "One self-contained HTML page, with plots, from saved results",
    long_about = "One self-contained HTML page, with plots, from saved results.\n\n\
        Give it what the other commands print with --json. Files from the same command are drawn \
        together and compared with the first, under their file names.",
    after_help = "Examples:\n  \
        ringwood-bench report probe.json sweep.json ycsb.json\n  \
        ringwood-bench report laptop.json server.json --output comparison.html"
)]
pub struct Args {
    /// Results saved with --json
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write the page; - for standard output
    #[arg(short, long, default_value = "report.html", value_name = "FILE")]
    output: PathBuf,
    /// Also write each plot into this folder, as an SVG file
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// Print the results as one JSON array instead of writing a page
    #[arg(long, conflicts_with_all = ["output", "plots"])]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let mut runs: Vec<Run> = Vec::new();
    for path in &args.files {
        runs.extend(args.read(path)?);
    }
    if args.json {
        let documents: Vec<&Document> = runs.iter().map(|run| &run.document).collect();
        return Ok(print(&serde_json::to_string_pretty(&documents)?)?);
    }
    let page = page::render(&runs)?;
    if let Some(dir) = &args.plots {
        fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
        page.plots.iter().try_for_each(|(name, svg)| args.write(&dir.join(format!("{name}.svg")), svg))?;
    }
    if args.output == Path::new("-") {
        return Ok(print(&page.html)?);
    }
    args.write(&args.output, &page.html)?;
    say(&format!("wrote {}", args.output.display()));
    Ok(())
}

impl Args {
    /// A file holds one run, or the array that this command prints.
    fn read(&self, path: &Path) -> Result<Vec<Run>> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let context =
            || format!("{} is not what a ringwood-bench command prints with --json", path.display());
        let json: Value =
            serde_json::from_reader(BufReader::new(DecodeReaderBytes::new(file))).with_context(context)?;
        let array = if json.is_array() { json } else { Value::Array(vec![json]) };
        let documents: Vec<Document> = serde_json::from_value(array).with_context(context)?;
        ensure!(!documents.is_empty(), "{} holds no results", path.display());
        let is_ambiguous =
            self.files.iter().filter(|other| other.file_stem() == path.file_stem()).count() > 1;
        let label = path.file_stem().filter(|_| !is_ambiguous).unwrap_or(path.as_os_str());
        let (label, is_alone) = (label.to_string_lossy(), documents.len() == 1);
        let run = |(document, number): (Document, usize)| Run {
            label: if is_alone { label.to_string() } else { format!("{label} {number}") },
            document,
        };
        Ok(documents.into_iter().zip(1..).map(run).collect())
    }

    fn write(&self, path: &Path, text: &str) -> Result<()> {
        let is_input =
            |real: PathBuf| self.files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == real));
        ensure!(
            !path.canonicalize().is_ok_and(is_input),
            "{} holds results; write elsewhere",
            path.display()
        );
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}
