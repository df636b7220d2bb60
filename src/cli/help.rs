//! The list of commands in `--help`, grouped by purpose. clap has no headings for commands.

use std::fmt::Write as _;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser};

use super::arguments::Arguments;

const GROUPS: [(&str, &str); 7] = [
    ("Tasks", "task diff pull push work fork move"),
    (
        "Sandboxes",
        "ls create setup start stop pause resume archive recover rm prune extend snapshot settings",
    ),
    ("Working in a sandbox", "open shell exec edit ssh-config cp fs metrics logs"),
    ("Ports", "endpoints expose unexpose ports forward"),
    ("Panes, for scripts and agents", "spawn panes send press screen wait reconnect close events mcp"),
    ("Accounts", "login logout doctor"),
    ("sandbar itself", "server daemon replay completions man"),
];
const NAME_COLUMNS: usize = 15;
const MAX_COLUMNS: usize = 100;

/// Exits after printing help or a mistake. The groups are laid out only when help is asked for.
pub fn parse_arguments() -> Arguments {
    let parsed = Arguments::try_parse().or_else(|error| match error.kind() {
        ErrorKind::DisplayHelp => Arguments::from_arg_matches(&with_groups().get_matches()),
        _ => Err(error),
    });
    parsed.unwrap_or_else(|error| error.exit())
}

fn with_groups() -> clap::Command {
    let mut command = Arguments::command();
    command.build();
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        let _ = writeln!(template, "\n{heading}{title}:{heading:#}");
        for subcommand in names.split(' ').filter_map(|name| command.find_subcommand(name)) {
            let mut about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
            about.extend(subcommand.get_visible_aliases().map(|alias| format!(" [alias: {alias}]")));
            let lines = textwrap::wrap(&about, MAX_COLUMNS - NAME_COLUMNS);
            let about = lines.join(&format!("\n{:NAME_COLUMNS$}", ""));
            let name = subcommand.get_name();
            let _ = writeln!(
                template,
                "  {literal}{name}{literal:#}{:1$}{about}",
                "",
                NAME_COLUMNS - 2 - name.len()
            );
        }
    }
    command.help_template(format!("{template}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Arguments are added late, and the description of a struct of them then replaces their command's.
    #[test]
    fn every_command_keeps_its_own_description() {
        let descriptions = |command: &clap::Command| -> Vec<_> {
            let own = command.get_subcommands().filter(|it| it.get_name() != "help");
            own.map(|it| it.get_about().map(ToString::to_string)).collect()
        };
        let mut built = Arguments::command();
        built.build();
        assert_eq!(descriptions(&built), descriptions(&Arguments::command()));
    }

    #[test]
    fn every_command_is_in_one_group() {
        let command = Arguments::command();
        let visible = command.get_subcommands().filter(|it| !it.is_hide_set());
        let mut known: Vec<_> = visible.map(clap::Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|group| group.1.split(' ')).collect();
        known.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, known);
    }
}
