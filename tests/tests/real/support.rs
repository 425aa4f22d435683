//! Rows that can be checked without being remembered, and ways to look at files and threads.

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{
    Batch, Db, Error, ErrorKind, IoPath, Options, Result, Stats, Table, Value, limits::MIN_MEMORY,
};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use std::{
    env,
    fmt::Debug,
    fs,
    ops::Range,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const IO_PATHS: [IoPath; 2] = [IoPath::IoUring, IoPath::Syscalls];
pub const IO_URING_CALLS: [i64; 3] =
    [libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register];
/// Long enough that only a hang exceeds it, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Chooses between a size that keeps a test quick and the one that `FULL_SIZE` asks for.
pub fn sized<T>(quick: T, full: T) -> T {
    if env::var_os("FULL_SIZE").is_some() { full } else { quick }
}

pub fn seeded(seed: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed as u64)
}

/// A directory beside the build, since the system's temporary one is often not on a disk.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A budget under which a few megabytes bring flushes, compactions and backpressure.
pub fn cramped() -> Options {
    Options::new().memory(MIN_MEMORY)
}

/// Options under which all that a test writes stays in the log. More shards would bring an early flush.
pub fn roomy() -> Options {
    Options::new().memory(1024 * MIB).shards(1)
}

/// Opens a database and the one table that most tests need.
#[track_caller]
pub fn open(options: &Options, dir: &Path) -> (Db, Table) {
    let db = options.open(dir).unwrap();
    let table = db.table("rows").unwrap();
    (db, table)
}

pub fn key(number: usize) -> [u8; 8] {
    number.to_be_bytes()
}

/// The inverse of [`key`].
pub fn number(bytes: &[u8]) -> usize {
    usize::from_be_bytes(bytes.try_into().unwrap())
}

/// Bytes that do not compress, so that sizes on disk are what they seem.
pub fn noise(seed: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    seeded(seed).fill_bytes(&mut bytes);
    bytes
}

/// A batch of numbered rows whose values are `len` bytes long.
pub fn batch_of(table: &Table, numbers: impl IntoIterator<Item = usize>, len: usize) -> Batch {
    let mut batch = Batch::new();
    numbers.into_iter().for_each(|number| batch.put(table, key(number), noise(number, len)));
    batch
}

/// Writes numbered rows in batches of moderate size.
#[track_caller]
pub fn load(db: &Db, table: &Table, numbers: impl Iterator<Item = usize>, len: usize) {
    let mut numbers = numbers.peekable();
    while numbers.peek().is_some() {
        db.write(batch_of(table, numbers.by_ref().take((64 * KIB).div_ceil(len)), len)).unwrap();
    }
}

/// Asserts that a table holds exactly these numbered rows.
#[track_caller]
pub fn assert_loaded(table: &Table, numbers: Range<usize>, len: usize) {
    assert_rows(table.iter(), numbers.map(|number| (key(number), noise(number, len))));
}

/// Writes rows of 1 KiB, some flushed and some left in the log, and reads them back after reopening.
#[track_caller]
pub fn round_trip(options: &Options, dir: &Path, rows: usize) -> Stats {
    let (db, table) = open(options, dir);
    load(&db, &table, 10..rows, KIB);
    db.flush().unwrap();
    load(&db, &table, 0..10, KIB);
    db.close().unwrap();

    let (db, table) = open(options, dir);
    assert_loaded(&table, 0..rows, KIB);
    db.stats()
}

/// Writes 100,000 keys of 16 bytes to a database with default options, and reads them back.
#[track_caller]
pub fn use_defaults(dir: &Path) -> Db {
    let (db, table) = open(&Options::new(), dir);
    let keys: Vec<[u8; 16]> = (0..100_000).map(u128::to_be_bytes).collect();
    for keys in keys.chunks(sized(1000, 1)) {
        let mut batch = Batch::new();
        keys.iter().for_each(|key| batch.put(&table, key, key));
        db.write(batch).unwrap();
    }
    db.flush().unwrap();
    assert_rows(table.iter(), keys.iter().zip(&keys));
    db
}

/// Compares row by row, and keeps values, which may be huge, out of the message.
#[track_caller]
pub fn assert_rows(
    mut rows: impl Iterator<Item = Result<(Value, Value)>>,
    expected: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>,
) {
    for (key, value) in expected {
        let (key, row) = (key.as_ref(), rows.next().transpose().unwrap());
        assert_eq!(row.as_ref().map(|row| &*row.0), Some(key), "a row is missing or should not be there");
        assert!(row.is_some_and(|row| *row.1 == *value.as_ref()), "the value of {key:?} is wrong");
    }
    assert_eq!(rows.next().transpose().unwrap().map(|row| row.0), None, "a row should not be there");
}

#[track_caller]
pub fn assert_value(found: Result<Option<Value>>, expected: impl AsRef<[u8]>) {
    assert!(*found.unwrap().expect("the row is missing") == *expected.as_ref(), "the value is wrong");
}

#[track_caller]
pub fn assert_fails(outcome: Result<impl Debug>, kind: ErrorKind) -> Error {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    error
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
}

/// Denies io_uring to this thread and those that it starts, as container runtimes do.
pub fn refuse_io_uring() {
    let (rules, refuse) =
        (IO_URING_CALLS.map(|call| (call, vec![])), SeccompAction::Errno(libc::EPERM as u32));
    let arch = env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, refuse, arch).unwrap();
    seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

/// The path that a database with default options should take here.
pub fn best_io_path() -> IoPath {
    if io_uring::IoUring::new(8).is_ok() { IoPath::IoUring } else { IoPath::Syscalls }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path())
}

/// The files in a directory and below it, in order.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        entries(dir).flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    paths.sort();
    paths
}

pub fn files_of_kind(dir: &Path, extension: &str) -> Vec<PathBuf> {
    files(dir).into_iter().filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// The bytes of disk that files take. One that has just been deleted takes none.
pub fn allocated(files: &[PathBuf]) -> usize {
    files.iter().flat_map(|file| file.metadata()).map(|file| file.blocks() as usize * 512).sum()
}

/// What `/proc` said of one thread at one moment.
pub struct Status(String);

impl Status {
    /// `None` if the thread has ended.
    fn read(task: &Path) -> Option<Self> {
        fs::read_to_string(task.join("status")).ok().map(Self)
    }

    pub fn of_this_thread() -> Self {
        Self::read(Path::new("/proc/thread-self")).unwrap()
    }

    pub fn of_all_threads() -> impl Iterator<Item = Self> {
        entries(Path::new("/proc/self/task")).filter_map(|task| Self::read(&task))
    }

    pub fn field(&self, name: &str) -> &str {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap().trim()
    }

    pub fn bytes(&self, name: &str) -> usize {
        self.field(name).trim_end_matches(" kB").parse::<usize>().unwrap() * KIB
    }
}

/// The most memory that the process has had resident, less the program's own code.
pub fn peak_memory() -> usize {
    let status = Status::of_this_thread();
    status.bytes("VmHWM").saturating_sub(status.bytes("RssFile"))
}
