//! The service as its users run it.

mod failures;
mod support;

use rustix::process::Signal;
use std::net::TcpListener;
use support::{Client, Process, addresses, command};

#[test]
fn one_command_starts_a_service_that_keeps_its_data() {
    let (dir, peers, client) = (tempfile::tempdir().unwrap(), addresses(), Client::new());
    let start = || Process(command("cluster", dir.path(), &peers).spawn().unwrap(), Signal::TERM);
    let cluster = start();
    let largest = "x".repeat(1 << 20);
    for (path, value) in
        [("/kv/a/b%20c", "1815"), ("/kv/empty", ""), ("/kv/large", &largest), ("/kv/gone", "x")]
    {
        assert_eq!(client.insist("PUT", &peers[0], path, value).0, 204);
        assert!(client.insist("GET", &peers[1], path, "") == (200, value.into()), "{path}");
    }
    assert_eq!(client.insist("DELETE", &peers[2], "/kv/gone", "").0, 204);
    assert_eq!(client.insist("PUT", &peers[0], &format!("/kv/{}", "k".repeat(1025)), "").0, 414);
    assert_eq!(client.insist("PUT", &peers[0], "/kv/large", &(largest + "x")).0, 413);
    let id = client.status(&peers[0]).0.as_u64().unwrap();
    assert_eq!(client.insist("POST", &peers[0], &format!("/raft/{id}/0/vote"), "rubbish").0, 400);
    assert_eq!(client.insist("POST", &peers[0], &format!("/raft/{}/0/vote", id + 1), "").0, 410);

    drop(cluster);
    for peer in &peers {
        TcpListener::bind(peer).expect("a node outlived the command");
    }
    let moved =
        command("node", &dir.path().join("1"), &peers).args(["--address", &peers[1]]).output().unwrap();
    assert!(String::from_utf8(moved.stderr).unwrap().contains(&format!("is the node at {}", peers[0])));

    let _cluster = start();
    assert_eq!(client.insist("GET", &peers[2], "/kv/a/b%20c", ""), (200, "1815".into()));
    assert_eq!(client.insist("GET", &peers[2], "/kv/gone", "").0, 404);
}

#[test]
fn a_node_that_cannot_start_says_why() {
    let (dir, peers) = (tempfile::tempdir().unwrap(), addresses());
    let _taken = TcpListener::bind(&peers[0]).unwrap();
    let repeated = [peers[0].clone(), peers[0].clone()];
    for (peers_given, cause) in
        [(&peers[..], "cannot listen"), (&peers[1..], "not one of"), (&repeated, "repeats")]
    {
        let output =
            command("node", dir.path(), peers_given).args(["--address", &peers[0]]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause), "{cause}");
    }
}
