//! A proposal arrives as it was proposed, or is refused before it is logged.

use crate::support::{database, simulate};
use futures_util::{StreamExt, io::Cursor, stream};
use openraft::{
    EntryPayload, Membership, RaftLogReader,
    entry::RaftEntry,
    storage::{IOFlushed, RaftLogStorage, RaftStateMachine},
    type_config::alias::{EntryOf, LogIdOf},
};
use ringwood::sim::Simulation;
use ringwood_openraft::{Application, Changes, View, check_command, decode, encode};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt, io,
    net::SocketAddr,
};

openraft::declare_raft_types!(Types: D = Command, R = (), Node = Tagged);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Tagged {
    #[default]
    Nothing,
    Join {
        address: SocketAddr,
        zone: Option<Option<String>>,
    },
    Wide {
        number: u128,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Address(SocketAddr),
    Short { a: u8 },
    Long { a: u8, b: u8 },
    Narrow(u32),
    Wide(u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Marker;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Command {
    Tagged(Tagged),
    Untagged(Untagged),
    Flattened {
        id: i128,
        #[serde(flatten)]
        rest: Tagged,
    },
    Options(Option<Option<Option<u8>>>, Option<()>, Option<Marker>),
    Scalars(
        Option<()>,
        u128,
        i8,
        f32,
        f64,
        char,
        bool,
        serde_bytes::ByteBuf,
        BTreeMap<(i16, u16), Result<i32, i64>>,
    ),
    /// The usual way to get `Some(None)` through a format that has only one null.
    Patch(#[serde(deserialize_with = "present")] Option<Option<u8>>),
}

fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Option<u8>>, D::Error> {
    Option::deserialize(input).map(Some)
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

struct Ignore;

impl Application<Types> for Ignore {
    async fn apply(&mut self, _: Command, _: &View, _: &mut Changes) -> io::Result<()> {
        Ok(())
    }
}

fn address() -> SocketAddr {
    "192.0.2.1:7001".parse().unwrap()
}

fn join() -> Tagged {
    Tagged::Join { address: address(), zone: Some(None) }
}

fn scalars() -> Command {
    let map = [((-1, 2), Ok(-3)), ((4, 5), Err(i64::MIN))].into();
    Command::Scalars(Some(()), u128::MAX, -1, -0.0, f64::NAN, 'é', true, vec![0, 255].into(), map)
}

fn id() -> LogIdOf<Types> {
    openraft::testing::log_id::<Types>(1, 0, 0)
}

/// What appending a command returns, and what the log then has.
fn log(command: &Command) -> (io::Result<()>, Vec<EntryOf<Types>>) {
    simulate(Simulation::new(1), async |sim| {
        let (mut log, _) = ringwood_openraft::open::<Types, _>(&database(sim), "g", Ignore).unwrap();
        let outcome = log.append([RaftEntry::new_normal(id(), command.clone())], IOFlushed::noop()).await;
        (outcome, log.get_log_reader().await.try_get_log_entries(..).await.unwrap())
    })
}

#[test]
fn commands_come_out_of_the_log_as_they_went_in() {
    for command in [
        Command::Tagged(join()),
        Command::Tagged(Tagged::Nothing),
        Command::Untagged(Untagged::Address(address())),
        Command::Untagged(Untagged::Wide(u64::MAX)),
        Command::Flattened { id: i128::MIN, rest: join() },
        Command::Options(None, None, None),
        Command::Options(Some(None), Some(()), Some(Marker)),
        Command::Options(Some(Some(None)), None, None),
        Command::Options(Some(Some(Some(0))), Some(()), None),
        Command::Patch(Some(None)),
        scalars(),
    ] {
        check_command(&command).unwrap();
        let (outcome, entries) = log(&command);
        outcome.unwrap();
        let EntryPayload::Normal(found) = &entries[0].payload else { panic!("{entries:?}") };
        assert_eq!(found.to_string(), command.to_string());
    }
}

#[test]
fn commands_that_their_own_serde_code_alters_are_never_logged() {
    for (command, cause) in [
        (Command::Tagged(Tagged::Wide { number: 1 }), "cannot be read back"),
        (Command::Untagged(Untagged::Long { a: 1, b: 2 }), "another value"),
        (Command::Untagged(Untagged::Wide(1)), "another value"),
    ] {
        let error = check_command(&command).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        let (outcome, entries) = log(&command);
        assert_eq!((outcome.unwrap_err().kind(), entries.len()), (io::ErrorKind::InvalidInput, 0));
    }
}

#[test]
fn a_snapshot_carries_the_members_as_they_are() {
    simulate(Simulation::new(2), async |sim| {
        let open = |db, name| ringwood_openraft::open::<Types, _>(db, name, Ignore).unwrap().1;
        let db = database(sim);
        let (mut leader, mut follower) = (open(&db, "leader"), open(&db, "follower"));
        let members = Membership::new(vec![[0].into()], BTreeMap::from([(0, join())])).unwrap();
        let entry = RaftEntry::new_membership(id(), members.clone());
        leader.apply(stream::iter([Ok((entry, None))])).await.unwrap();

        let snapshot = leader.get_current_snapshot().await.unwrap().unwrap().snapshot;
        let bytes = snapshot.into_chunks().map(Result::unwrap).concat().await;
        let received = follower.state().receive(Cursor::new(bytes)).await.unwrap();
        follower.install_snapshot(&received.meta, received.snapshot).await.unwrap();
        assert_eq!(*follower.applied_state().await.unwrap().1.membership(), members);
    });
}

#[test]
fn the_order_of_hash_maps_and_sets_is_not_a_difference() {
    type Sets = HashMap<u32, (HashSet<u32>, Option<()>)>;
    // `Some(())` needs CBOR.
    for marker in [None, Some(())] {
        let sets: Sets = (0..30).map(|key| (key, ((0..key).collect(), marker))).collect();
        assert_eq!(decode::<Sets>(&encode(&sets).unwrap()).unwrap(), sets);
    }
}

#[test]
fn values_that_change_places_are_a_difference() {
    /// Reads back with the two values that `swap` exchanges in each other's places.
    #[derive(Serialize)]
    struct Swapped<T>(T);

    trait Swap: Serialize + DeserializeOwned {
        fn swap(self) -> Self;
    }

    impl<'de, T: Swap> Deserialize<'de> for Swapped<T> {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            T::deserialize(input).map(T::swap).map(Self)
        }
    }

    #[derive(Serialize, Deserialize)]
    struct Transfer {
        from: u8,
        to: u8,
    }

    impl Swap for Transfer {
        fn swap(self) -> Self {
            Self { from: self.to, to: self.from }
        }
    }

    impl Swap for (u8, u8) {
        fn swap(self) -> Self {
            (self.1, self.0)
        }
    }

    impl Swap for HashMap<u8, u8> {
        fn swap(self) -> Self {
            [(1, self[&2]), (2, self[&1])].into()
        }
    }

    impl Swap for Vec<Vec<u8>> {
        fn swap(self) -> Self {
            vec![vec![self[0][0], self[1][0]], vec![self[0][1], self[1][1]]]
        }
    }

    for outcome in [
        encode(&Swapped(Transfer { from: 1, to: 2 })),
        encode(&vec![Swapped((1, 2))]),
        encode(&Swapped(HashMap::from([(1, 10), (2, 20)]))),
        encode(&Swapped(vec![vec![1, 2], vec![3, 4]])),
    ] {
        assert!(outcome.unwrap_err().to_string().contains("another value"));
    }
    encode(&Swapped(Transfer { from: 1, to: 1 })).unwrap();
}

#[test]
fn what_messagepack_would_alter_is_marked_cbor() {
    let bytes = b"\xc1\xd9\xd9\xf7\x83\xd8\x7a\xf6\x07\x61a";
    let value = (Some(None::<u8>), 7_u16, "a".to_owned());
    assert_eq!(encode(&value).unwrap(), bytes);
    assert_eq!(decode::<(Option<Option<u8>>, u16, String)>(bytes).unwrap(), value);
}

#[test]
fn bad_bytes_are_an_error() {
    let bytes = encode(&scalars()).unwrap();
    for len in 0..bytes.len() {
        decode::<Command>(&bytes[..len]).unwrap_err();
    }
    decode::<Command>(&[&bytes[..], &[0]].concat()).unwrap_err();
    let deep = [&b"\xc1\xd9\xd9\xf7"[..], &[0x81; 100_000]].concat();
    assert!(decode::<Untagged>(&deep).unwrap_err().to_string().contains("nested"));
}
