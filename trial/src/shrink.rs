//! Taking out of a plan whatever its failure does not need.

use super::plan::{Call, NeighbourCall, NeighbourStep, Plan, Step};

/// Each attempt runs the plan, so this bounds the time.
const MOST_ATTEMPTS: usize = 3000;

struct Shrinker<F> {
    plan: Plan,
    still_fails: F,
    attempts: usize,
}

pub(super) fn shrink(plan: Plan, still_fails: impl Fn(&Plan) -> bool) -> Plan {
    let mut shrinker = Shrinker { plan, still_fails, attempts: 0 };
    while shrinker.pass() {}
    shrinker.plan
}

fn callers(plan: &mut Plan, step: usize) -> Option<&mut Vec<Vec<Call>>> {
    match &mut plan.steps[step] {
        Step::Calls(callers) | Step::Displace { callers, .. } | Step::Purge { callers, .. } => Some(callers),
        _ => None,
    }
}

fn neighbours_calls(plan: &mut Plan, step: usize) -> Option<&mut Vec<NeighbourCall>> {
    let Step::Neighbours(NeighbourStep::Calls { calls, .. }) = &mut plan.steps[step] else { return None };
    Some(calls)
}

impl<F: Fn(&Plan) -> bool> Shrinker<F> {
    /// Says whether anything went.
    fn pass(&mut self) -> bool {
        let mut has_shrunk = self.thin(|plan| Some(&mut plan.steps));
        for step in (0..self.plan.steps.len()).rev() {
            has_shrunk |= self.thin(|plan| neighbours_calls(plan, step));
            has_shrunk |= self.thin(|plan| callers(plan, step));
            for caller in 0..callers(&mut self.plan, step).map_or(0, |all| all.len()) {
                has_shrunk |= self.thin(|plan| callers(plan, step)?.get_mut(caller));
                for call in 0..callers(&mut self.plan, step).map_or(0, |all| all[caller].len()) {
                    has_shrunk |= self.thin(|plan| callers(plan, step)?[caller][call].changes());
                }
            }
        }
        has_shrunk
    }

    /// Tries one of the plan's lists without all its items, then without each half, and so on.
    fn thin<T>(&mut self, list: impl Fn(&mut Plan) -> Option<&mut Vec<T>>) -> bool {
        let len = |plan: &mut Plan| list(plan).map_or(0, |items| items.len());
        let before = len(&mut self.plan);
        let mut width = before;
        while width > 0 {
            let mut end = len(&mut self.plan);
            while end > 0 && self.attempts < MOST_ATTEMPTS {
                let (start, mut candidate) = (end.saturating_sub(width), self.plan.clone());
                list(&mut candidate).into_iter().for_each(|items| drop(items.drain(start..end)));
                self.attempts += 1;
                if (self.still_fails)(&candidate) {
                    self.plan = candidate;
                }
                end = start;
            }
            width /= 2;
        }
        len(&mut self.plan) < before
    }
}
