//! Verify, salvage and inspect, on real files that hold damaged databases.

mod failures;
mod flips;
mod forgeries;
mod frames;
mod losses;
mod manifests;
mod specimen;
