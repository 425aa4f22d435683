//! Exports that have been joined with `cat`.

use crate::support::{Sandbox, assert_loads};

const OPTIONS: &str = "--key id --value name";
const PEOPLE: &[(&str, &str)] = &[("1", "Ada"), ("2", "Grace")];

#[test]
fn a_repeated_header_is_skipped_with_its_titles() {
    for (first, second) in [
        ("id,name", "id,name"),
        ("\u{feff}id,name", "\u{feff}id,name"),
        ("id,name", "\u{feff}\"id\",\"name\""),
        ("id,name", "\u{feff}\nID , Name,"),
        ("id,name", "People\n# in May\nid,name"),
        ("April,\n,\nid,name", "\u{feff}May,\n,\nid,name"),
        ("# a,b\nid,name", "\u{feff}# c,d\nid,name"),
        ("sep=,\nid,name", "sep=,\nid,name"),
        ("id,name", "id,name\nid,name"),
    ] {
        let notes = assert_loads(format!("{first}\n1,Ada\n{second}\n2,Grace\n{second}\n"), OPTIONS, PEOPLE);
        assert!(notes.contains("repeated headers"), "{second:?}: {notes}");
    }
    let export = |row: usize| format!("exported,{row}\nid,name\n{row},{}\n", PEOPLE[row - 1].1);
    assert_loads(export(1) + &export(2), "--key id --value name --skip-lines 1", PEOPLE);
    let utf16: Vec<u8> = "\u{feff}id,name\n1,Ada\n\u{feff}id,name\n2,Grace\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_loads(utf16, OPTIONS, PEOPLE);
}

#[test]
fn rows_that_only_look_like_titles_or_headers_are_kept() {
    assert_loads("id,name\n1,\nid,name\nid,Ada\nname,\n", OPTIONS, &[("1", ""), ("id", "Ada"), ("name", "")]);
    let file = "April,\nid,name\n1,\n2,\nMay,\nid,name\n3,\n4,Ada\n5,\n";
    assert_loads(file, OPTIONS, &[("1", ""), ("2", ""), ("3", ""), ("4", "Ada"), ("5", "")]);
    assert_loads("id,name\nid,name\n", "--key id --value name --single-header", &[("id", "name")]);
}

#[test]
fn a_bad_line_still_leaves_the_rows_before_it() {
    for (bad, cause) in [("name,id", "another order"), ("\"open", "never closed"), ("stray", "has 1 cell")] {
        let sandbox = Sandbox::new();
        sandbox
            .load(format!("April,\nid,name\n1,\n{bad}\n2,Grace\n"), OPTIONS)
            .assert_error(&["line 4:", cause]);
        sandbox.assert_rows(&[("1", "")]);
    }
}

#[test]
fn json_lines_may_each_have_a_byte_order_mark() {
    let file = "\u{feff}{\"id\":1,\"name\":\"Ada\"}\n\u{feff}\n\u{feff}{\"id\":2,\"name\":\"Grace\"}\n";
    assert_loads(file, OPTIONS, PEOPLE);
}

#[test]
fn a_plan_is_that_of_the_rows_alone() {
    let sandbox = Sandbox::new();
    let plan =
        |options: &str, file: &str| sandbox.pipe(&format!("ring plan - --shards 2{options}"), file).success();
    assert_eq!(plan(" --key id", "id,v\n1,a\n\u{feff}ID,V\n2,b\n"), plan(" --key id", "id,v\n1,a\n2,b\n"));
    assert_eq!(plan("", "1\n\u{feff}2\n"), plan("", "1\n2\n"));
}
