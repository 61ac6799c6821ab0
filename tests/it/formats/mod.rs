//! Archives, and the dumps whose rows are text files.

mod archives;
mod mydumper_stream;

use std::path::Path;
use std::process::Command;

use crate::binary::Restow;

/// Runs a shell command in a folder.
#[track_caller]
fn sh(folder: &Path, command: &str) {
    let mut shell = Command::new("sh");
    let output = shell.args(["-ec", command]).current_dir(folder).output();
    let output = output.expect("sh starts");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command}: {stderr}");
}

fn plan(input: &Path) -> Restow {
    Restow::new("plan").args(["-D", "c"]).arg(input)
}
