//! Losing nodes under load.

use crate::support::{Client, Process, addresses, command, eventually};
use rustix::process::Signal;
use std::{
    fs,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

/// Writers of keys that are each their own value, which never retry: a lost write stays lost.
struct Load {
    acknowledged: Arc<Mutex<Vec<String>>>,
    is_over: Arc<AtomicBool>,
    writers: Vec<JoinHandle<()>>,
}

impl Load {
    fn start(peers: &[String]) -> Self {
        let mut load = Self { acknowledged: Arc::default(), is_over: Arc::default(), writers: Vec::new() };
        for (writer, peer) in peers.iter().cloned().enumerate() {
            let (acknowledged, is_over) = (load.acknowledged.clone(), load.is_over.clone());
            load.writers.push(thread::spawn(move || {
                let client = Client::new();
                for key in (0..).take_while(|_| !is_over.load(Relaxed)).map(|n| format!("{writer}-{n}")) {
                    match client.send("PUT", &peer, &format!("/kv/{key}"), &key) {
                        Some((204, _)) => acknowledged.lock().unwrap().push(key),
                        Some(answer) => panic!("{key}: {answer:?}"),
                        None => thread::sleep(Duration::from_millis(50)),
                    }
                }
            }));
        }
        load
    }

    fn keys(&self) -> Vec<String> {
        self.acknowledged.lock().unwrap().clone()
    }

    fn wait_for_more(&self) {
        let goal = self.keys().len() + 50;
        eventually("writes", || (self.keys().len() >= goal).then_some(()));
    }

    fn finish(mut self) -> Vec<String> {
        self.is_over.store(true, Relaxed);
        self.writers.drain(..).for_each(|writer| writer.join().unwrap());
        self.keys()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

#[test]
fn no_acknowledged_write_is_lost_to_a_killed_leader_or_a_wiped_follower() {
    let (dir, peers, client) = (tempfile::tempdir().unwrap(), addresses(), Client::new());
    let folder = |node: usize| dir.path().join(node.to_string());
    let start = |node: usize| {
        let child = command("node", &folder(node), &peers).args(["--address", &peers[node]]).spawn().unwrap();
        Some(Process(child, Signal::KILL))
    };
    let leader_of_first_group = || {
        let leads =
            |&node: &usize| matches!(client.status(&peers[node]), (id, groups) if groups[0]["leader"] == id);
        eventually("a leader", || (0..3).find(leads))
    };
    let check = |node: usize, route: &str, keys: &[String]| {
        for key in keys {
            assert_eq!(
                client.insist("GET", &peers[node], &format!("/{route}/{key}"), ""),
                (200, key.clone())
            );
        }
    };
    let mut nodes = [0, 1, 2].map(start);
    let load = Load::start(&peers);
    // With the start of every log gone, only a snapshot can bring an empty node up to date.
    let is_purged = |peer: &String| client.status(peer).1.iter().all(|group| !group["purged"].is_null());
    eventually("logs to be purged", || peers.iter().all(is_purged).then_some(()));

    let leader = leader_of_first_group();
    nodes[leader] = None;
    check((leader + 1) % 3, "kv", &load.keys());
    load.wait_for_more();
    nodes[leader] = start(leader);
    load.wait_for_more();

    let follower = (leader_of_first_group() + 1) % 3;
    let old_id = client.status(&peers[follower]).0;
    nodes[follower] = None;
    fs::remove_dir_all(folder(follower)).unwrap();
    nodes[follower] = start(follower);
    eventually("the wiped node to take the old one's place", || {
        let (id, groups) = client.status(&peers[follower]);
        let has_rejoined = |group: &serde_json::Value| {
            let voters = group["voters"].as_array().unwrap();
            group["snapshots_received"] != 0 && voters.contains(&id) && !voters.contains(&old_id)
        };
        groups.iter().all(has_rejoined).then_some(())
    });
    load.wait_for_more();

    let keys = load.finish();
    let applied = |peer: &String| -> Vec<_> {
        client.status(peer).1.iter().map(|group| group["applied"].clone()).collect()
    };
    eventually("nodes to agree", || {
        peers.iter().all(|peer| applied(peer) == applied(&peers[0])).then_some(())
    });
    (0..3).for_each(|node| check(node, "local", &keys));

    // Every quorum now needs the node that was wiped.
    nodes[(follower + 1) % 3] = None;
    check(follower, "kv", &keys[keys.len() - 100..]);
}
