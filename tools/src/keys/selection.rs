//! Turning `--from`, `--to` and `--prefix` into one range of bytes.

use std::ffi::OsString;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ringwood::key::{KeyLayout, prefix_end};

use super::{KeySpelling, parts};

#[derive(Args)]
pub struct Selection {
    /// Only keys at or after this one
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    from: Option<OsString>,
    /// Only keys before this one
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    to: Option<OsString>,
    /// Only keys that start with this
    #[arg(long, allow_negative_numbers = true)]
    prefix: Option<OsString>,
}

type KeyBound = Bound<Vec<u8>>;

impl Selection {
    /// The keys that satisfy all three options.
    pub fn bounds(&self, keys: &KeySpelling) -> Result<(KeyBound, KeyBound)> {
        let parse = |option: &str, argument: &Option<OsString>| -> Result<Option<Leading>> {
            let leading = argument.as_ref().map(|argument| Leading::parse(keys, argument.as_bytes()));
            leading.transpose().with_context(|| option.to_owned())
        };
        let (from, to) = (parse("--from", &self.from)?, parse("--to", &self.to)?);
        let prefix = parse("--prefix", &self.prefix)?;

        let mut span = Span::default();
        if let Some(prefix) = &prefix {
            span.keep_prefix(&prefix.bytes);
            if keys.types().is_some_and(|layout| prefix.is_the_only_key(layout)) {
                // The same row, in a range that a hashed table can tell is within one partition.
                span.end_at(Some([&prefix.bytes[..], &[0]].concat()));
            }
        }
        for (bound, other, is_from) in [(&from, &to, true), (&to, &from, false)] {
            let Some(bound) = bound else { continue };
            let pinned = bound.parts_shared_with(other).max(bound.parts_shared_with(&prefix));
            if let Some(last) = pinned.checked_sub(1) {
                span.keep_prefix(bound.through(last));
            }
            let descends = keys.types().map_or(Ok(false), |layout| bound.descends(layout, pinned))?;
            match (descends, is_from) {
                (false, true) => span.start_at(Some(bound.bytes.clone())),
                (false, false) => span.end_at(Some(bound.bytes.clone())),
                (true, true) => span.end_at(prefix_end(&bound.bytes)),
                (true, false) => span.start_at(prefix_end(&bound.bytes)),
            }
        }
        Ok((
            span.start.map_or(Bound::Unbounded, Bound::Included),
            span.end.map_or(Bound::Unbounded, Bound::Excluded),
        ))
    }
}

/// The start of a key.
struct Leading {
    bytes: Vec<u8>,
    /// Where each part ends in `bytes`. Raw bytes have no parts.
    ends: Vec<usize>,
}

impl Leading {
    fn parse(keys: &KeySpelling, written: &[u8]) -> Result<Self> {
        let Some(layout) = keys.types() else {
            return Ok(Self { bytes: keys.bytes().parse(written)?.into_owned(), ends: Vec::new() });
        };
        let values = parts::split(layout, written)?;
        let bytes = layout.encode_prefix(&values)?;
        let ends =
            (1..=values.len()).map(|parts| layout.prefix_len(&bytes, parts)).collect::<Result<_, _>>()?;
        Ok(Self { bytes, ends })
    }

    fn through(&self, part: usize) -> &[u8] {
        &self.bytes[..self.ends[part]]
    }

    fn parts_shared_with(&self, other: &Option<Self>) -> usize {
        let Some(other) = other else { return 0 };
        let both = self.ends.len().min(other.ends.len());
        (0..both).take_while(|&part| self.through(part) == other.through(part)).count()
    }

    /// Whether it is a whole key that no longer key starts with, as one could if it ended in a `string`.
    fn is_the_only_key(&self, layout: &KeyLayout) -> bool {
        self.ends.len() == layout.part_count() && layout.decode([&self.bytes[..], &[0]].concat()).is_err()
    }

    /// Whether greater values of the parts after the `pinned` ones come first. It is an error if the keys
    /// on one side of this bound do not lie together.
    fn descends(&self, layout: &KeyLayout, pinned: usize) -> Result<bool> {
        const REMEDY: &str = "Give that part one value, in --prefix or in both --from and --to";
        let descends = pinned < self.ends.len() && layout.is_descending(pinned);
        for part in pinned..self.ends.len() {
            ensure!(
                layout.is_ordered(part),
                "Cannot take a range over part {} of {layout}: its bytes do not sort like its values. {REMEDY}.",
                part + 1
            );
            ensure!(
                layout.is_descending(part) == descends,
                "Cannot take a range over part {} of {layout} together with part {}, which runs the other \
                 way. {REMEDY}.",
                pinned + 1,
                part + 1
            );
        }
        Ok(descends)
    }
}

/// A range that only narrows. It includes its start and not its end, and `None` is no limit.
#[derive(Default)]
struct Span {
    start: Option<Vec<u8>>,
    end: Option<Vec<u8>>,
}

impl Span {
    /// `None` is past every key, here and in [`end_at`](Self::end_at).
    fn start_at(&mut self, key: Option<Vec<u8>>) {
        match key {
            Some(_) => self.start = self.start.take().max(key),
            None => self.end = Some(Vec::new()),
        }
    }

    fn end_at(&mut self, key: Option<Vec<u8>>) {
        self.end = self.end.take().into_iter().chain(key).min();
    }

    fn keep_prefix(&mut self, prefix: &[u8]) {
        self.start_at(Some(prefix.to_vec()));
        self.end_at(prefix_end(prefix));
    }
}
