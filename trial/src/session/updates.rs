//! Writes that depend on reads. What one has read must be so just before its own commit, which rules out
//! lost updates, write skew and phantoms alike.

use super::{
    Session,
    commits::Progress,
    findings::{Findings, Lens},
    witness::Author,
};
use crate::{
    oracle::{Claim, Edit, Purpose, Times},
    plan::{Bytes, Expected, Read, Transaction, Wait},
    violation::{Guarantee, Verdict, ensure},
};
use ringwood::{ErrorKind, Result, Value};
use std::cell::{Cell, RefCell};

/// What the last try of a transaction read and wrote.
#[derive(Default)]
struct Try {
    before: Vec<Claim>,
    has_writes: bool,
    after: Vec<Claim>,
}

impl Session<'_> {
    fn check_isolation(&self, claims: &[Claim], seq: u64, times: &Times) -> Verdict {
        self.oracle().read(claims, seq..=seq, times).map_err(|violation| violation.of(Guarantee::Isolation))
    }

    async fn read_within(&self, tx: &ringwood::Transaction, reads: &[(usize, Read)]) -> Result<Vec<Claim>> {
        let mut claims = Vec::new();
        for (table, read) in reads {
            let (Some(handle), mut findings) = (self.table(*table), Findings::new(*table)) else { continue };
            findings.gather(&handle, Lens::Transaction(tx), read).await?;
            claims.extend(findings.claims);
        }
        Ok(claims)
    }

    async fn try_once(
        &self,
        tx: &ringwood::Transaction,
        plan: &Transaction,
        author: Author,
        last: &RefCell<Try>,
    ) -> Result<()> {
        let before = self.read_within(tx, &plan.reads).await?;
        self.pause(plan.pause).await;
        let (batch, edits) = self.batch(&plan.changes);
        tx.write(&batch);
        let after = self.read_within(tx, &plan.later_reads).await?;
        last.replace(Try { before, has_writes: !edits.is_empty(), after });
        self.proposals.amend(author, edits);
        Ok(())
    }

    pub async fn transact(&self, plan: &Transaction) -> Verdict {
        let (first, start, last) = (self.visible()?, self.oracle().now(), &RefCell::default());
        let author = self.propose(Vec::new());
        let call = async {
            match (plan.retries, plan.wait) {
                (true, Wait::Blocking) => {
                    self.db.transact(|tx| self.sim.block_on(self.try_once(tx, plan, author, last)))?
                }
                (true, Wait::Async) => {
                    self.db
                        .transact_async(|tx| async move { self.try_once(&tx, plan, author, last).await })
                        .await?
                }
                (false, wait) => {
                    let tx = self.db.begin();
                    self.try_once(&tx, plan, author, last).await?;
                    if wait == Wait::Blocking { tx.commit() } else { tx.commit_async().await }?;
                }
            }
            Ok(Progress::Done)
        };
        let outcome = self.commit(Purpose::Update, author, call).await?;
        let (Try { mut before, has_writes, mut after }, times) = (last.take(), start..=self.oracle().now());
        // The model cannot tell a table from the one that has taken its name.
        for claims in [&mut before, &mut after] {
            claims.retain(|claim| !self.oracle().is_created_after(claim.table, first));
        }
        match (outcome.seq, outcome.error) {
            (Some(seq), _) => {
                self.check_isolation(&before, seq - 1, &times)?;
                self.check_isolation(&after, seq, &times)?;
            }
            (None, None) => {
                ensure!(!has_writes, Guarantee::Isolation, "a transaction succeeded without its writes");
                // One that has lost its writes with their table may have been tried before, with them.
                let last =
                    if plan.retries && !plan.changes.is_empty() { self.oracle().last() } else { first };
                before.extend(after);
                self.oracle()
                    .read(&before, first..=last, &times)
                    .map_err(|it| it.of(Guarantee::Isolation))?;
                self.oracle().synced(first)?;
            }
            (None, Some(ErrorKind::Conflict)) => {
                // A row that it read may have expired, which is as good as a delete.
                let has_expired = |claim| self.oracle().has_expired(claim, first, &times);
                let last = self.oracle().last();
                let has_cause = last > first || before.iter().chain(&after).any(has_expired);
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
        let (first, start, has_swapped) = (self.visible()?, self.oracle().now(), Cell::new(false));
        let call = async {
            let values = (expected.as_deref(), new.map(|new| &**new));
            has_swapped.set(match wait {
                Wait::Blocking => handle.compare_and_swap(key, values.0, values.1),
                Wait::Async => handle.compare_and_swap_async(key, values.0, values.1).await,
            }?);
            Ok(Progress::Done)
        };
        let edit = match (&expected, new.cloned()) {
            (_, None) => Edit::Delete(table, key.clone()),
            (None, Some(new)) => Edit::Put(table, key.clone(), new, None),
            (Some(_), Some(new)) => Edit::Replace(table, key.clone(), new),
        };
        let outcome = self.commit(Purpose::Update, self.propose(vec![edit]), call).await?;
        let is_truthful = outcome.error.is_some() || has_swapped.get() == outcome.seq.is_some();
        ensure!(
            is_truthful,
            Guarantee::Isolation,
            "a swap said {has_swapped:?}, and made commit {:?}",
            outcome.seq
        );

        let (mut findings, times) = (Findings::new(table), start..=self.oracle().now());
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
        let found = Cell::new(None);
        let call = async {
            let total = if wait == Wait::Blocking {
                handle.add(key, amount)
            } else {
                handle.add_async(key, amount).await
            };
            found.set(Some(total?));
            Ok(Progress::Done)
        };
        let outcome = self
            .commit(Purpose::Update, self.propose(vec![Edit::Add(table, key.clone(), amount)]), call)
            .await?;
        if outcome.error.is_none() {
            let (found, expected) =
                (found.get(), outcome.seq.map(|seq| self.oracle().counter(table, key, seq)));
            ensure!(found == expected, Guarantee::Isolation, "adding gave {found:?}, not {expected:?}");
            self.oracle().count("additions checked");
        }
        Ok(())
    }
}
