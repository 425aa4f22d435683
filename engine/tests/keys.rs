//! Tokens and typed keys, against outside vectors and against the order of their values.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use ringwood::key::{
    AsKey, Blob, ByteBounds, Desc, FixedLong, FixedLongLe, Key, KeyLayout, SizedBlob, Str, TimeUuid, Uuid,
    VarLong, VarSignedLong, VarString, min_time_uuid, random_uuid, time_uuid,
};
use ringwood::{ErrorKind, Partitioner, Result};
use serde_json::Value as Json;

const PARTITIONERS: [Partitioner; 4] =
    [Partitioner::ByteOrdered, Partitioner::HashPrefix, Partitioner::Md5, Partitioner::Murmur3];

fn vectors(file: &str, count: usize) -> Vec<Json> {
    let lines: Vec<Json> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), count);
    lines
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap()
}

fn layout(types: &str) -> KeyLayout {
    types.parse().unwrap()
}

#[track_caller]
fn refusal<T: Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    error.to_string()
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, expected: &str) {
    let message = refusal(result);
    assert!(message.contains(expected), "{message}");
}

#[test]
fn tokens_match_the_vectors() {
    for line in vectors(include_str!("vectors/tokens.jsonl"), 60) {
        let key = hex::decode(text(&line["key"])).unwrap();
        assert_eq!(Partitioner::Md5.token(&key).to_string(), text(&line["md5"]), "{line}");
        assert_eq!(Partitioner::Murmur3.token(&key).to_string(), text(&line["murmur3"]), "{line}");
    }
}

#[test]
fn the_empty_key_has_cassandras_least_token() {
    assert_eq!(Partitioner::Md5.token("").to_string(), "-1");
    assert_eq!(Partitioner::Murmur3.token("").to_string(), i64::MIN.to_string());
}

#[test]
fn a_hash_prefix_token_is_the_start_of_the_md5() {
    assert_eq!(Partitioner::HashPrefix.token("").to_string(), 0xd41d.to_string());
    assert_eq!(Partitioner::HashPrefix.token("abc").to_string(), 0x9001.to_string());
}

#[test]
fn partitioners_and_tokens_parse_strictly() {
    for (partitioner, name) in PARTITIONERS.into_iter().zip(["byte-ordered", "hash-prefix", "md5", "murmur3"])
    {
        assert_eq!(partitioner.to_string(), name);
        assert_eq!(name.parse::<Partitioner>().unwrap(), partitioner);
    }
    assert_refused("random".parse::<Partitioner>(), "byte-ordered, hash-prefix, md5, murmur3");
    let too_large = ((1_u128 << 127) + 1).to_string();
    for (partitioner, token) in
        PARTITIONERS.into_iter().zip(["abc", "65536", &too_large, "9223372036854775808"])
    {
        assert_refused(partitioner.parse_token(token), token);
    }
}

#[test]
fn keys_match_the_vectors() {
    for line in vectors(include_str!("vectors/keys.jsonl"), 125) {
        let layout = layout(text(&line["types"]));
        assert_eq!(layout.to_string(), text(&line["types"]));
        let values: Vec<&str> = line["values"].as_array().unwrap().iter().map(text).collect();
        let Some(expected) = line["hex"].as_str() else {
            refusal(layout.encode(&values));
            continue;
        };
        let key = layout.encode(&values).unwrap();
        assert_eq!(hex::encode(&key), expected, "{line}");
        assert_eq!(layout.decode(&key).unwrap(), values);
        for parts in 0..=values.len() {
            let len = layout.prefix_len(&key, parts).unwrap();
            assert_eq!(key[..len], layout.encode_prefix(&values[..parts]).unwrap(), "{line}");
        }
    }
}

#[test]
fn impossible_layouts_are_refused() {
    for types in ["", "long", "uuid,", "uuid:asc", "uuid:desc:desc"] {
        assert_refused(types.parse::<KeyLayout>(), "is not one of fixed-long");
    }
    for types in ["string,uuid", "blob,blob", "string:desc", "uuid,blob:desc"] {
        assert_refused(types.parse::<KeyLayout>(), "must be last and ascending");
    }
}

#[test]
fn layouts_know_which_parts_are_ordered() {
    let layout = layout("fixed-long,fixed-long-le,var-long:desc,var-string,sized-blob:desc,timeuuid,string");
    let matching =
        |test: fn(&KeyLayout, usize) -> bool| (0..9).filter(|&i| test(&layout, i)).collect::<Vec<_>>();
    assert_eq!(matching(KeyLayout::is_ordered), [0, 2, 5, 6]);
    assert_eq!(matching(KeyLayout::is_descending), [2, 4]);
}

#[test]
fn errors_name_the_part_the_value_and_the_cause() {
    let layout = layout("var-string,var-long:desc");
    let negative = "cannot encode \"-7\" as key part 2 (var-long:desc): it is negative";
    assert_refused(layout.encode(&["a", "-7"]), negative);
    assert_refused(<(VarString, Desc<VarLong>)>::encode(("a", -7)), negative);
    assert_refused(layout.decode([1, b'a']), "part 2 (var-long:desc) of key \"0161\": the key ends too soon");
    assert_refused(layout.encode(&["a"]), "has 2 parts, not 1");
    assert_refused(layout.encode_prefix(&["a", "1", "2"]), "has 2 parts, not 3");
    assert_refused(layout.prefix_len([0, 0xff], 3), "has 2 parts, not 3");
    assert_refused(TimeUuid::encode(random_uuid()), "not version 1");
    assert!(refusal(layout.encode(&["a", &"€".repeat(10_000)])).len() < 300);
}

#[test]
fn bytes_that_no_value_encodes_to_are_refused() {
    for (types, key, cause) in [
        ("var-long", "807f", "shortest form"),
        ("var-long", "ff800000000000000000", "does not fit"),
        ("var-long", "0000", "ends after 1 of its 2 bytes"),
        ("var-signed-long", "3fff", "shortest form"),
        ("var-signed-long", "ffc08000000000000000", "does not fit"),
        ("sized-blob", "ff7fffffffffffffff", "ends too soon"),
        ("var-string", "800161", "shortest form"),
        ("string", "ff", "not UTF-8"),
        ("timeuuid", "40000000000000000000000000000000", "not version 1"),
    ] {
        assert_refused(layout(types).decode(hex::decode(key).unwrap()), cause);
    }
}

#[test]
fn time_uuids_are_unique_and_increasing_across_threads() {
    let make = || (0..20_000).map(|_| TimeUuid::encode(time_uuid()).unwrap()).collect::<Vec<Vec<u8>>>();
    let made = [(); 4].map(|()| thread::spawn(make)).map(|thread| thread.join().unwrap());
    assert!(made.iter().all(|keys| keys.is_sorted()));
    assert_eq!(made.iter().flatten().collect::<BTreeSet<_>>().len(), 80_000);
}

#[test]
fn time_uuids_hold_the_time() {
    let made = SystemTime::from(time_uuid().get_timestamp().unwrap());
    let skew = made.elapsed().unwrap_or_else(|ahead| ahead.duration());
    assert!(skew < Duration::from_secs(60), "{skew:?}");

    let ages = Duration::from_secs(1 << 40);
    assert_eq!(min_time_uuid(UNIX_EPOCH).to_string(), "13814000-1dd2-11b2-8080-808080808080");
    assert_eq!(min_time_uuid(UNIX_EPOCH - ages).to_string(), "00000000-0000-1000-8080-808080808080");
    assert_eq!(min_time_uuid(UNIX_EPOCH + ages).to_string(), "ffffffff-ffff-1fff-8080-808080808080");
}

/// Longs of every width.
fn long() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
}

/// So few longs that bounds and keys often meet, among them those that encode to all ones or zeros.
fn edge_long() -> impl Strategy<Value = i64> + Clone {
    select(&[i64::MIN, -65, -1, 0, 63, 64, 255, 256, i64::MAX])
}

fn bytes(max_len: usize) -> impl Strategy<Value = Vec<u8>> + Clone {
    vec(prop_oneof![select(&[0, 1, 0x7f, 0x80, 0xfe, 0xff]), any::<u8>()], 0..=max_len)
}

/// A version 1 UUID, with what it must sort by.
fn timed_uuid() -> impl Strategy<Value = (Uuid, (u64, [i8; 8]))> {
    (0..1_u64 << 60, 0..64_u32, any::<[i8; 8]>()).prop_map(|(bits, shift, tail)| {
        let time = bits >> shift;
        let (low, middle, high) = (time as u32, (time >> 32) as u16, (time >> 48) as u16 | 0x1000);
        (Uuid::from_fields(low, middle, high, &tail.map(i8::cast_unsigned)), (time, tail))
    })
}

fn range_of<T: Clone + Debug>(
    value: impl Strategy<Value = T> + Clone,
) -> impl Strategy<Value = (Bound<T>, Bound<T>)> {
    let bound = (value, 0..3_u8).prop_map(|(value, kind)| match kind {
        0 => Bound::Included(value),
        1 => Bound::Excluded(value),
        _ => Bound::Unbounded,
    });
    (bound.clone(), bound)
}

/// Encodes `value`, checking that it comes back and that the run-time layout agrees.
fn round_trip<K: Key<Value: AsKey<K> + Clone + Debug + PartialEq>>(value: &K::Value) -> Vec<u8> {
    let key = K::encode(value.clone()).unwrap();
    assert_eq!(&K::decode(&key).unwrap(), value);
    let twin = layout(&K::layout().to_string());
    assert_eq!(twin, K::layout());
    assert_eq!(twin.encode(&twin.decode(&key).unwrap()).unwrap(), key);
    key
}

/// Checks that two values of a key type round-trip, and that their bytes sort like `rank` of them.
macro_rules! assert_sorts {
    ($key:ty, $a:expr, $b:expr, $rank:expr) => {
        let (a, b) = ($a, $b);
        prop_assert_eq!(round_trip::<$key>(&a).cmp(&round_trip::<$key>(&b)), $rank(a).cmp(&$rank(b)));
    };
}

fn selects(bounds: Result<ByteBounds>, key: Result<Vec<u8>>) -> bool {
    let bounds = bounds.unwrap();
    // A `BTreeSet` panics on bounds that are the wrong way round.
    BTreeSet::from([key.unwrap()]).range(bounds).next().is_some()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1815),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tokens_sort_like_their_numbers_and_parse_back(a in bytes(40), b in bytes(40)) {
        for partitioner in PARTITIONERS {
            let (x, y) = (partitioner.token(&a), partitioner.token(&b));
            prop_assert_eq!(&partitioner.parse_token(&x.to_string()).unwrap(), &x);
            let expected = match partitioner {
                Partitioner::ByteOrdered => a.cmp(&b),
                _ => x.to_string().parse::<i128>().unwrap().cmp(&y.to_string().parse().unwrap()),
            };
            prop_assert_eq!(x.cmp(&y), expected);
        }
    }

    #[test]
    fn longs_keep_their_order(a in long(), b in long()) {
        assert_sorts!(FixedLong, a, b, i64::from);
        assert_sorts!(Desc<FixedLong>, a, b, Reverse);
        assert_sorts!(VarSignedLong, a, b, i64::from);
        assert_sorts!(Desc<VarSignedLong>, a, b, Reverse);
        assert_sorts!(VarLong, a.max(!a), b.max(!b), i64::from);
        assert_sorts!(Desc<VarLong>, a.max(!a), b.max(!b), Reverse);
        assert_sorts!(FixedLongLe, a, b, i64::to_le_bytes);
    }

    #[test]
    fn text_and_blobs_keep_their_order(a in ".{0,60}", b in ".{0,60}", x in bytes(200), y in bytes(200)) {
        assert_sorts!(Str, a.clone(), b.clone(), |text: String| text.chars().collect::<Vec<char>>());
        assert_sorts!(VarString, a, b, |text: String| (text.len(), text));
        assert_sorts!(Blob, x.clone(), y.clone(), Vec::<u8>::from);
        assert_sorts!(Desc<SizedBlob>, x, y, |blob: Vec<u8>| Reverse((blob.len(), blob)));
    }

    #[test]
    fn uuids_keep_their_order((a, a_rank) in timed_uuid(), (b, b_rank) in timed_uuid()) {
        assert_sorts!(Uuid, a, b, |uuid: Uuid| uuid.as_u128());
        prop_assert_eq!(round_trip::<TimeUuid>(&a).cmp(&round_trip::<TimeUuid>(&b)), a_rank.cmp(&b_rank));
    }

    #[test]
    fn tuples_sort_part_by_part(
        a in (edge_long(), edge_long(), bytes(2)),
        b in (edge_long(), edge_long(), bytes(2)),
    ) {
        assert_sorts!((VarSignedLong, Desc<VarSignedLong>, Blob), a, b, |(x, y, z)| (x, Reverse(y), z));
    }

    #[test]
    fn a_range_of_longs_selects_its_values(
        prefix in edge_long(),
        range in range_of(edge_long()),
        keys in vec((edge_long(), edge_long(), bytes(2)), 20),
    ) {
        type Up = (FixedLong, FixedLong, Blob);
        type Down = (VarSignedLong, Desc<VarSignedLong>, Blob);
        type First = (Desc<FixedLong>, FixedLongLe, Blob);
        for key in &keys {
            let expected = key.0 == prefix && range.contains(&key.1);
            prop_assert_eq!(selects(Up::range((prefix,), range), Up::encode(key)), expected);
            prop_assert_eq!(selects(Down::range((prefix,), range), Down::encode(key)), expected);
            prop_assert_eq!(selects(Up::range((prefix,), ..), Up::encode(key)), key.0 == prefix);
            prop_assert_eq!(selects(First::range((), range), First::encode(key)), range.contains(&key.0));
        }
    }

    #[test]
    fn a_range_of_last_parts_selects_its_values(
        prefix in edge_long(),
        range in range_of(bytes(2)),
        keys in vec((edge_long(), bytes(3)), 40),
    ) {
        type Tail = (FixedLong, Blob);
        for key in &keys {
            let expected = key.0 == prefix && range.contains(&key.1);
            prop_assert_eq!(selects(Tail::range((prefix,), range.clone()), Tail::encode(key)), expected);
        }
    }

    #[test]
    fn arbitrary_bytes_are_refused_or_canonical(
        part in select(&[
            "fixed-long", "fixed-long-le", "var-long", "var-signed-long", "var-string", "sized-blob", "uuid",
            "timeuuid",
        ]),
        order in select(&["", ":desc"]),
        tail in select(&["", ",blob", ",string", ",var-signed-long,blob"]),
        bytes in bytes(24),
    ) {
        let layout = layout(&format!("{part}{order}{tail}"));
        for key in (0..=bytes.len()).map(|len| &bytes[..len]) {
            let len = layout.prefix_len(key, layout.part_count());
            if let Ok(values) = layout.decode(key) {
                prop_assert_eq!(layout.encode(&values).unwrap(), key);
                prop_assert_eq!(len.unwrap(), key.len());
            }
        }
    }
}

#[test]
fn terminated_parts_sort_like_their_values_whatever_follows() {
    use ringwood::key::{Blob, Desc, Key, TerminatedBlob};
    type Both = (TerminatedBlob, Desc<TerminatedBlob>, Blob);
    let values: [&[u8]; 8] = [b"", b"\0", b"\0\0", b"\0\x01", b"\0\xff", b"\x01", b"a", b"a\0"];
    let tuples = values.iter().flat_map(|&first| {
        values.iter().rev().flat_map(move |&second| values.map(|last| (first, second, last)))
    });
    let keys: Vec<Vec<u8>> = tuples.clone().map(|tuple| Both::encode(tuple).unwrap()).collect();
    assert!(keys.is_sorted_by(|a, b| a < b));
    for (key, (first, second, last)) in keys.iter().zip(tuples) {
        assert_eq!(Both::decode(key).unwrap(), (first.into(), second.into(), last.into()));
        assert_eq!(Both::layout().prefix_len(key, 2).unwrap(), key.len() - last.len());
    }
    assert!([&b"a"[..], b"a\0", b"a\0\x02"].iter().all(|key| TerminatedBlob::decode(key).is_err()));
}

#[test]
fn a_blob_may_be_written_with_the_prefix_that_cassandra_gives_it() {
    assert_eq!(layout("blob").encode(&["0x61ff"]).unwrap(), layout("blob").encode(&["61ff"]).unwrap());
}
