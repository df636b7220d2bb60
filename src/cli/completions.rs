//! Completion scripts, and the names of sandboxes, panes and presets that they ask for.

use anyhow::Result;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;

use super::arguments::Arguments;
use super::context::Cli;
use super::output::print_line;
use crate::session::script::PaneRequest;

pub const NAMES_COMMAND: &str = "__names";

const BASH: &str = r#"
_sandbar_with_names() {
    _sandbar "$@"
    local name names=()
    while IFS= read -r name; do
        [[ $name != "$2"* ]] || names+=("$name")
    done < <("$1" __names -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
    [[ ${#names[@]} -eq 0 ]] || COMPREPLY=("${names[@]}")
}
complete -F _sandbar_with_names -o bashdefault -o default sandbar"#;

const ZSH: &str = r#"
_sandbar() {
    local -a names=(${(f)"$($words[1] __names -- ${words[2,CURRENT-1]} 2>/dev/null)"})
    compadd -a names || _sandbar_grammar "$@"
}
"#;

const FISH: &str = r#"
function __sandbar_names
    sandbar __names -- (commandline -opc)[2..-1] 2>/dev/null
end
complete -c sandbar -n 'count (__sandbar_names) >/dev/null' -f -a '(__sandbar_names)'
complete -c sandbar -n '__fish_seen_subcommand_from task create setup fork move' -l preset -x -a '(__sandbar_names)'"#;

pub fn print_script(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sandbar", &mut script);
    let script = String::from_utf8_lossy(&script);
    let script = match shell {
        Shell::Bash => format!("{script}{BASH}"),
        Shell::Zsh => script.replacen("\n_sandbar() {", &format!("{ZSH}\n_sandbar_grammar() {{"), 1),
        Shell::Fish => format!("{script}{FISH}"),
        _ => script.into(),
    };
    Ok(print_line(script.trim_end())?)
}

/// Prints what may follow `words`. It starts no server, and asks no cloud and no password manager.
pub async fn print_names(cli: &Cli, words: &[String]) -> Result<()> {
    let expected = expected_value(words).unwrap_or_default();
    let mut references = Vec::new();
    let mut names = Vec::new();
    if expected == "PANE" {
        let reply = cli.panes().ask_if_running(PaneRequest::List { reference: None }).await;
        for pane in reply.into_iter().flat_map(|reply| reply.panes) {
            names.push(pane.id);
            references.push(pane.reference);
        }
    } else if expected == "PRESET" {
        names.extend(cli.config.presets.iter().map(|preset| preset.name.clone()));
    } else if expected == "REF" {
        for account in cli.fleet.accounts() {
            let sandboxes = account.last_list().await;
            references.extend(sandboxes.iter().map(|sandbox| format!("{}/{}", account.name, sandbox.name)));
        }
    }
    names.extend(references.iter().filter_map(|it| Some(it.split_once('/')?.1.to_owned())));
    names.extend(references);
    names.sort();
    names.dedup();
    // A name is put on a command line, so one that a shell would read as more than text is left out.
    let is_plain = |name: &&String| name.chars().all(|it| it.is_alphanumeric() || "%/._-".contains(it));
    for name in names.iter().filter(is_plain) {
        print_line(name)?;
    }
    Ok(())
}

/// The name in the usage of the value that comes after `words`.
fn expected_value(words: &[String]) -> Option<String> {
    let mut root = Arguments::command();
    root.build();
    let mut command = &root;
    let mut given = 0;
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let is_this_flag = |flag: &&Arg| {
            flag.get_long().is_some_and(|long| *word == format!("--{long}"))
                || flag.get_short().is_some_and(|short| *word == format!("-{short}"))
        };
        match (command.find_subcommand(word), command.get_arguments().find(is_this_flag)) {
            _ if word == "--" => return None,
            (Some(subcommand), _) => command = subcommand,
            (_, Some(flag)) if flag.get_action().takes_values() => {
                if words.next().is_none() {
                    return Some(flag.get_value_names()?.first()?.to_string());
                }
            }
            _ => given += usize::from(!word.starts_with('-')),
        }
    }
    let repeating =
        command.get_positionals().last().filter(|it| it.get_num_args().is_some_and(|it| it.max_values() > 1));
    let argument = command.get_positionals().nth(given).or(repeating)?;
    Some(argument.get_value_names()?.first()?.to_string())
}
