//! The files under `tests/fixtures` were written by the release that introduced their format.
//! They are never regenerated: every later release must open them whole.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::Project;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

fn format_1() -> Project {
    let project = Project::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"), project.path());
    project
}

impl Project {
    fn json(&self, arguments: &str) -> Value {
        let output =
            self.command(&format!("{arguments} --json --state-dir state")).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!stderr.contains("warning") && !stderr.contains("error"), "{stderr}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn stored(&self, path: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path().join(path)).unwrap()).unwrap()
    }
}

/// Later releases may add fields, and nothing else.
fn assert_holds(now: &Value, then: &Value) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().for_each(|(key, value)| assert_holds(&now[key], value))
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(a, b)| assert_holds(a, b))
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn the_ledger_and_the_saved_plan_open_whole() {
    let project = format_1();
    let (listed, stored) =
        (project.json("ledger list"), project.stored("state/sandbox/ledger.json"));
    for field in ["id", "allocations", "quarantine"] {
        assert_holds(&listed[field], &stored[field]);
    }
    assert_holds(&project.json("show plan.json"), &project.stored("plan.json"));
}

#[test]
fn the_state_directory_opens_whole() {
    let project = format_1();
    assert_holds(&project.json("inventory --cached"), &project.stored("inventory.json"));
    assert_holds(&project.json("plan")["discoveries"], &project.stored("plan.json")["discoveries"]);
}

#[test]
fn the_saved_plan_still_applies() {
    let project = format_1();
    let results = project.json("apply plan.json")["results"].take();
    assert_eq!(
        results.as_array().unwrap().len(),
        project.stored("plan.json")["actions"].as_array().unwrap().len()
    );
    assert_eq!(project.json("plan")["actions"], Value::Array(Vec::new()));
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    for (file, version, command) in [
        ("state/sandbox/ledger.json", 3, "apply --auto-approve"),
        ("state/sandbox/inventory.json", 2, "inventory"),
        ("plan.json", 2, "apply plan.json"),
    ] {
        let (project, newer) = (format_1(), format!(r#"{{"format_version": {version}}}"#));
        fs::write(project.path().join(file), &newer).unwrap();
        let screen = project.run(&format!("{command} --state-dir state"));
        assert!(screen.starts_with("exit 1") && screen.contains("upgrade subnetctl"), "{screen}");
        assert_eq!(fs::read_to_string(project.path().join(file)).unwrap(), newer);
    }
}

#[test]
fn the_first_write_migrates_the_ledger_and_leaves_other_saved_plans_valid() {
    let project = format_1();
    let before = project.stored("state/sandbox/ledger.json");
    project.json("apply --auto-approve --target claims.reports");

    let mut after = project.stored("state/sandbox/ledger.json");
    assert_eq!(after["format_version"], 2);
    after["allocations"].as_array_mut().unwrap().retain(|entry| entry["claim"] != "reports");
    for field in ["id", "allocations", "quarantine"] {
        assert_eq!(after[field], before[field]);
    }
    project.json("apply plan.json");
    assert_eq!(project.json("plan")["actions"], Value::Array(Vec::new()));
}
