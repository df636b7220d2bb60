//! Listing, creating and the verbs.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Backend, Rig};
use crate::support::{skip, wait_until};

pub fn a_sandbox_is_created_listed_and_deleted<B: Backend>(rig: Rig<B>) {
    let (doomed, spared) = (rig.create("doomed", &[]), rig.create("spared", &[]));
    let listed = rig.listed(&doomed);
    assert_eq!((&listed["state"], &listed["account"]), (&"running".into(), &B::ACCOUNT.into()));
    assert!(!rig.backend.takes_names() || listed["name"] == "doomed", "{listed}");
    if let Some(created) = listed["created_at"].as_str() {
        let age = Timestamp::now().duration_since(created.parse().unwrap());
        assert!(age.abs() < SignedDuration::from_mins(10), "{created}");
    }

    let refusal = rig.home.fails(&["rm", &doomed], "--yes");
    assert!(refusal.stderr.contains(&doomed) && refusal.stderr.contains("lost"), "{refusal:?}");
    assert_eq!(rig.listed(&doomed)["state"], "running");
    rig.home.ok(&["rm", &format!("{}/{}", B::ACCOUNT, listed["id"].as_str().unwrap()), "--yes"]);
    assert_eq!(rig.home.find(&doomed), None);
    assert_eq!(rig.listed(&spared)["state"], "running");
    rig.home.fails(&["rm", &doomed, "--yes"], "no sandbox");
}

pub fn each_verb_keeps_what_it_says<B: Backend>(rig: Rig<B>) {
    for (verb, undo) in [("stop", "start"), ("pause", "resume")] {
        let sandbox = rig.create(verb, &[]);
        if !rig.can(&sandbox, verb) {
            // A missing verb is never replaced by another.
            rig.home.fails(&[verb, &sandbox, "--yes"], "does not support");
            assert_eq!(rig.listed(&sandbox)["state"], "running");
            continue;
        }
        if rig.listed(&sandbox)["lossy"].as_array().unwrap().contains(&verb.into()) {
            rig.home.fails(&[verb, &sandbox], "--yes");
            assert_eq!(rig.listed(&sandbox)["state"], "running");
            rig.home.ok(&[verb, &sandbox, "--yes"]);
            assert!(rig.home.find(&sandbox).is_none_or(|listed| listed["state"] != "running"));
            continue;
        }
        let has_exec = rig.can(&sandbox, "exec");
        has_exec.then(|| rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo kept >note"]));
        assert!(rig.home.run(&[verb, &sandbox]).stderr.contains("kept"));
        let resting = rig.listed(&sandbox)["state"].clone();
        assert!(resting == "stopped" || resting == "paused", "{resting}");

        let before = rig.backend.wakeups();
        assert_eq!(rig.home.fails(&["shell", &sandbox], resting.as_str().unwrap()).status, 125);
        rig.home.run(&["exec", &sandbox, "--", "true"]);
        rig.home.run(&["endpoints", &sandbox]);
        assert_eq!((&rig.listed(&sandbox)["state"], rig.backend.wakeups()), (&resting, before));

        rig.home.ok(&[undo, &sandbox]);
        assert_eq!(rig.listed(&sandbox)["state"], "running");
        assert!(!has_exec || rig.home.ok(&["exec", &sandbox, "--", "cat", "note"]) == "kept");
    }
}

pub fn a_name_is_resumed_or_else_created<B: Backend>(rig: Rig<B>) {
    if !rig.backend.takes_names() {
        let outcome = rig.home.fails(&["create", &format!("{}/again", B::ACCOUNT), "--or-resume"], "--name");
        return assert_eq!((outcome.status, rig.home.list().len()), (1, 0));
    }
    let sandbox = rig.create("again", &["--or-resume"]);
    let id = rig.listed(&sandbox)["id"].clone();
    assert_eq!(rig.create("again", &["--or-resume"]), sandbox);
    for verb in ["pause", "stop"] {
        let is_lossy = rig.listed(&sandbox)["lossy"].as_array().unwrap().contains(&verb.into());
        if rig.can(&sandbox, verb) && !is_lossy {
            rig.home.ok(&[verb, &sandbox]);
            assert_eq!(rig.create("again", &["--or-resume"]), sandbox);
        }
        let all = rig.home.list();
        assert_eq!((all.len(), &all[0]["id"], &all[0]["state"]), (1, &id, &"running".into()));
    }
}

pub fn a_deadline_moves_later<B: Backend>(rig: Rig<B>) {
    let command = rig.create_command("brief");
    let created =
        rig.home.run(&command.iter().map(String::as_str).chain(["--ttl", "10m"]).collect::<Vec<_>>());
    if created.stderr.contains("cannot honour --ttl") {
        return skip("it takes no --ttl");
    }
    assert_eq!(created.status, 0, "{created:?}");
    let sandbox = created.stdout.trim();
    let deadline = |listed: Value| listed["expires_at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let is_about = |duration: SignedDuration, minutes: i64| (duration.as_secs() - minutes * 60).abs() < 120;
    let first: Timestamp = deadline(rig.listed(sandbox));
    assert!(is_about(first.duration_since(Timestamp::now()), 10), "{first}");
    if rig.can(sandbox, "extend") {
        rig.home.ok(&["extend", sandbox, "5m"]);
        let second = deadline(rig.listed(sandbox));
        assert!(is_about(second.duration_since(first), 5), "{first} became {second}");
    }
}

pub fn what_cannot_be_honoured_is_refused<B: Backend>(rig: Rig<B>) {
    let command = rig.create_command("picky");
    let with = |flags: [&'static str; 2]| command.iter().map(String::as_str).chain(flags).collect::<Vec<_>>();
    rig.home.fails(&with(["--option", "nonesuch=1"]), "option");
    assert_eq!(rig.home.fails(&["create", &format!("{}/../x", B::ACCOUNT)], "not a valid name").status, 2);
    assert_eq!(rig.home.list(), Vec::<Value>::new());
}

pub fn every_page_is_listed_and_names_stay_text<B: Backend>(rig: Rig<B>) {
    let mut names: Vec<_> = (0..250).map(|number| format!("seeded-{number:03}")).collect();
    names[0] = "a\x1b]52;c;aGk=\x07\u{9b}31m".into();
    if !rig.backend.seed(&names) {
        return skip("sandboxes that other tools made cannot be listed or seeded here");
    }
    let listed = rig.home.list();
    let ids = listed.iter().map(|it| it["id"].as_str().unwrap()).collect::<std::collections::HashSet<_>>();
    assert_eq!((listed.len(), ids.len()), (250, 250));
    assert!(!rig.home.ok(&["ls"]).contains(['\x1b', '\x07', '\u{9b}']));
    let terminal = rig.home.terminal(&[]);
    terminal.sees("250 sandboxes");
    assert!(!terminal.written().contains("\x1b]52") && !terminal.written().contains('\u{9b}'));
}

pub fn looking_is_free<B: Backend>(rig: Rig<B>) {
    let (awake, resting) = (rig.create("awake", &[]), rig.create("resting", &[]));
    let lossy = rig.listed(&resting)["lossy"].clone();
    let is_safe =
        |verb: &&str| rig.can(&resting, verb) && !lossy.as_array().unwrap().contains(&(*verb).into());
    ["pause", "stop"].into_iter().find(is_safe).map(|verb| rig.home.ok(&[verb, &resting]));
    let seen = || {
        [&awake, &resting].map(|it| rig.listed(it)).map(|it| (it["state"].clone(), it["expires_at"].clone()))
    };
    let (wakeups, before) = (rig.backend.wakeups(), seen());

    let terminal = rig.home.terminal(&[]);
    terminal.sees("2 sandboxes");
    for key in ["g", "G"] {
        terminal.keys(key).keys("?").sees("Keys").escape().sees_no("Keys").sees_no("loading…");
        let requests = || rig.backend.server().map(|server| server.exchanges().len());
        let asked = requests();
        terminal.keys("r");
        wait_until("the list is read again", || {
            asked.is_none() || requests() > asked || !rig.backend.seed(&[])
        });
    }
    terminal.quit();
    rig.home.ok(&["endpoints", &awake]);
    rig.home.run(&["endpoints", &resting]);
    assert_eq!((rig.backend.wakeups(), seen()), (wakeups, before));
}

pub fn the_manual_says_what_it_can_do<B: Backend>(rig: Rig<B>) {
    let listed = rig.listed(&rig.create("documented", &[]));
    let has = |list: &str, word: &str| listed[list].as_array().unwrap().contains(&word.into());
    let verb = |verb| match (has("can", verb), has("lossy", verb)) {
        (false, _) => "–",
        (true, false) => "keeps files",
        (true, true) => "loses files",
    };
    let shell = [("replay", "replays"), ("reattach", "continues"), ("shell", "needs tmux")];
    let shell = shell.into_iter().find(|(word, _)| has("can", word)).map_or("–", |it| it.1);
    let extras = [
        "extend",
        "stdin",
        "endpoints",
        "expose",
        "code-server",
        "tunnel",
        "logs",
        "snapshot",
        "restore",
        "settings",
    ];
    let extras = extras.into_iter().filter(|word| has("can", word)).collect::<Vec<_>>().join(", ");
    let backend = listed["backend"].as_str().map(|backend| format!(" on {backend}")).unwrap_or_default();
    let provider = listed["provider"].as_str().unwrap();
    let row = format!("| {provider}{backend} | {} | {} | {shell} | {extras} |", verb("stop"), verb("pause"));
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/providers.md")).unwrap();
    assert!(manual.lines().any(|line| line == row), "docs/providers.md lacks the row\n{row}");
}
