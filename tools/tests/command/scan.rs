//! `scan`: which rows, and how they are spelled.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::Sandbox;

#[test]
fn options_select_and_combine() {
    let sandbox = Sandbox::new();
    sandbox.load("k,v\nc,5\nba,3\na,1\nbb,4\nb,2\n", "--key k --value v").success();
    for (options, expected) in [
        ("--from b --to c", "b\t2\nba\t3\nbb\t4\n"),
        ("--prefix b --reverse --limit 2", "bb\t4\nba\t3\n"),
        ("--prefix b --from ba", "ba\t3\nbb\t4\n"),
        ("--prefix b --from a --to ba", "b\t2\n"),
        ("--from c --to a", ""),
        ("--prefix a --from b --reverse", ""),
        ("--limit 0", ""),
        ("--count", "5\n"),
        ("--count --prefix b --limit 2", "2\n"),
        ("--json --limit 1", "{\"key\": \"a\", \"value\": \"1\"}\n"),
    ] {
        assert_eq!(sandbox.run(&format!("scan db t {options}")).success(), expected, "{options}");
    }
}

#[test]
fn a_prefix_may_end_in_the_greatest_byte() {
    let sandbox = Sandbox::new();
    sandbox.load("k,v\n01ff,\n01ffff,\n02,\nff,\nffff,\n", "--key k --value v --hex").success();
    assert_eq!(sandbox.run("scan db t --hex --prefix 01ff").success(), "01ff\t\n01ffff\t\n");
    assert_eq!(sandbox.run("scan db t --hex --prefix ff --reverse").success(), "ffff\t\nff\t\n");
}

#[test]
fn a_row_is_one_line_of_plain_text() {
    let sandbox = Sandbox::new();
    let value = const_hex::encode("é\\n\n\x1b[0m\x7f\u{9b}\u{202e}");
    sandbox.run(&format!("put db t 09ff {value} --hex")).success();
    assert_eq!(
        sandbox.run("scan db t").success().split('\t').collect::<Vec<&str>>(),
        [r"\t\xff", concat!(r"é\\n\n\x1b[0m\x7f\xc2\x9b\xe2\x80\xae", "\n")]
    );
    assert_eq!(
        sandbox.run("scan db t --json").success().trim_end(),
        r#"{"key_hex": "09ff", "value": "é\\n\n\u001b[0m\u007f\u009b\u202e"}"#
    );
}

#[test]
fn hex_json_loads_back_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t 00ff 800a --hex").success();
    let dump = sandbox.run("scan db t --json --hex").success();
    sandbox.pipe("load copy t - --key key --value value --hex", dump).success();
    assert_eq!(sandbox.run("scan copy t --hex").success(), "00ff\t800a\n");
}

#[test]
fn a_reader_that_leaves_ends_the_scan_quietly() {
    let sandbox = Sandbox::new();
    let rows: String = (0..50_000).map(|row| format!("{row:08}\n")).collect();
    sandbox.load(format!("k\n{rows}"), "--key k").success();

    let mut scan =
        sandbox.command("scan db t").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(scan.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let output = scan.wait_with_output().unwrap();
    assert_eq!(first, "00000000\t{\"k\":\"00000000\"}");
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.run("put db t k v").success();
    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = sandbox.command("scan db t").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stderr.starts_with(b"error: Cannot write to standard output"));
}
