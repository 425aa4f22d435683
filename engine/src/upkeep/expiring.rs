use super::Upkeep;
use std::time::Duration;

/// Deadlines are looked at no more often than this, and no less often, since timers stop while a machine sleeps.
const SHORTEST_NAP: Duration = Duration::from_secs(1);
const LONGEST_NAP: Duration = Duration::from_secs(60);

impl Upkeep {
    /// A task: has the mergers look again as rows expire. With no deadlines ahead it never wakes.
    pub async fn run_expirer(&self) {
        loop {
            let chores = self.read_states.chores.listen();
            let ledger = self.ledger.lock().await;
            let next = ledger.version.next_expiry(&self.expiry_horizon(&ledger));
            drop(ledger);
            let Some(next) = next else {
                chores.await;
                continue;
            };
            let lane = self.lane();
            let due = lane.now() + next.clamp(SHORTEST_NAP, LONGEST_NAP);
            lane.sleep_until(lane.now() + SHORTEST_NAP).await;
            lane.wait(chores, Some(due)).await;
            if lane.now() >= due {
                self.read_states.chores.notify();
            }
        }
    }
}
