//! The metrics and their targets.

use bytesize::ByteSize;

use super::Args;
use crate::engines::EngineKind::{Fjall, Lmdb, Rocksdb};
use crate::report::Baseline::{self, BestOf, BestPeer};
use crate::report::Bound::{AtLeast, AtMost};
use crate::report::{DEVICE, Metric, Unit};

pub const LOAD: &str = "load";
pub const WRITTEN: &str = "written";
pub const SPACE: &str = "space";
pub const GET: &str = "get";
pub const ABSENT: &str = "absent";
pub const SEEK: &str = "seek";
pub const SCAN: &str = "scan";
pub const DEFAULTS: &str = "defaults";
pub const COLD: &str = "cold";
pub const REOPEN: &str = "reopen";
pub const WRITTEN_LARGE: &str = "written-large";
/// For the smaller and the larger table of the `budget` measure.
pub const BUDGET_WRITTEN: [&str; 2] = ["budget-written", "budget-written-10x"];
pub const BUDGET_RESIDENT: [&str; 2] = ["budget-resident", "budget-resident-10x"];
pub const BUDGET_GROWTH: &str = "budget-growth";
pub const TOP_RATE: &str = "top-rate";
pub const PACED: &str = "paced";

const ROCKSDB: Baseline = BestOf(&[Rocksdb.name()]);
const LMDB: Baseline = BestOf(&[Lmdb.name()]);
const LSM_TREES: Baseline = BestOf(&[Rocksdb.name(), Fjall.name()]);

pub fn all(args: &Args) -> Vec<Metric> {
    let rate = |name: &'static str, title: &str, ratio: f64, baseline: Baseline| {
        Metric::new(name, title, Unit::PerSecond).aim_ratio(AtLeast(ratio), baseline)
    };
    let mut metrics = vec![
        rate(LOAD, "load (peers unsynced)", 3.0, BestPeer).featured(true),
        rate(GET, "get, key present", 2.0, BestPeer),
        rate(ABSENT, "get, key absent", 2.0, BestPeer),
        rate(SEEK, "seek and read 50 rows", 1.0, LMDB),
        rate(SCAN, "full scan, rows", 1.0, LMDB),
        rate(DEFAULTS, "get, default options", 2.0, LSM_TREES),
        rate(COLD, "get_many, nothing cached", 0.7, BestOf(&[DEVICE])),
        Metric::new(SPACE, "space on disk", Unit::Bytes).aim_ratio(AtMost(1.15), ROCKSDB),
        Metric::new(WRITTEN, "written per byte", Unit::BytesPerByte).aim(AtMost(2.5)),
        Metric::new(WRITTEN_LARGE, "written per byte, 16 KiB values", Unit::BytesPerByte).aim(AtMost(2.5)),
    ];
    let budget = ByteSize(args.small_memory as u64);
    for (size, rows) in args.budget_rows().into_iter().enumerate() {
        let title = |what: &str| format!("{what}, {budget}, {rows} rows");
        metrics.extend([
            Metric::new(BUDGET_WRITTEN[size], title("written per byte"), Unit::BytesPerByte),
            Metric::new(BUDGET_RESIDENT[size], title("peak memory"), Unit::Bytes)
                .aim(AtMost(1.25 * args.small_memory as f64)),
        ]);
    }
    metrics.extend([
        Metric::new(BUDGET_GROWTH, "more written per byte at 10× the rows", Unit::BytesPerByte)
            .aim(AtMost(2.0)),
        Metric::new(TOP_RATE, "top durable rate, rows", Unit::PerSecond),
        Metric::new(PACED, "p99.9 commit latency, paced", Unit::Microseconds).aim_ratio(AtMost(0.5), ROCKSDB),
        Metric::new(REOPEN, "reopen after SIGKILL", Unit::Microseconds).aim(AtMost(1e6)),
    ]);
    metrics
}
