use super::{
    Rows,
    patched::{Patched, Patches},
    walk::Walk,
};
use crate::{
    base::{Direction, Error, Result, Value},
    engine::Via,
    io::at_once,
};
use futures_util::stream::unfold;
use std::{fmt, iter::FusedIterator};

/// Rows as owned keys and values, from either end, as they were when the iterator was made.
/// It ends after an error. It blocks while it reads from disk; async code has [`stream`](Self::stream).
///
/// Until it ends or is dropped, it keeps the memtables and files of that moment from being freed.
#[must_use = "an iterator reads nothing until it is iterated"]
pub struct Iter {
    /// The walk that began first, on the last row that it gave. `None` once the iterator has ended.
    first: Option<Walk>,
    /// The one from the other end, if that has begun too.
    second: Option<Walk>,
    first_direction: Option<Direction>,
    /// Takes the place of the walks where rows are laid over theirs.
    patched: Option<Box<Patched>>,
    error: Option<Error>,
}

impl Iter {
    pub(super) fn new(walk: Result<Walk>) -> Self {
        Self {
            error: walk.as_ref().err().cloned(),
            first: walk.ok(),
            second: None,
            first_direction: None,
            patched: None,
        }
    }

    pub(super) fn patched(parts: Result<(Walk, impl Patches)>) -> Self {
        match parts {
            Ok((walk, patches)) => {
                let patched = Some(Box::new(Patched::new(walk, Box::new(patches))));
                Self { first: None, second: None, first_direction: None, patched, error: None }
            }
            Err(error) => Self::new(Err(error)),
        }
    }

    /// The rest of the rows for async code, from the front.
    pub fn stream(self) -> Rows {
        self.into_stream(Direction::Forward)
    }

    /// The rest of the rows for async code, from the back.
    pub fn stream_back(self) -> Rows {
        self.into_stream(Direction::Backward)
    }

    fn into_stream(self, direction: Direction) -> Rows {
        Rows::new(unfold(self, move |mut rows| async move {
            Some((rows.step(direction, Via::Shard).await?, rows))
        }))
    }

    #[inline]
    async fn step(&mut self, direction: Direction, via: Via) -> Option<Result<(Value, Value)>> {
        let row = match self.error.take() {
            Some(error) => Some(Err(error)),
            None => self.try_step(direction, via).await.transpose(),
        };
        if !matches!(row, Some(Ok(_))) {
            self.first = None;
            self.second = None;
            self.patched = None;
        }
        row
    }

    #[inline]
    async fn try_step(&mut self, direction: Direction, via: Via) -> Result<Option<(Value, Value)>> {
        if let Some(patched) = &mut self.patched {
            return Box::pin(patched.step(direction, via)).await;
        }
        let Some(first) = &mut self.first else { return Ok(None) };
        let first_direction = *self.first_direction.get_or_insert_with(|| {
            first.rewind(direction);
            direction
        });
        let (walk, other) = if direction == first_direction {
            (first, self.second.as_ref())
        } else {
            let second = self.second.get_or_insert_with(|| {
                let mut second = first.fork();
                second.rewind(direction);
                second
            });
            (second, Some(&*first))
        };
        if !walk.advance_via(via).await? || other.is_some_and(|other| other.position() == walk.position()) {
            return Ok(None);
        }
        Ok(Some(walk.take_row()))
    }
}

impl Iterator for Iter {
    type Item = Result<(Value, Value)>;

    fn next(&mut self) -> Option<Self::Item> {
        at_once(self.step(Direction::Forward, Via::Caller))
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl DoubleEndedIterator for Iter {
    fn next_back(&mut self) -> Option<Self::Item> {
        at_once(self.step(Direction::Backward, Via::Caller))
    }
}

impl FusedIterator for Iter {}

impl fmt::Debug for Iter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Iter")
    }
}
