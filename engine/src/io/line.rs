use std::collections::BTreeMap;

/// A first-come, first-served queue that a waiter can leave from any place.
pub(crate) struct Line<T> {
    waiting: BTreeMap<Place, T>,
    next: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(u64);

/// What happens in the line of waiting writers. From these, a simulation knows whose commit a shard has admitted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LineEvent {
    /// Happens while the writer's future is being polled.
    Joined(Place),
    Admitted(Place),
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { waiting: BTreeMap::new(), next: Place::default() }
    }
}

impl<T> Line<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn join(&mut self, waiter: T) -> Place {
        let place = self.next;
        self.next.0 += 1;
        self.waiting.insert(place, waiter);
        place
    }

    pub fn leave(&mut self, place: Place) -> Option<T> {
        self.waiting.remove(&place)
    }

    pub fn get_mut(&mut self, place: Place) -> Option<&mut T> {
        self.waiting.get_mut(&place)
    }

    pub fn first(&self) -> Option<Place> {
        self.waiting.keys().next().copied()
    }

    pub fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.waiting).into_values().collect()
    }
}
