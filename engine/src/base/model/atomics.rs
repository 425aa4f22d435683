//! Loom's atomics must be constructed, but nodes, slots and buckets are cast from zeroed maps. So each
//! atomic here is only the number of one of loom's, and a zero takes the next number when it is first used.

use std::{
    cell::{Cell, OnceCell},
    ops::Deref,
    sync::atomic::{AtomicU32 as Number, Ordering::Relaxed},
};

/// Of each type, in one model.
const MOST: usize = 512;

struct Pool<A> {
    atomics: Vec<OnceCell<A>>,
    taken: Cell<usize>,
}

impl<A: Default> Pool<A> {
    fn new() -> Self {
        Self { atomics: (0..MOST).map(|_| OnceCell::new()).collect(), taken: Cell::new(0) }
    }

    fn get(&self, number: &Number) -> &A {
        if number.load(Relaxed) == 0 {
            self.taken.update(|taken| taken + 1);
            number.store(self.taken.get() as u32, Relaxed);
        }
        self.atomics[number.load(Relaxed) as usize].get_or_init(A::default)
    }

    fn prepare(&self, count: usize) {
        self.atomics[self.taken.get() + 1..][..count]
            .iter()
            .for_each(|next| _ = next.get_or_init(A::default));
    }
}

macro_rules! atomics {
    ($($name:ident($value:ty) in $pool:ident),*) => {
        $(
            loom::lazy_static! {
                static ref $pool: Pool<loom::sync::atomic::$name> = Pool::new();
            }

            pub(crate) struct $name(Number);

            impl $name {
                pub fn new(value: $value) -> Self {
                    let atomic = Self(Number::new(0));
                    atomic.store(value, Relaxed);
                    atomic
                }
            }

            impl Default for $name {
                fn default() -> Self {
                    Self::new(Default::default())
                }
            }

            impl Deref for $name {
                type Target = loom::sync::atomic::$name;

                fn deref(&self) -> &Self::Target {
                    $pool.get(&self.0)
                }
            }
        )*

        /// Makes, before threads start, `count` atomics of each type for the mapped ones that they will be
        /// first to use. With too few, loom reports a race between an atomic's making and its use.
        pub(crate) fn prepare_zeroed(count: usize) {
            $($pool.prepare(count);)*
        }
    };
}

atomics!(AtomicBool(bool) in BOOLS, AtomicU16(u16) in U16S, AtomicU32(u32) in U32S, AtomicU64(u64) in U64S);

pub(crate) fn futex(word: &AtomicU32) -> &Number {
    &word.0
}

impl AtomicU32 {
    /// Undoes [`futex`].
    pub fn behind(futex: &Number) -> &'static loom::sync::atomic::AtomicU32 {
        U32S.get(futex)
    }
}
