//! `load` on rows whose key the table has already.

use crate::support::Sandbox;

const OPTIONS: &str = "--key k --value v";
const FILE: &str = "k,v\na,1\nb,2\na,3\nc,4\na,5\n";

#[test]
fn the_summary_counts_the_rows_that_replaced_others_and_names_one() {
    let sandbox = Sandbox::new();
    let summary = sandbox.load(FILE, OPTIONS).success();
    assert!(
        summary.contains("2 rows replaced a row with the same key, such as \"a\" at line 4"),
        "{summary}"
    );
    sandbox.assert_rows(&[("a", "5"), ("b", "2"), ("c", "4")]);

    assert!(!sandbox.load("k,v\nd,6\n", OPTIONS).success().contains("replaced"));
    let summary = sandbox.load("k,v\ne,7\nb,8\n", OPTIONS).success();
    assert!(summary.contains("1 row replaced a row with the same key, such as \"b\" at line 3"), "{summary}");
}

#[test]
fn they_can_be_refused_skipped_or_left_uncounted() {
    let sandbox = Sandbox::new();
    sandbox.load(FILE, "--key k --value v --duplicate-keys refuse").assert_error(&[
        "line 4:",
        "\"a\"",
        "2 rows are stored",
    ]);
    sandbox.assert_rows(&[("a", "1"), ("b", "2")]);
    assert!(
        sandbox.load(FILE, "--key k --value v --duplicate-keys skip").success().contains("Skipped 4 rows")
    );
    sandbox.assert_rows(&[("a", "1"), ("b", "2"), ("c", "4")]);
    assert!(
        !sandbox.load(FILE, "--key k --value v --duplicate-keys unchecked").success().contains("replaced")
    );
    sandbox.assert_rows(&[("a", "5"), ("b", "2"), ("c", "4")]);
}

#[test]
fn the_count_is_exact_however_far_apart_the_rows_are() {
    let mut random = fastrand::Rng::with_seed(1);
    let rows: String = (0..150_000).map(|row| format!("{},{row:050}\n", random.u32(..200_000))).collect();
    for earlier_rows in [0, 1] {
        let sandbox = Sandbox::new();
        sandbox.load(format!("k,v\n{}", "x,\n".repeat(earlier_rows)), OPTIONS).success();
        let summary = sandbox.load(format!("k,v\n{rows}"), "--key k --value v --memory 16MiB").success();
        let stored: usize = sandbox.run("scan db t --count").success().trim().parse().unwrap();
        assert!(
            summary.contains(&format!(" {} rows replaced", 150_000 + earlier_rows - stored)),
            "{summary}"
        );
    }
}

#[test]
fn typed_keys_are_compared_as_they_are_stored() {
    let sandbox = Sandbox::new();
    sandbox.run("table create db t --key-types var-string,var-long --partitioner murmur3").success();
    let summary = sandbox.load("a,b\nx,7\nx,007\n", "--key a,b").success();
    assert!(summary.contains("1 row replaced a row with the same key, such as \"x,007\""), "{summary}");
}
