//! The engine on the simulator, under crashes, damage and a full disk.

mod amplification;
mod corrections;
mod crashes;
mod damage;
mod deadlines;
mod disk_space;
mod grouping;
mod machine;
mod partitioners;
mod range_deletes;
mod support;
mod table_options;
mod typed;
mod typed_encodings;
mod typed_values;
mod vnodes;

/// Runs `test` for each seed, naming the one that fails. `SEEDS=5000` runs so many, and `SEED=7` runs
/// from that one: just it, unless both are set.
fn for_seeds(seeds: u64, test: impl Fn(u64) + std::panic::RefUnwindSafe) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    let (first, count) = (setting("SEED"), setting("SEEDS"));
    for seed in (first.unwrap_or(0)..).take(count.unwrap_or(if first.is_some() { 1 } else { seeds }) as usize)
    {
        assert!(std::panic::catch_unwind(|| test(seed)).is_ok(), "run again with SEED={seed}");
    }
}
