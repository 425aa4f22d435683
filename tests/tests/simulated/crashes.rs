//! Particular crashes and failures. The trials have all the others.

use crate::support::DIR;
use ringwood::{
    ErrorKind, Options,
    sim::{Fault, Simulation},
};
use std::time::Duration;

#[test]
fn a_failed_write_stops_acknowledgements_and_reads_go_on() {
    let sim = Simulation::new(1);
    let db = sim.open(Options::new(), DIR).unwrap();
    let table = db.table("t").unwrap();
    table.put("before", "1").unwrap();
    sim.block_on(sim.sleep(Duration::from_secs(2)));

    sim.inject(Fault::IoError);
    assert_eq!(table.put("doubtful", "2").unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(table.put("after", "3").unwrap_err().kind(), ErrorKind::ReadOnly);
    assert!(table.get("before").unwrap().is_some() && table.get("doubtful").unwrap().is_none());
    assert_eq!(db.close().unwrap_err().kind(), ErrorKind::Io);

    let table = sim.open(Options::new(), DIR).unwrap().table("t").unwrap();
    assert!(table.get("before").unwrap().is_some() && table.get("after").unwrap().is_none());
    table.put("after", "3").unwrap();
}

#[test]
fn a_creation_that_was_killed_is_finished_durably() {
    for seed in 0..240 {
        let (sim, options) = (Simulation::new(seed), Options::new().log_dir("/other/disk/log"));
        sim.schedule(Fault::Kill, seed % 30);
        drop(sim.open(options.clone(), DIR));
        sim.cancel();
        sim.open(options, DIR).unwrap().table("t").unwrap().put("key", "value").unwrap();
        sim.inject(Fault::PowerCut);
        assert_eq!(sim.open(Options::new(), DIR).unwrap().table_names(), ["t"], "seed {seed}");
    }
}
