//! Saved results as a page.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::{PROGRAM, document};

#[test]
fn a_report_compares_runs_and_keeps_their_text_as_text() {
    const MARKUP: &str = "</text><script>alert(1)</script>\u{1}\u{9b}\u{ffff}";
    let dir = tempfile::tempdir().unwrap();
    let mut results = document("commit", "--engines ringwood --loads threads-1,threads-16 --repeats 1");
    results["machine"]["cpu"] = MARKUP.into();
    results["finished"] = MARKUP.into();
    results["parameters"]["note"] = MARKUP.into();
    results["advice"] = serde_json::json!([{ "topic": MARKUP, "text": MARKUP, "is_warning": false }]);
    let metric = &mut results["metrics"][0];
    for pointer in ["/title", "/point/plot", "/point/axis", "/point/at", "/results/0/engine"] {
        *metric.pointer_mut(pointer).unwrap() = MARKUP.into();
    }
    metric["results"][0]["value"] = 1e308.into();
    for (name, value) in [("before.json", 1000), ("after.json", 2500)] {
        results["metrics"][1]["results"][0]["value"] = value.into();
        results["parameters"]["rows"] = value.into();
        fs::write(dir.path().join(name), format!("\u{feff}{results}")).unwrap();
    }
    let report = |flags: &str| {
        let mut command = Command::new(PROGRAM);
        command.current_dir(&dir).args(["report", "before.json", "after.json"]).args(flags.split(' '));
        command.output().unwrap()
    };
    let html = String::from_utf8(report("--output - --plots plots").stdout).unwrap();
    let svg = fs::read_to_string(dir.path().join("plots/commit-latency-16-threads.svg")).unwrap();
    assert!(svg.contains("ringwood · after") && html.contains(&svg));
    assert!(html.contains("2.50×") && html.contains("&lt;script&gt;"));
    assert!(!html.contains("<script") && !html.contains(['\u{1}', '\u{9b}', '\u{ffff}']));
    assert!(
        html.contains("<td>rows</td><td>1000</td><td>2500</td>".replace("<td>", "<td class=\"\">").as_str())
    );

    // Its own array is a valid input, and measures with other titles are not compared.
    let mut both: Value = serde_json::from_slice(&report("--json").stdout).unwrap();
    both[1]["metrics"][1]["title"] = "another".into();
    fs::write(dir.path().join("both.json"), both.to_string()).unwrap();
    let mut command = Command::new(PROGRAM);
    command.current_dir(&dir).args(["report", "both.json", "--output", "-"]);
    let html = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(html.contains("both 2") && !html.contains("2.50×"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert!(command.stdout(writer).status().unwrap().success(), "a closed pipe is an error");

    assert_eq!(report("--output ./after.json").status.code(), Some(2));
    assert!(fs::read_to_string(dir.path().join("after.json")).unwrap().ends_with('}'));
}
