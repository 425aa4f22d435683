//! A table's rows with others laid over them: a transaction's own writes, or the values of the past.

use super::walk::Walk;
use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp, Value, after},
    engine::Via,
};
use futures_util::future::BoxFuture;

/// A position, and what it has instead of the table's row. With `None` it turned out to have nothing else:
/// saying so, instead of looking further, keeps a short scan from paying for a long range.
pub(super) type Patch = (Key, Option<Option<Value>>);

pub(super) trait Patches: Send + Sync + 'static {
    /// The first patch in `range`, going in `direction`.
    fn first<'a>(
        &'a mut self,
        range: &'a KeyRange,
        direction: Direction,
        via: Via,
    ) -> BoxFuture<'a, Result<Option<Patch>>>;

    /// Whether a row of the table that has no patch is to be shown. It is asked only of rows that are reached.
    fn shows(&mut self, _position: &[u8], _deadline: Option<Timestamp>) -> Result<bool> {
        Ok(true)
    }

    /// All but `left` has been passed over.
    fn passed(&mut self, _left: &KeyRange) -> Result<()> {
        Ok(())
    }
}

pub(super) struct Patched {
    /// What neither end has reached.
    left: KeyRange,
    front: End,
    back: End,
    patches: Box<dyn Patches>,
}

/// The next row and the next patch from one end.
struct End {
    walk: Walk,
    /// The row is the walk's current one.
    row: Next<()>,
    patch: Next<Patch>,
}

enum Next<T> {
    Unknown,
    Found(T),
    /// There are no more.
    Exhausted,
}

impl Patched {
    pub fn new(walk: Walk, patches: Box<dyn Patches>) -> Self {
        let end = |direction| {
            let mut walk = walk.fork();
            walk.rewind(direction);
            End { walk, row: Next::Unknown, patch: Next::Unknown }
        };
        Self {
            left: walk.range().clone(),
            front: end(Direction::Forward),
            back: end(Direction::Backward),
            patches,
        }
    }

    pub async fn step(&mut self, direction: Direction, via: Via) -> Result<Option<(Value, Value)>> {
        while let Some((position, value)) = self.take_nearest(direction, via).await? {
            let row = value.map(|value| (self.front.walk.key_at(&position).into(), value));
            match direction {
                Direction::Forward => self.left.start = after(&position),
                Direction::Backward => self.left.end = position,
            }
            if row.is_some() {
                return self.patches.passed(&self.left).map(|()| row);
            }
        }
        self.left.start = self.left.end.clone();
        self.patches.passed(&self.left).map(|()| None)
    }

    async fn take_nearest(&mut self, direction: Direction, via: Via) -> Result<Option<(Key, Option<Value>)>> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let End { walk, row, patch } = match direction {
            Direction::Forward => &mut self.front,
            Direction::Backward => &mut self.back,
        };
        if matches!(row, Next::Unknown) {
            *row = if walk.advance_via(via).await? { Next::Found(()) } else { Next::Exhausted };
        }
        if matches!(patch, Next::Unknown) {
            *patch =
                self.patches.first(&self.left, direction, via).await?.map_or(Next::Exhausted, Next::Found);
        }
        // The other end may have passed either of them.
        let row_at = match row {
            Next::Found(()) if self.left.contains(walk.position()) => Some(walk.position()),
            _ => None,
        };
        let patch_at = match patch {
            Next::Found((position, _)) if self.left.contains(position) => Some(&position[..]),
            _ => None,
        };
        let candidates = row_at.into_iter().chain(patch_at);
        let nearest = match direction {
            Direction::Forward => candidates.min(),
            Direction::Backward => candidates.max(),
        };
        let Some(nearest) = nearest else { return Ok(None) };
        let (is_row, is_patch) = (row_at == Some(nearest), patch_at == Some(nearest));
        let nearest = Key::from_slice(nearest);
        if is_row {
            *row = Next::Unknown;
        }
        if is_patch && let Next::Found((_, Some(instead))) = std::mem::replace(patch, Next::Unknown) {
            return Ok(Some((nearest, instead)));
        }
        let is_shown = is_row && self.patches.shows(&nearest, walk.deadline())?;
        Ok(Some((nearest, is_shown.then(|| walk.row().1.into()))))
    }
}
