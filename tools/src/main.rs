//! The `ringwood` command.
//!
//! [`cli`] picks one of the [`commands`]. They reach the engine through [`database`], read files through
//! [`input`] and print through [`output`]. [`keys`] speaks a table's key types, [`ring`] draws where its rows
//! are, and [`plan`] works out where a sample's would be. [`dump`] is the format of dumps.

#![forbid(unsafe_code)]

mod cli;
mod commands;
mod database;
mod dump;
mod duplicates;
mod input;
mod keys;
mod output;
mod permissions;
mod pipeline;
mod plan;
mod ring;
mod spelling;
mod staging;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::commands::Answer;
use crate::output::{messages, results};

const NEGATIVE_ANSWER: u8 = 1;
const FAILURE: u8 = 2;

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => {
            messages::usage(&usage);
            return ExitCode::from(FAILURE);
        }
        Err(help) => help.exit(),
    };
    match cli.run() {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(NEGATIVE_ANSWER),
        Err(error) if results::reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            messages::error(&error);
            ExitCode::from(FAILURE)
        }
    }
}
