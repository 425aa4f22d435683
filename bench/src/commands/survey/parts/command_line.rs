//! Each `ringwood` command, from the start of its process to its end.
//!
//! Beside it RocksDB opens, does the same work through its library and closes. It starts no process, and
//! neither parses nor prints rows.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::commands::survey::session::{MAIN, Session};
use crate::dataset::{self, Rows, VALUE_LEN};
use crate::drivers::{calls, reads};
use crate::engines::{Change, EngineKind, Layout, Store, Walk};
use crate::report::Unit;
use crate::system::counters;

/// RocksDB's way to do a command's work, given the table's rows.
type Equivalent = fn(&Session, &mut dyn Store, u64) -> Result<()>;

const SCAN: Equivalent = |_, store, rows| calls::walk_exactly(store, Walk::Cursor, rows).map(drop);

/// In order, since each works on what those before it left. `KEY` is the first row's, and `RUN` a run file.
const COMMANDS: &[(&str, Option<Equivalent>)] = &[
    (
        "load main rows rows.csv --key key --value value --hex",
        Some(|session, store, rows| session.write(store, rows).and_then(|_| store.flush())),
    ),
    ("get main rows KEY --hex", Some(|_, store, _| reads::verify(store, [0], VALUE_LEN))),
    ("put main rows a b", Some(|_, store, _| store.change(Change::Put(b"a", b"b")))),
    ("delete main rows a", Some(|_, store, _| store.change(Change::Delete(b"a")))),
    ("scan main rows --hex --limit 10", Some(|_, store, _| calls::walk(store, Walk::Cursor, 10).map(drop))),
    ("scan main rows --count", Some(SCAN)),
    ("scan main rows --hex", Some(SCAN)),
    ("scan main rows --hex --json", Some(SCAN)),
    (
        "scan main rows --hex --reverse",
        Some(|_, store, rows| calls::walk_exactly(store, Walk::CursorBack, rows).map(drop)),
    ),
    ("table create main table-0 --history 1d", Some(|_, store, _| store.create_table("table-0"))),
    ("table list main", None),
    ("put main table-0 a b", None),
    ("history main table-0 a", None),
    ("table drop main table-0", Some(|_, store, _| store.drop_table("table-0"))),
    ("stats main", Some(|_, store, _| store.file_bytes().map(drop))),
    ("ring show main rows", None),
    ("ring plan rows.csv --key key", None),
    ("compact main", Some(|_, store, _| store.compact())),
    ("checkpoint main copy", Some(|session, store, _| store.checkpoint(&session.case.dir.join("copy")))),
    ("verify main", Some(SCAN)),
    ("inspect RUN", None),
    ("dump main dump", Some(SCAN)),
    ("restore restored dump", None),
    ("salvage main salvaged", None),
    ("key encode fixed-long -- 7", None),
    ("key decode fixed-long 8000000000000007", None),
    ("key token murmur3 KEY", None),
    ("simulate --seeds 1", None),
];

pub fn all(session: &mut Session, rows: u64) -> Result<()> {
    if session.case.engine == EngineKind::Ringwood {
        write_csv(&session.case.dir.join("rows.csv"), rows)?;
        return COMMANDS
            .iter()
            .try_for_each(|&(line, _)| run(session, line).with_context(|| format!("ringwood {line}")));
    }
    for (line, equivalent) in COMMANDS.iter().filter_map(|&(line, equivalent)| Some((line, equivalent?))) {
        // RocksDB must be told its column families.
        let layout = if line.starts_with("table drop") { Layout::Tables(1) } else { Layout::Plain };
        session.once(line, |session| {
            let mut store = session.open(MAIN, layout)?;
            equivalent(session, &mut *store, rows)?;
            store.close()
        })?;
    }
    Ok(())
}

fn write_csv(path: &Path, count: u64) -> Result<()> {
    let (mut file, mut rows) = (BufWriter::new(File::create(path)?), Rows::new(VALUE_LEN));
    writeln!(file, "key,value")?;
    for number in 0..count {
        for (key, value) in rows.fill([number]).iter() {
            writeln!(file, "{},{}", hex::encode(key), hex::encode(value))?;
        }
    }
    Ok(file.into_inner()?.sync_all()?)
}

fn run(session: &mut Session, line: &str) -> Result<()> {
    let (dir, errors) = (session.case.dir.clone(), session.case.dir.join("errors"));
    let mut command = Command::new(session.case.command.as_ref().context("--command is needed")?);
    for word in line.split(' ') {
        match word {
            "KEY" => command.arg(hex::encode(dataset::key(0))),
            "RUN" => {
                let mut paths = walkdir::WalkDir::new(dir.join(MAIN))
                    .into_iter()
                    .flatten()
                    .map(|entry| entry.into_path());
                command.arg(
                    paths.find(|path| path.extension() == Some("run".as_ref())).context("there is no run")?,
                )
            }
            word => command.arg(word),
        };
    }
    command.current_dir(&dir).stdout(Stdio::null()).stderr(File::create(&errors)?);
    let ended = session.once(line, |_| Ok(command.spawn()?.wait4()?))?;
    ensure!(ended.status.success(), "{}: {}", ended.status, fs::read_to_string(errors)?);
    // The kernel starts a child's peak at its parent's, so a lower one cannot be seen.
    if ended.rusage.maxrss > counters::peak_resident()? + (1 << 20) {
        session.line(&format!("{line}: peak memory"), Unit::Bytes, ended.rusage.maxrss as f64);
    }
    Ok(())
}
