#![no_main]

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| ringwood_fuzz::parsers::block(input.0, input.1));
