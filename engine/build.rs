//! Stops a build for another platform with one error. After a `compile_error!`, hundreds more would follow.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let [system, bits, target] = ["CARGO_CFG_TARGET_OS", "CARGO_CFG_TARGET_POINTER_WIDTH", "TARGET"]
        .map(|name| var(name).unwrap_or_default());
    if system != "linux" || bits != "64" {
        println!("cargo::error=Ringwood runs only on 64-bit Linux, and this build is for {target}");
    }
}
