//! Reads a workload from YCSB's property files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytes;
use java_properties::{LineContent, PropertiesIter};

use super::standard::Standard;
use crate::commands::parse;
use crate::drivers::Limit;
use crate::drivers::ycsb::{Popularity, ScanLengths, Workload};
use crate::system::messages::say;

const MOST_BYTES: u64 = 1 << 20;

/// The properties not yet taken, by their names in lower case.
#[derive(Default)]
struct Properties(BTreeMap<String, Entry>);

struct Entry {
    value: String,
    /// The file and line.
    place: String,
}

/// What the files leave out is as in YCSB, except for the size of the run, which is as for workloads A to F.
pub fn read(paths: &[PathBuf]) -> Result<Workload> {
    let mut properties = Properties::default();
    for path in paths {
        properties.add(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let given = properties.0.len();
    let workload = properties.workload()?;
    ensure!(
        properties.0.len() < given,
        "no YCSB property, such as recordcount or readproportion, is set in {}",
        paths.iter().map(|path| path.display().to_string()).collect::<Vec<String>>().join(" or ")
    );
    for (name, Entry { place, .. }) in &properties.0 {
        say(&format!("note: {place}: {name:?} has no effect here"));
    }
    Ok(workload)
}

impl Properties {
    fn add(&mut self, path: &Path) -> Result<()> {
        let mut bytes: Vec<u8> = Vec::new();
        DecodeReaderBytes::new(File::open(path)?).take(MOST_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MOST_BYTES, "a property file may have at most 1 MiB");
        ensure!(
            !bytes.contains(&0),
            "it has zero bytes, as UTF-16 without a byte order mark does; save it as UTF-8"
        );
        // Files that were joined have a byte order mark where each began, perhaps in mid-line.
        let text = String::from_utf8_lossy(&bytes).replace("\n\u{feff}", "\n").replace('\u{feff}', "\n");
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line?;
            let place = format!("{}, line {}", path.display(), line.line_number());
            if let LineContent::KVPair(name, value) = line.consume_content() {
                self.0.insert(name.to_lowercase(), Entry { value: value.trim().to_lowercase(), place });
            }
        }
        Ok(())
    }

    fn take<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(Entry { value, place }) = self.0.remove(name) else { return Ok(None) };
        parse(&value).map(Some).with_context(|| format!("{place}: cannot use {value:?} for {name}"))
    }

    fn number(&mut self, name: &str, default: f64, most: f64) -> Result<f64> {
        let parse = |text: &str| {
            let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
            number.with_context(|| format!("expected a number from 0 to {most}, with a point for decimals"))
        };
        Ok(self.take(name, parse)?.unwrap_or(default))
    }

    /// As in YCSB, 0 is the same as leaving the property out.
    fn count(&mut self, name: &str) -> Result<Option<u64>> {
        let parse = |text: &str| {
            let count = text.parse().ok().filter(|&count: &u64| count <= 1_000_000_000_000);
            count.context("expected a whole number up to 10^12, without separators")
        };
        Ok(self.take(name, parse)?.filter(|&count| count > 0))
    }

    /// The first of the `choices` is the default.
    fn choice(&mut self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let parse = |text: &str| {
            let choice = choices.iter().copied().find(|&choice| choice == text);
            choice.with_context(|| format!("expected {}", choices.join(" or ")))
        };
        Ok(self.take(name, parse)?.unwrap_or(choices[0]))
    }

    fn workload(&mut self) -> Result<Workload> {
        let usual = Standard::A.workload();
        self.take("workload", |class| {
            ensure!(class.ends_with("coreworkload"), "only CoreWorkload is supported");
            Ok(())
        })?;
        // A record is one value, so it has one length and is read whole.
        self.choice("fieldlengthdistribution", &["constant"])?;
        self.choice("readallfields", &["true", "false"])?;
        let fields = self.count("fieldcount")?.unwrap_or(10);
        let value_len = fields.saturating_mul(self.count("fieldlength")?.unwrap_or(100));
        // Weights are relative, so percentages will do.
        let mut weight = |name: &str, default: f64| self.number(&format!("{name}proportion"), default, 100.0);
        Ok(Workload {
            mix: [
                weight("read", 0.95)?,
                weight("update", 0.05)?,
                weight("insert", 0.0)?,
                weight("scan", 0.0)?,
                weight("readmodifywrite", 0.0)?,
            ],
            popularity: self.popularity()?,
            scan_lengths: self.scan_lengths()?,
            records: self.count("recordcount")?.unwrap_or(usual.records),
            value_len: value_len.try_into()?,
            is_ordered: self.choice("insertorder", &["hashed", "ordered"])? == "ordered",
            clients: self.take("threadcount", parse::threads)?.unwrap_or(usual.clients),
            rate: self.count("target")?,
            limit: self.limit()?.unwrap_or(usual.limit),
        })
    }

    fn popularity(&mut self) -> Result<Popularity> {
        let names = ["uniform", "zipfian", "latest", "sequential", "hotspot", "exponential"];
        Ok(match self.choice("requestdistribution", &names)? {
            "zipfian" => Popularity::Zipfian,
            "latest" => Popularity::Latest,
            "sequential" => Popularity::Sequential,
            "hotspot" => Popularity::Hotspot {
                operations: self.number("hotspotopnfraction", 0.8, 1.0)?,
                records: self.number("hotspotdatafraction", 0.2, 1.0)?,
            },
            "exponential" => Popularity::Exponential {
                operations: self.number("exponential.percentile", 95.0, 100.0)? / 100.0,
                records: self.number("exponential.frac", 6.0 / 7.0, 1.0)?,
            },
            _ => Popularity::Uniform,
        })
    }

    fn scan_lengths(&mut self) -> Result<ScanLengths> {
        let least = self.count("minscanlength")?.unwrap_or(1);
        let most = self.count("maxscanlength")?.unwrap_or(1000);
        ensure!(least <= most, "minscanlength is {least}, which is more than maxscanlength, {most}");
        Ok(match self.choice("scanlengthdistribution", &["uniform", "zipfian"])? {
            "zipfian" => ScanLengths::Zipfian(least..=most),
            _ => ScanLengths::Uniform(least..=most),
        })
    }

    fn limit(&mut self) -> Result<Option<Limit>> {
        let time = self.count("maxexecutiontime")?.map(Duration::from_secs);
        Ok(match (time, self.count("operationcount")?) {
            (Some(time), Some(operations)) => Some(Limit::Either(time, operations)),
            (time, operations) => time.map(Limit::Time).or(operations.map(Limit::Rows)),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const WORKLOAD_E: &str = "# Short ranges\nworkload=site.ycsb.workloads.CoreWorkload\n\
        readproportion=0\nupdateproportion=0\nscanproportion=0.95\ninsertproportion = 0.05\n\
        requestdistribution: zipfian\nmaxscanlength=100\nmaxexecutiontime=4\n";

    fn read_all(files: &[&[u8]]) -> Result<Workload> {
        let dir = tempfile::tempdir()?;
        let paths: Vec<PathBuf> = (0..files.len()).map(|index| dir.path().join(index.to_string())).collect();
        paths.iter().zip(files).try_for_each(|(path, bytes)| fs::write(path, bytes))?;
        read(&paths)
    }

    #[test]
    fn a_file_gives_its_workload_however_it_was_saved() {
        let windows = format!("\u{feff}{}", WORKLOAD_E.to_uppercase().replace('\n', " \r\n\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1: Vec<u8> = [b"# caf\xe9\n", WORKLOAD_E.as_bytes()].concat();
        let joined =
            WORKLOAD_E.replace("\nmaxscan", "\n\u{feff}maxscan").replace("\ninsert", "\u{feff}insert");
        for bytes in [WORKLOAD_E.as_bytes(), joined.as_bytes(), windows.as_bytes(), &utf16, &latin1] {
            assert_eq!(read_all(&[bytes]).unwrap(), Standard::E.workload());
        }
    }

    #[test]
    fn a_later_file_overrides_an_earlier_one() {
        let workload = read_all(&[WORKLOAD_E.as_bytes(), b"maxscanlength=7\noperationcount=9"]).unwrap();
        assert_eq!(workload.scan_lengths, ScanLengths::Uniform(1..=7));
        assert_eq!(workload.limit, Limit::Either(Duration::from_secs(4), 9));
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        for (text, cause) in [
            ("\nreadproportion=0,5", "line 2: cannot use \"0,5\" for readproportion"),
            ("a\0=\x001\0", "UTF-16"),
            ("recordcount=1.000", "without separators"),
            ("requestdistribution=zipf", "expected uniform or zipfian"),
            ("workload=site.ycsb.workloads.TimeSeriesWorkload", "only CoreWorkload"),
            ("minscanlength=5\nmaxscanlength=4", "more than maxscanlength"),
            ("{\"recordcount\": 5}", "no YCSB property"),
        ] {
            let message = format!("{:#}", read_all(&[text.as_bytes()]).unwrap_err());
            assert!(message.contains(cause), "{message}");
        }
    }
}
