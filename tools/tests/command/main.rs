//! The `ringwood` command, run as a user runs it.

mod completions;
mod copies;
mod examine;
mod keys;
mod load;
mod load_delimited;
mod load_duplicates;
mod load_joined;
mod load_json;
mod permissions;
mod plan;
mod ring;
mod rows;
mod scan;
mod simulate;
mod support;
mod tables;
mod times;
mod typed;
