//! Refusing a newer release's files before any file has been changed, or deleted as an orphan.

use crate::{
    base::Result,
    format::{document::refuse_unknown_format, names::begins_with_header},
    io::{Lane, Location, Mode},
    memory::BLOCK,
};

/// A file that cannot be read is left to whatever needs it.
pub(super) async fn check_formats(lane: &Lane, dir: &Location) -> Result<()> {
    for name in lane.list(dir).await?.iter().flatten().filter(|name| begins_with_header(name)) {
        if let Ok(file) = lane.open(&dir.join(name), Mode::Read).await
            && let Ok((_, start)) = lane.read(&file, 0..file.len.min(BLOCK as u64)).await
        {
            refuse_unknown_format(&start, &file.path)?;
        }
    }
    Ok(())
}
