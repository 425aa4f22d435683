//! A typed read gives the stored value or an error, whatever the type and however it has changed.

use crate::support::DIR;
use ringwood::{
    Db, ErrorKind, Options, Result, TableOptions, TypedTable, ValueEncoding, key::Str, sim::Simulation,
};
use serde::{
    Deserialize, Serialize, Serializer,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Value, json, value::RawValue};
use std::{
    collections::BTreeMap,
    ffi::CString,
    fmt::Debug,
    net::{IpAddr, SocketAddr},
};

/// Derives what a stored type needs.
macro_rules! stored {
    ($($item:item)*) => { $(#[derive(Debug, PartialEq, Serialize, Deserialize)] $item)* };
}

struct Store {
    db: Db,
    _sim: Simulation,
}

impl Store {
    fn new() -> Self {
        let sim = Simulation::new(1);
        Self { db: sim.open(Options::new(), DIR).unwrap(), _sim: sim }
    }

    fn table<V>(&self) -> TypedTable<Str, V> {
        self.db.typed_table("values", TableOptions::new()).unwrap()
    }

    #[track_caller]
    fn read_as<V: DeserializeOwned>(&self, stored: impl Serialize) -> Result<V> {
        self.table().put("key", &stored).unwrap();
        self.table().get("key").map(Option::unwrap)
    }

    #[track_caller]
    fn reads<V: DeserializeOwned + PartialEq + Debug>(&self, stored: impl Serialize, expected: V) {
        assert_eq!(self.read_as::<V>(stored).unwrap(), expected);
    }

    #[track_caller]
    fn keeps<V: Serialize + DeserializeOwned + PartialEq + Debug>(&self, value: V) {
        assert_eq!(self.read_as::<V>(&value).unwrap(), value);
    }

    #[track_caller]
    fn fails<V: DeserializeOwned + Debug>(&self, stored: impl Serialize, words: &str) {
        assert_names_table(self.read_as::<V>(stored), words);
        assert_names_table(self.table::<V>().iter().next().unwrap(), words);
    }

    #[track_caller]
    fn refuses(&self, value: impl Serialize, words: &str) {
        assert_names_table(self.table().put("key", &value), words);
    }
}

#[track_caller]
fn assert_names_table(outcome: Result<impl Debug>, words: &str) {
    let error = outcome.unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(message.contains("table \"values\"") && message.contains(words), "{message}");
}

stored! {
    #[serde(tag = "kind")]
    enum Tagged<T> { Unit, Fields { inner: T }, Newtype(T) }
    #[serde(tag = "kind", content = "content")]
    enum Adjacent<T> { Unit, Newtype(T) }
    #[serde(untagged)]
    enum Untagged<T> { Fields { inner: T } }
    enum External<T> { Unit, Newtype(T), Tuple(T, u8), Fields { inner: T } }
    struct Holder<T> { inner: T }
    struct Flattened<T> { id: u8, #[serde(flatten)] rest: T }
    struct Newtype<T>(T);
    struct Unit;
    struct Chain(Option<Box<Chain>>);
}

#[test]
fn values_read_back_inside_every_kind_of_type() {
    fn everywhere<T: Serialize + DeserializeOwned + PartialEq + Debug>(store: &Store, make: fn() -> T) {
        store.keeps(make());
        store.keeps(Some(make()));
        store.keeps([Tagged::Fields { inner: make() }, Tagged::Unit]);
        store.keeps([Adjacent::Newtype(make()), Adjacent::Unit]);
        store.keeps(Untagged::Fields { inner: make() });
        store.keeps(Flattened { id: 1, rest: Holder { inner: make() } });
    }
    let store = Store::new();
    everywhere(&store, || json!({"a": [1, -2, 0.1, null, u64::MAX], "b": {"c": "d"}}));
    everywhere(&store, || ("1.2.3.4:5".parse::<SocketAddr>().unwrap(), "::1".parse::<IpAddr>().unwrap()));
    everywhere(&store, || [None, Some(None), Some(Some(None)), Some(Some(Some(0u8)))]);
    everywhere(&store, || (Some(()), Some(Unit), Some(Value::Null), Some(Newtype(None::<u8>))));
    everywhere(&store, || (BTreeMap::from([((1u8, -1i64), 'é')]), CString::from(c"\xff"), vec![255u8]));
    everywhere(&store, || {
        [External::Unit, External::Newtype(()), External::Tuple((), 1), External::Fields { inner: () }]
    });
    store.keeps(Tagged::Newtype(Holder { inner: 1 }));
    store.keeps(Flattened { id: 1, rest: BTreeMap::from([(7u32, 8u32)]) });
    store.keeps((u128::MAX, 1u128, i128::MIN, i128::MAX, -1i128, -(1i128 << 64), i64::MIN));
    store.keeps(Adjacent::Newtype(Holder { inner: Some(u128::MAX) }));

    let (narrow, wide): (f32, f64) = store.read_as((f32::NAN, -0.0f64)).unwrap();
    assert_eq!((narrow.to_bits(), wide.to_bits()), (f32::NAN.to_bits(), (-0.0f64).to_bits()));
    let raw = RawValue::from_string("[1, 2]".into()).unwrap();
    assert_eq!(store.read_as::<Box<RawValue>>(raw).unwrap().get(), "[1, 2]");

    stored! {
        #[serde(tag = "type")]
        struct Sparse { #[serde(skip_serializing_if = "Option::is_none")] a: Option<u8>, b: u8 }
    }
    store.keeps([Sparse { a: None, b: 1 }, Sparse { a: Some(2), b: 3 }]);
}

#[test]
fn fields_and_variants_are_matched_by_name() {
    stored! {
        struct Account { balance: u32, limit: Option<u32> }
        struct Swapped { limit: u32, added: Option<u8>, balance: Option<i64> }
        struct Renamed { balance: u32, cap: Option<u32> }
        struct Aliased { balance: u32, #[serde(alias = "limit")] cap: Option<u32> }
        struct Removed { balance: u32 }
        struct Retired { balance: u32, #[serde(default, skip_serializing)] limit: IgnoredAny }
        enum Before { Open, Closed(u8), Gone }
        enum After { New, Closed(u8), Open }
        enum Emptied { Closed }
    }
    let (store, account) = (Store::new(), &Account { balance: 20, limit: Some(5000) });
    store.reads(account, Swapped { limit: 5000, added: None, balance: Some(20) });
    store.reads(account, Aliased { balance: 20, cap: Some(5000) });
    store.reads(account, Retired { balance: 20, limit: IgnoredAny });
    store.keeps(Retired { balance: 20, limit: IgnoredAny });
    store.fails::<Renamed>(account, "`limit`");
    store.fails::<Removed>(account, "`limit`");
    store.fails::<External<u8>>(json!({"Fields": {"inner": 1, "removed": 2}}), "`removed`");
    store.fails::<Account>((20, 5000), "expected map");
    store.fails::<Account>(BTreeMap::from([(0, 20), (1, 5000)]), "expected text");

    store.reads([Before::Open, Before::Closed(1)], [After::Open, After::Closed(1)]);
    store.fails::<After>(Before::Gone, "`Gone`");
    store.fails::<After>(0, "not a variant");
    store.fails::<Emptied>(Before::Closed(1), "with contents");
}

#[test]
fn numbers_and_tuples_are_read_exactly_or_not_at_all() {
    let store = Store::new();
    store.reads((2u32, 7u128, 3u8, 0.5f64, 0.1f32), (2i64, 7u8, 3f32, 0.5f32, f64::from(0.1f32)));
    assert!(store.read_as::<f32>(f64::NAN).unwrap().is_nan());
    store.fails::<u8>(256, "256");
    store.fails::<u64>(-1, "-1");
    store.fails::<i128>(u128::MAX, "i128");
    store.fails::<u32>(1.5, "1.5");
    store.fails::<f32>(0.1f64, "rounded");
    store.fails::<f32>(1e300f64, "rounded");
    store.fails::<f64>(u64::MAX, "rounded");
    store.fails::<(u8, u8)>((1, 2, 3), "more items");
    store.fails::<(u8, u8)>((1,), "length");
    store.fails::<(String, u8)>((1, "a"), "string");
}

#[test]
fn a_put_that_serde_could_not_read_back_is_refused() {
    struct Miscounted;
    impl Serialize for Miscounted {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serde::ser::SerializeSeq::end(serializer.serialize_seq(Some(1))?)
        }
    }
    let store = Store::new();
    store.refuses(Miscounted, "announces 1");
    store.refuses(Tagged::Fields { inner: [1u128] }, "128-bit");
    store.refuses(Tagged::Newtype(BTreeMap::from([("n", 1i128)])), "128-bit");
    store.refuses(Flattened { id: 1, rest: Holder { inner: 1u128 } }, "128-bit");
    store.refuses(Flattened { id: 1, rest: json!({"id": 2}) }, "two fields named `id`");
    store.refuses(Tagged::Newtype(Tagged::<u8>::Unit), "two fields named `kind`");
    assert_eq!(store.table::<u8>().raw().iter().count(), 0);
    store.keeps((Tagged::<u8>::Unit, Holder { inner: "a".to_owned() }, 1u128));
}

#[test]
fn nesting_is_bounded_both_ways() {
    let arrays = |depth| (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    let chain = |depth| (0..depth).fold(Chain(None), |inner, _| Chain(Some(Box::new(inner))));
    let store = Store::new();
    store.keeps(arrays(256));
    store.keeps(chain(256));
    store.refuses(arrays(257), "nested");
    store.refuses(chain(257), "nested");
    store.fails::<Chain>(1, "nested");

    let table = store.table::<Value>();
    table.raw().put("key", [&b"\xd9\xd9\xf7"[..], &[0x81; 100_000]].concat()).unwrap();
    assert_names_table(table.get("key"), "nested");
}

#[test]
fn the_stored_bytes_are_these_and_no_others_pass_for_them() {
    let (store, value) = (Store::new(), (Holder { inner: -2 }, External::Newtype(Some(())), 1.5f32));
    let stored = b"\xd9\xd9\xf7\x83\xa1\x65inner\x21\xa1\x67Newtype\xd8\x7a\xf6\xfa\x3f\xc0\0\0";
    let table = store.table();
    table.put("key", &value).unwrap();
    assert_eq!(&*table.raw().get("key").unwrap().unwrap(), stored);

    let cut_short = (0..stored.len()).map(|len| stored[..len].to_vec());
    for bytes in cut_short.chain([stored[3..].to_vec(), [&stored[..], &[0]].concat()]) {
        table.raw().put("key", bytes).unwrap();
        assert_names_table(table.get("key"), "cannot decode");
    }
}

#[test]
fn an_encoding_makes_and_reads_the_bytes_that_a_table_stores() {
    let store = Store::new();
    for encoding in [ValueEncoding::Cbor, ValueEncoding::Postcard] {
        let options = TableOptions::new().value_encoding(encoding);
        let table: TypedTable<Str, (u16, bool)> =
            store.db.typed_table(&encoding.to_string(), options).unwrap();
        table.put("key", &(1815, true)).unwrap();
        let bytes = table.raw().get("key").unwrap().unwrap();
        assert_eq!(table.encoding().encode(&(1815_u16, true)).unwrap(), &*bytes);
        assert_eq!(table.encoding().decode::<(u16, bool)>(&bytes).unwrap(), (1815, true));
        assert_eq!(encoding.decode::<u16>(&bytes).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn encode_refuses_only_the_128_bit_integers_that_serde_cannot_read() {
    stored! {
        struct Inner<T> { inner: T }
        struct Outer<T> { outer: u128, #[serde(flatten)] rest: Inner<T> }
    }
    let beside = Outer { outer: u128::MAX, rest: Inner { inner: 1_u8 } };
    let bytes = ValueEncoding::Cbor.encode(&beside).unwrap();
    assert_eq!(ValueEncoding::Cbor.decode::<Outer<u8>>(&bytes).unwrap(), beside);

    let inside = Outer { outer: 1, rest: Inner { inner: 1_u128 } };
    assert!(ValueEncoding::Cbor.encode(&inside).unwrap_err().to_string().contains("cannot be read back"));
}

#[test]
fn a_field_that_is_only_serialized_is_found_by_encode_and_can_be_corrected() {
    stored! {
        struct Order { price: u32, #[serde(skip_deserializing)] total: u32 }
        struct Corrected { price: u32, #[serde(default, skip_serializing)] total: u32 }
        struct Skipping { price: u32, #[serde(skip)] total: u32 }
    }
    let (store, order) = (Store::new(), Order { price: 1, total: 2 });
    assert!(ValueEncoding::Cbor.encode(&order).unwrap_err().to_string().contains("`total`"));
    store.fails::<Order>(&order, "`total`");
    store.reads(&order, Corrected { price: 1, total: 2 });
    store.reads(Skipping { price: 1, total: 2 }, Skipping { price: 1, total: 0 });
}

#[test]
fn deny_unknown_fields_guards_the_types_that_serde_matches_itself() {
    stored! {
        #[serde(tag = "kind")]
        enum Unguarded { Account { ceiling: Option<u32> } }
        #[serde(tag = "kind", content = "content")]
        enum UnguardedAdjacent { Account { ceiling: Option<u32> } }
        #[serde(tag = "kind", deny_unknown_fields)]
        enum Internal { Account { ceiling: Option<u32> }, Unit, Empty {} }
        #[serde(tag = "kind", content = "content", deny_unknown_fields)]
        enum Adjacent { Account { ceiling: Option<u32> } }
        #[serde(untagged, deny_unknown_fields)]
        enum Untagged { Account { ceiling: Option<u32> } }
        struct Account { ceiling: Option<u32> }
        #[serde(deny_unknown_fields)]
        struct Flattened { #[serde(flatten)] account: Account }
    }
    let store = Store::new();
    let internal = |kind| json!({ "kind": kind, "limit": 5000 });
    let adjacent = json!({ "kind": "Account", "content": { "limit": 5000 } });
    store.fails::<Internal>(internal("Account"), "`limit`");
    store.fails::<Internal>(internal("Empty"), "`limit`");
    store.fails::<Adjacent>(&adjacent, "`limit`");
    store.fails::<Untagged>(json!({ "limit": 5000 }), "any variant");
    store.fails::<Flattened>(json!({ "limit": 5000 }), "`limit`");
    store.keeps(Flattened { account: Account { ceiling: Some(1) } });

    // The gaps that the reference describes.
    store.reads(internal("Account"), Unguarded::Account { ceiling: None });
    store.reads(&adjacent, UnguardedAdjacent::Account { ceiling: None });
    store.reads(internal("Unit"), Internal::Unit);
}
