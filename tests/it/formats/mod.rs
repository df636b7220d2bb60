//! The JSON that sandbar stores and sends to its daemon, pinned. Other releases read both.
//!
//! The server's messages are pinned in `server::protocol`. A snapshot here may gain an optional field. Any other change needs a new format version and a migration.

mod daemon;
mod stored;

use regex_lite::Regex;

use crate::support::Home;

/// Each pattern matches what differs from run to run, and only in the form that other releases expect.
const VARYING: &[(&str, &str)] = &[
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "[time]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[uuid]"),
    (r"[0-9a-f]{40}", "[commit]"),
    (r"PT\d+M[\d.]+S", "[duration]"),
    (r"127\.0\.0\.1:\d+", "[address]"),
    (r"SHA256:[A-Za-z0-9+/]{43}", "[fingerprint]"),
    (r#""(pid|generation|after|memory_bytes|cpu_seconds|size_bytes)": ?[0-9.]+"#, r#""$1":[number]"#),
    (r#""version":"[0-9.]+""#, r#""version":[version]"#),
];

/// `ids` are made up anew in each run.
#[track_caller]
fn assert_pinned(name: &str, home: &Home, ids: &[&str], text: &str) {
    let mut text = text.replace(home.path().to_str().unwrap(), "[home]");
    for id in ids {
        text = text.replace(id, "[id]");
    }
    for (pattern, replacement) in VARYING {
        text = Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned();
    }
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text);
    });
}

fn id_of(home: &Home, reference: &str) -> String {
    home.find(reference).unwrap()["id"].as_str().unwrap().to_owned()
}

/// Runs each line as a command.
#[track_caller]
fn run_all(home: &Home, lines: &[&str]) {
    for line in lines {
        home.ok(&line.split_whitespace().collect::<Vec<_>>());
    }
}

const CREATE_WITH_EVERY_FLAG: &str = "create local/box --mount app --protect-git --ttl 2h --env A=b --label c=d \
    --allow-host example.org --network private --workdir /workspace";

fn home_with_repository() -> Home {
    let home = Home::new();
    home.make_repository();
    home
}
