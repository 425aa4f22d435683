//! More callers never means much more work for each commit. Work is counted, and time is the simulator's.

use crate::{DIR, pass};
use futures_util::{FutureExt, StreamExt, future::join, stream::FuturesUnordered};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use ringwood::{
    Activity, Db, Error, Options, Table, Transaction,
    sim::{Simulation, hooks::Hooks},
};
use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    iter::repeat_with,
    time::Duration,
};

const CROWDS: [usize; 3] = [50, 500, 5000];

struct Rig {
    sim: Simulation,
    db: Db,
    table: Table,
    polls: Cell<u64>,
}

impl Rig {
    fn new() -> Self {
        let sim = Simulation::new(1);
        let db = sim.open(Options::new(), DIR).unwrap();
        Self { table: db.table("t").unwrap(), db, sim, polls: Cell::new(0) }
    }

    /// Runs a task for each caller, and polls only those that are woken.
    async fn crowd<F: Future<Output = ()>>(&self, callers: usize, task: impl Fn(usize) -> F) {
        let counted = |caller| {
            let mut task = Box::pin(task(caller));
            poll_fn(move |context| {
                self.polls.set(self.polls.get() + 1);
                task.poll_unpin(context)
            })
        };
        (0..callers).map(counted).collect::<FuturesUnordered<_>>().count().await;
    }

    /// Polls of callers, lost tries, and turns of shards.
    fn work_per_commit(&self) -> f64 {
        let work =
            self.polls.get() + self.sim.count(Activity::Conflict) + Hooks::of(&self.sim).counts().turns;
        work as f64 / self.db.stats().commits as f64
    }

    async fn work_for(&self, micros: u64) {
        self.sim.sleep(Duration::from_micros(micros)).await;
    }

    /// Adds to counters in one transaction, which takes this long.
    async fn add_slowly(&self, amounts: &[(usize, i64)], micros: u64) {
        let body = async |tx: Transaction| {
            for &(key, amount) in amounts {
                let before = tx.get(&self.table, key.to_be_bytes())?.map_or(0, |value| number(&value));
                tx.put(&self.table, key.to_be_bytes(), (before + amount).to_le_bytes());
            }
            self.work_for(micros).await;
            Ok::<_, Error>(())
        };
        self.db.transact_async(body).await.unwrap();
    }

    fn total(&self) -> i64 {
        self.table.iter().map(|row| number(&row.unwrap().1)).sum()
    }
}

fn number(value: &[u8]) -> i64 {
    i64::from_le_bytes(value.try_into().unwrap())
}

fn assert_flat(work: [f64; 3]) {
    println!("{work:.1?}");
    assert!(
        work[2] < 1.4 * work[1] && work[2] < 2.5 * work[0] && work[2] < 60.0,
        "work for each commit as the callers grow tenfold, twice: {work:?}"
    );
}

#[test]
fn transfers_among_ten_accounts() {
    for micros in [1, 200] {
        assert_flat(CROWDS.map(|callers| {
            let rig = Rig::new();
            rig.sim.block_on(rig.crowd(callers, async |caller| {
                for round in 0..2 {
                    let from = caller + round;
                    rig.add_slowly(&[(from % 10, -1), ((from + 1 + caller / 10 % 9) % 10, 1)], micros).await;
                }
            }));
            assert_eq!(rig.total(), 0);
            rig.work_per_commit()
        }));
    }
}

#[test]
fn a_counter_is_back_to_speed_as_soon_as_a_slow_transaction_lets_go() {
    const ADDS: usize = 12;
    assert_flat(CROWDS.map(|callers| {
        let (rig, has_won) = (Rig::new(), Cell::new(None));
        let added = Cell::new(0);
        let adding = rig.crowd(callers, async |_| {
            let mut adds_after = 0;
            while adds_after < ADDS {
                // A pause keeps the test short while the transaction runs, and still makes it lose.
                if has_won.get().is_none() {
                    rig.work_for(5000).await;
                }
                rig.table.add_async(0usize.to_be_bytes(), 1).await.unwrap();
                added.set(added.get() + 1);
                adds_after += usize::from(has_won.get().is_some());
            }
        });
        let slow = async {
            rig.add_slowly(&[(0, 1)], 10_000).await;
            has_won.set(Some(rig.db.stats().groups));
        };
        rig.sim.block_on(join(adding, slow));
        assert_eq!((rig.total(), rig.sim.count(Activity::Precedence)), (added.get() + 1, 1));
        let syncs_after = rig.db.stats().groups - has_won.get().unwrap();
        assert!(syncs_after < 4 * ADDS as u64, "{syncs_after} syncs for {ADDS} adds by each of {callers}");
        rig.work_per_commit()
    }));
}

#[test]
fn workers_that_claim_the_head_of_a_queue_hold_up_no_writer_of_other_keys() {
    assert_flat([8, 80, 800].map(|workers| {
        let (rig, jobs) = (Rig::new(), 2 * workers as u32);
        let (other, is_done) = (rig.db.table("other").unwrap(), Cell::new(false));
        rig.table.ingest((0..jobs + 1).map(|job| (job.to_be_bytes(), ""))).unwrap();
        let claim = async |tx: Transaction| {
            tx.delete(&rig.table, tx.iter(&rig.table).next().unwrap()?.0);
            rig.work_for(2000).await;
            Ok::<_, Error>(())
        };
        let began = rig.sim.elapsed();
        let claiming = async {
            rig.crowd(workers, async |_| {
                rig.db.transact_async(claim).await.unwrap();
                rig.db.transact_async(claim).await.unwrap();
            })
            .await;
            is_done.set(true);
        };
        let writing = async {
            while !is_done.get() {
                other.put_async("key", "").await.unwrap();
                rig.table.put_async("the tail", "").await.unwrap();
                rig.work_for(4000).await;
            }
        };
        rig.sim.block_on(join(claiming, writing));
        assert_eq!(rig.table.iter().count(), 2);
        assert!(rig.db.stats().stalls <= 4, "only the first segments of the log are waited for");
        assert!(
            rig.sim.elapsed() - began < Duration::from_millis(3) * jobs,
            "{:?}",
            rig.sim.elapsed() - began
        );
        rig.work_per_commit()
    }));
}

#[test]
fn contenders_for_different_keys_do_not_wait_for_each_other() {
    let time_for = |keys: usize| {
        let rig = Rig::new();
        rig.sim.block_on(
            rig.crowd(8 * keys, async |caller| rig.add_slowly(&[(caller % keys, 1)], 10_000).await),
        );
        assert_eq!(rig.total(), 8 * keys as i64);
        rig.sim.elapsed()
    };
    assert!(time_for(100) < time_for(1) * 3 / 2);
}

#[test]
fn a_row_that_all_only_read_joins_no_queues() {
    let time_for = |keys: usize| {
        let rig = Rig::new();
        rig.sim.block_on(rig.crowd(8 * keys, async |caller| {
            let body = async |tx: Transaction| {
                tx.get(&rig.table, "settings")?;
                let key = (caller % keys).to_be_bytes();
                let before = tx.get(&rig.table, key)?.map_or(0, |value| number(&value));
                tx.put(&rig.table, key, (before + 1).to_le_bytes());
                rig.work_for(10_000).await;
                Ok::<_, Error>(())
            };
            rig.db.transact_async(body).await.unwrap();
        }));
        assert_eq!(rig.total(), 8 * keys as i64);
        rig.sim.elapsed()
    };
    assert!(time_for(16) < time_for(1) * 3 / 2);
}

#[test]
fn a_queue_of_parked_contenders_is_soon_passed() {
    let rig = Rig::new();
    let mut parked: Vec<_> = (0..1000).map(|_| Box::pin(rig.add_slowly(&[(0, 1)], 1000))).collect();
    while rig.sim.count(Activity::Precedence) < 900 {
        parked.retain_mut(|contender| contender.now_or_never().is_none());
        rig.sim.block_on(rig.work_for(1000));
    }
    let began = rig.sim.elapsed();
    rig.sim.block_on(rig.add_slowly(&[(0, 1)], 1000));
    assert!(rig.sim.elapsed() - began < Duration::from_millis(100), "{:?}", rig.sim.elapsed() - began);
}

#[test]
fn an_ingestion_conflicts_only_with_readers_of_its_keys() {
    let rig = Rig::new();
    let (other, is_done) = (rig.db.table("other").unwrap(), Cell::new(false));
    let ingesting = async {
        for round in 0..50u8 {
            let mut ingestion = other.ingestion().unwrap();
            ingestion.put_async([round], "").await.unwrap();
            ingestion.finish_async().await.unwrap();
        }
        is_done.set(true);
    };
    let writing = async {
        while !is_done.get() {
            let tx = rig.db.begin();
            tx.put(&rig.table, "count", [tx.iter(&rig.table).count() as u8]);
            tx.commit_async().await.unwrap();
        }
    };
    rig.sim.block_on(join(ingesting, writing));
    assert_eq!((rig.sim.count(Activity::Conflict), other.iter().count()), (0, 50));
}

#[test]
fn a_dropped_table_is_freed_within_seconds_under_any_stream_of_writes() {
    for pause in [250_000, 1000] {
        let rig = Rig::new();
        let doomed = rig.db.table("doomed").unwrap();
        let row = |key: u32| {
            (key.to_be_bytes(), xxhash_rust::xxh3::xxh3_128(&key.to_be_bytes()).to_le_bytes().repeat(64))
        };
        doomed.ingest((0..8000).map(row)).unwrap();
        pass(&rig.sim, 2);
        let before = crate::data_bytes(&rig.sim);
        rig.db.drop_table("doomed").unwrap();
        let dropped_at = rig.sim.elapsed();
        while crate::data_bytes(&rig.sim) > before / 4 {
            assert!(rig.sim.elapsed() - dropped_at < Duration::from_secs(2), "with a put every {pause} µs");
            rig.table.put("key", "").unwrap();
            rig.sim.block_on(rig.work_for(pause));
        }
    }
}

#[test]
fn transactions_over_a_few_of_many_keys_go_on_in_parallel() {
    for width in [2, 8] {
        let time_per_commit = |callers: usize| {
            let (rig, random) = (Rig::new(), RefCell::new(Xoshiro256PlusPlus::seed_from_u64(1)));
            let pick = || (random.borrow_mut().random_range(0..1000), 1);
            rig.sim.block_on(rig.crowd(callers, async |_| {
                for _ in 0..3 {
                    rig.add_slowly(&repeat_with(pick).take(width).collect::<Vec<_>>(), 1000).await;
                }
            }));
            assert_eq!(rig.total(), (3 * callers * width) as i64);
            rig.sim.elapsed() / callers as u32
        };
        let (few, many) = (time_per_commit(500), time_per_commit(4000));
        assert!(many < few * 3 / 2, "{few:?} and then {many:?} with {width} keys");
    }
}

#[test]
fn leases_do_not_lapse_because_the_executor_is_busy() {
    const CALLERS: usize = 1000;
    let rig = Rig::new();
    let mut callers = Box::pin(rig.crowd(CALLERS, async |caller| {
        let body = async |tx: Transaction| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(caller as u64);
            for key in repeat_with(|| random.random_range(0..500u32).to_be_bytes()).take(8) {
                tx.get(&rig.table, key)?;
                tx.put(&rig.table, key, "");
            }
            // No other caller is polled meanwhile.
            rig.sim.block_on(rig.work_for(400));
            rig.work_for(1000).await;
            Ok::<_, Error>(())
        };
        rig.db.transact_async(body).await.unwrap();
    }));
    while (&mut callers).now_or_never().is_none() {
        rig.sim.block_on(rig.work_for(100));
    }
    let lost = rig.sim.count(Activity::Conflict);
    assert!(lost < 4 * CALLERS as u64, "{lost} tries were lost");
}

#[test]
fn ingestions_starve_neither_each_other_nor_a_writer() {
    let (rig, is_done, longest_put) = (Rig::new(), Cell::new(false), Cell::new(0));
    let (other, ingested) = (rig.db.table("other").unwrap(), Cell::new(0));
    let ingesting = async {
        rig.crowd(8, async |caller| {
            for _ in 0..10 {
                let (mut ingestion, before) = (other.ingestion().unwrap(), ingested.get());
                ingestion.put_async(caller.to_be_bytes(), "").await.unwrap();
                ingestion.finish_async().await.unwrap();
                assert!(ingested.get() - before <= 16, "{} overtook one", ingested.get() - before);
                ingested.set(ingested.get() + 1);
            }
        })
        .await;
        is_done.set(true);
    };
    let writing = async {
        while !is_done.get() {
            let before = ingested.get();
            rig.table.put_async("key", "").await.unwrap();
            longest_put.set(longest_put.get().max(ingested.get() - before));
        }
    };
    rig.table.put("key", "").unwrap();
    rig.sim.block_on(join(ingesting, writing));
    assert!(longest_put.get() <= 3, "a put waited for {} ingestions", longest_put.get());
}

#[test]
fn tables_are_created_and_dropped_in_the_order_asked() {
    let rig = Rig::new();
    let rounds = RefCell::new([0; 16]);
    rig.sim.block_on(rig.crowd(16, async |caller| {
        while !rounds.borrow().contains(&20) {
            rig.db.table_async(&format!("t{caller}")).await.unwrap();
            rig.db.drop_table_async(&format!("t{caller}")).await.unwrap();
            rounds.borrow_mut()[caller] += 1;
        }
    }));
    assert!(rounds.borrow().iter().all(|&rounds| rounds >= 18), "{rounds:?}");
}
