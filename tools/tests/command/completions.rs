//! `ringwood completions`

use crate::support::Sandbox;

#[test]
fn each_shell_is_told_of_the_commands_and_their_options() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "PowerShell"] {
        let script = sandbox.run(&format!("completions {shell}")).success();
        assert!(
            ["ringwood", "salvage", "partition-parts"].iter().all(|word| script.contains(word)),
            "{shell}"
        );
    }
    sandbox.run("completions csh").assert_error(&["csh", "bash"]);
}
