use std::collections::BTreeMap;

/// A first-come, first-served queue that a waiter can leave from any place.
pub(crate) struct WaitQueue<T> {
    waiting: BTreeMap<QueuePosition, T>,
    joined: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuePosition(Seniority, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seniority {
    /// It has had its turn, and is back to finish it. So it goes before all that are new.
    Returning,
    New,
}

/// What happens in the queue of waiting writers. From these, a simulation knows whose commit a shard has admitted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum QueueEvent {
    /// Happens while the writer's future is being polled.
    Joined(QueuePosition),
    Admitted(QueuePosition),
}

impl<T> Default for WaitQueue<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new(), joined: 0 }
    }
}

impl<T> WaitQueue<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn join(&mut self, waiter: T, seniority: Seniority) -> QueuePosition {
        self.joined += 1;
        let place = QueuePosition(seniority, self.joined);
        self.waiting.insert(place, waiter);
        place
    }

    pub fn leave(&mut self, place: QueuePosition) -> Option<T> {
        self.waiting.remove(&place)
    }

    pub fn get_mut(&mut self, place: QueuePosition) -> Option<&mut T> {
        self.waiting.get_mut(&place)
    }

    pub fn first(&self) -> Option<QueuePosition> {
        self.waiting.keys().next().copied()
    }

    pub fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.waiting).into_values().collect()
    }
}
