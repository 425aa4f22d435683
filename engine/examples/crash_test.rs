//! Tests a small application across a thousand power cuts: money moves between accounts, and none is lost.

use ringwood::{
    Db, Options, Result,
    sim::{Fault, Simulation},
};
use std::{
    error::Error,
    io::{self, Write},
};

const ACCOUNTS: u64 = 10;

fn balance(value: Option<ringwood::Value>) -> i64 {
    value.map_or(0, |bytes| i64::from_le_bytes((*bytes).try_into().expect("a balance has 8 bytes")))
}

/// The application. With two separate writes in place of the transaction, the test below fails.
fn transfer(db: &Db, from: u64, to: u64, amount: i64) -> Result<()> {
    let accounts = db.table("accounts")?;
    db.transact(|tx| {
        for (account, change) in [(from.to_be_bytes(), -amount), (to.to_be_bytes(), amount)] {
            tx.put(&accounts, account, (balance(tx.get(&accounts, account)?) + change).to_le_bytes());
        }
        Ok(())
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let (sim, mut transfers) = (Simulation::new(1).with_tiny_sizes(), 0);
    for crash in 0..1000 {
        let db = sim.open(Options::new(), "/bank")?;
        let total: Result<i64> = db.table("accounts")?.iter().map(|row| Ok(balance(Some(row?.1)))).sum();
        assert_eq!(total?, 0, "money appeared or vanished in crash {crash}");

        sim.schedule(Fault::PowerCut, crash % 97);
        while transfer(&db, transfers % ACCOUNTS, transfers / 3 % ACCOUNTS, 5).is_ok() {
            transfers += 1;
        }
    }
    let cuts = sim.strikes(Fault::PowerCut);
    writeln!(io::stdout(), "The books balanced through {transfers} transfers and {cuts} power cuts.")?;
    Ok(())
}
