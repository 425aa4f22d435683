use super::*;
use serde::ser::{self, Error as _, Serialize};

type Outcome<T = ()> = Result<T, Error>;

/// Appends a value to `bytes`.
pub fn write(value: &impl Serialize, bytes: Vec<u8>) -> Outcome<Vec<u8>> {
    let mut writer = Writer(bytes);
    value.serialize(&mut writer)?;
    Ok(writer.0)
}

struct Writer(Vec<u8>);

impl Writer {
    fn put(&mut self, tag: u8, bytes: &[u8]) -> Outcome {
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn put_sized(&mut self, tag: u8, bytes: &[u8]) -> Outcome {
        let len = u32::try_from(bytes.len()).map_err(Error::custom)?;
        self.put(tag, &len.to_le_bytes())?;
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn open(&mut self, tag: u8) -> Outcome<&mut Self> {
        self.0.push(tag);
        Ok(self)
    }

    fn open_variant(&mut self, variant: &str) -> Outcome<&mut Self> {
        self.open(MAP)?.put_sized(STR, variant.as_bytes())?;
        Ok(self)
    }
}

macro_rules! numbers {
    ($($method:ident($number:ty) => $tag:ident,)*) => {$(
        fn $method(self, number: $number) -> Outcome {
            self.put($tag, &number.to_le_bytes())
        }
    )*};
}

impl ser::Serializer for &mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_u8(u8) => U8,
        serialize_u16(u16) => U16,
        serialize_u32(u32) => U32,
        serialize_u64(u64) => U64,
        serialize_u128(u128) => U128,
        serialize_i8(i8) => I8,
        serialize_i16(i16) => I16,
        serialize_i32(i32) => I32,
        serialize_i64(i64) => I64,
        serialize_i128(i128) => I128,
        serialize_f32(f32) => F32,
        serialize_f64(f64) => F64,
    }

    fn serialize_bool(self, value: bool) -> Outcome {
        self.put(if value { TRUE } else { FALSE }, &[])
    }

    fn serialize_char(self, value: char) -> Outcome {
        self.put(CHAR, &u32::from(value).to_le_bytes())
    }

    fn serialize_str(self, text: &str) -> Outcome {
        self.put_sized(STR, text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Outcome {
        self.put_sized(BYTES, bytes)
    }

    fn serialize_none(self) -> Outcome {
        self.put(NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        let start = self.0.len();
        value.serialize(&mut *self)?;
        if let Some(&(UNIT | NONE | SOME)) = self.0.get(start) {
            self.0.insert(start, SOME);
        }
        Ok(())
    }

    fn serialize_unit(self) -> Outcome {
        self.put(UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &'static str) -> Outcome {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Outcome {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Outcome {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Outcome
    where
        T: Serialize + ?Sized,
    {
        value.serialize(self.open_variant(variant)?)?;
        self.put(END, &[])
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.open(SEQ)
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        self.open(SEQ)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Outcome<Self> {
        self.open(SEQ)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, name: &'static str, _: usize) -> Outcome<Self> {
        self.open_variant(name)?.open(SEQ)
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        self.open(MAP)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Self> {
        self.open(MAP)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Outcome<Self> {
        self.open_variant(name)?.open(MAP)
    }
}

/// Each method writes the field's name, if it takes one, and then the value. A variant has two things to end.
macro_rules! compounds {
    ($($compound:ident { $($method:ident($($name:ident)?)),+ } => $ends:expr,)*) => {$(
        impl ser::$compound for &mut Writer {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Outcome {
                $(self.put_sized(STR, $name.as_bytes())?;)?
                value.serialize(&mut **self)
            })+

            fn end(self) -> Outcome {
                self.0.extend($ends);
                Ok(())
            }
        }
    )*};
}

compounds! {
    SerializeSeq { serialize_element() } => [END],
    SerializeTuple { serialize_element() } => [END],
    SerializeTupleStruct { serialize_field() } => [END],
    SerializeTupleVariant { serialize_field() } => [END, END],
    SerializeMap { serialize_key(), serialize_value() } => [END],
    SerializeStruct { serialize_field(name) } => [END],
    SerializeStructVariant { serialize_field(name) } => [END, END],
}
