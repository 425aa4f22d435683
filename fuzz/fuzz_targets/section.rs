#![no_main]

libfuzzer_sys::fuzz_target!(|input: ([u8; 4], [u8; 3], [u8; 4], &[u8])| {
    let (shape, fence, key, page) = input;
    ringwood_fuzz::parsers::section(shape, &fence, &key, page);
});
