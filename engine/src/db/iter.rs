use super::{
    patched::{Patched, Patches},
    walk::Walk,
};
use crate::base::{Direction, Error, Result, Value};
use std::{fmt, iter::FusedIterator};

/// Rows as owned keys and values, from either end, as they were when the iterator was made.
/// It ends after an error.
///
/// Until it ends or is dropped, it keeps the memtables and files of that moment from being freed.
#[must_use = "an iterator reads nothing until it is iterated"]
pub struct Iter {
    /// The walk that began first, and the one from the other end if that has begun too.
    /// Each is on the last row that it gave.
    walks: [Option<Walk>; 2],
    first_direction: Option<Direction>,
    /// Takes the place of the walks where rows are laid over theirs.
    patched: Option<Box<Patched>>,
    error: Option<Error>,
}

impl Iter {
    pub(super) fn new(walk: Result<Walk>) -> Self {
        Self {
            error: walk.as_ref().err().cloned(),
            walks: [walk.ok(), None],
            first_direction: None,
            patched: None,
        }
    }

    pub(super) fn patched(parts: Result<(Walk, impl Patches)>) -> Self {
        match parts {
            Ok((walk, patches)) => {
                let patched = Some(Box::new(Patched::new(walk, Box::new(patches))));
                Self { walks: [None, None], first_direction: None, patched, error: None }
            }
            Err(error) => Self::new(Err(error)),
        }
    }

    fn step(&mut self, direction: Direction) -> Option<Result<(Value, Value)>> {
        let row = self.error.take().map_or_else(|| self.try_step(direction), Err).transpose();
        if !matches!(row, Some(Ok(_))) {
            (self.walks, self.patched) = ([None, None], None);
        }
        row
    }

    fn try_step(&mut self, direction: Direction) -> Result<Option<(Value, Value)>> {
        if let Some(patched) = &mut self.patched {
            return patched.step(direction);
        }
        let [Some(first), second] = &mut self.walks else { return Ok(None) };
        let first_direction = *self.first_direction.get_or_insert_with(|| {
            first.rewind(direction);
            direction
        });
        let (walk, other) = if direction == first_direction {
            (first, second.as_ref())
        } else {
            let second = second.get_or_insert_with(|| {
                let mut second = first.fork();
                second.rewind(direction);
                second
            });
            (second, Some(&*first))
        };
        if !walk.advance()? || other.is_some_and(|other| other.position() == walk.position()) {
            return Ok(None);
        }
        let (key, value) = walk.row();
        Ok(Some((key.into(), value.into())))
    }
}

impl Iterator for Iter {
    type Item = Result<(Value, Value)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(Direction::Forward)
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl DoubleEndedIterator for Iter {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(Direction::Backward)
    }
}

impl FusedIterator for Iter {}

impl fmt::Debug for Iter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Iter")
    }
}
