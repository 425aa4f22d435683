//! One run, from its seed to its report.

use crate::{
    counts::Counts,
    driver,
    generator::{plan_around, random_plan},
    oracle::Oracle,
    panics,
    plan::Plan,
    shrink,
    violation::{Guarantee, Violation},
};
use ringwood::{
    Activity,
    sim::{
        Fault, Simulation,
        hooks::{Hooks, Trap},
    },
};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
};

/// A list of calls and faults, and a check that the engine keeps its guarantees through them.
/// It prints as that list.
///
/// ```
/// let report = ringwood_trial::Trial::new(7).run();
/// assert_eq!(report.violation, None);
/// ```
#[derive(Clone)]
pub struct Trial {
    seed: u64,
    plan: Plan,
}

/// How a [`Trial`] went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The first guarantee that was broken. The trial ended there.
    pub violation: Option<Violation>,
    /// See [`Simulation::digest`].
    pub digest: u64,
    /// How many power cuts and kills struck.
    pub crashes: u64,
    /// How often each kind of fault struck, including those that never did.
    pub faults: BTreeMap<&'static str, u64>,
    /// How often the engine did each thing that it counts.
    pub activities: BTreeMap<Activity, u64>,
    /// How many results of each kind were checked.
    pub checks: BTreeMap<&'static str, u64>,
}

impl Trial {
    /// The trial that `ringwood simulate` runs for a seed.
    pub fn new(seed: u64) -> Self {
        Self { seed, plan: random_plan(seed) }
    }

    /// A short trial in which `fault` is [scheduled](Simulation::schedule) from the start, and the power
    /// fails during recovery. Counting `requests` up strikes each request of one run, one after another.
    pub fn with_fault(seed: u64, fault: Fault, requests: u64) -> Self {
        Self { seed, plan: plan_around(seed, Trap { fault, kind: None, after: requests, disk: None }) }
    }

    /// Runs it, with the same result every time. A panic is a violation too, and so is a call that does not end.
    ///
    /// To see the panics that shards catch, the first call adds a panic hook. That passes on all panics
    /// but those of trials.
    pub fn run(&self) -> Report {
        let mut sim = Simulation::new(self.seed);
        if self.plan.machine.has_tiny_sizes {
            sim = sim.with_tiny_sizes();
        }
        let (oracle, step) = (RefCell::new(Oracle::new(&sim)), Cell::new(0));
        let faults = RefCell::new(Counts(driver::HARDSHIPS.map(|name| (name, 0)).into()));
        let verdict = panics::watch(|| driver::drive(&self.plan, &sim, &oracle, &step, &faults))
            .unwrap_or_else(|panic| Err(Guarantee::Liveness.broken(panic)));
        Hooks::of(&sim).abandon();
        let mut faults = faults.take().0;
        faults.extend(Fault::ALL.iter().map(|&fault| (fault.name(), sim.strikes(fault))));
        faults.insert("write refused by a full disk", Hooks::of(&sim).counts().refusals);
        Report {
            violation: verdict.err().map(|violation| violation.at(step.get())),
            digest: sim.digest(),
            crashes: Hooks::of(&sim).counts().crashes,
            faults,
            activities: Activity::ALL.iter().map(|&activity| (activity, sim.count(activity))).collect(),
            checks: std::mem::take(&mut oracle.borrow_mut().counts).0,
        }
    }

    /// A trial with as few of these steps as will still break the same guarantee. One that passes is
    /// returned whole.
    #[must_use]
    pub fn shrink(&self) -> Self {
        let broken =
            |plan: &Plan| Some(Self { seed: self.seed, plan: plan.clone() }.run().violation?.guarantee);
        let Some(guarantee) = broken(&self.plan) else { return self.clone() };
        Self {
            seed: self.seed,
            plan: shrink::shrink(self.plan.clone(), |plan| broken(plan) == Some(guarantee)),
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.plan.fmt(f)
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trial").field("seed", &self.seed).field("steps", &self.plan.steps.len()).finish()
    }
}
