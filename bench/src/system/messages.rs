//! Standard error, and text from outside made fit to show.

use std::io::{self, Write};

/// Spells out the control characters, which a terminal would act on and XML forbids.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Prints one line.
pub fn say(text: &str) {
    // When standard error fails, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}
