//! From a seed to a plan. `dice` draws the parts of calls, `calls` whole calls, and `steps` the plan.
//! `neighbours` adds other databases to it.

mod calls;
mod dice;
mod neighbours;
mod steps;
mod swarm;

pub(super) use steps::{plan_around, random_plan};
