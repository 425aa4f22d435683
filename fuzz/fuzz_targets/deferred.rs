#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u64, &[u8])| ringwood_fuzz::parsers::deferred(input.0, input.1));
