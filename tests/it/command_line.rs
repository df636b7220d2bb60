//! Commands that need no particular provider, and what they say to bad input.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::behaviour::{Backend, Rig};
use crate::dashboard::home_with;
use crate::providers::pocketenv::Pocketenv;
use crate::support::{Home, wait_until};

#[test]
fn a_config_error_names_the_file_line_and_key() {
    let home = Home::new();
    let mistakes = [
        (
            "[terminal]\nscrolback = 5",
            "config.toml:3: `terminal.scrolback`: unknown key; did you mean `scrollback`?",
        ),
        (
            "[accounts.a]\nprovider = 'e2c'",
            "config.toml:3: `accounts.a.provider`: unknown provider `e2c`; did you mean `e2b`?",
        ),
        ("[accounts.a]\nprovider = 'e2b'\ntokn = 'hush'", "did you mean `token`?"),
        ("[accounts.a]\ntoken = hush", "config.toml:3: `token`"),
        ("[terminal]\nmouse =\u{a0}true", "a no-break space"),
        ("[keys.dashboard]\nnew = 'd'", "config.toml:3: `keys.dashboard.new`"),
        ("[keys]\nprefix = 'ctrl-spcae'", "config.toml:3: `keys.prefix`"),
        (
            "[agents.rules.a]\nstate = 'waiting'\nline = '('",
            "config.toml:4: `agents.rules.a.line`: not a regular",
        ),
    ];
    for (config, message) in mistakes {
        home.configure(config);
        assert!(!home.fails(&["ls"], message).stderr.contains("hush"));
    }
}

#[test]
fn a_config_is_read_as_editors_save_it() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["there".into()]);
    let config = format!("\u{feff}discover = false  \n[ accounts.work ]\n{}", rig.backend.account());
    rig.home.write_config(config.replace("\"pocketenv\"", "\" PocketEnv \"").replace('\n', "\r\n"));
    assert_eq!(rig.home.list()[0]["name"], "there");
}

#[test]
fn an_unknown_or_ambiguous_reference_lists_the_candidates() {
    let rig = Rig::<Pocketenv>::new();
    rig.backend.seed(&["twin".into()]);
    rig.home.ok(&["create", "local/twin"]);
    let message = rig.home.fails(&["stop", "twin"], "ambiguous").stderr;
    assert!(message.contains("local/twin") && message.contains("work/twin"), "{message}");
    rig.home.fails(&["stop", "local/twine"], "the nearest are: local/twin");
    rig.home.fails(&["stop", "wrok/twin"], "the accounts are: local, work");
    assert_eq!(rig.home.fails(&["exec", "nobody", "--", "true"], "no sandbox").status, 125);
    assert_eq!(rig.home.run(&["extend", "local/twin", "soon"]).status, 2);
}

#[test]
fn without_a_terminal_the_dashboard_points_to_ls() {
    assert_eq!(Home::new().fails(&[], "`sandbar ls`").status, 1);
}

#[test]
fn one_failing_account_leaves_the_other_rows() {
    let home = home_with(&["box"]);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    home.configure(&format!("[accounts.far]\nprovider = 'e2b'\ntoken = 'k'\nurl = 'http://{closed}'"));
    let outcome = home.fails(&["ls", "--json"], "far: cannot reach 127.0.0.1");
    assert!(outcome.status == 1 && outcome.stdout.contains("\"box\""));
    home.terminal(&[]).sees("✗ far: cannot reach").sees_row(&["box", "running"]);
}

#[test]
fn the_local_account_takes_rates_too() {
    let home = home_with(&["box"]);
    home.configure("[accounts.local]\nprovider = 'local'\ncost_per_hour = 1.5");
    assert_eq!(home.list().iter().map(|it| it["estimated_cost_per_hour"].clone()).collect::<Vec<_>>(), [1.5]);
}

#[test]
fn an_env_file_is_read_as_people_save_it() {
    let home = Home::new();
    home.write(
        "a.env",
        "\u{feff}# keys\r\nexport ONE=1\r\n\r\n TWO = \"two words\" # why\r\nTHREE='$kept'\rFOUR=file\r\n",
    );
    home.ok(&["create", "local/box", "--env-file", "a.env", "--env", "FOUR=flag"]);
    assert_eq!(
        home.ok(&["exec", "box", "--", "sh", "-c", "echo \"$ONE|$TWO|$THREE|$FOUR\""]),
        "1|two words|$kept|flag"
    );
    home.write("b.env", "GOOD=1\nKEY=\"hush\n");
    assert!(
        !home.fails(&["create", "local", "--env-file", "b.env"], "b.env: line 2").stderr.contains("hush")
    );
    home.fails(&["create", "local", "--disk", "2GiB"], "local cannot honour --disk");
}

#[test]
fn an_env_file_refers_to_itself_then_to_earlier_files_then_to_the_host() {
    let mut home = Home::new();
    for name in ["DB_HOST", "DB_USER", "DB_NAME"] {
        home.set(name, "host");
    }
    home.write("a.env", "DB_HOST=earlier\nDB_USER=earlier\n");
    home.write("b.env", "DB_HOST=own\nALL=$DB_HOST $DB_USER $DB_NAME ${DB_PORT:-5432}\n");
    let created = home.run(&["create", "local/box", "--env-file", "a.env", "--env-file", "b.env"]);
    assert_eq!(created.stderr, "");
    assert_eq!(home.ok(&["exec", "box", "--", "printenv", "ALL"]), "own earlier host 5432");
}

#[test]
fn an_ambiguous_line_of_an_env_file_is_named_and_never_quoted() {
    let home = Home::new();
    home.write("a.env", "CURLY=“hush”\nNOTE=it's\nDOLLARS=pa$$hush\nUNSET=pa$hush\n");
    let warnings = home.run(&["create", "local/box", "--env-file", "a.env"]).stderr;
    let places: Vec<_> = warnings.lines().map(|line| &line[..22]).collect();
    assert_eq!(places, [1, 3, 4].map(|line| format!("sandbar: a.env: line {line}")));
    assert!(!warnings.contains("hush"), "{warnings}");
    let values = home.ok(&["exec", "box", "--", "printenv", "CURLY", "NOTE", "DOLLARS", "UNSET"]);
    assert_eq!(values, "“hush”\nit's\npa$hush\npa");
}

#[test]
fn ls_and_prune_choose_alike_and_prune_asks_first() {
    let home = Home::new();
    for (name, label) in [("old", "team=a"), ("spared", "team=b")] {
        home.ok(&["create", &format!("local/{name}"), "--label", label]);
    }
    home.ok(&["stop", "spared"]);
    let names = |flags: &[&str]| {
        home.ok(&[&["ls"], flags].concat())
            .lines()
            .skip(1)
            .map(|line| line[..3].to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!([names(&["--state", "Stopped"]), names(&["--label", "team=a"])], [["spa"], ["old"]]);
    assert!(names(&["--older-than", "1d"]).is_empty() && names(&["--idle-for", "1s"]).is_empty());
    wait_until("they are a second old", || names(&["--older-than", "1s"]).len() == 2);

    assert_eq!(home.fails(&["prune", "--yes"], "--older-than").status, 2);
    let prune = ["prune", "--older-than", "1s", "--label", "team=a"];
    assert!(home.fails(&prune, "--yes").stdout.contains("local/old"));
    for (answer, left) in [("\r", 2), ("y\r", 1)] {
        let mut terminal = home.terminal(&prune);
        terminal.sees_row(&["local/old", "delete: files and processes are lost"]).sees("[y/N]").keys(answer);
        terminal.exit();
        assert_eq!(home.list().len(), left);
    }
    assert_eq!(home.list()[0]["name"], "spared");
}

#[test]
fn login_saves_a_key_that_works_and_keeps_the_rest_of_the_file() {
    let (home, double) = (Home::new(), Pocketenv::start());
    let config = format!(
        "discover = false # why\n\n# at work\n[accounts.work]\nprovider = 'pocketenv'\nurl = '{}'\ntoken_env = 'GONE'\n",
        double.server.url
    );
    home.write_config(&config);
    let (file, token) = (home.data().join("config.toml"), double.token().unwrap());
    let doctor = home.run(&["doctor"]);
    assert!(doctor.status == 1 && doctor.stdout.contains("no token from GONE"), "{doctor:?}");

    let refused = home.run_with_input(&["login", "work"], b"wrong-key\n");
    assert!(
        refused.status == 1 && refused.stderr.contains("rejected") && !refused.stderr.contains("wrong-key")
    );
    assert_eq!(std::fs::read_to_string(&file).unwrap(), config);

    assert_eq!(home.run_with_input(&["login", "work"], format!(" {token}\r\n").as_bytes()).status, 0);
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        config.replace("token_env = 'GONE'", &format!("token = \"{token}\""))
    );
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let report = home.ok(&["doctor"]);
    assert!(
        report.lines().any(|line| line.contains("config.toml") && line.ends_with("ok"))
            && !report.contains(&token)
    );
    home.fails(&["login", "hobby"], "needs --provider");
}

#[test]
fn a_key_can_come_from_a_variable_or_a_command() {
    let (mut home, double) = (Home::new(), Pocketenv::start());
    double.seed(&["there".into()]);
    home.set("WORK_KEY", double.token().unwrap());
    let account = |name, key| {
        format!("[accounts.{name}]\nprovider = 'pocketenv'\nurl = '{}'\n{key}\n", double.server.url)
    };
    home.configure(
        &(account("a", "token_env = 'WORK_KEY'") + &account("b", "token_command = ['printenv', 'WORK_KEY']")),
    );
    assert_eq!(home.list().iter().map(|it| it["account"].clone()).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn replay_prints_the_last_screen() {
    let home = Home::new();
    home.write("recording", "one\r\n\x1b(0lqk\x1b(B\x1b[6n");
    let printed = home.ok(&["replay", "--size", "10x3", "--json", "recording"]);
    assert_eq!(
        printed.parse::<serde_json::Value>().unwrap(),
        json!({ "screen": ["one", "┌─┐", ""], "cursor": [1, 3] })
    );
    assert_eq!(home.run(&["replay", "--size", "0x3", "recording"]).status, 2);
    home.fails(&["replay", "missing"], "cannot read missing");
}

#[test]
fn completions_and_the_manual_page_know_the_commands() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(home.ok(&["completions", shell]).contains("older-than"));
    }
    let page = home.ok(&["man"]);
    assert!(
        page.contains(".TH sandbar 1") && page.contains(".SS sandbar fs cat") && !page.contains("__daemon")
    );
}

#[test]
fn bash_completes_the_names_of_sandboxes_and_panes() {
    let home = Home::new();
    home.ok(&["create", "local/box"]);
    home.ok(&["spawn", "box"]);
    home.write("completions", home.ok(&["completions", "bash"]));
    let script = r#". ~/completions; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _sandbar_with_names "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
    home.write("complete", script);
    let complete = |words: &str| home.on_host(&format!("bash ~/complete {} {words}", home.binary.display()));
    assert_eq!(complete("stop ''"), "box local/box");
    assert_eq!(complete("--read-only rm other --yes lo"), "local/box");
    assert_eq!(complete("snapshot take b"), "box");
    assert_eq!(complete("screen %"), "%1");
    assert_eq!(complete("task --preset c"), "claude-code codex");
    assert!(!complete("wait --text ''").contains("box") && !complete("send box ''").contains("box"));
}

#[test]
fn help_groups_the_commands_by_purpose() {
    let home = Home::new();
    assert!(home.ok(&["--help"]).contains("\nTasks:\n  task         Give a task"));
    assert!(home.ok(&["help", "rm"]).contains("--yes"));
}
