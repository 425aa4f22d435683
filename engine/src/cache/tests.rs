use super::{
    Cache, CacheShare, Page, PageId, Priority,
    shared::{FEWEST_SLOTS, SLOT_BYTES},
};
use crate::{
    format::block::PAGE,
    memory::{Budget, MemoryAccount, MemoryUse},
};
use std::{ops::Range, sync::Arc};

fn with_room_for(slots: usize, memory: Arc<MemoryAccount>) -> Arc<MemoryAccount> {
    memory.set_limit(&Budget { cache: slots * SLOT_BYTES, lendable: 0, ..Budget::tiny(1) });
    memory
}

fn cache_of(slots: usize) -> Arc<Cache> {
    Cache::new(slots * SLOT_BYTES, with_room_for(slots, MemoryAccount::new())).unwrap()
}

fn share_of(cache: &Arc<Cache>) -> CacheShare {
    CacheShare::new(cache.clone(), cache.memory.for_database())
}

fn insert(cache: &CacheShare, page: u32) -> Page {
    let fill = |bytes: &mut [u8]| {
        bytes.fill(page as u8);
        Ok::<_, ()>(())
    };
    cache.insert(PageId::new(1, page), PAGE, Priority::Normal, fill).unwrap()
}

fn cached(cache: &CacheShare, pages: Range<u32>) -> usize {
    pages.filter(|&page| cache.get(PageId::new(1, page), 0..0).is_some()).count()
}

#[test]
fn a_hot_page_outlasts_a_sweep_of_cold_ones() {
    let cache = share_of(&cache_of(64));
    insert(&cache, 0);
    for page in 1..1000 {
        insert(&cache, page);
        assert_eq!(cached(&cache, 0..1), 1);
    }
    assert!((48..=64).contains(&cached(&cache, 0..1000)));
}

#[test]
fn pinned_pages_keep_their_bytes_when_there_are_more_than_slots() {
    let cache = share_of(&cache_of(0));
    let pages: Vec<Page> = (0..100).map(|page| insert(&cache, page)).collect();
    assert!(pages.iter().zip(0u8..).all(|(page, number)| page.iter().all(|&byte| byte == number)));
}

#[test]
fn forgotten_slots_are_used_before_new_memory_and_a_charge_shrinks_the_cache() {
    let whole = cache_of(1024);
    let cache = share_of(&whole);
    (0..100).for_each(|page| drop(insert(&cache, page)));
    cache.forget(1, 0..100);
    (100..200).for_each(|page| drop(insert(&cache, page)));
    assert_eq!((cached(&cache, 0..200), whole.bytes()), (100, 100 * SLOT_BYTES));

    let _indexes = whole.memory.charge(MemoryUse::RunIndexes, 1024 * SLOT_BYTES);
    insert(&cache, 200);
    assert_eq!(cached(&cache, 0..201), FEWEST_SLOTS);
}

#[test]
fn a_capped_database_evicts_its_own_pages_and_any_other_may_take_them_all() {
    let whole = cache_of(1000);
    let (free, capped) =
        (share_of(&whole), CacheShare::new(whole.clone(), with_room_for(100, whole.memory.for_database())));
    (0..500).for_each(|page| drop(insert(&free, page)));
    (500..5000).for_each(|page| drop(insert(&capped, page)));
    assert_eq!((cached(&free, 0..500), cached(&capped, 500..5000)), (500, 100));

    (5000..9000).for_each(|page| drop(insert(&free, page)));
    assert_eq!([free.bytes(), capped.bytes()], [1000 * SLOT_BYTES, 0]);
    drop(free);
    assert_eq!((whole.bytes(), cached(&capped, 0..9000)), (0, 0));
}

#[test]
fn pages_are_still_found_once_the_directory_has_grown() {
    let cache = share_of(&cache_of(10_000));
    (0..9000).for_each(|page| drop(insert(&cache, page)));
    assert_eq!(cached(&cache, 0..9000), 9000);
}

#[test]
fn threads_never_see_another_page_in_a_slot() {
    let cache = share_of(&cache_of(0));
    std::thread::scope(|scope| {
        for stride in [1, 3, 7] {
            let cache = &cache;
            scope.spawn(move || {
                for number in (0..50_000).map(|step| step * stride % 24) {
                    let page =
                        cache.get(PageId::new(1, number), 0..0).unwrap_or_else(|| insert(cache, number));
                    assert_eq!([page[0], page[PAGE - 1]], [number as u8; 2]);
                }
            });
        }
    });
}

#[test]
fn closing_under_readers_leaves_pinned_pages_whole_and_keeps_no_others() {
    for _ in 0..50 {
        let whole = cache_of(2048);
        let cache = share_of(&whole);
        let pinned: Vec<(u32, Page)> =
            (0..1000).map(|page| (page, insert(&cache, page))).filter(|(page, _)| page % 400 == 7).collect();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for number in (0..3000).map(|step| step * 7 % 1500) {
                    let page =
                        cache.get(PageId::new(1, number), 0..0).unwrap_or_else(|| insert(&cache, number));
                    assert_eq!([page[0], page[PAGE - 1]], [number as u8; 2]);
                }
            });
            std::thread::yield_now();
            cache.close();
            whole.close();
        });
        assert!(pinned.iter().all(|(number, page)| page.iter().all(|&byte| byte == *number as u8)));
        assert!(matches!(insert(&cache, 2000), Page::Private(_)));
        // Any that the reader was at just then stays.
        assert!(cached(&cache, 0..1500) < 500);
    }
}

#[cfg(loom)]
mod models;
