//! A shared map of a file, which is only written to. What is stored in it is in the kernel's page cache.
//!
//! A store faults whenever the kernel has written its page back. If the filesystem then fails, or the file has been
//! cut short, the kernel answers with SIGBUS. So the first map installs a handler. It puts anonymous memory in the place
//! of the map that the thread was storing to, and from then on writes to that map fail. Any other SIGBUS is passed on.

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::mm::{self, MapFlags, ProtFlags};
use std::{
    cell::{Cell, OnceCell},
    ffi::{c_int, c_void},
    mem, ptr,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst, compiler_fence},
    },
};

/// What SIGBUS did before the handler was installed, or `None` if it could not be.
static EARLIER_ACTION: OnceLock<Option<libc::sigaction>> = OnceLock::new();

thread_local! {
    /// The map that this thread is storing to.
    static STORING_TO: Cell<*const FileMap> = const { Cell::new(ptr::null()) };
    /// As of its first write, since asking takes a system call.
    static BLOCKS_SIGBUS: OnceCell<bool> = const { OnceCell::new() };
}

pub(super) struct FileMap {
    map: MmapRaw,
    is_detached: AtomicBool,
}

impl FileMap {
    /// `None` if the kernel refuses any part of this.
    pub fn new(file: &std::fs::File, len: usize) -> Option<Self> {
        EARLIER_ACTION.get_or_init(install_handler).as_ref()?;
        let map = MmapOptions::new().len(len).map_raw(file).ok()?;
        map.advise(Advice::DontFork).ok()?;
        // Reading ahead would make large folios, each of which is written back whole.
        let _ = map.advise(Advice::Random);
        Some(Self { map, is_detached: AtomicBool::new(false) })
    }

    /// Says whether the bytes are in the file.
    #[inline]
    pub fn write(&self, offset: usize, pieces: [&[u8]; 2]) -> bool {
        // A fault kills a thread that blocks the signal.
        let was_blocked_at_first = BLOCKS_SIGBUS.with(|blocks| *blocks.get_or_init(|| mask_sigbus(None)));
        let is_blocked = was_blocked_at_first && mask_sigbus(Some(libc::SIG_UNBLOCK));
        self.store(offset, pieces);
        if is_blocked {
            mask_sigbus(Some(libc::SIG_BLOCK));
        }
        // Replacing the map interrupts every CPU that could store to it, so a store that missed the file finds this set.
        !self.is_detached.load(SeqCst)
    }

    #[inline]
    fn store(&self, offset: usize, [first, second]: [&[u8]; 2]) {
        assert!(offset.saturating_add(first.len() + second.len()) <= self.map.len());
        STORING_TO.set(self);
        compiler_fence(SeqCst);
        // SAFETY: the bytes are within the map. This process makes no reference to them, and never reads them.
        unsafe {
            let start = self.map.as_mut_ptr().add(offset);
            ptr::copy_nonoverlapping(first.as_ptr(), start, first.len());
            ptr::copy_nonoverlapping(second.as_ptr(), start.add(first.len()), second.len());
        }
        compiler_fence(SeqCst);
        STORING_TO.set(ptr::null());
    }

    /// Says whether the address is in the map, and a store to it would now succeed. It runs in the handler.
    fn detach_at(&self, address: *mut c_void) -> bool {
        let (start, len) = (self.map.as_mut_ptr().cast::<c_void>(), self.map.len());
        if !(start.addr()..start.addr() + len).contains(&address.addr()) {
            return false;
        }
        self.is_detached.store(true, SeqCst);
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: this replaces exactly the map, whose contents nothing reads.
        unsafe { mm::mmap_anonymous(start, len, ProtFlags::READ | ProtFlags::WRITE, flags) }.is_ok()
    }
}

/// Blocks or unblocks the signal for this thread, or does neither. Says whether it was blocked.
#[cold]
fn mask_sigbus(change: Option<c_int>) -> bool {
    // SAFETY: zeros are a valid, empty set, and the pointers are to sets that outlive the calls.
    unsafe {
        let [mut changed, mut before]: [libc::sigset_t; 2] = mem::zeroed();
        if change.is_some() {
            libc::sigaddset(&mut changed, libc::SIGBUS);
        }
        libc::pthread_sigmask(change.unwrap_or(libc::SIG_BLOCK), &changed, &mut before);
        libc::sigismember(&before, libc::SIGBUS) == 1
    }
}

fn install_handler() -> Option<libc::sigaction> {
    // SAFETY: zeros are a valid action, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let [mut action, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
        action.sa_sigaction = on_sigbus as *const () as usize;
        // Rust reports a stack overflow from the alternate stack, and Go requires it of every handler.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        (libc::sigaction(libc::SIGBUS, &action, &mut earlier) == 0).then_some(earlier)
    }
}

extern "C" fn on_sigbus(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel has filled in `info`. A map is borrowed for as long as it is in the thread-local.
    let (is_fault, address, map) =
        unsafe { ((*info).si_code > 0, (*info).si_addr(), STORING_TO.get().as_ref()) };
    if is_fault && map.is_some_and(|map| map.detach_at(address)) {
        return;
    }
    // Another thread is about to store it. A fault comes again when this returns.
    let Some(Some(earlier)) = EARLIER_ACTION.get() else { return };
    match earlier.sa_sigaction {
        libc::SIG_IGN if !is_fault => {}
        // SAFETY: both calls are safe in a handler. The signal ends the process once this returns.
        libc::SIG_DFL | libc::SIG_IGN => unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        },
        // SAFETY: the flag says which signature the program's handler has.
        handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => unsafe {
            mem::transmute::<usize, extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void)>(handler)(
                signal, info, context,
            )
        },
        // SAFETY: as above.
        handler => unsafe { mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal) },
    }
}
