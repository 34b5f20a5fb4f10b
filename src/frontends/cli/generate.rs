//! What is generated from the definitions of the commands and of the scope file.

use clap_complete::Shell;

use super::{Exit, console};
use crate::scope::schema;
use crate::support::error::Result;

/// Print a shell's completions
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  subnetctl completions bash > ~/.local/share/bash-completion/completions/subnetctl")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: clap::Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "subnetctl", &mut script);
        console::print_bytes(&script).map(|()| Exit::Done)
    }
}

/// Print the man page
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl man > subnetctl.1")]
pub struct Man;

impl Man {
    pub fn run(self, program: &clap::Command) -> Result<Exit> {
        let mut page = Vec::new();
        let man = clap_mangen::Man::new(program.clone());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        man.render_options_section(&mut page)?;
        page.extend(b".SH COMMANDS\n");
        for (name, help) in commands(program) {
            let lines = help
                .lines()
                .map(|line| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")));
            page.extend(format!(".SS {name}\n.nf\n{}.fi\n", String::from_iter(lines)).bytes());
        }
        man.render_version_section(&mut page)?;
        console::print_bytes(&page).map(|()| Exit::Done)
    }
}

/// Print the scope file's JSON Schema, for editors
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl schema > subnetctl.schema.json")]
pub struct Schema;

impl Schema {
    pub fn run(self) -> Result<Exit> {
        console::print_json(&schema::json_schema()).map(|()| Exit::Done)
    }
}

/// The name and help of every command, without the global options.
fn commands(program: &clap::Command) -> Vec<(String, String)> {
    fn collect(parent: &clap::Command, path: &str, found: &mut Vec<(String, String)>) {
        for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = format!("{path} {}", command.get_name());
            if command.has_subcommands() {
                collect(command, &name, found);
            } else {
                let mut command =
                    command.clone().bin_name(&name).disable_help_flag(true).term_width(100);
                found.push((name, command.render_help().to_string()));
            }
        }
    }
    let mut found = Vec::new();
    collect(program, "subnetctl", &mut found);
    found
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::frontends::cli::{Cli, definition};
    use crate::testing::assert_generated;

    #[test]
    fn the_command_reference_is_current() {
        let mut page =
            "# Command reference\n\n<!-- Generated from src/frontends/cli. -->\n\n[Commands and \
                        exit codes](commands.md) explains how they work together.\n"
                .to_owned();
        let overview =
            ("subnetctl".to_owned(), definition().term_width(100).render_help().to_string());
        for (name, help) in [overview].into_iter().chain(commands(&definition())) {
            let lines: Vec<_> = help.lines().map(str::trim_end).collect();
            page += &format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"));
        }
        assert_generated("docs/command-reference.md", &page);
    }

    #[test]
    fn the_scope_reference_is_current() {
        assert_generated("docs/scope-reference.md", &schema::reference());
    }

    #[test]
    fn every_command_has_examples_and_every_example_in_the_help_and_the_docs_parses() {
        definition().debug_assert();
        let mut texts = Vec::new();
        for (name, help) in commands(&definition()) {
            assert!(help.contains("Examples:"), "{name} has no example");
            texts.push(help);
        }
        for (_, page) in crate::testing::manual() {
            let blocks = page.split("```").skip(1).step_by(2);
            texts.extend(blocks.filter(|block| block.starts_with("sh\n")).map(String::from));
        }
        let lines = texts.iter().flat_map(|text| text.lines()).map(str::trim);
        for line in lines.filter(|line| line.starts_with("subnetctl ")) {
            let words = shlex::split(line).unwrap_or_else(|| panic!("{line}"));
            let words = words
                .iter()
                .take_while(|word| ![">", ">>", "|", "<", "&&", "&"].contains(&word.as_str()));
            if let Some(error) = Cli::try_parse_from(words).err().filter(clap::Error::use_stderr) {
                panic!("{line}\n{error}");
            }
        }
    }
}
