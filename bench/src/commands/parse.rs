//! Parsers for counts, sizes and times on the command line.

use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use bytesize::ByteSize;

use crate::dataset::LONGEST_VALUE;

/// Parses a positive count such as `5000`, `250k` or `1.5M`.
pub fn count(text: &str) -> Result<u64> {
    let (digits, scale) = [(['k', 'K'], 1e3), (['m', 'M'], 1e6)]
        .into_iter()
        .find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
        .unwrap_or((text, 1.0));
    let count = digits.parse::<f64>().ok().context("expected a count such as 5000, 250k or 1.5M")? * scale;
    ensure!((1.0..=1e12).contains(&count), "must be between 1 and 10^12");
    Ok(count.round() as u64)
}

/// Parses a positive number of seconds such as `3` or `0.5`.
pub fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse().ok().context("expected seconds, such as 3 or 0.5")?;
    ensure!((0.001..=1e6).contains(&seconds), "must be between 0.001 and 1000000");
    Ok(Duration::from_secs_f64(seconds))
}

/// Parses a number of bytes such as `256MiB`.
pub fn size(text: &str) -> Result<usize, String> {
    usize::try_from(text.parse::<ByteSize>()?.as_u64()).map_err(|error| error.to_string())
}

pub fn threads(text: &str) -> Result<usize> {
    let threads = text.parse().ok().filter(|threads| (1..=10_000).contains(threads));
    threads.context("expected a whole number from 1 to 10000")
}

/// Parses the size of a value, of which each of many writers holds a few.
pub fn value_size(text: &str) -> Result<usize> {
    let bytes = size(text).map_err(Error::msg)?;
    ensure!(bytes <= LONGEST_VALUE, "must be at most {}", ByteSize(LONGEST_VALUE as u64));
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_suffixes_and_refuse_nonsense() {
        assert_eq!(["7", "250k", "1.5M"].map(|text| count(text).unwrap()), [7, 250_000, 1_500_000]);
        assert!(["0", "-1", "M", "nan", "inf", "3G"].iter().all(|text| count(text).is_err()));
    }
}
