//! `sandbar man`: one page, made from the grammar, with a section for each command.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::arguments::Arguments;

const LAST_SECTIONS: &str = r".SH ENVIRONMENT
.TP
SANDBAR_HOME
A folder for config.toml, state, logs and local sandboxes, in place of the platform's usual ones.
.TP
NO_COLOR
Draws the dashboard without colours.
.SH EXIT STATUS
0 when done, 1 after a failure, 2 after wrong usage.
\fBexec\fR and \fBshell\fR pass on the remote status, and use 125 for their own failure.
";

pub fn run() -> io::Result<()> {
    let mut grammar = Arguments::command().disable_help_subcommand(true);
    let mut page = Vec::new();
    grammar.build();
    let man = Man::new(grammar.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    man.render_extra_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    describe_commands(&grammar, &mut page)?;
    io::stdout().write_all(&[&page, LAST_SECTIONS.as_bytes()].concat())
}

fn describe_commands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let man = Man::new(command.clone());
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(page, ".SS {}", command.get_bin_name().unwrap_or_default())?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
        describe_commands(command, page)?;
    }
    Ok(())
}
