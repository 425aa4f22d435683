//! What a codec reads from.

/// A result whose error is only the cause. The key's writer and reader add the part and the value.
pub type Outcome<T> = std::result::Result<T, &'static str>;

/// The bytes from a part's start to the key's end, read as if the part were ascending.
pub struct Source<'a> {
    rest: &'a [u8],
    mask: u8,
}

const TRUNCATED: &str = "the key ends too soon";

impl<'a> Source<'a> {
    pub(super) fn new(rest: &'a [u8], is_descending: bool) -> Self {
        Self { rest, mask: if is_descending { 0xff } else { 0 } }
    }

    pub(super) fn remaining(&self) -> usize {
        self.rest.len()
    }

    pub(super) fn peek(&self, index: usize) -> Outcome<u8> {
        self.rest.get(index).map(|byte| byte ^ self.mask).ok_or(TRUNCATED)
    }

    /// Consumes `len` bytes at once, whether or not the iterator is used.
    pub(super) fn take(&mut self, len: usize) -> Outcome<impl Iterator<Item = u8> + use<'a>> {
        let mask = self.mask;
        Ok(self.rest.split_off(..len).ok_or(TRUNCATED)?.iter().map(move |byte| byte ^ mask))
    }

    pub(super) fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk::<N>().ok_or(TRUNCATED)?;
        self.rest = rest;
        Ok(bytes.map(|byte| byte ^ self.mask))
    }
}
