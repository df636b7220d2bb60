//! The screens about a sandbox's inside, and what their keys ask for.

use jiff::Timestamp;
use ratatui::layout::Rect;

use crate::app::{App, Effect, Event};
use crate::config::Config;
use crate::fleet::Listing;
use crate::model::{Capabilities, Endpoint, Error, Metrics, Sandbox, Service, Setting, State, Touch};
use crate::ops::{Finding, InspectOp, Listener, Mapping, Op, OpId, Outcome, PortAction, SandboxOp, Update};
use crate::session;
use crate::session::inventory::AccountStatus;
use crate::terminal::input::Input;
use crate::ui::{Canvas, draw};

struct Dashboard {
    app: App,
    /// The last operation that a key has started.
    op: OpId,
}

impl Dashboard {
    fn new(width: u16, height: u16) -> Self {
        let config = Config::parse("", "discover = false", &Default::default()).unwrap();
        let mut app = App::new(1, config, Rect::new(0, 0, width, height), false);
        let capabilities = Capabilities {
            endpoints: true,
            expose: true,
            code_server: true,
            metrics: Some(Touch::KeepsAwake),
            logs: Some(Touch::Free),
            settings: true,
            ..Capabilities::default()
        };
        let state = State::Running;
        let sandbox =
            Sandbox { id: "1".into(), name: "web".into(), state, capabilities, ..Sandbox::default() };
        let sessions = &mut app.shared.sessions;
        sessions.inventory.add_account(AccountStatus::new("work", "cloud", &[]));
        for listing in [Listing::Page(vec![sandbox]), Listing::Ended(Ok(Vec::new()))] {
            sessions.update(session::Event::Listed("work".into(), 0, listing), Timestamp::UNIX_EPOCH);
        }
        let mut dashboard = Self { app, op: 0 };
        dashboard.update(Event::Attached(Vec::new()));
        dashboard
    }

    fn update(&mut self, event: Event) -> Vec<Effect> {
        let effects = self.app.update(event, Timestamp::UNIX_EPOCH);
        for effect in &effects {
            if let Effect::Start(id, op) = effect
                && !matches!(**op, Op::On(_, SandboxOp::Inspect(InspectOp::Watch)))
            {
                self.op = *id;
            }
        }
        effects
    }

    fn receive(&mut self, update: Update) -> Vec<Effect> {
        self.update(Event::Op(self.op, update))
    }

    fn find(&mut self, finding: Finding) {
        self.receive(Update::Finding(finding));
    }

    fn press(&mut self, keys: &str) -> Vec<Effect> {
        keys.split(' ').flat_map(|key| self.update(Event::Input(Input::Key(key.parse().unwrap())))).collect()
    }

    fn screen(&self) -> String {
        let mut canvas = Canvas::default();
        draw(&self.app, &mut canvas);
        let rows = canvas.buffer.content.chunks(self.app.shared.area.width.into());
        let text = |row: &[ratatui::buffer::Cell]| row.iter().map(|cell| cell.symbol()).collect::<String>();
        rows.map(|row| text(row).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    /// Without the rest of the screen, which has tests of its own.
    fn panel(&self) -> String {
        let lines = self.screen();
        let from_title = lines.lines().skip_while(|line| !line.starts_with("╭─ web"));
        from_title.take_while(|line| line.starts_with(['╭', '│'])).collect::<Vec<_>>().join("\n")
    }
}

fn endpoints() -> Vec<Endpoint> {
    let at = |port, url: &str| Endpoint { port, url: url.parse().ok(), ..Endpoint::default() };
    vec![
        Endpoint { public: true, ..at(3000, "https://3000.box.test") },
        Endpoint { signed: true, ..at(4000, "https://4000-hush.box.test") },
        Endpoint {
            label: Some("code-server".into()),
            password: Some("hush".into()),
            ..at(8080, "https://code.box.test")
        },
    ]
}

fn started(effects: Vec<Effect>) -> Option<SandboxOp> {
    effects.into_iter().find_map(|effect| match effect {
        Effect::Start(_, op) => match *op {
            Op::On(_, op) => Some(op),
            _ => None,
        },
        _ => None,
    })
}

#[test]
fn the_panel_shows_what_was_found_and_no_secret() {
    let mut dashboard = Dashboard::new(80, 44);
    assert!(dashboard.panel().contains("i reads it, which keeps it awake"));
    assert!(matches!(started(dashboard.press("i")), Some(SandboxOp::Inspect(InspectOp::Probe))));
    dashboard.find(Finding::Endpoints(Ok(endpoints())));
    dashboard.find(Finding::Probed(3000, Ok(200)));
    dashboard.find(Finding::Probed(4000, Ok(502)));
    for (cpu_percent, gibibytes) in [(Some(5.0), 1), (None, 2), (Some(100.0), 4), (Some(40.0), 3)] {
        let memory_bytes = Some(gibibytes << 30);
        let memory_limit_bytes = Some(8 << 30);
        let metrics = Metrics { cpu_percent, memory_bytes, memory_limit_bytes, of_host: true };
        dashboard.find(Finding::Metrics(Ok(metrics)));
    }
    let listener = Listener { port: 3000, address: [0, 0, 0, 0].into(), program: Some("node".into()) };
    dashboard.find(Finding::Listeners(Ok(vec![listener])));
    let setting = Setting { kind: "variable", name: "MODE".into(), value: Some("d\x1bev".into()) };
    dashboard.find(Finding::Settings(Ok(vec![setting])));
    assert!(!dashboard.screen().contains("hush"));
    insta::assert_snapshot!(dashboard.panel());
}

#[test]
fn a_chosen_endpoint_is_fetched_afresh_and_its_signature_is_never_shown() {
    let mut dashboard = Dashboard::new(80, 10);
    assert!(matches!(started(dashboard.press("y")), Some(SandboxOp::Inspect(InspectOp::ListPorts))));
    dashboard.find(Finding::Endpoints(Ok(endpoints())));
    dashboard.receive(Update::Done(Ok(Outcome::Nothing)));
    assert!(started(dashboard.press("x enter")).is_none());
    assert!(dashboard.screen().contains("expected a port"));
    dashboard.press("down");
    let screen = dashboard.screen();
    insta::assert_snapshot!(screen.lines().skip(1).take(8).collect::<Vec<_>>().join("\n"));

    let Some(SandboxOp::Port(PortAction::Copy, mapping)) = started(dashboard.press("enter")) else {
        panic!("nothing was asked")
    };
    assert_eq!(mapping.service, Service::Port(4000));
    let effects = dashboard.receive(Update::Done(Ok(Outcome::Endpoint(endpoints().remove(1)))));
    assert!(matches!(&effects[..], [Effect::Copy(url)] if url == "https://4000-hush.box.test/"));
    assert!(dashboard.screen().contains("copied (a signed URL)"));
}

#[test]
fn code_server_is_exposed_only_with_consent_and_its_password_is_copied_unseen() {
    let mut dashboard = Dashboard::new(80, 24);
    let reached = |outcome| Update::Done(Ok(outcome));
    let found = || Outcome::Endpoint(endpoints().remove(2));
    dashboard.app.shared.is_read_only = true;
    dashboard.press("E C");
    dashboard.receive(reached(Outcome::Nothing));
    assert!(dashboard.app.view.dialogs.is_empty() && dashboard.screen().contains("is read-only"));
    dashboard.app.shared.is_read_only = false;
    dashboard.press("C");
    assert!(dashboard.receive(reached(Outcome::Nothing)).is_empty());
    assert!(dashboard.screen().contains("may be open to anybody"));
    let asked = started(dashboard.press("enter"));
    assert!(matches!(asked, Some(SandboxOp::Port(PortAction::Expose, Mapping::CODE_SERVER))));
    let next = started(dashboard.receive(reached(found())));
    assert!(matches!(next, Some(SandboxOp::Port(PortAction::Open, Mapping::CODE_SERVER))));
    assert!(matches!(&dashboard.receive(reached(found()))[..], [Effect::Browse(_)]));
    assert!(dashboard.screen().contains("Y copies its password"));
    dashboard.press("Y");
    assert!(matches!(&dashboard.receive(reached(found()))[..], [Effect::Copy(it)] if it == "hush"));
    assert!(!dashboard.screen().contains("hush"));
}

#[test]
fn the_log_wraps_follows_and_is_searched() {
    let mut dashboard = Dashboard::new(50, 10);
    dashboard.press("l");
    let op = dashboard.op;
    dashboard.receive(Update::Lines((1..=30).map(|number| format!("Line {number}")).collect::<Vec<_>>()));
    dashboard.receive(Update::Lines(vec!["long ".repeat(12) + "end"]));
    let screen = dashboard.screen();
    insta::assert_snapshot!(screen.split_once('\n').unwrap().1);

    let top = |dashboard: &Dashboard| {
        dashboard.screen().lines().nth(2).unwrap().trim_matches(['│', ' ']).to_owned()
    };
    dashboard.press("/ e space 1 enter");
    dashboard.receive(Update::Lines(vec!["newest".into()]));
    assert_eq!(top(&dashboard), "Line 1");
    dashboard.press("n n N");
    assert_eq!(top(&dashboard), "Line 10");
    dashboard.press("G");
    dashboard.receive(Update::Done(Err(Error::Failed("it broke off".into()))));
    assert!(dashboard.screen().contains("newest") && dashboard.screen().contains("it broke off"));
    let effects = dashboard.press("esc esc");
    assert!(effects.iter().any(|it| matches!(it, Effect::Cancel(it) if *it == op)));
}

#[test]
fn any_size_shows_the_log_and_the_prompt_or_leaves_them_out() {
    for (width, height) in [(1, 1), (2, 3), (5, 5), (7, 20), (30, 4)] {
        for keys in ["l / a", "F 1"] {
            let mut dashboard = Dashboard::new(width, height);
            dashboard.press(keys);
            dashboard.receive(Update::Lines(vec!["a語a".repeat(20)]));
            dashboard.press("enter pageup n");
            assert_eq!(dashboard.screen().split('\n').count(), usize::from(height));
            dashboard.press(keys);
            assert_eq!(dashboard.screen().split('\n').count(), usize::from(height));
        }
    }
}
