use super::*;

fn insert(cache: &Cache, page: u32) -> Page {
    let fill = |bytes: &mut [u8]| {
        bytes.fill(page as u8);
        Ok::<_, ()>(())
    };
    cache.insert(PageId::new(1, page), PAGE, Priority::Normal, fill).unwrap()
}

fn cached(cache: &Cache, pages: Range<u32>) -> usize {
    pages.filter(|&page| cache.get(PageId::new(1, page), 0..0).is_some()).count()
}

#[test]
fn a_hot_page_outlasts_a_sweep_of_cold_ones() {
    let cache = Cache::new(64 * PAGE).unwrap();
    insert(&cache, 0);
    for page in 1..1000 {
        insert(&cache, page);
        assert_eq!(cached(&cache, 0..1), 1);
    }
    assert!((48..=64).contains(&cached(&cache, 0..1000)));
}

#[test]
fn pinned_pages_keep_their_bytes_when_there_are_more_than_slots() {
    let cache = Cache::new(0).unwrap();
    let pages: Vec<Page> = (0..100).map(|page| insert(&cache, page)).collect();
    assert!(pages.iter().zip(0u8..).all(|(page, number)| page.iter().all(|&byte| byte == number)));
}

#[test]
fn forgotten_slots_are_used_before_new_memory_and_a_charge_shrinks_the_cache() {
    let cache = Cache::new(1024 * PAGE).unwrap();
    (0..100).for_each(|page| drop(insert(&cache, page)));
    cache.forget(1, 0..100);
    (100..200).for_each(|page| drop(insert(&cache, page)));
    assert_eq!((cached(&cache, 0..200), cache.clock.lock().touched), (100, 100));

    cache.charge(1024 * PAGE);
    insert(&cache, 200);
    assert_eq!(cached(&cache, 0..201), FEWEST_SLOTS);
}

#[test]
fn threads_never_see_another_page_in_a_slot() {
    let cache = Cache::new(0).unwrap();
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
        let cache = Cache::new(2048 * PAGE).unwrap();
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
        });
        assert!(pinned.iter().all(|(number, page)| page.iter().all(|&byte| byte == *number as u8)));
        assert!(matches!(insert(&cache, 2000), Page::Private(_)));
        // Any that the reader was at just then stays.
        assert!(cached(&cache, 0..1500) < 500);
    }
}

#[cfg(loom)]
mod models;
