//! Writers fill a slab while others wait for it. Reading a row before it has been copied is a race.

use super::*;
use crate::base::sync::{Mutex, check, prepare_zeroed, spawn};

const SIZE: Mark = Mark { bytes: 6, entries: 2, commits: 1 };
const CAPACITY: Mark = Mark { bytes: 12, entries: 4, commits: 2 };

/// Reserves under the lock, and fills outside it. Returns the prefix that ends with its commit.
fn write(owner: &Mutex<Option<Owner<()>>>, key: u8) -> Prefix<()> {
    let mut rows = Vec::new();
    Row { kind: Kind::Put, key: &[key], value: b"v" }.encode(&mut rows);
    Row::COMMIT.encode(&mut rows);
    let reservation = owner.lock().as_mut().unwrap().reserve(SIZE).unwrap();
    let prefix = reservation.prefix();
    reservation.fill(&rows, |_, _| 0);
    prefix
}

fn shared_owner() -> Arc<Mutex<Option<Owner<()>>>> {
    prepare_zeroed(8);
    let owner = Arc::<Mutex<_>>::default();
    *owner.lock() = Some(Owner::with_capacity(CAPACITY, ()));
    owner
}

#[test]
fn a_writer_sees_every_commit_up_to_its_own() {
    check(3, || {
        let owner = shared_owner();
        let writers = [1, 2].map(|key| {
            spawn(&owner, move |owner| {
                let prefix = write(owner, key);
                let keys: Vec<u8> = prefix.after(0).rows_for(0).map(|routed| routed.row.key[0]).collect();
                assert_eq!((keys.len() as u32, keys.last()), (prefix.commits(), Some(&key)));
            })
        });
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn each_commit_is_saved_once_and_before_a_later_writer_goes_on() {
    check(3, || {
        let shared = Arc::new((shared_owner(), [AtomicU64::new(0), AtomicU64::new(0)]));
        let writers = [1, 2].map(|key| {
            spawn(&shared, move |shared| {
                let (owner, saves) = &**shared;
                for commit in write(owner, key).after(0).commits() {
                    let saves = &saves[commit.number as usize - 1];
                    assert!(commit.save_once(|| saves.fetch_add(1, Relaxed) == 0));
                    assert_eq!(saves.load(Relaxed), 1);
                }
            })
        });
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn an_owner_outlasts_the_filling_of_its_reservations() {
    check(3, || {
        prepare_zeroed(8);
        let mut owner = Owner::with_capacity(CAPACITY, ());
        let (reservation, slab) = (owner.reserve(SIZE).unwrap(), owner.prefix().slab);
        let writer = loom::thread::spawn(move || reservation.fill(&[1, 8, 7, 7, 0, 3], |_, _| 0));
        drop(owner);
        // Freeing the memory is a write.
        crate::base::sync::note_write(slab.start);
        writer.join().unwrap();
    });
}
