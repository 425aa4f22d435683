//! Whether two values are the same, as far as their `Serialize` shows.
//!
//! Their encodings cannot say. MessagePack and CBOR write the `u32` 1 and the `u64` 1 alike, though they may be
//! different variants of an untagged enum. They also write a tuple, whose order matters, like a hash set, whose
//! order does not. So this compares traces of the calls that `Serialize` makes. A trace is never stored or read.

use serde::{
    de::value::Error,
    ser::{self, Serialize, Serializer},
};
use std::hash::{BuildHasher, RandomState};

/// Holds the traces of most records without growing.
const USUAL_TRACE: usize = 256;

type Result<T = ()> = std::result::Result<T, Error>;

/// Maps and sequences may list their items in any order, since equal hash maps and sets do, and serde does not tell
/// a set from a `Vec`. Each field, key and place in a tuple must have the same value.
pub fn are_same<T: Serialize>(a: &T, b: &T) -> Result<bool> {
    if trace(a, None)? == trace(b, None)? {
        return Ok(true);
    }
    let hasher = RandomState::new();
    Ok(trace(a, Some(&hasher))? == trace(b, Some(&hasher))?)
}

fn trace(value: &impl Serialize, hasher: Option<&RandomState>) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(USUAL_TRACE);
    value.serialize(Tracer { bytes: &mut bytes, hasher })?;
    Ok(bytes)
}

/// Begins each part of a trace.
#[rustfmt::skip]
enum Call {
    U8, U16, U32, U64, U128, I8, I16, I32, I64, I128, F32, F64, Bool, Char, Str, Bytes,
    Unit, None, Some, Variant, Tuple, Seq, Map, End,
}

struct Tracer<'a> {
    bytes: &'a mut Vec<u8>,
    /// With this, the items of a map or sequence are replaced by the sum of their hashes, which has no order.
    hasher: Option<&'a RandomState>,
}

impl<'a> Tracer<'a> {
    #[inline]
    fn note(&mut self, call: Call, argument: &[u8]) -> Result {
        self.bytes.push(call as u8);
        self.bytes.extend_from_slice(argument);
        Ok(())
    }

    #[inline]
    fn note_sized(&mut self, call: Call, argument: &[u8]) -> Result {
        self.note(call, &argument.len().to_le_bytes())?;
        self.bytes.extend_from_slice(argument);
        Ok(())
    }

    #[inline]
    fn variant(mut self, name: &str) -> Result<Self> {
        self.note_sized(Call::Variant, name.as_bytes())?;
        Ok(self)
    }

    #[inline]
    fn collection(mut self, call: Call) -> Result<Collection<'a>> {
        let has_order = matches!(call, Call::Tuple);
        self.note(call, &[])?;
        Ok(Collection { start: self.bytes.len(), tracer: self, has_order, sum: 0 })
    }
}

/// Defines methods of `Serializer` from their names, arguments and bodies.
macro_rules! methods {
    ($output:ty; $($method:ident($tracer:pat $(, $name:tt: $type:ty)*) => $body:expr,)*) => {$(
        #[inline]
        fn $method(self $(, $name: $type)*) -> Result<$output> {
            let $tracer = self;
            $body
        }
    )*};
}

impl<'a> Serializer for Tracer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeTuple = Collection<'a>;
    type SerializeTupleStruct = Collection<'a>;
    type SerializeTupleVariant = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeStruct = Collection<'a>;
    type SerializeStructVariant = Collection<'a>;

    methods! { ();
        serialize_u8(mut tracer, value: u8) => tracer.note(Call::U8, &value.to_le_bytes()),
        serialize_u16(mut tracer, value: u16) => tracer.note(Call::U16, &value.to_le_bytes()),
        serialize_u32(mut tracer, value: u32) => tracer.note(Call::U32, &value.to_le_bytes()),
        serialize_u64(mut tracer, value: u64) => tracer.note(Call::U64, &value.to_le_bytes()),
        serialize_u128(mut tracer, value: u128) => tracer.note(Call::U128, &value.to_le_bytes()),
        serialize_i8(mut tracer, value: i8) => tracer.note(Call::I8, &value.to_le_bytes()),
        serialize_i16(mut tracer, value: i16) => tracer.note(Call::I16, &value.to_le_bytes()),
        serialize_i32(mut tracer, value: i32) => tracer.note(Call::I32, &value.to_le_bytes()),
        serialize_i64(mut tracer, value: i64) => tracer.note(Call::I64, &value.to_le_bytes()),
        serialize_i128(mut tracer, value: i128) => tracer.note(Call::I128, &value.to_le_bytes()),
        serialize_f32(mut tracer, value: f32) => tracer.note(Call::F32, &value.to_le_bytes()),
        serialize_f64(mut tracer, value: f64) => tracer.note(Call::F64, &value.to_le_bytes()),
        serialize_bool(mut tracer, value: bool) => tracer.note(Call::Bool, &[u8::from(value)]),
        serialize_char(mut tracer, value: char) => tracer.note(Call::Char, &u32::from(value).to_le_bytes()),
        serialize_str(mut tracer, value: &str) => tracer.note_sized(Call::Str, value.as_bytes()),
        serialize_bytes(mut tracer, value: &[u8]) => tracer.note_sized(Call::Bytes, value),
        serialize_none(mut tracer) => tracer.note(Call::None, &[]),
        serialize_unit(mut tracer) => tracer.note(Call::Unit, &[]),
        serialize_unit_struct(tracer, _: &str) => tracer.serialize_unit(),
        serialize_unit_variant(tracer, _: &str, _: u32, name: &str) => tracer.variant(name)?.serialize_unit(),
    }

    methods! { Collection<'a>;
        serialize_seq(tracer, _: Option<usize>) => tracer.collection(Call::Seq),
        serialize_map(tracer, _: Option<usize>) => tracer.collection(Call::Map),
        serialize_tuple(tracer, _: usize) => tracer.collection(Call::Tuple),
        serialize_tuple_struct(tracer, _: &str, _: usize) => tracer.collection(Call::Tuple),
        serialize_struct(tracer, _: &str, _: usize) => tracer.collection(Call::Map),
        serialize_tuple_variant(tracer, _: &str, _: u32, name: &str, _: usize) =>
            tracer.variant(name)?.collection(Call::Tuple),
        serialize_struct_variant(tracer, _: &str, _: u32, name: &str, _: usize) =>
            tracer.variant(name)?.collection(Call::Map),
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result {
        self.note(Call::Some, &[])?;
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, name: &str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.variant(name)?)
    }
}

struct Collection<'a> {
    tracer: Tracer<'a>,
    /// Where its items begin in the trace.
    start: usize,
    has_order: bool,
    sum: u64,
}

impl Collection<'_> {
    /// Traces the first half of an item.
    #[inline]
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        key.serialize(Tracer { bytes: self.tracer.bytes, hasher: self.tracer.hasher })
    }

    /// Traces an element, or the value that completes an entry.
    #[inline]
    fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let Tracer { bytes, hasher } = &mut self.tracer;
        value.serialize(Tracer { bytes, hasher: *hasher })?;
        if let Some(hasher) = hasher
            && !self.has_order
        {
            self.sum = self.sum.wrapping_add(hasher.hash_one(&bytes[self.start..]));
            bytes.truncate(self.start);
        }
        Ok(())
    }
}

macro_rules! collections {
    ($($kind:ident { $($method:ident($($name:ident)?) => $add:ident),+ },)*) => {$(
        impl ser::$kind for Collection<'_> {
            type Ok = ();
            type Error = Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result {
                $(self.key($name)?;)?
                self.$add(value)
            })+

            #[inline]
            fn end(mut self) -> Result {
                self.tracer.note(Call::End, &self.sum.to_le_bytes())
            }
        }
    )*};
}

collections! {
    SerializeSeq { serialize_element() => value },
    SerializeTuple { serialize_element() => value },
    SerializeTupleStruct { serialize_field() => value },
    SerializeTupleVariant { serialize_field() => value },
    SerializeMap { serialize_key() => key, serialize_value() => value },
    SerializeStruct { serialize_field(name) => value },
    SerializeStructVariant { serialize_field(name) => value },
}
