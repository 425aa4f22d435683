//! Serializing, which refuses what it can tell that serde would not read back.

use super::model::{Depth, MAGIC, Result, SOME};
use minicbor::{Decoder, Encode, Encoder, data::Type};
use serde::{
    de::value::Error,
    ser::{self, Error as _, Serialize, Serializer},
};
use std::{any::type_name, ops::Range};

/// Spares a typical value from growing its buffer several times.
const FIRST_CAPACITY: usize = 128;

/// What to do with a 128-bit integer in a tagged or flattened type. Serde can read one that is beside a flattened
/// field and not one that is inside it, and they are written by the same calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubts {
    Refuse,
    /// For a caller that will try to read the value.
    Allow,
}

pub fn to_vec<V: Serialize>(value: &V, doubts: Doubts) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(FIRST_CAPACITY);
    bytes.extend_from_slice(MAGIC);
    value.serialize(Writer { bytes: &mut bytes, depth: Depth::default(), is_buffered: false, doubts })?;
    Ok(bytes)
}

/// Writes one item.
struct Writer<'a> {
    bytes: &'a mut Vec<u8>,
    depth: Depth,
    /// Whether it is inside a tagged enum or a struct with flattened fields, which serde reads through a buffer.
    is_buffered: bool,
    doubts: Doubts,
}

impl<'a> Writer<'a> {
    #[inline]
    fn reborrow(&mut self) -> Writer<'_> {
        Writer { bytes: self.bytes, ..*self }
    }

    #[inline]
    fn items(&mut self) -> Encoder<&mut Vec<u8>> {
        Encoder::new(self.bytes)
    }

    #[inline]
    fn item(&mut self, item: impl Encode<()>) -> Result<()> {
        written(self.items().encode(item))
    }

    fn check_128_bits(&self) -> Result<()> {
        if self.is_buffered && self.doubts == Doubts::Refuse {
            return Err(Error::custom("serde cannot read a 128-bit integer in a tagged or flattened type"));
        }
        Ok(())
    }

    /// Begins a map from the variant's name to its contents.
    #[inline]
    fn variant(mut self, name: &str) -> Result<Self> {
        written(self.items().map(1))?;
        self.item(name)?;
        Ok(Self { depth: self.depth.deeper()?, ..self })
    }

    #[inline]
    fn collection(self, len: Option<usize>) -> Result<Collection<'a>> {
        let writer = Self { depth: self.depth.deeper()?, ..self };
        Ok(Collection { writer, len, count: 0, merged_keys: None })
    }
}

#[inline]
fn written<T>(outcome: std::result::Result<T, impl std::fmt::Display>) -> Result<()> {
    outcome.map(drop).map_err(Error::custom)
}

macro_rules! items {
    ($($method:ident($type:ty),)*) => {$(
        #[inline]
        fn $method(mut self, value: $type) -> Result<()> {
            self.item(value)
        }
    )*};
}

impl<'a> Serializer for Writer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeTuple = Collection<'a>;
    type SerializeTupleStruct = Collection<'a>;
    type SerializeTupleVariant = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeStruct = Collection<'a>;
    type SerializeStructVariant = Collection<'a>;

    items! {
        serialize_bool(bool), serialize_str(&str), serialize_f32(f32), serialize_f64(f64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
    }

    fn serialize_u128(mut self, value: u128) -> Result<()> {
        self.check_128_bits()?;
        written(self.items().u128(value))
    }

    fn serialize_i128(mut self, value: i128) -> Result<()> {
        self.check_128_bits()?;
        written(self.items().i128(value))
    }

    fn serialize_char(self, value: char) -> Result<()> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_bytes(mut self, value: &[u8]) -> Result<()> {
        written(self.items().bytes(value))
    }

    fn serialize_unit(mut self) -> Result<()> {
        written(self.items().null())
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<()> {
        let start = self.bytes.len();
        self.depth = self.depth.deeper()?;
        value.serialize(self.reborrow())?;

        let mut inner = Decoder::new(&self.bytes[start..]);
        let needs_tag = match inner.datatype() {
            Ok(Type::Null) => true,
            Ok(Type::Tag) => inner.tag().is_ok_and(|tag| tag == SOME),
            _ => false,
        };
        if needs_tag {
            let inner = self.bytes.split_off(start);
            written(self.items().tag(SOME))?;
            self.bytes.extend(inner);
        }
        Ok(())
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_seq(mut self, len: Option<usize>) -> Result<Collection<'a>> {
        match len {
            Some(len) => written(self.items().array(len as u64))?,
            None => written(self.items().begin_array())?,
        }
        self.collection(len)
    }

    fn serialize_tuple(self, len: usize) -> Result<Collection<'a>> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Collection<'a>> {
        self.serialize_seq(Some(len))
    }

    #[inline]
    fn serialize_map(mut self, len: Option<usize>) -> Result<Collection<'a>> {
        if let Some(len) = len {
            written(self.items().map(len as u64))?;
            return self.collection(Some(len));
        }
        // This is how serde writes a struct with flattened fields.
        written(self.items().begin_map())?;
        let mut map = self.collection(None)?;
        map.mark_merged();
        Ok(map)
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Collection<'a>> {
        self.serialize_map(Some(len))
    }

    fn serialize_unit_variant(self, _: &str, _: u32, name: &str) -> Result<()> {
        self.serialize_str(name)
    }

    fn serialize_newtype_variant<T>(self, _: &str, _: u32, name: &str, value: &T) -> Result<()>
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.variant(name)?)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, name: &str, len: usize) -> Result<Collection<'a>> {
        self.variant(name)?.serialize_seq(Some(len))
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, len: usize) -> Result<Collection<'a>> {
        self.variant(name)?.serialize_map(Some(len))
    }
}

/// Writes the elements of an array or the entries of a map.
struct Collection<'a> {
    writer: Writer<'a>,
    len: Option<usize>,
    count: usize,
    /// Where each key is, in a map that serde merges from several sources: a tag and a variant, or flattened fields.
    merged_keys: Option<Vec<Range<usize>>>,
}

impl Collection<'_> {
    fn mark_merged(&mut self) {
        self.writer.is_buffered = true;
        self.merged_keys.get_or_insert_default();
    }

    #[inline]
    fn element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.count += 1;
        value.serialize(self.writer.reborrow())
    }

    #[inline]
    fn key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        let start = self.writer.bytes.len();
        self.element(key)?;
        if let Some(keys) = &mut self.merged_keys {
            keys.push(start..self.writer.bytes.len());
        }
        Ok(())
    }

    #[inline]
    fn entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(&mut self, key: &K, value: &V) -> Result<()> {
        // Serde writes an enum's tag first, as a bare `str`, which a struct's own first field cannot be.
        if self.count == 0 && type_name::<V>() == type_name::<str>() {
            self.mark_merged();
        }
        self.key(key)?;
        value.serialize(self.writer.reborrow())
    }

    #[inline]
    fn finish(mut self) -> Result<()> {
        if let Some(keys) = &mut self.merged_keys {
            check_distinct(self.writer.bytes, keys)?;
        }
        match self.len {
            None => written(self.writer.items().end()),
            Some(len) if len == self.count => Ok(()),
            Some(len) => Err(Error::custom(format_args!("it announces {len} items and has {}", self.count))),
        }
    }
}

fn check_distinct(bytes: &[u8], keys: &mut [Range<usize>]) -> Result<()> {
    let spelling = |key: &Range<usize>| &bytes[key.clone()];
    keys.sort_unstable_by_key(spelling);
    let Some(pair) = keys.windows(2).find(|pair| spelling(&pair[0]) == spelling(&pair[1])) else {
        return Ok(());
    };
    Err(match Decoder::new(spelling(&pair[0])).str() {
        Ok(name) => Error::custom(format_args!("it has two fields named `{name}`")),
        Err(_) => Error::custom("it has the same key twice"),
    })
}

/// Serde has a trait for each kind of collection, and they differ in little but their names.
macro_rules! collections {
    ($($kind:ident::$method:ident($($key:ident)?) => $add:ident,)*) => {$(
        impl ser::$kind for Collection<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<()> {
                self.$add($($key,)? value)
            }

            #[inline]
            fn end(self) -> Result<()> {
                self.finish()
            }
        }
    )*};
}

collections! {
    SerializeSeq::serialize_element() => element,
    SerializeTuple::serialize_element() => element,
    SerializeTupleStruct::serialize_field() => element,
    SerializeTupleVariant::serialize_field() => element,
    SerializeStruct::serialize_field(name) => entry,
    SerializeStructVariant::serialize_field(name) => entry,
}

impl ser::SerializeMap for Collection<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<()> {
        self.key(key)
    }

    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<()> {
        value.serialize(self.writer.reborrow())
    }

    fn serialize_entry<K: Serialize + ?Sized, V: Serialize + ?Sized>(
        &mut self,
        key: &K,
        value: &V,
    ) -> Result<()> {
        self.entry(key, value)
    }

    fn end(self) -> Result<()> {
        self.finish()
    }
}
