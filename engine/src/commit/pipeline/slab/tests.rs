use super::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

const ROOMY: Mark = Mark { bytes: 100, entries: 20, commits: 10 };

/// A commit that puts each of these one-byte keys.
fn commit(keys: &[u8]) -> (Vec<u8>, Mark) {
    let mut rows = Vec::new();
    keys.iter().for_each(|&key| Row { kind: Kind::Put, key: &[key], value: b"v" }.encode(&mut rows));
    Row::COMMIT.encode(&mut rows);
    let size = Mark { bytes: rows.len() as u32, entries: keys.len() as u32 + 1, commits: 1 };
    (rows, size)
}

fn by_key(_: &(), row: Row<'_>) -> Target {
    row.key[0].into()
}

#[test]
fn commits_are_found_in_the_order_of_their_reservations() {
    let mut owner = Owner::with_capacity(ROOMY, ());
    let commits = [commit(&[1, 70]), commit(&[]), commit(&[70, 2, 70])];
    let reservations = commits.each_ref().map(|(_, size)| owner.reserve(*size).unwrap());
    for (reservation, (rows, _)) in reservations.into_iter().zip(&commits).rev() {
        reservation.fill(rows, by_key);
    }
    assert_eq!(owner.bytes(), commits.each_ref().map(|(rows, _)| &rows[..]).concat());

    let commits_with = |skipped, target| -> Vec<u32> {
        owner.after(skipped).rows_for(target).map(|routed| routed.commit).collect()
    };
    assert_eq!(
        [commits_with(0, 70), commits_with(1, 70), commits_with(3, 70)],
        [&[1, 3, 3][..], &[3, 3], &[]]
    );
    assert_eq!(owner.after(1).targets(71).collect::<Vec<_>>(), [2, 66, 6, 70]);
    let later: Vec<_> = owner.after(1).commits().map(|commit| (commit.number, commit.bytes)).collect();
    assert_eq!(later, [(2, &commits[1].0[..]), (3, &commits[2].0[..])]);
}

#[test]
fn nothing_is_reserved_past_any_limit() {
    let (_, size) = commit(&[1]);
    for capacity in [Mark { bytes: 5, ..ROOMY }, Mark { entries: 1, ..ROOMY }, Mark { commits: 0, ..ROOMY }] {
        assert!(Owner::with_capacity(capacity, ()).reserve(size).is_none(), "{capacity:?}");
    }
}

#[test]
fn a_writer_that_panics_leaves_nobody_waiting() {
    let mut owner = Owner::with_capacity(ROOMY, ());
    let (rows, size) = commit(&[1, 2]);
    let reservation = owner.reserve(size).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| reservation.fill(&rows, |_, _| panic!("routing")))).is_err());
    assert!(catch_unwind(AssertUnwindSafe(|| owner.bytes().len())).is_err());
}

#[test]
fn a_commit_is_saved_again_only_after_a_failure() {
    let (rows, size) = commit(&[1]);
    let (owner, reservation) = Owner::adopt(rows, size, ());
    reservation.fill(&[], by_key);
    let commit = owner.after(0).commits().next().unwrap();
    assert!(!commit.save_once(|| false));
    assert!(commit.save_once(|| true));
    assert!(commit.save_once(|| unreachable!()));
}
