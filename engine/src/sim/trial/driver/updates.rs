//! Writes that depend on reads. What one has read must be so just before its own commit, which rules out
//! lost updates, write skew and phantoms alike.

use super::{
    Session,
    findings::{Findings, Lens},
    writes::Progress,
};
use crate::{
    ErrorKind, Result, Value,
    sim::trial::{
        Verdict,
        oracle::{Claim, Purpose, Times},
        plan::{Bytes, Change, Expected, Read, Transaction, Wait},
        violation::{Guarantee, ensure},
    },
};
use std::cell::{Cell, RefCell};

/// What the last try of a transaction read and wrote.
#[derive(Default)]
struct Try {
    before: Vec<Claim>,
    changes: Vec<Change>,
    after: Vec<Claim>,
}

impl Session<'_> {
    fn check_isolation(&self, claims: &[Claim], seq: u64, times: &Times) -> Verdict {
        self.oracle().read(claims, seq..=seq, times).map_err(|violation| violation.of(Guarantee::Isolation))
    }

    async fn read_within(&self, tx: &crate::Transaction, reads: &[(usize, Read)]) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for (table, read) in reads {
            let (Some(handle), mut findings) = (self.table(*table), Findings::new(*table)) else { continue };
            findings.gather(&handle, Lens::Transaction(tx), read).await?;
            claims.extend(findings.claims);
        }
        Ok(claims)
    }

    async fn try_once(&self, tx: &crate::Transaction, plan: &Transaction, last: &RefCell<Try>) -> Result<()> {
        let before = self.read_within(tx, &plan.reads).await?;
        self.sim.sleep(plan.pause).await;
        let (batch, changes) = self.batch(&plan.changes);
        tx.write(&batch);
        let after = self.read_within(tx, &plan.later_reads).await?;
        last.replace(Try { before, changes, after });
        Ok(())
    }

    pub async fn transact(&self, plan: &Transaction) -> Verdict {
        let (first, start, last) = (self.visible()?, self.sim.wall_clock(), &RefCell::default());
        let call = async {
            match (plan.retries, plan.wait) {
                (true, Wait::Blocking) => {
                    self.db.transact(|tx| self.sim.block_on(self.try_once(tx, plan, last)))?
                }
                (true, Wait::Async) => {
                    self.db.transact_async(|tx| async move { self.try_once(&tx, plan, last).await }).await?
                }
                (false, wait) => {
                    let tx = self.db.begin();
                    self.try_once(&tx, plan, last).await?;
                    if wait == Wait::Blocking { tx.commit() } else { tx.commit_async().await }?;
                }
            }
            Ok(Progress::Done)
        };
        let outcome = self.commit(Purpose::Update, || last.borrow().changes.clone(), call).await?;
        let (Try { before, changes, after }, times) = (last.take(), self.oracle().times_since(start));
        match (outcome.seq, outcome.error) {
            (Some(seq), _) => {
                self.check_isolation(&before, seq - 1, &times)?;
                self.check_isolation(&after, seq, &times)?;
            }
            (None, None) => {
                ensure!(
                    changes.is_empty(),
                    Guarantee::Isolation,
                    "a transaction succeeded without its writes"
                );
                self.check_isolation(&before, first, &times)?;
                self.check_isolation(&after, first, &times)?;
                self.oracle().synced(first)?;
            }
            (None, Some(ErrorKind::Conflict)) => {
                // A row that it read may have expired, which is as good as a delete.
                let has_expired = |claim| self.oracle().has_expired(claim, first, &times);
                let has_cause = self.last() > first || before.iter().chain(&after).any(has_expired);
                ensure!(
                    has_cause && !plan.retries,
                    Guarantee::Isolation,
                    "a transaction conflicted with nothing"
                );
                self.check_isolation(&before, first, &times)?;
            }
            (None, Some(_)) => return Ok(()),
        }
        self.oracle().count("transactions checked");
        Ok(())
    }

    pub async fn swap(
        &self,
        wait: Wait,
        table: usize,
        key: &Bytes,
        expected: &Expected,
        new: Option<&Bytes>,
    ) -> Verdict {
        let Some(handle) = self.table(table) else { return Ok(()) };
        let expected = match expected {
            Expected::Guess(value) => value.as_deref().map(Value::from),
            Expected::JustRead => {
                let attempt = self.oracle().begin(Purpose::Read);
                match handle.get_async(key).await {
                    Ok(value) => value,
                    Err(error) => return self.oracle().failed(attempt, &error),
                }
            }
        };
        let (first, start, has_swapped) = (self.visible()?, self.sim.wall_clock(), Cell::new(false));
        let call = async {
            let values = (expected.as_deref(), new.map(|new| &**new));
            has_swapped.set(match wait {
                Wait::Blocking => handle.compare_and_swap(key, values.0, values.1),
                Wait::Async => handle.compare_and_swap_async(key, values.0, values.1).await,
            }?);
            Ok(Progress::Done)
        };
        let change = new
            .map_or(Change::Delete(table, key.clone()), |new| Change::Put(table, key.clone(), new.clone()));
        let outcome = self.commit(Purpose::Update, || vec![change], call).await?;
        let is_truthful = outcome.error.is_some() || has_swapped.get() == outcome.seq.is_some();
        ensure!(
            is_truthful,
            Guarantee::Isolation,
            "a swap said {has_swapped:?}, and made commit {:?}",
            outcome.seq
        );

        let (mut findings, times) = (Findings::new(table), self.oracle().times_since(start));
        findings.value(key, expected);
        let last = self.oracle().last();
        match (outcome.seq, outcome.error) {
            (Some(seq), _) => self.check_isolation(&findings.claims, seq - 1, &times),
            (None, None) => self.oracle().mismatched(&findings.claims[0], first..=last, &times),
            (None, Some(_)) => Ok(()),
        }
    }

    pub async fn add(&self, wait: Wait, table: usize, key: &Bytes, amount: i64) -> Verdict {
        let Some(handle) = self.table(table) else { return Ok(()) };
        let (expected, found) = (Cell::new(None), Cell::new(None));
        let call = async {
            let total = if wait == Wait::Blocking {
                handle.add(key, amount)
            } else {
                handle.add_async(key, amount).await
            };
            found.set(Some(total?));
            Ok(Progress::Done)
        };
        let changes = || {
            let total = self.oracle().counter(table, key) + amount;
            expected.set(Some(total));
            vec![Change::Put(table, key.clone(), Bytes::of(total.to_le_bytes()))]
        };
        if self.commit(Purpose::Update, changes, call).await?.error.is_none() {
            ensure!(found == expected, Guarantee::Isolation, "adding gave {found:?}, not {expected:?}");
            self.oracle().count("additions checked");
        }
        Ok(())
    }
}
