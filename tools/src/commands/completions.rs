//! `ringwood completions`

use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use super::Answer;
use crate::output::results;

const EXAMPLES: &str = "\
Examples:
  ringwood completions bash > ~/.local/share/bash-completion/completions/ringwood
  ringwood completions zsh > \"${fpath[1]}/_ringwood\"
  ringwood completions fish > ~/.config/fish/completions/ringwood.fish";

/// Print a script with which a shell completes these commands
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell that will read the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> Result<Answer> {
        // The generator panics if a write fails, so it is given memory to write to.
        let (name, mut script) = (command.get_name().to_owned(), Vec::new());
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        results::print(script.trim_ascii_end())?;
        Ok(Answer::Yes)
    }
}
