//! Real processes on loopback, and a client of them.

use serde_json::Value;
use std::{
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::{Child, Command},
    sync::atomic::{AtomicU8, Ordering::Relaxed},
    thread::sleep,
    time::{Duration, Instant},
};
use ureq::{Agent, http::Request};

/// Three free ports, on a loopback address that no other test uses while a node is down.
pub fn addresses() -> [String; 3] {
    static CLUSTERS: AtomicU8 = AtomicU8::new(1);
    let [.., high, low] = std::process::id().to_be_bytes();
    let host = Ipv4Addr::new(127, CLUSTERS.fetch_add(1, Relaxed), high, low);
    let listeners = [(); 3].map(|()| TcpListener::bind((host, 0)).unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().to_string())
}

pub fn command(name: &str, dir: &Path, peers: &[String]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_replicated-kv"));
    command.arg(name).arg(dir).args(["--peers", &peers.join(","), "--snapshot-every", "10"]);
    command
}

/// Signalled when it is dropped, so that no process outlives a failed test.
pub struct Process(pub Child, pub rustix::process::Signal);

impl Drop for Process {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), self.1).unwrap();
            self.0.wait().unwrap();
        }
    }
}

pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

pub struct Client(Agent);

impl Client {
    pub fn new() -> Self {
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        Self(config.timeout_global(Some(Duration::from_secs(20))).build().into())
    }

    /// The status and body after one redirect at most, or `None` if the service cannot answer yet.
    pub fn send(&self, method: &str, address: &str, path: &str, body: &str) -> Option<(u16, String)> {
        let send =
            |url: &str| self.0.run(Request::builder().method(method).uri(url).body(body).unwrap()).ok();
        let mut response = send(&format!("http://{address}{path}"))?;
        if let Some(location) = response.headers().get("location") {
            response = send(location.to_str().unwrap())?;
        }
        let answer = (response.status().as_u16(), response.body_mut().read_to_string().ok()?);
        (![307, 503].contains(&answer.0)).then_some(answer)
    }

    pub fn insist(&self, method: &str, address: &str, path: &str, body: &str) -> (u16, String) {
        eventually(&format!("{method} {path}"), || self.send(method, address, path, body))
    }

    /// A node's id, and what it says of each group.
    pub fn status(&self, address: &str) -> (Value, Vec<Value>) {
        let status: Value = serde_json::from_str(&self.insist("GET", address, "/status", "").1).unwrap();
        (status["id"].clone(), status["groups"].as_array().unwrap().clone())
    }
}
