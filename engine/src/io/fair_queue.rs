//! Sharing a number of places among databases, any of which may never give one back.
//!
//! A disk may take a place only while it has fewer than are free. So a stuck disk keeps at most half of them, a second
//! one half of the rest, and so on. Likewise, a database may take one only while it has fewer than its disk could still
//! take, which comes to a third of them. Those that may go take turns.

use super::{Disks, QueuePosition, Seniority, Tenant, TenantId, WaitQueue};
use std::collections::{BTreeMap, VecDeque};

/// A database that is alone can have one in so many of the places.
pub(crate) const PLACES_PER_SHARE: usize = 3;

pub(crate) struct FairQueue<T> {
    places: usize,
    taken: usize,
    /// Those with a place or a waiter. So too for the databases of each.
    disks: BTreeMap<Disks, Disk<T>>,
}

struct Disk<T> {
    taken: usize,
    tenants: BTreeMap<TenantId, Share<T>>,
    /// Those that have waiters.
    turns: VecDeque<TenantId>,
}

struct Share<T> {
    taken: usize,
    waiting: WaitQueue<T>,
}

impl<T> FairQueue<T> {
    pub fn new(places: usize) -> Self {
        Self { places, taken: 0, disks: BTreeMap::new() }
    }

    pub fn set_places(&mut self, places: usize) {
        self.places = places;
    }

    pub fn taken(&self) -> usize {
        self.taken
    }

    pub fn join(&mut self, tenant: Tenant, waiter: T) -> QueuePosition {
        let new_disk = || Disk { taken: 0, tenants: BTreeMap::new(), turns: VecDeque::new() };
        let disk = self.disks.entry(tenant.disks).or_insert_with(new_disk);
        let share =
            disk.tenants.entry(tenant.id).or_insert(Share { taken: 0, waiting: WaitQueue::default() });
        if share.waiting.is_empty() {
            disk.turns.push_back(tenant.id);
        }
        share.waiting.join(waiter, Seniority::New)
    }

    /// Takes out a waiter that has not been given a place.
    pub fn leave(&mut self, tenant: Tenant, position: QueuePosition) -> Option<T> {
        let disk = self.disks.get_mut(&tenant.disks)?;
        let share = disk.tenants.get_mut(&tenant.id)?;
        let waiter = share.waiting.leave(position)?;
        if share.waiting.is_empty() {
            disk.turns.retain(|&id| id != tenant.id);
        }
        self.forget_if_unused(tenant);
        Some(waiter)
    }

    /// Gives a place to the next waiter that may have one. The disk with the fewest goes first.
    pub fn admit(&mut self) -> Option<(Tenant, T)> {
        let free = self.places.saturating_sub(self.taken);
        let candidates =
            self.disks.iter_mut().filter_map(|(&disks, disk)| Some((disks, disk.next_turn(free)?, disk)));
        let (disks, turn, disk) = candidates.min_by_key(|(.., disk)| disk.taken)?;
        let id = disk.turns.remove(turn)?;
        let share = disk.tenants.get_mut(&id)?;
        let waiter = share.waiting.leave(share.waiting.first()?)?;
        if !share.waiting.is_empty() {
            disk.turns.push_back(id);
        }
        share.taken += 1;
        disk.taken += 1;
        self.taken += 1;
        Some((Tenant { id, disks }, waiter))
    }

    /// Takes back a place, after which more than one waiter may be admitted.
    pub fn release(&mut self, tenant: Tenant) {
        let disk = self.disks.get_mut(&tenant.disks).expect("it has a place");
        disk.tenants.get_mut(&tenant.id).expect("it has a place").taken -= 1;
        disk.taken -= 1;
        self.taken -= 1;
        self.forget_if_unused(tenant);
    }

    fn forget_if_unused(&mut self, tenant: Tenant) {
        let Some(disk) = self.disks.get_mut(&tenant.disks) else { return };
        if disk.tenants.get(&tenant.id).is_some_and(|share| share.taken == 0 && share.waiting.is_empty()) {
            disk.tenants.remove(&tenant.id);
        }
        if disk.tenants.is_empty() {
            self.disks.remove(&tenant.disks);
        }
    }
}

impl<T> Disk<T> {
    /// Where in `turns` the first database is that may have a place.
    fn next_turn(&self, free: usize) -> Option<usize> {
        let room = free.checked_sub(self.taken).filter(|&room| room > 0)?;
        self.turns.iter().position(|id| self.tenants[id].taken < room)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenant(disk: u64, id: u64) -> Tenant {
        Tenant { id: TenantId(id), disks: Disks { data: disk, log: disk, is_elsewhere: false } }
    }

    /// Has each of these ask for many places and keep them. Returns how many they got.
    fn hog(queue: &mut FairQueue<()>, tenants: impl IntoIterator<Item = Tenant>) -> usize {
        for tenant in tenants {
            (0..100).for_each(|_| _ = queue.join(tenant, ()));
        }
        std::iter::from_fn(|| queue.admit()).count()
    }

    #[test]
    fn what_is_stuck_leaves_places_for_the_rest() {
        let mut queue = FairQueue::new(24);
        assert_eq!(hog(&mut queue, [tenant(1, 1)]), 24 / PLACES_PER_SHARE);
        assert_eq!(hog(&mut queue, (2..200).map(|id| tenant(1, id))), 4);
        assert_eq!(hog(&mut queue, (200..400).map(|id| tenant(2, id))), 6);
        assert_eq!(hog(&mut queue, (400..600).map(|id| tenant(3, id))), 3);
    }

    #[test]
    fn databases_take_turns_and_leave_nothing_behind() {
        let mut queue = FairQueue::new(1);
        let positions = [(1, 'a'), (1, 'b'), (1, 'c'), (2, 'x'), (2, 'y'), (3, 'z')]
            .map(|(id, name)| queue.join(tenant(1, id), name));
        assert_eq!(queue.leave(tenant(1, 3), positions[5]), Some('z'));
        let mut order = String::new();
        while let Some((tenant, name)) = queue.admit() {
            assert!(queue.admit().is_none());
            order.push(name);
            queue.release(tenant);
        }
        assert_eq!((&*order, queue.disks.len()), ("axbyc", 0));
    }
}
