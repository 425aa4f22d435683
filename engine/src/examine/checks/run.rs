//! A run's blocks against its section indexes, its tail, its blob files and the manifest.

use super::data_file;
use crate::{
    base::{Direction, Fences, Key, Result, key_hash},
    examine::{
        files::{Blobs, DataFile, Piece, Pieces},
        inventory::Inventory,
        survey::Survey,
    },
    format::{
        Damage,
        envelope::Content,
        manifest::{LayerRecord, Part},
        names::MANIFEST,
        row::{Row, rows_in},
        section::Section,
        tail::Tail,
    },
};
use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    ops::Range,
};

/// Returns the number of intact rows.
pub(super) fn check_all(
    survey: &Survey,
    inventory: &Inventory,
    damaged_blob_files: &BTreeSet<u64>,
) -> Result<u64> {
    let mut parts = BTreeMap::<u64, Vec<&Part>>::new();
    let vnodes = inventory.manifest.iter().flat_map(|manifest| &manifest.version.vnodes);
    for layer in vnodes.flat_map(|vnode| &vnode.layers) {
        if let LayerRecord::Rows { run, part, .. } = layer {
            parts.entry(*run).or_default().push(part);
        }
    }
    let (mut blobs, mut rows) = (Blobs::new(survey), 0);
    for (id, file) in &inventory.runs {
        let mut check = RunCheck::new(survey, file)?;
        check.run(&mut |row| {
            let Some(blob) = row.blob().filter(|blob| !damaged_blob_files.contains(&blob.file)) else {
                return Ok(());
            };
            match inventory.blob_files.get(&blob.file) {
                Some(blob_file) => drop(blobs.read(blob_file, blob)?),
                None => {
                    survey.report(&file.path, None, format!("it refers to unknown blob file {}", blob.file))
                }
            }
            Ok(())
        })?;
        rows += check.rows;
        if let Some((tail, _)) = &check.tail
            && !parts.get(id).into_iter().flatten().all(|part| part.fits(tail.logical_bytes, &tail.samples))
        {
            survey.report(&inventory.dir.join(MANIFEST), None, format!("a layer does not fit run {id}"));
        }
    }
    Ok(rows)
}

/// What a section's index must say of a block.
struct BlockFacts {
    extent: Range<u64>,
    /// Its first and last keys.
    ends: [Key; 2],
    hashes: Vec<u64>,
}

struct RunCheck<'a> {
    pieces: Pieces<'a>,
    tail: Option<(Tail, Fences)>,
    tail_offset: u64,
    /// Those since the last index or damage.
    blocks: Vec<BlockFacts>,
    last: Key,
    /// Only then can the totals be compared.
    is_intact: bool,
    sections: usize,
    rows: u64,
    logical_bytes: u64,
    blob_bytes: BTreeMap<u64, u64>,
}

impl<'a> RunCheck<'a> {
    fn new(survey: &'a Survey, file: &DataFile) -> Result<Self> {
        let mut pieces = data_file::open(survey, file)?;
        let tail_offset = match pieces.end {
            Some(offset) => offset,
            None => {
                let mut search = data_file::open(survey, file)?;
                while search.next()?.is_some() {}
                search.offset
            }
        };
        let tail = pieces.tail_at(tail_offset)?.map(|mut tail| {
            let fences = Fences::new(take(&mut tail.fences));
            (tail, fences)
        });
        Ok(Self {
            pieces,
            tail,
            tail_offset,
            blocks: Vec::new(),
            last: Key::new(),
            is_intact: true,
            sections: 0,
            rows: 0,
            logical_bytes: 0,
            blob_bytes: BTreeMap::new(),
        })
    }

    /// Gives `visit` every row, those for snapshots included.
    fn run(&mut self, visit: &mut dyn FnMut(Row<'_>) -> Result<()>) -> Result<()> {
        while let Some(piece) = self.pieces.next()? {
            if piece.content == Some(Content::Auxiliary) {
                continue;
            }
            let extent = piece.extent.clone();
            if let Piece { content: Some(Content::Index), plain: Some(page), .. } = &piece {
                let checked = self.check_section(&extent, page);
                self.pieces.reader.accept(extent.start, checked);
            } else if let Some(rows) = self.pieces.rows_of(piece, &mut self.last) {
                self.add_block(extent, &rows, visit)?;
            } else {
                (self.blocks, self.is_intact) = (Vec::new(), false);
            }
        }
        if let Some((tail, _)) = self.tail.as_ref().filter(|_| self.is_intact) {
            let agrees = self.blocks.is_empty()
                && (tail.sections.len(), tail.logical_bytes) == (self.sections, self.logical_bytes)
                && tail.blobs.iter().copied().eq(take(&mut self.blob_bytes));
            if !agrees {
                self.pieces
                    .reader
                    .report(self.tail_offset, Damage("the tail does not describe the run's rows"));
            }
        }
        Ok(())
    }

    fn add_block(
        &mut self,
        extent: Range<u64>,
        rows: &[u8],
        visit: &mut dyn FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut hashes = Vec::new();
        for row in rows_in(rows) {
            hashes.push(key_hash(row.key));
            self.logical_bytes += row.key.len() as u64;
            for nested in row.snapshot_rows() {
                self.logical_bytes += nested.value_len() as u64;
                if let Some(blob) = nested.blob() {
                    *self.blob_bytes.entry(blob.file).or_default() += u64::from(blob.len);
                }
                visit(nested)?;
            }
        }
        self.rows += hashes.len() as u64;
        self.blocks.push(BlockFacts {
            extent,
            ends: [Row::at(rows, 0).key.into(), self.last.clone()],
            hashes,
        });
        Ok(())
    }

    /// Looks each block's keys up as a read would. The keys between two that find a block find it too.
    fn check_section(&mut self, extent: &Range<u64>, page: &[u8]) -> Result<(), Damage> {
        let blocks = take(&mut self.blocks);
        self.sections += 1;
        let Some((tail, fences)) = &self.tail else { return Ok(()) };
        let number = tail.sections.partition_point(|section| section.index.start < extent.start);
        let place = tail.sections.get(number).filter(|section| section.index == *extent);
        let place = place.ok_or(Damage("the tail does not list this section"))?;
        let section = Section { page, shape: place.shape, fence: &fences.keys()[number] };
        section.check(extent.start - place.start)?;
        if self.is_intact && blocks.len() != usize::from(place.shape.blocks) {
            return Err(Damage("the index does not list the section's blocks"));
        }
        for BlockFacts { extent, ends, hashes } in blocks {
            let finds_block = |key: &Key| {
                let found = section.find(key, Direction::Forward);
                let Range { start, end } = section.extent(found);
                fences.find(key, Direction::Forward) == Some(number)
                    && (place.start + start..place.start + end) == extent
                    && section.rows(found) == hashes.len()
            };
            if !ends.iter().all(finds_block) {
                return Err(Damage("the fences do not lead to a block's keys"));
            } else if !hashes.iter().all(|&hash| section.may_contain(hash)) {
                return Err(Damage("the filter lacks a key"));
            }
        }
        Ok(())
    }
}
