use std::pin::Pin;

/// Boxes the future of a rare path. `Box::pin` would build it in the caller's frame, whose pages the usual path
/// must then probe: with a thousand threads, each is a cache miss.
#[inline(never)]
pub(crate) fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::pin(make())
}
