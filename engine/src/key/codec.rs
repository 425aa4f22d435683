//! The bytes of each part type, in ascending order.

use uuid::Uuid;

use super::source::{Outcome, Source};
use super::types::{
    Blob, FixedLong, FixedLongLe, SizedBlob, Str, TerminatedBlob, TerminatedString, TimeUuid, VarLong,
    VarSignedLong, VarString,
};
use super::value::Value;
use super::varint;
use crate::base::{TERMINATOR, escaped};

/// One encoding. `read` accepts exactly the bytes that `write` can produce.
pub trait Codec {
    type Held: Value;

    fn write(value: &<Self::Held as Value>::View, out: &mut Vec<u8>) -> Outcome<()>;
    fn read(source: &mut Source<'_>) -> Outcome<Self::Held>;

    /// Steps over a part without allocating, so a codec whose `read` allocates overrides this.
    fn skip(source: &mut Source<'_>) -> Outcome<()> {
        Self::read(source).map(drop)
    }
}

impl Codec for FixedLong {
    type Held = i64;

    fn write(value: &i64, out: &mut Vec<u8>) -> Outcome<()> {
        out.extend((value ^ i64::MIN).to_be_bytes());
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<i64> {
        Ok(i64::from_be_bytes(source.array()?) ^ i64::MIN)
    }
}

impl Codec for FixedLongLe {
    type Held = i64;

    fn write(value: &i64, out: &mut Vec<u8>) -> Outcome<()> {
        out.extend(value.to_le_bytes());
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<i64> {
        source.array().map(i64::from_le_bytes)
    }
}

impl Codec for VarLong {
    type Held = i64;

    fn write(value: &i64, out: &mut Vec<u8>) -> Outcome<()> {
        let value = u64::try_from(*value).map_err(|_| "it is negative, which needs var-signed-long")?;
        varint::write_unsigned(value, out);
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<i64> {
        varint::read_unsigned(source)
    }
}

impl Codec for VarSignedLong {
    type Held = i64;

    fn write(value: &i64, out: &mut Vec<u8>) -> Outcome<()> {
        varint::write_signed(*value, out);
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<i64> {
        varint::read_signed(source)
    }
}

impl Codec for SizedBlob {
    type Held = Vec<u8>;

    fn write(value: &[u8], out: &mut Vec<u8>) -> Outcome<()> {
        varint::write_unsigned(value.len() as u64, out);
        Blob::write(value, out)
    }

    fn read(source: &mut Source<'_>) -> Outcome<Vec<u8>> {
        take_sized(source).map(Iterator::collect)
    }

    fn skip(source: &mut Source<'_>) -> Outcome<()> {
        take_sized(source).map(drop)
    }
}

fn take_sized<'a>(source: &mut Source<'a>) -> Outcome<impl Iterator<Item = u8> + use<'a>> {
    let len = varint::read_unsigned(source)?;
    source.take(usize::try_from(len).unwrap_or(usize::MAX))
}

impl Codec for TerminatedBlob {
    type Held = Vec<u8>;

    fn write(value: &[u8], out: &mut Vec<u8>) -> Outcome<()> {
        out.extend(escaped(value).chain(TERMINATOR));
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<Vec<u8>> {
        std::iter::from_fn(|| unescape(source).transpose()).collect()
    }

    fn skip(source: &mut Source<'_>) -> Outcome<()> {
        std::iter::from_fn(|| unescape(source).transpose()).try_for_each(|byte| byte.map(drop))
    }
}

/// The next byte, or `None` at the terminator.
fn unescape(source: &mut Source<'_>) -> Outcome<Option<u8>> {
    match source.array()? {
        [0] => match source.array()? {
            [0xff] => Ok(Some(0)),
            [byte] if [0, byte] == TERMINATOR => Ok(None),
            _ => Err("a zero byte is followed by neither ff nor 01"),
        },
        [byte] => Ok(Some(byte)),
    }
}

impl Codec for Blob {
    type Held = Vec<u8>;

    fn write(value: &[u8], out: &mut Vec<u8>) -> Outcome<()> {
        out.extend_from_slice(value);
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<Vec<u8>> {
        source.take(source.remaining()).map(Iterator::collect)
    }

    fn skip(source: &mut Source<'_>) -> Outcome<()> {
        source.take(source.remaining()).map(drop)
    }
}

/// Text is its UTF-8, framed like the given kind of blob.
macro_rules! text_codec {
    ($text:ty as $blob:ty) => {
        impl Codec for $text {
            type Held = String;

            fn write(value: &str, out: &mut Vec<u8>) -> Outcome<()> {
                <$blob>::write(value.as_bytes(), out)
            }

            fn read(source: &mut Source<'_>) -> Outcome<String> {
                String::from_utf8(<$blob>::read(source)?).map_err(|_| "the text is not UTF-8")
            }

            fn skip(source: &mut Source<'_>) -> Outcome<()> {
                <$blob>::skip(source)
            }
        }
    };
}

text_codec!(VarString as SizedBlob);
text_codec!(Str as Blob);
text_codec!(TerminatedString as TerminatedBlob);

impl Codec for Uuid {
    type Held = Self;

    fn write(value: &Self, out: &mut Vec<u8>) -> Outcome<()> {
        out.extend(value.as_bytes());
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<Self> {
        source.array().map(Self::from_bytes)
    }
}

/// Cassandra breaks ties in time by the last eight bytes taken as signed.
const SIGN_BITS: u64 = 0x8080_8080_8080_8080;

/// ```text
/// UUID   time low (4) | time middle (2) | version, time high (2) | clock and node (8)
/// key    version, time high (2) | time middle (2) | time low (4) | clock and node ^ SIGN_BITS (8)
/// ```
impl Codec for TimeUuid {
    type Held = Uuid;

    fn write(value: &Uuid, out: &mut Vec<u8>) -> Outcome<()> {
        let (low, middle, high, tail) = require_version_1(value)?.as_fields();
        out.extend(high.to_be_bytes());
        out.extend(middle.to_be_bytes());
        out.extend(low.to_be_bytes());
        out.extend((u64::from_be_bytes(*tail) ^ SIGN_BITS).to_be_bytes());
        Ok(())
    }

    fn read(source: &mut Source<'_>) -> Outcome<Uuid> {
        let high = u16::from_be_bytes(source.array()?);
        let middle = u16::from_be_bytes(source.array()?);
        let low = u32::from_be_bytes(source.array()?);
        let tail = u64::from_be_bytes(source.array()?) ^ SIGN_BITS;
        require_version_1(&Uuid::from_fields(low, middle, high, &tail.to_be_bytes())).copied()
    }
}

fn require_version_1(uuid: &Uuid) -> Outcome<&Uuid> {
    if uuid.get_version_num() == 1 { Ok(uuid) } else { Err("the UUID is not version 1") }
}
