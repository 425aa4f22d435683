//! From a seed to a plan. `dice` draws the parts of calls, `calls` whole calls, and `steps` the plan.

mod calls;
mod dice;
mod steps;
mod swarm;

pub(super) use steps::{plan_around, random_plan};
