//! Fetching the large values that a group in the log only names.

use crate::{
    base::{Result, limits::MAX_BATCH},
    format::{
        Damage, Locate,
        document::{DataHeader, Document},
        envelope::Envelope,
        names::Numbered,
        row::{BlobRef, inline_values, rows_in},
    },
    io::{Lane, Location, Mode},
    memory::BLOCK,
};

/// Neighbouring values are read together, up to this many bytes.
const LONGEST_READ: u64 = 2 << 20;

/// A group that has been checked, with the values that it names in place. `note` hears of each file that they are in.
pub(crate) async fn fetch_values(
    lane: &Lane,
    dir: &Location,
    group: Vec<u8>,
    mut note: impl FnMut(u64),
) -> Result<Vec<u8>> {
    let blobs: Vec<BlobRef> = rows_in(&group).filter_map(|row| row.blob()).collect();
    let Some(first) = blobs.first() else { return Ok(group) };
    // A batch's undo rows come on top of its limit.
    if blobs.iter().map(|blob| blob.plain_len as usize).sum::<usize>() > 2 * MAX_BATCH {
        return Err(Damage::MALFORMED).at(dir.join(Numbered::Blobs.name(first.file)).path(), first.offset);
    }
    let mut values = Vec::with_capacity(blobs.len());
    for blobs in blobs.chunk_by(|one, next| one.file == next.file) {
        note(blobs[0].file);
        Box::pin(read_all(lane, dir, blobs, &mut values)).await?;
    }
    Ok(inline_values(&group, values))
}

/// The blobs are all in one file.
async fn read_all(
    lane: &Lane,
    dir: &Location,
    mut blobs: &[BlobRef],
    values: &mut Vec<Vec<u8>>,
) -> Result<()> {
    let id = blobs[0].file;
    let file = lane.open(&dir.join(Numbered::Blobs.name(id)), Mode::Read).await?;
    let header =
        DataHeader::decode(&lane.read(&file, 0..file.len.min(BLOCK as u64)).await?.1, &file.path, 0)?;
    if header.file != id {
        return Err(Damage("it is not the file that the log names")).at(&file.path, 0);
    }
    while let Some(first) = blobs.first() {
        let is_near = |pair: &&[BlobRef]| {
            pair[0].extent().end <= pair[1].offset && pair[1].extent().end - first.offset <= LONGEST_READ
        };
        let together =
            blobs.split_off(..=blobs.windows(2).take_while(is_near).count()).expect("there are so many");
        let (start, bytes) =
            lane.read(&file, first.offset..together[together.len() - 1].extent().end).await?;
        for blob in together {
            let stored = &bytes[(blob.offset - start) as usize..][..blob.len as usize];
            values.push(
                Envelope::value_of(stored, *blob, header.place(blob.offset)).at(&file.path, blob.offset)?,
            );
        }
    }
    Ok(())
}
