//! The built binary, on the demo and on files of released formats. It needs no server; what does
//! is under `tests/clouds`.
#![allow(clippy::unwrap_used)]

mod compatibility;
mod layers;
mod screens;

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A directory to run subnetctl in, with an empty environment.
struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn demo() -> Self {
        let project = Self::new();
        assert!(project.run("init --demo").starts_with("exit 0"));
        project
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_subnetctl"));
        command
            .args(arguments.split(' '))
            .current_dir(self.path())
            .env_clear()
            .env("COLUMNS", "80")
            .stdin(Stdio::null());
        command
    }

    /// The exit code and both streams.
    fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        format!("exit {}\n--- stdout\n{stdout}--- stderr\n{stderr}", output.status.code().unwrap())
    }
}
