//! What a person sees, in a terminal of 80 columns.

use std::fs;
use std::process::Stdio;

use crate::Project;

fn assert_screen(name: &str, screen: &str) {
    let changing = vec![
        (r"\d{4}-\d\d-\d\dT[\d:]+Z", "[TIME]"),
        (r"(payments-\w\W.*)subnet-\w+", "${1}[ID]"),
        (r"subnet-\w+ \(payments", "[ID] (payments"),
    ];
    insta::with_settings!({ filters => changing, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, screen);
    });
}

#[test]
fn the_demo_from_plan_to_an_empty_plan() {
    let demo = Project::demo();
    for (name, arguments) in [
        ("plan", "plan --detailed-exitcode --out plan.json"),
        ("plan_markdown", "show plan.json --format markdown"),
        ("output_before_apply", "output --format tfvars"),
        ("apply_without_a_terminal", "apply"),
        ("apply", "apply plan.json"),
        ("empty_plan", "plan --detailed-exitcode"),
        ("lookup", "lookup 10.20.3.17"),
        ("free", "free company --prefix-length 16"),
    ] {
        assert_screen(name, &demo.run(arguments));
    }
}

#[test]
fn the_demo_as_it_is() {
    let demo = Project::demo();
    for (name, arguments) in [
        ("inventory", "inventory"),
        ("networks", "inventory --networks"),
        ("check", "check"),
        ("compare", "compare subnets.csv"),
        ("triage", "triage legacy"),
    ] {
        assert_screen(name, &demo.run(arguments));
    }
    let wide = demo.command("inventory --provider aws").env("COLUMNS", "160").output().unwrap();
    assert_screen("inventory_wide", &String::from_utf8_lossy(&wide.stdout));
}

#[test]
fn every_error_of_a_scope_file_comes_at_once() {
    let project = Project::new();
    let scope = "[[aws.accounts]]\nid = 12345\nwriteable = true\n\n[claims.web]\nnetwork = \
                 \"prod\"\ncidrs = [\"10.0.1.7/24\"]\nmode = \"alocate\"\n";
    fs::write(project.path().join("subnetctl.toml"), scope).unwrap();
    assert_screen("scope_errors", &project.run("validate"));
}

#[test]
fn a_huge_scope_file_is_refused_unread() {
    let project = Project::new();
    fs::File::create(project.path().join("subnetctl.toml")).unwrap().set_len(17 << 20).unwrap();
    assert!(project.run("validate").contains("larger than the limit of 16 MiB"));
}

#[test]
fn a_usage_error_is_a_failure_and_not_a_call_for_attention() {
    assert!(Project::new().run("plan --no-such-flag").starts_with("exit 1"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let demo = Project::demo();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        demo.command("inventory --json").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success());
    assert!(!String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[test]
fn colour_is_only_for_those_who_want_it() {
    let demo = Project::demo();
    let is_coloured = |variables: &[(&str, &str)]| {
        demo.command("plan")
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    assert!(!is_coloured(&[]));
}

#[test]
fn out_never_overwrites_the_scopes_own_files() {
    let demo = Project::demo();
    demo.run("apply --auto-approve");
    for file in ["subnetctl.toml", "./estate.json", ".subnetctl/sandbox/ledger.json"] {
        let before = fs::read(demo.path().join(file)).unwrap();
        for command in ["plan", "inventory", "report"] {
            assert!(demo.run(&format!("{command} --out {file}")).contains("would overwrite"));
        }
        assert_eq!(fs::read(demo.path().join(file)).unwrap(), before);
    }
}

#[test]
fn out_takes_its_format_from_the_extension() {
    let demo = Project::demo();
    demo.run("inventory --out own.xlsx");
    assert!(fs::read(demo.path().join("own.xlsx")).unwrap().starts_with(b"PK"));
    demo.run("inventory --networks --out networks.csv");
    assert!(demo.run("compare networks.csv").contains("10 matched, 0 different"));
}

#[test]
fn an_empty_scope_file_is_not_an_empty_plan() {
    let project = Project::new();
    fs::write(project.path().join("subnetctl.toml"), "").unwrap();
    let screen = project.run("plan");
    assert!(screen.starts_with("exit 1") && screen.contains("names no account"), "{screen}");
}
