#![no_main]

libfuzzer_sys::fuzz_target!(|pieces: Vec<&[u8]>| ringwood_fuzz::parsers::manifest(&pieces));
