//! `ringwood-bench completions`

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;

use crate::system::messages::print;

/// Print a script with which a shell completes these commands
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args, all: &Command) -> Result<()> {
    // The generator would offer the hidden workers too.
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let (mut offered, mut script) = (Command::new(env!("CARGO_PKG_NAME")).subcommands(public), Vec::new());
    clap_complete::generate(args.shell, &mut offered, all.get_name(), &mut script);
    Ok(print(String::from_utf8(script)?.trim_end())?)
}
