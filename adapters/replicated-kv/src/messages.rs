/// Writes a whole line at once, since nodes share a terminal, and carries on if nobody is reading.
pub fn report(message: impl std::fmt::Display) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{message}\n").as_bytes());
}
