//! Spelling any bytes as one line of harmless text.

/// Whether a terminal or a line reader would act on `c` rather than show it: controls, Unicode's line
/// separators, and the overrides that reorder the text after them.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `bytes` are all printable ASCII. It has no early exit, which lets it compile to vector code.
pub fn is_plain(bytes: &[u8]) -> bool {
    bytes.iter().fold(true, |plain, byte| plain & (b' '..=b'~').contains(byte))
}

/// Appends `bytes` reversibly, with the escapes that Bash's `printf %b` reads.
pub fn data(bytes: &[u8], out: &mut Vec<u8>) {
    if is_plain(bytes) && !bytes.contains(&b'\\') {
        return out.extend_from_slice(bytes);
    }
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if c == '\\' {
                out.push(b'\\');
            }
            character(c, out);
        }
        hex_escapes(chunk.invalid(), out);
    }
}

/// Reads one of the escapes that [`data`] writes, from just after its backslash.
pub fn read(rest: &mut &[u8]) -> Option<u8> {
    match rest.split_off_first()? {
        b'\\' => Some(b'\\'),
        b't' => Some(b'\t'),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b'x' => const_hex::decode(rest.split_off(..2)?).ok()?.pop(),
        _ => None,
    }
}

/// Appends a message for people. Backslashes stay single, since names in it may be escaped already.
pub fn message(text: &str, out: &mut Vec<u8>) {
    text.chars().for_each(|c| character(c, out));
}

fn character(c: char, out: &mut Vec<u8>) {
    let mut buffer = [0; 4];
    let utf8 = c.encode_utf8(&mut buffer).as_bytes();
    match c {
        '\t' => out.extend_from_slice(br"\t"),
        '\n' => out.extend_from_slice(br"\n"),
        '\r' => out.extend_from_slice(br"\r"),
        _ if is_active(c) => hex_escapes(utf8, out),
        _ => out.extend_from_slice(utf8),
    }
}

fn hex_escapes(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    for byte in bytes {
        out.extend([b'\\', b'x', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 0xf)]]);
    }
}
