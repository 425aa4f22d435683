//! What is checked of runs and blob files alike.

use crate::{
    base::Result,
    examine::{
        files::{DataFile, Pieces},
        survey::Survey,
    },
    format::{Damage, document::DataHeader},
    memory::BLOCK,
};

const READ_AHEAD: u64 = 1 << 20;

/// Checks the file's header and size.
pub(super) fn open<'a>(survey: &'a Survey, file: &DataFile) -> Result<Pieces<'a>> {
    let mut pieces = file.pieces(survey, READ_AHEAD)?;
    let reader = &mut pieces.reader;
    if reader.document(0..BLOCK as u64)?.is_some_and(|header: DataHeader| header != file.header) {
        reader.report(0, Damage("it is not the file that the manifest names"));
    }
    match file.named.map(|named| named.size) {
        Some(size) if reader.len < size => reader.report(reader.len, Damage::CUT_SHORT),
        Some(size) if reader.len > size => reader.report(size, Damage::TOO_LONG),
        _ => {}
    }
    Ok(pieces)
}
