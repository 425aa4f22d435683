use super::*;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, Visitor,
    value::MapAccessDeserializer,
};

type Outcome<T> = Result<T, Error>;

/// Reads a value that takes all of `bytes`.
pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Outcome<T> {
    let mut reader = Reader { rest: bytes, depth: 0 };
    let value = T::deserialize(&mut reader)?;
    if reader.rest.is_empty() { Ok(value) } else { Err(Error::custom("it goes on past its end")) }
}

struct Reader<'de> {
    rest: &'de [u8],
    depth: usize,
}

fn cut_short() -> Error {
    Error::custom("it ends too soon")
}

impl<'de> Reader<'de> {
    /// Moves past `tag`, if that comes next.
    fn skip(&mut self, tag: u8) -> bool {
        self.rest.strip_prefix(&[tag]).map(|rest| self.rest = rest).is_some()
    }

    fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    fn sized(&mut self) -> Outcome<&'de [u8]> {
        let len = u32::from_le_bytes(self.array()?);
        self.rest.split_off(..len as usize).ok_or_else(cut_short)
    }

    fn text(&mut self) -> Outcome<&'de str> {
        str::from_utf8(self.sized()?).map_err(Error::custom)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == MAX_DEPTH {
            return Err(Error::custom(format_args!("it is nested over {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads the items of a sequence or a map, and its end.
    fn items<T>(&mut self, read: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let value = self.nested(read)?;
        if self.skip(END) { Ok(value) } else { Err(Error::custom("it has more items than its type")) }
    }

    fn item<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        if self.rest.first() == Some(&END) { Ok(None) } else { seed.deserialize(self).map(Some) }
    }
}

impl<'de> de::Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        let [tag] = self.array()?;
        match tag {
            UNIT => visitor.visit_unit(),
            NONE => visitor.visit_none(),
            SOME => self.nested(|reader| visitor.visit_some(reader)),
            FALSE => visitor.visit_bool(false),
            TRUE => visitor.visit_bool(true),
            U8 => visitor.visit_u8(u8::from_le_bytes(self.array()?)),
            U16 => visitor.visit_u16(u16::from_le_bytes(self.array()?)),
            U32 => visitor.visit_u32(u32::from_le_bytes(self.array()?)),
            U64 => visitor.visit_u64(u64::from_le_bytes(self.array()?)),
            U128 => visitor.visit_u128(u128::from_le_bytes(self.array()?)),
            I8 => visitor.visit_i8(i8::from_le_bytes(self.array()?)),
            I16 => visitor.visit_i16(i16::from_le_bytes(self.array()?)),
            I32 => visitor.visit_i32(i32::from_le_bytes(self.array()?)),
            I64 => visitor.visit_i64(i64::from_le_bytes(self.array()?)),
            I128 => visitor.visit_i128(i128::from_le_bytes(self.array()?)),
            F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            CHAR => visitor.visit_char(u32::from_le_bytes(self.array()?).try_into().map_err(Error::custom)?),
            STR => visitor.visit_borrowed_str(self.text()?),
            BYTES => visitor.visit_borrowed_bytes(self.sized()?),
            SEQ => self.items(|reader| visitor.visit_seq(reader)),
            MAP => self.items(|reader| visitor.visit_map(reader)),
            _ => Err(Error::custom(format_args!("no value starts with the byte {tag}"))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Outcome<V::Value> {
        match self.rest.first() {
            Some(&(UNIT | NONE | SOME)) => self.deserialize_any(visitor),
            _ => self.nested(|reader| visitor.visit_some(reader)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Outcome<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V>(self, _: &'static str, _: &'static [&'static str], visitor: V) -> Outcome<V::Value>
    where
        V: Visitor<'de>,
    {
        if self.skip(STR) {
            visitor.visit_enum(self.text()?.into_deserializer())
        } else if self.skip(MAP) {
            self.items(|reader| visitor.visit_enum(MapAccessDeserializer::new(reader)))
        } else {
            self.deserialize_any(visitor)
        }
    }

    serde::forward_to_deserialize_any! {
        bool u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Reader<'de> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        self.item(seed)
    }
}

impl<'de> de::MapAccess<'de> for Reader<'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<Option<S::Value>> {
        self.item(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Outcome<S::Value> {
        seed.deserialize(self)
    }
}
