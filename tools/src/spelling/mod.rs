//! How keys and values are written down: as they are, or in hexadecimal.

pub mod json;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, anyhow};
use clap::Args;

use crate::output::escape;
use crate::output::messages::excerpt;

/// The `--hex` option.
#[derive(Args, Clone, Copy)]
pub struct Spelling {
    /// Keys and values are in hexadecimal, both given and printed
    #[arg(long)]
    pub hex: bool,
}

impl Spelling {
    /// The bytes that `written` stands for.
    pub fn parse(self, written: &[u8]) -> Result<Cow<'_, [u8]>> {
        if !self.hex {
            return Ok(Cow::Borrowed(written));
        }
        const_hex::decode(written).map(Cow::Owned).map_err(|_| {
            anyhow!("{} is not hexadecimal: --hex takes two digits a byte, such as 00ff.", excerpt(written))
        })
    }

    /// The bytes that a command-line argument stands for. It need not be UTF-8.
    pub fn parse_argument(self, argument: &OsStr) -> Result<Cow<'_, [u8]>> {
        self.parse(argument.as_bytes())
    }

    /// Appends `bytes` to `line` as printable text that no other bytes share.
    pub fn print(self, bytes: &[u8], line: &mut Vec<u8>) {
        if self.hex {
            line.extend_from_slice(const_hex::encode(bytes).as_bytes());
        } else {
            escape::data(bytes, line);
        }
    }
}
