//! Any one file, as lines of text.

mod manifest;
mod spelling;

use super::{
    files::{DataFile, Frames, Piece, Reader},
    inventory::{read_deferred, read_manifest, read_progress},
    survey::Survey,
};
use crate::{
    base::{Error, Key, Result, Seq},
    format::{
        Damage,
        deferred::{DeferredHeader, Records},
        document::{DataHeader, Document, LogOwner, ReserveHeader, Unfinished},
        envelope::Content,
        frame::{Position, SegmentHeader},
        manifest::MANIFEST_MAGIC,
        names::{DEFERRED, DURABLE, LOG_OWNER, MANIFEST, Numbered, RESERVE, UNFINISHED},
        progress::Progress,
        row::{Kind, check_group, rows_in},
        tail::Tail,
    },
    memory::BLOCK,
};
use spelling::{key, quoted, row, value};
use std::path::Path;

type Print<'a, E> = &'a mut dyn FnMut(&str) -> Result<(), E>;

pub(super) fn inspect<E: From<Error>>(survey: &Survey, path: &Path, print: Print<'_, E>) -> Result<(), E> {
    if survey.list(path).is_ok_and(|names| names.is_some()) {
        return Err(Error::invalid(format!("{} is a directory, not one file", path.display())).into());
    }
    let mut reader = Reader::open(survey, path, 0)?;
    if !reader.exists {
        return Err(Error::invalid(format!("there is no file {}", path.display())).into());
    }
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is = |kind: Numbered| kind.parse(name).is_some();
    let kinds = [
        (MANIFEST_MAGIC, name == MANIFEST),
        (DataHeader::MAGIC, is(Numbered::Run) || is(Numbered::Blobs)),
        (SegmentHeader::MAGIC, is(Numbered::Segment)),
        (LogOwner::MAGIC, name == LOG_OWNER),
        (ReserveHeader::MAGIC, name == RESERVE),
        (Progress::MAGIC, name == DURABLE),
        (DeferredHeader::MAGIC, name == DEFERRED),
        (Unfinished::MAGIC, name == UNFINISHED),
    ];
    // The name counts only if the first bytes say nothing.
    let start = reader.bytes(0..8)?;
    let kind =
        kinds.iter().find(|(magic, _)| start == *magic).or(kinds.iter().find(|(_, is_named)| *is_named));
    let all = 0..u64::MAX;
    match kind.map(|&(magic, _)| magic) {
        Some(MANIFEST_MAGIC) => {
            manifest::describe(&read_manifest(survey, path)?).iter().try_for_each(|line| print(line))
        }
        Some(DataHeader::MAGIC) => data_file(survey, path, is(Numbered::Run), print),
        Some(SegmentHeader::MAGIC) => {
            reader.document(0..BLOCK as u64)?.map_or(Ok(()), |header| segment(survey, path, header, print))
        }
        Some(LogOwner::MAGIC) => {
            reader.document(all)?.map_or(Ok(()), |LogOwner { database, data_dir, flushed }| {
                let place = data_dir.map_or("the directory that holds the log".into(), |dir| quoted(&dir));
                print(&format!(
                    "log of database {}, which is in {place} and had flushed commit {flushed}",
                    hex::encode(database.0)
                ))
            })
        }
        Some(Progress::MAGIC) => {
            read_progress(survey, path)?.map_or(Ok(()), |Progress { database, durable, .. }| {
                print(&format!("database {} is durable through commit {durable}", hex::encode(database.0)))
            })
        }
        Some(DeferredHeader::MAGIC) => deferred(read_deferred(survey, path)?, print),
        Some(ReserveHeader::MAGIC) => reader
            .document(0..BLOCK as u64)?
            .map_or(Ok(()), |ReserveHeader| print(&format!("reserve of {} bytes", reader.len))),
        Some(_) => reader.document(all)?.map_or(Ok(()), |Unfinished| print("flag of an unfinished copy")),
        None => Err(Error::invalid(format!("{} is not a Ringwood file", path.display())).into()),
    }
}

fn deferred<E>(records: Option<Records>, print: Print<'_, E>) -> Result<(), E> {
    let Some(Records { header, commits }) = records else { return print("deferred writes, with no header") };
    print(&format!(
        "deferred writes of database {}, which may be in its log too",
        hex::encode(header.database.0)
    ))?;
    for (seq, rows) in commits {
        rows_in(&rows).try_for_each(|saved| match saved.kind {
            Kind::Commit => print(&format!("  commit {seq}")),
            _ => print(&format!("  {}", row(saved))),
        })?;
    }
    Ok(())
}

fn data_file<E: From<Error>>(
    survey: &Survey,
    path: &Path,
    mut is_run: bool,
    print: Print<'_, E>,
) -> Result<(), E> {
    let Some(file) = DataFile::alone(survey, path)? else { return Ok(()) };
    print(&format!("data file {} of origin {}", file.header.file, hex::encode(file.header.origin.0)))?;
    let (mut pieces, mut last) = (file.pieces(survey, 1 << 20)?, Key::new());
    while let Some(piece) = pieces.next()? {
        let place = format!("at {}, {} bytes", piece.extent.start, piece.extent.end - piece.extent.start);
        is_run |= piece.content.is_some_and(|content| matches!(content, Content::Rows | Content::Index));
        match piece {
            Piece { content: Some(Content::Value), plain: Some(bytes), .. } => {
                print(&format!("value {place}: {}", value(&bytes)))?;
            }
            Piece { content: Some(Content::Index), plain: Some(_), .. } => {
                print(&format!("section index {place}"))?
            }
            Piece { content: Some(Content::Auxiliary), plain: Some(_), .. } => {
                print(&format!("auxiliary data {place}"))?
            }
            piece => {
                let rows = pieces.rows_of(piece, &mut last);
                print(&format!("{} {place}", if rows.is_some() { "block" } else { "damage" }))?;
                rows_in(&rows.unwrap_or_default())
                    .try_for_each(|stored| print(&format!("  {}", row(stored))))?;
            }
        }
    }
    let offset = pieces.offset;
    if is_run
        && let Some(Tail { fences, sections, samples, logical_bytes, blobs, .. }) = pieces.tail_at(offset)?
    {
        print(&format!(
            "tail at {offset}: {logical_bytes} bytes of keys and values, {} sampled keys",
            samples.len()
        ))?;
        for (fence, section) in fences.iter().zip(sections) {
            print(&format!(
                "  section at {}: {} blocks from {}",
                section.start,
                section.shape.blocks,
                key(fence)
            ))?;
        }
        blobs
            .iter()
            .try_for_each(|(id, bytes)| print(&format!("  refers to {bytes} bytes of blob file {id}")))?;
    }
    Ok(())
}

fn segment<E: From<Error>>(
    survey: &Survey,
    path: &Path,
    header: SegmentHeader,
    print: Print<'_, E>,
) -> Result<(), E> {
    let SegmentHeader { database, segment, size } = header;
    print(&format!("log segment {segment} of database {}, {size} bytes", hex::encode(database.0)))?;
    let mut expected = Position::start_of(segment);
    let (mut frames, mut group) = (Frames::open(survey, path, database, expected)?, None::<Vec<u8>>);
    while let Some(printed) = frames.next(None, |at, frame, next| {
        if at != expected {
            let may_be_torn = frame.durable().is_some();
            if !may_be_torn {
                survey.report(path, expected.offset, Damage::LOG_GAP.0);
            }
            let gap = if may_be_torn { "damage or a torn write" } else { "damage" };
            print(&format!("{gap} at {}, {} bytes", expected.offset, at.offset - expected.offset))?;
            group = None;
        }
        expected = next;
        let kind = match (frame.begins_group, frame.ends_group) {
            (true, true) if frame.payload.is_empty() => "seal",
            (true, true) => "group",
            (true, false) => "start of a group",
            (false, false) => "middle of a group",
            (false, true) => "end of a group",
        };
        print(&format!("{kind} at {}, {} bytes, after commit {}", at.offset, frame.len(), frame.after))?;
        if frame.begins_group {
            group = Some(Vec::new());
        }
        if let Some(rows) = &mut group {
            rows.extend_from_slice(frame.payload);
        }
        let is_sound = |rows: &Vec<u8>| survey.accept(path, at.offset, check_group(rows, drop)).is_some();
        let rows = group.take_if(|_| frame.ends_group).filter(is_sound).unwrap_or_default();
        let mut seq = u64::from(frame.after);
        rows_in(&rows).try_for_each(|logged| match logged.kind {
            Kind::Commit => {
                seq = seq.saturating_add(1);
                print(&format!("  commit {}", Seq::from(seq)))
            }
            _ => print(&format!("  {}", row(logged))),
        })
    })? {
        printed?;
    }
    Ok(())
}
