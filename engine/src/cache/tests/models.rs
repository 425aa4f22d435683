//! Readers pin pages while their slots are emptied and filled again.

use super::{cache_of, share_of};
use crate::{
    base::sync::{check, note_read, note_write, prepare_zeroed, spawn},
    cache::{CacheShare, Hint, Page, PageId, Priority, shared::FEWEST_SLOTS, slots::Slots},
};
use std::sync::Arc;

/// Page `number` is that many bytes of that value.
fn fill(bytes: &mut [u8], number: u8) {
    note_write(bytes.as_ptr());
    bytes[..number.into()].fill(number);
}

fn verify(bytes: &[u8], number: u8) {
    note_read(bytes.as_ptr());
    assert_eq!(bytes, vec![number; number.into()]);
}

fn id(number: u8) -> PageId {
    PageId::new(1, number.into())
}

fn insert(cache: &CacheShare, number: u8) -> Page {
    let page = cache.insert(id(number), number.into(), Priority::Normal, |bytes| {
        fill(bytes, number);
        Ok::<_, ()>(())
    });
    page.inspect(|page| verify(page, number)).unwrap()
}

fn read(cache: &CacheShare, number: u8, hint: Option<&Hint>) -> bool {
    cache.get_hinted(id(number), hint, 0..0).inspect(|page| verify(page, number)).is_some()
}

#[test]
fn a_slot_is_never_filled_while_it_is_pinned_or_being_filled() {
    fn refill(slots: &Slots, number: u8) -> Option<()> {
        let (mut vacant, _) = slots.vacate(0)?;
        fill(vacant.bytes(), number);
        verify(&vacant.occupy(id(number), number.into(), false), number);
        Some(())
    }
    check(3, || {
        let slots = Arc::new(Slots::new(1).unwrap());
        refill(&slots, 1).unwrap();
        let reader = spawn(&slots, |slots| {
            (1..=2).for_each(|number| _ = slots.pin(0, id(number)).inspect(|page| verify(page, number)));
        });
        let rival = spawn(&slots, |slots| refill(slots, 3));
        refill(&slots, 2);
        reader.join().unwrap();
        rival.join().unwrap();
        assert!(slots.vacate(0).is_some(), "a pin was left counted");
    });
}

#[test]
fn the_clock_evicts_no_page_under_its_reader() {
    check(3, || {
        let cache = Arc::new(share_of(&cache_of(0)));
        (1..=FEWEST_SLOTS as u8).for_each(|number| drop(insert(&cache, number)));
        prepare_zeroed(32);
        // The hand comes to page 2 first.
        let reader = spawn(&cache, |cache| [2, 99].map(|number| read(cache, number, None)));
        drop(insert(&cache, 99));
        reader.join().unwrap();
        assert!(read(&cache, 99, None));
    });
}

#[test]
fn a_stale_hint_or_directory_entry_never_gives_the_next_page_in_a_slot() {
    for is_hinted in [false, true] {
        check(3, move || {
            let (cache, hint) = (Arc::new(share_of(&cache_of(0))), Hint::default());
            drop(insert(&cache, 1));
            assert!(read(&cache, 1, Some(&hint)));
            prepare_zeroed(32);
            let reader = spawn(&cache, move |cache| read(cache, 1, is_hinted.then_some(&hint)));
            cache.forget(1, 1..2);
            // A reader's passing pin can keep the page out of the freed slot.
            let is_cached = matches!(insert(&cache, 2), Page::Cached(_));
            reader.join().unwrap();
            assert_eq!(read(&cache, 2, None), is_cached);
        });
    }
}

#[test]
fn threads_that_race_for_a_bucket_each_get_their_own_page() {
    // Pages 2 and 3 share a bucket.
    for rivals in [2, 3] {
        check(3, move || {
            let cache = Arc::new(share_of(&cache_of(0)));
            prepare_zeroed(32);
            let rival = spawn(&cache, move |cache| drop(insert(cache, rivals)));
            drop(insert(&cache, 2));
            read(&cache, rivals, None);
            rival.join().unwrap();
            assert!(read(&cache, 2, None) | read(&cache, 3, None), "a race loses one entry at most");
        });
    }
}
