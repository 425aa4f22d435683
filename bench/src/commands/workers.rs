//! The child's side of every job.

use anyhow::{Result, bail};

use super::{data, operations, ring, survey, tenants, trial, values, ycsb};
use crate::drivers::soak::Life;
use crate::system::worker::{Job, serve};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A [`Job::WORKER`].
    kind: String,
    job: String,
}

pub fn run(Args { kind, job }: &Args) -> Result<()> {
    match kind.as_str() {
        data::Case::WORKER => serve::<data::Case>(job),
        operations::Case::WORKER => serve::<operations::Case>(job),
        operations::Victim::WORKER => serve::<operations::Victim>(job),
        ring::Case::WORKER => serve::<ring::Case>(job),
        survey::Case::WORKER => serve::<survey::Case>(job),
        tenants::Case::WORKER => serve::<tenants::Case>(job),
        trial::Case::WORKER => serve::<trial::Case>(job),
        values::Case::WORKER => serve::<values::Case>(job),
        ycsb::Case::WORKER => serve::<ycsb::Case>(job),
        Life::WORKER => serve::<Life>(job),
        _ => bail!("there is no job named {kind}"),
    }
}
