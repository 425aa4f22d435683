//! A small range delete costs about what the point deletes that it replaces do, and a large one far less.

use crate::{
    disk_space::{noise, open, rest},
    for_seeds,
    support::{DIR, Dice, Rows, collect},
};
use ringwood::{Activity, Batch, Db, Options, Table, sim::Simulation};

const VALUE: usize = 100;
const MEMORY: usize = 16 << 20;

fn key(prefix: u32, row: u8) -> Vec<u8> {
    [&prefix.to_be_bytes()[..], &[row]].concat()
}

/// Commits that each delete the rows of a prefix, and put one row there.
#[derive(Clone, Copy, Debug)]
struct Load {
    commits: u32,
    /// The flushed rows of each prefix that is deleted.
    rows: u8,
    is_ascending: bool,
    is_synced: bool,
}

impl Load {
    /// Odd numbers are deleted. The even ones between them have rows that stay.
    fn prefix(self, number: u32) -> u32 {
        if self.is_ascending { number } else { number.wrapping_mul(0x9e37_79b9) }
    }

    fn prepare(self, sim: &Simulation) -> (Db, Table) {
        let (db, table) = open(sim, MEMORY);
        let mut batch = Batch::new();
        for number in 0..2 * self.commits {
            let rows = if number % 2 == 1 { self.rows } else { self.rows.clamp(1, 30) * 3 };
            for row in 0..rows {
                batch.put(&table, key(self.prefix(number), row), noise(number, VALUE));
            }
        }
        db.write(batch).unwrap();
        db.compact().unwrap();
        (db, table)
    }

    /// The bytes read and written for the commits, a close, and then some reads and a rest.
    fn cost(self, delete: impl Fn(&mut Batch, &Table, u32)) -> u64 {
        let sim = Simulation::new(1);
        let (db, table) = self.prepare(&sim);
        let kept = db.snapshot().iter(&table).count() - self.commits as usize * usize::from(self.rows);
        let before = sim.bytes_read() + sim.bytes_written();
        let deleted = (0..self.commits).map(|commit| self.prefix(2 * commit + 1));
        for prefix in deleted.clone() {
            let mut batch = Batch::new();
            delete(&mut batch, &table, prefix);
            batch.put(&table, key(prefix, u8::MAX), noise(prefix, VALUE));
            if self.is_synced { db.write(batch) } else { db.write_deferred(batch) }.unwrap();
        }
        db.flush().unwrap();
        db.close().unwrap();

        let (_db, table) = open(&sim, MEMORY);
        rest(&sim);
        for prefix in deleted.step_by(10) {
            assert!(table.get(key(prefix, 0)).unwrap().is_none());
            assert!(table.get(key(prefix, u8::MAX)).unwrap().is_some());
        }
        assert_eq!(table.iter().count(), kept + self.commits as usize);
        sim.bytes_read() + sim.bytes_written() - before
    }
}

#[test]
fn small_range_deletes_cost_about_what_point_deletes_do() {
    let loads = [
        Load { commits: 2500, rows: 0, is_ascending: true, is_synced: false },
        Load { commits: 2500, rows: 1, is_ascending: false, is_synced: false },
        Load { commits: 300, rows: 10, is_ascending: true, is_synced: true },
        Load { commits: 60, rows: 100, is_ascending: false, is_synced: false },
    ];
    for load in loads {
        let ranges = load.cost(|batch, table, prefix| batch.delete_prefix(table, prefix.to_be_bytes()));
        let points = load.cost(|batch, table, prefix| {
            (0..load.rows.max(1)).for_each(|row| batch.delete(table, key(prefix, row)));
        });
        assert!(ranges < 2 * points, "{ranges} bytes for ranges and {points} for points in {load:?}");
    }
}

#[test]
fn range_deletes_force_no_flush_before_they_fill_the_memory() {
    let sim = Simulation::new(1);
    let (db, table) = open(&sim, 256 << 20);
    for prefix in 0..3000_u32 {
        let mut batch = Batch::new();
        batch.delete_prefix(&table, (2 * prefix).to_be_bytes());
        db.write_deferred(batch).unwrap();
    }
    db.sync().unwrap();
    assert_eq!(sim.count(Activity::Flush), 0);
}

#[test]
fn scans_do_not_read_the_rows_under_a_large_range_delete() {
    for (is_flushed, is_backward) in [(false, false), (false, true), (true, false), (true, true)] {
        let sim = Simulation::new(1);
        let (db, table) = open(&sim, MEMORY);
        table.ingest((0..2000).map(|prefix| (key(prefix, 0), noise(prefix, 1000)))).unwrap();
        // The snapshot goes on reading the layers as the flush leaves them, whatever is compacted later.
        let mut batch = Batch::new();
        for start in (0..2000).step_by(500) {
            batch.delete_range(&table, key(start + 1, 0)..key(start + 499, 0));
        }
        db.write(batch).unwrap();
        let snapshot = db.snapshot();
        if is_flushed {
            table.put(key(5000, 0), "").unwrap();
            db.flush().unwrap();
            rest(&sim);
        }
        let before = sim.bytes_read();
        let rows = snapshot.iter(&table);
        assert_eq!(if is_backward { rows.rev().count() } else { rows.count() }, 8);
        let read = sim.bytes_read() - before;
        assert!(read < 500_000, "read {read} bytes of 2 million");
    }
}

/// Ranges of a few rows, with now and then a wide one, through flushes, expansions and reopening.
#[test]
fn many_small_range_deletes_read_as_a_map_does() {
    for_seeds(3, |seed| {
        let sim = Simulation::new(seed).with_tiny_sizes();
        let mut dice = Dice::new(seed);
        let mut model = Rows::new();
        for life in 0..2 {
            let db = sim.open(Options::new(), DIR).unwrap();
            let table = db.table("t").unwrap();
            let mut snapshots = Vec::new();
            for step in 0..400 {
                let mut batch = Batch::new();
                for _ in 0..8 {
                    let start = dice.below(1500) as u32;
                    if dice.below(4) > 0 {
                        let value = noise(life * 1000 + step, 20);
                        batch.put(&table, key(start, 0), &value);
                        model.insert(key(start, 0), value);
                    } else {
                        let longest = if dice.below(100) == 0 { 300 } else { 3 };
                        let range = key(start, 0)..key(start + 1 + dice.below(longest) as u32, 0);
                        model.extract_if(range.clone(), |_, _| true).for_each(drop);
                        batch.delete_range(&table, range);
                    }
                }
                db.write_deferred(batch).unwrap();
                if dice.below(30) == 0 {
                    snapshots.push((db.snapshot(), model.clone()));
                    for (snapshot, rows) in snapshots.iter().rev().take(3) {
                        let mut expected: Vec<_> = rows.clone().into_iter().collect();
                        assert_eq!(collect(snapshot.iter(&table)).unwrap(), expected);
                        expected.reverse();
                        assert_eq!(collect(snapshot.iter(&table).rev()).unwrap(), expected);
                        for key in (0..50).map(|_| key(dice.below(1500) as u32, 0)) {
                            assert_eq!(
                                snapshot.get(&table, &key).unwrap().map(Vec::from).as_ref(),
                                rows.get(&key)
                            );
                        }
                    }
                }
            }
            drop(snapshots);
            db.close().unwrap();
        }
        assert!(sim.count(Activity::RangeExpansion) > 0);
    });
}
