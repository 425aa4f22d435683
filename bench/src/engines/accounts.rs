//! Transactions, as transfers between accounts. An account is a row of 8 little-endian bytes.

use anyhow::{Context, Result};

use crate::dataset::Key;

pub trait Accounts: Send + Sync {
    /// Durably gives each of these accounts a balance of zero.
    fn create(&self, accounts: &[Key]) -> Result<()>;

    /// In one durable transaction, reads both balances and adds its amount to each.
    /// Says whether that committed, or has to be tried again.
    fn transfer(&self, legs: [(Key, i64); 2]) -> Result<bool>;

    fn balance(&self, account: &Key) -> Result<i64>;
}

pub(super) fn balance(value: Option<impl AsRef<[u8]>>) -> Result<i64> {
    Ok(i64::from_le_bytes(value.context("an account is missing")?.as_ref().try_into()?))
}

pub(super) fn plus(value: Option<impl AsRef<[u8]>>, amount: i64) -> Result<[u8; 8]> {
    Ok((balance(value)? + amount).to_le_bytes())
}
