//! Deserializing, which fails where a type would take only part of what is stored, or guess at its meaning.

use super::model::{Depth, MAGIC, Result, SOME};
use minicbor::{
    Decoder,
    data::{IanaTag, Type},
    decode,
};
use serde::{
    de::{
        DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, MapAccess, SeqAccess,
        VariantAccess, Visitor,
        value::{BorrowedStrDeserializer, Error},
    },
    forward_to_deserialize_any,
};

/// The "break" that ends an array or map of unannounced length is one byte.
const BREAK_LEN: usize = 1;

/// This type asks to be read as a newtype, but writes and accepts only a struct.
const JSON_RAW_VALUE: &str = "$serde_json::private::RawValue";

pub fn from_slice<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    let item = bytes.strip_prefix(MAGIC).ok_or_else(|| Error::custom("it is not self-described CBOR"))?;
    let mut reader = Reader { items: Decoder::new(item), depth: Depth::default() };
    let value = V::deserialize(&mut reader)?;
    match item.len() - reader.items.position() {
        0 => Ok(value),
        left => Err(Error::custom(format_args!("{left} of its {} bytes are left over", bytes.len()))),
    }
}

struct Reader<'de> {
    items: Decoder<'de>,
    depth: Depth,
}

impl<'de> Reader<'de> {
    #[inline]
    fn take<T>(
        &mut self,
        item: impl FnOnce(&mut Decoder<'de>) -> std::result::Result<T, decode::Error>,
    ) -> Result<T> {
        item(&mut self.items).map_err(Error::custom)
    }

    #[inline]
    fn peek(&self) -> Result<Type> {
        self.items.datatype().map_err(Error::custom)
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.depth;
        self.depth = outer.deeper()?;
        let value = read(self);
        self.depth = outer;
        value
    }

    /// Reads an array or map whose header has been taken, and checks that the type wanted all of it.
    #[inline]
    fn collection<T>(
        &mut self,
        len: Option<u64>,
        shape: Option<Struct>,
        visit: impl FnOnce(&mut Collection<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
        self.nested(|reader| {
            let mut collection = Collection { reader, len, count: 0, shape };
            let value = visit(&mut collection)?;
            if collection.advance()? {
                return Err(Error::custom("it has more items than the type takes"));
            }
            Ok(value)
        })
    }

    fn tagged<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let tag = self.items.probe().tag().map_err(Error::custom)?;
        if tag == SOME {
            self.deserialize_option(visitor)
        } else if tag == IanaTag::PosBignum.tag() {
            visitor.visit_u128(self.take(Decoder::u128)?)
        } else if tag == IanaTag::NegBignum.tag() {
            visitor.visit_i128(self.take(Decoder::i128)?)
        } else {
            Err(Error::custom(format_args!("it has the unknown CBOR tag {tag}")))
        }
    }

    /// Any number that an `f64` holds exactly. Serde's own conversions would round the others.
    fn exact_f64(&mut self) -> Result<f64> {
        if matches!(self.peek()?, Type::F32 | Type::F64) {
            return self.take(Decoder::f64);
        }
        let whole = i128::from(self.take(Decoder::int)?);
        let float = whole as f64;
        if float as i128 == whole { Ok(float) } else { Err(inexact(whole)) }
    }
}

fn inexact(number: impl std::fmt::Display) -> Error {
    Error::custom(format_args!("the number {number} would be rounded"))
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    forward_to_deserialize_any! {
        bool u16 u32 u64 u128 i8 i16 i32 i64 i128 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            Type::U8 | Type::U16 | Type::U32 | Type::U64 => visitor.visit_u64(self.take(Decoder::u64)?),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => visitor.visit_i64(self.take(Decoder::i64)?),
            Type::Int => visitor.visit_i128(self.take(Decoder::i128)?),
            Type::F32 => visitor.visit_f32(self.take(Decoder::f32)?),
            Type::F64 => visitor.visit_f64(self.take(Decoder::f64)?),
            Type::Bool => visitor.visit_bool(self.take(Decoder::bool)?),
            Type::String => visitor.visit_borrowed_str(self.take(Decoder::str)?),
            Type::Bytes => visitor.visit_borrowed_bytes(self.take(Decoder::bytes)?),
            Type::Null => self.take(Decoder::null).and_then(|()| visitor.visit_unit()),
            Type::Array | Type::ArrayIndef => {
                let len = self.take(Decoder::array)?;
                self.collection(len, None, |elements| visitor.visit_seq(elements))
            }
            Type::Map | Type::MapIndef => {
                let len = self.take(Decoder::map)?;
                self.collection(len, None, |entries| visitor.visit_map(entries))
            }
            Type::Tag => self.tagged(visitor),
            other => Err(Error::custom(format_args!("it has an unexpected CBOR {other}"))),
        }
    }

    /// A `Vec<u8>` comes here for every byte, so this does not look at the item's type first.
    #[inline]
    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u8(self.take(Decoder::u8)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.exact_f64()?)
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek()? == Type::F32 {
            return visitor.visit_f32(self.take(Decoder::f32)?);
        }
        let wide = self.exact_f64()?;
        let narrow = wide as f32;
        if f64::from(narrow) == wide || wide.is_nan() {
            visitor.visit_f32(narrow)
        } else {
            Err(inexact(wide))
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.peek()? {
            Type::Null => return self.take(Decoder::null).and_then(|()| visitor.visit_none()),
            Type::Tag if self.items.probe().tag().is_ok_and(|tag| tag == SOME) => {
                self.take(Decoder::tag)?;
            }
            _ => {}
        }
        self.nested(|reader| visitor.visit_some(reader))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value> {
        if name == JSON_RAW_VALUE {
            self.deserialize_any(visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    /// Only a map will do. Serde would also take an array, whose elements have no names to check.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let len = self.take(Decoder::map)?;
        self.collection(len, Some(Struct { name, fields }), |entries| visitor.visit_map(entries))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if self.peek()? == Type::String {
            return visitor.visit_enum(BorrowedStrDeserializer::new(self.take(Decoder::str)?));
        }
        if self.items.map().ok() != Some(Some(1)) {
            return Err(Error::custom("it is not a variant of an enum"));
        }
        self.nested(|reader| visitor.visit_enum(reader))
    }
}

impl<'de> EnumAccess<'de> for &mut Reader<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = BorrowedStrDeserializer::<Error>::new(self.take(Decoder::str)?);
        Ok((seed.deserialize(name)?, self))
    }
}

impl<'de> VariantAccess<'de> for &mut Reader<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Err(Error::custom("it has a variant with contents, where the type's has none"))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_struct("the variant", fields, visitor)
    }
}

#[derive(Clone, Copy)]
struct Struct {
    name: &'static str,
    /// With their aliases.
    fields: &'static [&'static str],
}

/// Reads the elements of an array or the entries of a map.
struct Collection<'a, 'de> {
    reader: &'a mut Reader<'de>,
    /// `None` until the end is met, if it was not announced.
    len: Option<u64>,
    count: u64,
    /// What a map is read as, if not as a map.
    shape: Option<Struct>,
}

impl<'de> Collection<'_, 'de> {
    /// Moves to the next element or entry, if there is one.
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        if self.len.is_none() && self.reader.peek()? == Type::Break {
            let items = &mut self.reader.items;
            items.set_position(items.position() + BREAK_LEN);
            self.len = Some(self.count);
        }
        let has_more = self.len != Some(self.count);
        self.count += u64::from(has_more);
        Ok(has_more)
    }

    #[inline]
    fn next_field(&mut self, Struct { name, fields }: Struct) -> Result<Option<&'de str>> {
        while self.advance()? {
            let field = self.reader.take(Decoder::str)?;
            let is_in_its_place = fields.get(self.count as usize - 1) == Some(&field);
            if is_in_its_place || fields.contains(&field) {
                return Ok(Some(field));
            }
            // `#[serde(tag)]` on a struct writes the struct's name as a first field, and never reads it.
            let is_tag = self.count == 1 && self.reader.items.str().is_ok_and(|value| value == name);
            if !is_tag {
                return Err(Error::custom(format_args!("it has a field `{field}`, which {name} does not")));
            }
        }
        Ok(None)
    }

    fn left(&self) -> Option<usize> {
        self.len.map(|len| (len - self.count) as usize)
    }
}

impl<'de> SeqAccess<'de> for Collection<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()?.then(|| seed.deserialize(&mut *self.reader)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.left()
    }
}

impl<'de> MapAccess<'de> for Collection<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(shape) = self.shape else { return self.next_element_seed(seed) };
        self.next_field(shape)?.map(|field| seed.deserialize(BorrowedStrDeserializer::new(field))).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.reader)
    }

    fn size_hint(&self) -> Option<usize> {
        self.left()
    }
}
