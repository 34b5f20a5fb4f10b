//! The first page of `--help`, which lists the commands by the job that they do.

use std::fmt::Write;

use clap::Command;

/// clap has headings for options only.
const JOBS: [(&str, &[&str]); 6] = [
    ("Set up", &["init", "validate", "doctor"]),
    ("See what exists", &["inventory", "lookup", "free", "usage", "history"]),
    (
        "Allocate ranges and set owners",
        &["plan", "show", "apply", "output", "lease", "adopt", "ledger", "provider"],
    ),
    ("Find problems", &["check", "compare", "triage", "investigate"]),
    ("Share the inventory", &["serve", "report", "export", "mcp"]),
    ("Shell and editor support", &["completions", "man", "schema"]),
];

/// Changes only how the help is laid out. Completions and the man page see the same commands.
pub fn grouped(program: Command) -> Command {
    let styles = program.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = program.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or_default();
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (job, names) in JOBS {
        writeln!(template, "\n{header}{job}:{header:#}").ok();
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let (name, about) =
                (command.get_name(), command.get_about().cloned().unwrap_or_default());
            writeln!(template, "  {literal}{name:width$}{literal:#}  {about}").ok();
        }
    }
    write!(template, "\n{header}Options:{header:#}\n{{options}}{{after-help}}").ok();
    program.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontends::cli::definition;

    #[test]
    fn every_visible_command_is_in_exactly_one_group() {
        let program = definition();
        let visible = program.get_subcommands().filter(|command| !command.is_hide_set());
        let mut visible: Vec<_> = visible.map(Command::get_name).collect();
        let mut listed = JOBS.map(|(_, names)| names).concat();
        visible.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, visible);
    }

    /// clap wraps only the text that it lays out itself.
    #[test]
    fn the_listing_fits_eighty_columns() {
        for line in definition().term_width(80).render_help().to_string().lines() {
            assert!(line.len() <= 80, "{line}");
        }
    }
}
