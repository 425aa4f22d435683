//! A table's rows with others laid over them: a transaction's own writes, or the values of the past.

use super::walk::Walk;
use crate::{
    base::{Direction, Key, KeyRange, Result, Timestamp, Value, after},
    shard::Via,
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

/// The next row and the next patch from one end. Each is `None` until it has been looked for.
struct End {
    walk: Walk,
    has_row: Option<bool>,
    patch: Option<Option<Patch>>,
}

impl Patched {
    pub fn new(walk: Walk, patches: Box<dyn Patches>) -> Self {
        let end = |direction| {
            let mut walk = walk.fork();
            walk.rewind(direction);
            End { walk, has_row: None, patch: None }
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
        let End { walk, has_row, patch } = match direction {
            Direction::Forward => &mut self.front,
            Direction::Backward => &mut self.back,
        };
        if has_row.is_none() {
            *has_row = Some(walk.advance_via(via).await?);
        }
        if patch.is_none() {
            *patch = Some(self.patches.first(&self.left, direction, via).await?);
        }
        let row = (*has_row == Some(true)).then(|| walk.position()).filter(|row| self.left.contains(row));
        let patched =
            patch.iter().flatten().map(|(position, _)| &**position).find(|at| self.left.contains(at));
        let candidates = row.into_iter().chain(patched);
        let Some(nearest) =
            (if direction == Direction::Forward { candidates.min() } else { candidates.max() })
        else {
            return Ok(None);
        };
        let (is_row, is_patch, nearest) =
            (row == Some(nearest), patched == Some(nearest), Key::from_slice(nearest));
        if is_row {
            *has_row = None;
        }
        let value = match patch.take_if(|_| is_patch).flatten() {
            Some((_, Some(value))) => value,
            _ => (is_row && self.patches.shows(&nearest, walk.deadline())?).then(|| walk.row().1.into()),
        };
        Ok(Some((nearest, value)))
    }
}
