//! `load` on JSON Lines.

use crate::support::{Sandbox, assert_loads, assert_refused};

#[test]
fn strings_are_decoded_and_other_values_kept_as_written() {
    let file = r#"{"id": 123456789012345678901234567890, "v": 1.50}

        {"v": "\u00e9\n", "i\u0064": "\ud83d\ude00"}
        {"ID": "a", "v": {"b": [1, null]}}
        {"id": true, "v": null}"#;
    let rows = [
        ("123456789012345678901234567890", "1.50"),
        ("a", r#"{"b": [1, null]}"#),
        ("true", "null"),
        ("😀", "é\n"),
    ];
    assert_loads(file, "--key id --value v", &rows);
}

#[test]
fn the_whole_row_is_the_line() {
    assert_loads("{\"z\": 1e3, \"id\": 7} \r\n", "--key id", &[("7", r#"{"z": 1e3, "id": 7}"#)]);
}

#[test]
fn a_bad_line_is_named_with_its_cause() {
    for (line, cause) in [
        (r#"{"id": 2,}"#, "not valid JSON"),
        (r#"{"id": 2} {"id": 3}"#, "trailing characters"),
        (r#"{"other": 2}"#, "no column \"id\""),
        (r#"{"id": null}"#, "must be a string"),
        (r#"{"id": 2, "id": 3}"#, "could be"),
        (r#"{"id": "\ud83d"}"#, "not valid Unicode"),
        ("2", "not an object"),
    ] {
        let sandbox = Sandbox::new();
        let outcome = sandbox.load(format!("{{\"id\":1}}\n\n{line}\n{{\"id\":4}}\n"), "--key id");
        outcome.assert_error(&["line 3:", cause, "1 row is stored."]);
        sandbox.assert_rows(&[("1", r#"{"id":1}"#)]);
    }
}

#[test]
fn other_kinds_of_json_are_explained() {
    assert_refused("[\n  {\"id\": 1}\n]\n", "--key id", &["array", "jq -c"]);
    assert_refused("{\n  \"id\": 1\n}\n", "--key id", &["spans lines"]);
    let commented = "// exported\n{\"id\":1}\n";
    assert_refused(commented, "--key id", &["line 1:", "not an object"]);
    assert_loads(commented, "--key id --skip-lines 1", &[("1", r#"{"id":1}"#)]);
}

#[test]
fn the_format_can_be_stated() {
    assert_loads("{id},v\n1,a\n", "--key {id} --value v --format csv", &[("1", "a")]);
}

#[test]
fn a_field_that_a_row_lacks_is_an_empty_cell() {
    let file = "{\"id\":1}\n{\"id\":2,\"v\":\"a\"}\n{\"id\":3}\n";
    let notes = assert_loads(file, "--key id --value v", &[("1", ""), ("2", "a"), ("3", "")]);
    assert!(notes.contains("2 rows without the --value field, first at line 1"), "{notes}");

    let file = "{\"v\":1}\n{\"id\":null,\"v\":2}\n{\"id\":3,\"v\":3}\n";
    assert_loads(file, "--key id --value v --empty-keys skip", &[("3", "3")]);
}

#[test]
fn a_value_field_that_no_row_has_is_an_error() {
    assert_refused("{\"id\":1,\"name\":2}\n", "--key id --value nmae", &["no column \"nmae\"", "\"name\""]);
    let long: String = (0..40_000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    Sandbox::new()
        .load(&long, "--key id --value v")
        .assert_error(&["no column \"v\"", "40000 rows are stored"]);
    Sandbox::new().load(long + "{\"id\":0,\"v\":1}\n", "--key id --value v").success();
}
