//! Standard output and error, and text from outside made fit to show.

use std::io::{self, Write};

/// Spells out the characters that a terminal would act on or XML forbids.
pub fn printable(text: &str) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if is_unfit(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Prints a command's result. A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Prints one line on standard error.
pub fn say(text: &str) {
    // When standard error fails, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "{}", printable(text));
}
