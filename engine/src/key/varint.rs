//! Integers of variable width whose bytes sort like their values.
//!
//! The width `n` comes first, in unary, so a wider number sorts later. It is the least that fits.
//!
//! ```text
//! unsigned         n-1 one bits | 0 | value in 7n bits        128 = 10|000000 10000000
//! signed, v >= 0   n one bits   | 0 | value in 7n-1 bits        1 = 10|000001
//! signed, v < 0    the bytes of -v-1, inverted                 -2 = 01|111110
//! ```

use super::source::{Outcome, Source};

/// How many bits go to the sign, which reads as one more leading one.
#[derive(Clone, Copy)]
enum SignBits {
    Unsigned = 0,
    Signed = 1,
}

pub(super) fn write_unsigned(value: u64, out: &mut Vec<u8>) {
    write(value, SignBits::Unsigned, 0, out);
}

pub(super) fn write_signed(value: i64, out: &mut Vec<u8>) {
    let (magnitude, mask) = if value < 0 { (!value, 0xff) } else { (value, 0) };
    write(magnitude.cast_unsigned(), SignBits::Signed, mask, out);
}

pub(super) fn read_unsigned(source: &mut Source<'_>) -> Outcome<i64> {
    read(source, SignBits::Unsigned, 0)
}

pub(super) fn read_signed(source: &mut Source<'_>) -> Outcome<i64> {
    if source.peek(0)? < 0x80 {
        read(source, SignBits::Signed, 0xff).map(|magnitude| !magnitude)
    } else {
        read(source, SignBits::Signed, 0)
    }
}

fn least_width(magnitude: u64, sign: SignBits) -> u32 {
    (u64::BITS - magnitude.leading_zeros() + sign as u32).div_ceil(7).max(1)
}

fn write(magnitude: u64, sign: SignBits, mask: u8, out: &mut Vec<u8>) {
    let width = least_width(magnitude, sign);
    let ones = width - 1 + sign as u32;
    let header: u128 = ((1 << ones) - 1) << (8 * width - ones);
    let bytes = (header | u128::from(magnitude)).to_be_bytes();
    out.extend(bytes[bytes.len() - width as usize..].iter().map(|byte| byte ^ mask));
}

fn read(source: &mut Source<'_>, sign: SignBits, mask: u8) -> Outcome<i64> {
    const TOO_LARGE: &str = "the number does not fit a signed 64-bit integer";
    let mut ones = (source.peek(0)? ^ mask).leading_ones();
    if ones == 8 {
        ones += (source.peek(1)? ^ mask).leading_ones();
    }
    let width = ones + 1 - sign as u32;
    if width > least_width(i64::MAX.cast_unsigned(), sign) {
        return Err(TOO_LARGE);
    }
    let bits = source.take(width as usize)?.fold(0_u128, |bits, byte| bits << 8 | u128::from(byte ^ mask));
    let magnitude = i64::try_from(bits & ((1 << (8 * width - ones)) - 1)).map_err(|_| TOO_LARGE)?;
    // A second spelling of a number would be a second row for one key.
    if width != least_width(magnitude.cast_unsigned(), sign) {
        return Err("the number is not in its shortest form");
    }
    Ok(magnitude)
}
