//! Test suites that other projects wrote, each through a thin adapter on the public interface.
//!
//! Every case runs twice: with its rows in memtables, and with each commit flushed to runs.

mod fixture;

mod key_value;
mod sql;
