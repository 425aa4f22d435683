//! Fetching the large values that a group in the log only names.

use crate::{
    base::Result,
    format::{
        Locate,
        envelope::Envelope,
        names::Numbered,
        row::{NamedValue, inline_values, named_values},
    },
    io::{File, Lane, Location, Mode},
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
    let (named, mut values) = (named_values(&group), Vec::new());
    for named in named.chunk_by(|one, next| one.blob.file == next.blob.file) {
        let id = named[0].blob.file;
        note(id);
        let file = Box::pin(lane.open(&dir.join(Numbered::Blobs.name(id)), Mode::Read)).await?;
        Box::pin(read_all(lane, &file, named, &mut values)).await?;
    }
    Ok(inline_values(group, values))
}

async fn read_all(
    lane: &Lane,
    file: &File,
    mut named: &[NamedValue],
    values: &mut Vec<Vec<u8>>,
) -> Result<()> {
    while let Some(first) = named.first().map(|first| first.blob) {
        let is_near = |pair: &&[NamedValue]| {
            let [one, next] = [pair[0].blob.extent(), pair[1].blob.extent()];
            one.end <= next.start && next.end - first.offset <= LONGEST_READ
        };
        let last = named.windows(2).take_while(is_near).count();
        let (start, bytes) = lane.read(file, first.offset..named[last].blob.extent().end).await?;
        for named in named.split_off(..=last).expect("there are so many") {
            let stored = &bytes[(named.blob.offset - start) as usize..][..named.blob.len as usize];
            values.push(
                Envelope::value_of(stored, named.blob, named.place()).at(&file.path, named.blob.offset)?,
            );
        }
    }
    Ok(())
}
