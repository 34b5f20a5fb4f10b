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

fn fixture(name: &str) -> Project {
    let project = Project::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name), project.path());
    project
}

fn format_1() -> Project {
    fixture("format-1")
}

/// `subnetctl.toml` is applied, and `plan.json` was saved from `proposed.toml`, which adds two
/// claims. `printed/` has that release's answers. The lease and the quarantine end in 2036.
fn format_2() -> Project {
    fixture("format-2")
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
fn the_saved_plan_is_stale_and_a_new_one_does_the_same() {
    let project = format_1();
    assert!(project.run("apply plan.json --state-dir state").starts_with("exit 4"));

    let ranges = |list: &Value| {
        Vec::from_iter(list.as_array().unwrap().iter().map(|action| action["cidr"].clone()))
    };
    let done = project.json("apply --auto-approve --allow-release");
    assert_eq!(ranges(&done["results"]), ranges(&project.stored("plan.json")["actions"]));
    assert_eq!(project.json("plan")["actions"], Value::Array(Vec::new()));
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    for (file, version, command) in [
        ("state/sandbox/ledger.json", 4, "apply --auto-approve"),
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
fn the_first_write_migrates_the_ledger_and_keeps_all_of_it() {
    let project = format_1();
    let before = project.stored("state/sandbox/ledger.json");
    project.json("apply --auto-approve --target claims.reports");

    let mut after = project.stored("state/sandbox/ledger.json");
    assert_eq!(after["format_version"], 3);
    after["allocations"].as_array_mut().unwrap().retain(|entry| entry["claim"] != "reports");
    for field in ["id", "allocations", "quarantine"] {
        assert_eq!(after[field], before[field]);
    }
}

#[test]
fn a_ledger_of_format_2_opens_whole_and_needs_no_change() {
    let project = format_2();
    let mut stored = project.stored("state/sandbox/ledger.json");
    for entry in stored["allocations"].as_array_mut().unwrap() {
        entry.as_object_mut().unwrap().remove("stamp").unwrap();
    }
    let listed = project.json("ledger list");
    for field in ["id", "allocations", "quarantine"] {
        assert_holds(&listed[field], &stored[field]);
    }
    assert_holds(&project.json("output"), &project.stored("printed/output.json"));
    assert_holds(&project.json("lease list"), &project.stored("printed/leases.json"));
    let plan = project.json("plan");
    for field in ["actions", "blocked"] {
        assert_eq!(plan[field], Value::Array(Vec::new()));
    }
}

#[test]
fn a_write_keeps_all_that_a_ledger_of_format_2_had() {
    let project = format_2();
    let before = project.stored("state/sandbox/ledger.json");
    project.json("apply --auto-approve --file proposed.toml");

    let mut after = project.stored("state/sandbox/ledger.json");
    let entries = after["allocations"].as_array_mut().unwrap();
    let added =
        entries.extract_if(.., |entry| entry["claim"] == "db" || entry["claim"] == "search");
    let ranges: Vec<_> = added.map(|mut entry| entry["cidr"].take()).collect();
    // The first fits would lie in the quarantine and in a learned route.
    assert_eq!(ranges, ["10.20.2.128/25", "10.4.0.0/16"]);
    for field in ["id", "allocations", "quarantine", "renames"] {
        assert_holds(&after[field], &before[field]);
    }
}

#[test]
fn the_state_directory_of_format_2_gives_the_same_answers() {
    let project = format_2();
    for (command, file, part) in [
        ("inventory --cached", "inventory", ""),
        ("history 10.20.0.0/16 --cached", "history", ""),
        ("lookup 10.1.0.1 --cached", "lookup", "/matches"),
        ("free pools.company --cached", "free", "/free_blocks"),
    ] {
        let (now, then) = (project.json(command), project.stored(&format!("printed/{file}.json")));
        assert_holds(now.pointer(part).unwrap(), then.pointer(part).unwrap());
    }
    // These read the usage history, the baseline and the creators, and warn of a damaged file.
    project.json("check");
    project.json("plan");
}

#[test]
fn a_plan_saved_with_format_2_opens_whole_and_applies_as_shown_or_is_stale() {
    let project = format_2();
    let saved = project.stored("plan.json");
    assert_holds(&project.json("show plan.json"), &saved);

    let written =
        || ["ledger", "cloud"].map(|it| project.stored(&format!("state/sandbox/{it}.json")));
    let before = written();
    let apply = "apply plan.json --file proposed.toml --json --state-dir state";
    let output = project.command(apply).output().unwrap();
    if output.status.code() == Some(4) {
        return assert_eq!(written(), before);
    }
    assert!(output.status.success(), "{output:?}");
    let mut shown = saved["actions"].clone();
    for action in shown.as_array_mut().unwrap() {
        action.as_object_mut().unwrap().remove("resource_id");
        action["result"] = "done".into();
    }
    assert_holds(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["results"], &shown);
    assert_eq!(project.json("plan --file proposed.toml")["actions"], Value::Array(Vec::new()));
}
