//! Each screen as text, from an app that is given only events.

use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Rect;

use super::{Canvas, draw};
use crate::app::{App, Effect, Event};
use crate::config::Config;
use crate::fleet::Listing;
use crate::model::{
    Capabilities, Consequence, CreateField, Deadline, Error, Field, Resources, Sandbox, Shells, Snapshot,
    SnapshotSupport, State, Verb,
};
use crate::ops::{Op, OpId, Outcome, SandboxOp, SnapshotOp, Update};
use crate::session;
use crate::session::inventory::AccountStatus;
use crate::terminal::input::Decoder;
use crate::terminal::link::{Down, Link, Report};

const CREATE_FIELDS: &[CreateField] = &[
    CreateField::new(Field::Name, "Left empty, one is made up"),
    CreateField::new(Field::Image, "A template"),
    CreateField::one_of(Field::Network, &["private", "none"], "What it can reach"),
];
const QUESTION: &str = "\x1b]0;✳ Rename the client\x07Edit src/client.rs\r\n\r\nDo you want to make this edit?\r\n❯ 1. Yes\r\n  2. No";

pub struct Scene {
    pub app: App,
    pub effects: Vec<Effect>,
    session_effects: Vec<session::Effect>,
}

fn now() -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap()
}

fn sandbox(name: &str, state: State, hours_old: i64) -> Sandbox {
    let capabilities = Capabilities {
        stop: Some(Consequence::LosesFiles),
        pause: Some(Consequence::KeepsEverything),
        delete: Some(Consequence::LosesFiles),
        extend: true,
        shells: Some(Shells::default()),
        snapshots: Some(SnapshotSupport {
            taking: "saves its files, and it keeps running",
            interrupts: false,
            restores: true,
        }),
        ..Capabilities::default()
    };
    let created_at = Some(now() - SignedDuration::from_hours(hours_old));
    let id = format!("id-{name}");
    Sandbox { id, name: name.into(), state, created_at, capabilities, ..Sandbox::default() }
}

impl Scene {
    fn empty() -> Self {
        Self::configured("")
    }

    fn configured(config: &str) -> Self {
        let config = Config::parse("", config, &Default::default()).unwrap();
        let mut sessions = session::Sessions::default();
        sessions.configure(&config);
        sessions.add_viewer(1, false);
        for account in ["home", "work", "far"] {
            sessions.inventory.add_account(AccountStatus::new(account, "cloud", CREATE_FIELDS));
        }
        let mut app = App::new(1, config, Rect::new(0, 0, 80, 24), false);
        app.shared.sessions = sessions;
        let mut scene = Self { app, effects: Vec::new(), session_effects: Vec::new() };
        scene.send(Event::Attached(Vec::new()));
        scene.app.shared.sessions.inventory.missing_logins =
            vec![("other", vec!["OTHER_KEY".into(), "~/.other/key".into()])];
        for account in ["home", "work", "far"] {
            scene.list(account, Vec::new());
        }
        scene
    }

    /// Five sandboxes, with the first selected, and an account that fails.
    pub fn listed() -> Self {
        let mut scene = Self::empty();
        let api = Sandbox {
            image: Some("claude-code".into()),
            deadline: Some(Deadline { at: now() + SignedDuration::from_mins(42), then: Verb::Pause }),
            resources: Resources { cpus: Some(2.0), memory_bytes: Some(4 << 30), disk_bytes: None },
            labels: [("team".into(), "core".into())].into(),
            ..sandbox("api", State::Running, 2)
        };
        let scratch = Sandbox { caution: Some("unconfined"), ..sandbox("scratch", State::Running, 1) };
        scene.list("home", vec![api, scratch]);
        let docs = sandbox("日本語-docs", State::Paused, 80);
        scene.list("work", vec![docs, sandbox("nightly", State::Stopped, 220)]);
        scene.list("far", vec![sandbox("training", State::Pausing, 30)]);
        let listing = Listing::Ended(Err(Error::Auth("token rejected (from FAR_KEY)".into())));
        scene.update_sessions(session::Event::Listed("far".into(), 0, listing));
        scene
    }

    /// A split tab with a waiting agent and a shell, and a second tab whose shell has exited.
    fn working() -> Self {
        let mut scene = Self::listed();
        scene.open("\r", QUESTION, Link::Live);
        scene.open("\x1c|", "$ cargo run\r\nListening on https://example.com/app\r\n$ ", Link::Live);
        scene.open("\x1c0j\r", "$ exit 3\r\n", Link::Down(Down::Exited(Some(3))));
        scene.keys("\x1c0g\x1c1")
    }

    fn list(&mut self, account: &str, sandboxes: Vec<Sandbox>) {
        for listing in [Listing::Began, Listing::Page(sandboxes), Listing::Ended(Ok(Vec::new()))] {
            self.update_sessions(session::Event::Listed(account.into(), 0, listing));
        }
    }

    fn open(&mut self, keys: &str, output: &str, link: Link) {
        self.press(keys);
        let connected = self.session_effects.drain(..).filter_map(|effect| match effect {
            session::Effect::Connect(pane, plan) => Some((pane, plan.screen)),
            _ => None,
        });
        let (pane, screen) = connected.collect::<Vec<_>>().pop().unwrap();
        screen.lock().feed_all(output.as_bytes());
        screen.note_unexamined();
        self.update_sessions(session::Event::Session(pane, Report::Link(link)));
        self.update_sessions(session::Event::Examine);
    }

    pub fn send(&mut self, event: Event) {
        self.effects.extend(self.app.update(event, now()));
        while self.app.shared.sessions.has_changed() {
            self.app.shared.sessions.settle(now());
            self.effects.extend(self.app.update(Event::Tick, now()));
        }
        self.session_effects.extend(self.app.shared.sessions.take_effects());
    }

    fn update_sessions(&mut self, event: session::Event) {
        self.app.shared.sessions.update(event, now());
        self.send(Event::Tick);
    }

    fn press(&mut self, keys: &str) {
        for input in Decoder::default().decode(keys.as_bytes()) {
            self.send(Event::Input(input));
        }
    }

    pub fn keys(mut self, keys: &str) -> Self {
        self.press(keys);
        self
    }

    pub fn text(&mut self, columns: u16, rows: u16) -> String {
        self.send(Event::Resized(Rect::new(0, 0, columns, rows)));
        let mut canvas = Canvas::default();
        draw(&self.app, &mut canvas);
        let row = |cells: &[ratatui::buffer::Cell]| {
            let text: String = cells.iter().map(|cell| cell.symbol()).collect();
            text.replace("日 本 語 ", "日本語").trim_end().to_owned()
        };
        canvas.buffer.content.chunks(columns.into()).map(row).collect::<Vec<_>>().join("\n")
    }
}

fn started(effects: &[Effect], is_meant: impl Fn(&SandboxOp) -> bool) -> Vec<OpId> {
    let id = |effect: &Effect| match effect {
        Effect::Start(id, op) if matches!(&**op, Op::On(_, op) if is_meant(op)) => Some(*id),
        _ => None,
    };
    effects.iter().filter_map(id).collect()
}

fn changes_a_snapshot(op: &SandboxOp) -> bool {
    matches!(op, SandboxOp::Snapshot(op) if !matches!(op, SnapshotOp::List))
}

/// With the keys that are pressed before and after the answer arrives.
fn snapshots(before: &str, after: &str) -> Scene {
    let mut scene = Scene::listed().keys("t").keys(before);
    let snapshot =
        Snapshot { id: "s1".into(), name: Some("before".into()), created_at: Some(now()), size_bytes: None };
    let listing = started(&scene.effects, |op| matches!(op, SandboxOp::Snapshot(SnapshotOp::List)))[0];
    scene.send(Event::Op(listing, Update::Done(Ok(Outcome::Snapshots(vec![snapshot])))));
    scene.keys(after)
}

fn scenes() -> [(&'static str, Scene); 20] {
    [
        ("welcome", Scene::empty()),
        ("list", Scene::listed()),
        ("list_with_agents", Scene::working().keys("\x1c0")),
        ("filter", Scene::listed().keys(" /state:running")),
        ("confirm", Scene::listed().keys(" j jj x")),
        ("create", Scene::listed().keys("n\x1b[C\x1b[C")),
        ("create_mistake", Scene::listed().keys("n../x\r")),
        ("account", Scene::listed().keys("Ae\t\t\tsecret")),
        ("help", Scene::listed().keys("?")),
        ("palette", Scene::listed().keys(":so")),
        ("snapshots", snapshots("", "")),
        ("confirm_snapshot", snapshots("", "restore\r")),
        ("split", Scene::working().keys("\x1cb")),
        ("exited", Scene::working().keys("\x1c2")),
        ("scroll", Scene::working().keys("\x1c[?cargo")),
        ("tabs", Scene::working().keys("\x1cw")),
        ("urls", Scene::working().keys("\x1cu")),
        ("rename", Scene::working().keys("\x1c,review")),
        ("overview", Scene::working().keys("\x1cO")),
        ("explain", Scene::working().keys("\x1ca\x1cW")),
    ]
}

#[test]
fn each_screen_looks_as_it_should() {
    for (name, mut scene) in scenes() {
        insta::assert_snapshot!(name, scene.text(80, 24));
    }
    insta::assert_snapshot!("list_wide", Scene::working().keys("\x1c0").text(160, 45));
}

#[test]
fn each_screen_fills_any_window_exactly() {
    for (name, mut scene) in scenes() {
        let sizes = [1, 2, 3, 5, 9, 20, 121].into_iter().flat_map(|x| [1, 2, 3, 4, 7, 23].map(|y| (x, y)));
        for (columns, rows) in sizes {
            let drawn = scene.text(columns, rows).split('\n').count();
            assert_eq!(drawn, usize::from(rows), "{name} at {columns}x{rows}");
        }
    }
}

#[test]
fn snapshots_that_arrive_late_take_no_keys_from_the_filter() {
    let scene = snapshots("/a", "p\r");
    assert_eq!(scene.app.view.table.filter.value(), "ap");
    assert!(started(&scene.effects, changes_a_snapshot).is_empty());
}

#[test]
fn quitting_leaves_a_snapshot_being_restored() {
    let mut scene = snapshots("", "restore\ry").keys("q");
    let restoring = started(&scene.effects, changes_a_snapshot)[0];
    assert!(scene.effects.iter().any(|effect| matches!(effect, Effect::Quit)));
    scene.send(Event::Detached);
    assert!(scene.app.owns(restoring) && scene.app.looking_ops().is_empty());
    assert!(!scene.effects.iter().any(|effect| matches!(effect, Effect::Cancel(op) if *op == restoring)));
}

#[test]
fn an_automatic_extension_that_fails_does_not_use_up_the_cap() {
    let mut scene = Scene::configured("[agents]\nextend_while_working = '10m'");
    let deadline = Some(Deadline { at: now() + SignedDuration::from_mins(4), then: Verb::Delete });
    scene.list("home", vec![Sandbox { deadline, ..sandbox("api", State::Running, 2) }]);
    scene.open("\r", "esc to interrupt", Link::Live);
    let extensions = |effects: &[session::Effect]| {
        let id = |effect: &session::Effect| match effect {
            session::Effect::Start(id, op) if matches!(**op, Op::On(_, SandboxOp::Extend(_))) => Some(*id),
            _ => None,
        };
        effects.iter().filter_map(id).collect::<Vec<_>>()
    };
    let [first] = extensions(&scene.session_effects)[..] else { panic!("not extended exactly once") };

    let failure = Update::Done(Err(Error::Unreachable("down".into())));
    scene.update_sessions(session::Event::Op(first, failure));
    let sessions = &mut scene.app.shared.sessions;
    let retry = now() + SignedDuration::from_mins(1);
    assert_eq!(sessions.next_tick(), Some(retry));
    sessions.update(session::Event::Tick, retry);
    assert_eq!(extensions(&sessions.take_effects()).len(), 1);
}
