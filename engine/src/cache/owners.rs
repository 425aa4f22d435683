//! Which database each slot counts against.

use slab::Slab;

/// A database, among those that use a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OwnerId(u32);

#[derive(Default)]
pub(super) struct SlotOwners {
    /// By slot.
    places: Vec<Option<Place>>,
    owners: Slab<Owned>,
    owned: usize,
}

#[derive(Clone, Copy)]
struct Place {
    owner: OwnerId,
    /// In its list of slots.
    index: u32,
}

#[derive(Default)]
struct Owned {
    slots: Vec<u32>,
    /// That of its own clock, for when it has all that it may.
    hand: usize,
}

impl SlotOwners {
    /// Bytes for each slot.
    pub const OVERHEAD: usize = size_of::<Option<Place>>() + size_of::<u32>();

    pub fn add_owner(&mut self) -> OwnerId {
        OwnerId(self.owners.insert(Owned::default()) as u32)
    }

    pub fn remove_owner(&mut self, owner: OwnerId) {
        for slot in self.owners.remove(owner.0 as usize).slots {
            self.places[slot as usize] = None;
            self.owned -= 1;
        }
    }

    /// How many slots all of them have.
    pub fn owned(&self) -> usize {
        self.owned
    }

    pub fn slots(&self, owner: OwnerId) -> &[u32] {
        &self.owners[owner.0 as usize].slots
    }

    /// Moves the owner's hand on. It must have a slot.
    pub fn next_of(&mut self, owner: OwnerId) -> usize {
        let Owned { slots, hand } = &mut self.owners[owner.0 as usize];
        *hand = (*hand + 1) % slots.len();
        slots[*hand] as usize
    }

    pub fn assign(&mut self, slot: usize, owner: OwnerId) {
        if self.places.get(slot).copied().flatten().is_some_and(|place| place.owner == owner) {
            return;
        }
        self.disown(slot);
        if slot >= self.places.len() {
            self.places.resize(slot + 1, None);
        }
        let slots = &mut self.owners[owner.0 as usize].slots;
        self.places[slot] = Some(Place { owner, index: slots.len() as u32 });
        slots.push(slot as u32);
        self.owned += 1;
    }

    pub fn disown(&mut self, slot: usize) {
        let Some(place) = self.places.get_mut(slot).and_then(Option::take) else { return };
        let slots = &mut self.owners[place.owner.0 as usize].slots;
        slots.swap_remove(place.index as usize);
        self.owned -= 1;
        if let Some(&moved) = slots.get(place.index as usize) {
            self.places[moved as usize] = Some(place);
        }
        if slots.is_empty() {
            slots.shrink_to_fit();
        }
    }
}
