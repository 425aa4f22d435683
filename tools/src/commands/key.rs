//! `ringwood key`

use anyhow::Result;
use clap::Subcommand;
use ringwood::Partitioner;
use ringwood::key::KeyLayout;

use super::Answer;
use crate::output::escape;
use crate::output::results::Results;

pub const TYPES_HELP: &str = "The types of the key's parts, with commas between them and :desc after a \
descending one: fixed-long, fixed-long-le, var-long, var-signed-long, var-string, sized-blob, uuid, timeuuid, \
terminated-string, terminated-blob, and as the last part string or blob";

const EXAMPLES: &str = "\
Examples:
  ringwood key encode fixed-long,var-string:desc -- -5 abc
  ringwood key decode fixed-long,var-string:desc 7ffffffffffffffbfc9e9d9c
  ringwood key token murmur3 313233";

/// Encode and decode typed keys, and find their tokens
#[derive(Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum KeyCommand {
    /// Print a key's bytes in hexadecimal
    #[command(after_help = EXAMPLES)]
    Encode {
        #[arg(help = TYPES_HELP)]
        types: KeyLayout,
        /// One for each part: longs in decimal, blobs in hexadecimal, UUIDs and text as they are
        #[arg(value_name = "VALUE", required = true, allow_negative_numbers = true)]
        values: Vec<String>,
    },
    /// Print a key's values, one a line, escaped as in scan
    #[command(after_help = EXAMPLES)]
    Decode {
        #[arg(help = TYPES_HELP)]
        types: KeyLayout,
        /// The key's bytes
        #[arg(value_parser = bytes)]
        hex: Box<[u8]>,
    },
    /// Print a key's token in decimal; a byte-ordered token is the key itself, in hexadecimal
    #[command(after_help = EXAMPLES)]
    Token {
        /// byte-ordered, hash-prefix, md5 or murmur3
        partitioner: Partitioner,
        /// The bytes that are hashed: the key's, or those of its partition parts
        #[arg(value_parser = bytes)]
        hex: Box<[u8]>,
    },
}

fn bytes(digits: &str) -> Result<Box<[u8]>, &'static str> {
    const_hex::decode(digits)
        .map(Vec::into)
        .map_err(|_| "expected two hexadecimal digits a byte, such as 00ff")
}

impl KeyCommand {
    pub fn run(self) -> Result<Answer> {
        let answers: Vec<String> = match self {
            Self::Encode { types, values } => vec![const_hex::encode(types.encode(&values)?)],
            Self::Decode { types, hex } => types.decode(hex)?,
            Self::Token { partitioner, hex } => vec![partitioner.token(hex).to_string()],
        };
        let mut results = Results::new();
        for answer in answers {
            let mut line = Vec::new();
            escape::data(answer.as_bytes(), &mut line);
            results.line(&line)?;
        }
        results.finish()?;
        Ok(Answer::Yes)
    }
}
