//! A closed dashboard runs up no bill.

use super::NOTIFY_COMMAND;
use crate::behaviour::{Backend, Rig};
use crate::providers::cloudflare::Cloudflare;
use crate::providers::pocketenv::Pocketenv;
use crate::providers::{daytona, e2b, sprites};
use crate::support::{Terminal, wait_until};

const WORKING: &str = r"printf '\033]0;\342\240\220 Task\a'";

impl<B: Backend> Rig<B> {
    fn open_box(settings: &str) -> (Self, Terminal) {
        let rig = Self::new();
        rig.home.configure(&format!(
            "[agents]\n{NOTIFY_COMMAND}\n{settings}\n[accounts.work]\n{}",
            rig.backend.account()
        ));
        let terminal = rig.open(&rig.create("box", &[]));
        (rig, terminal)
    }

    fn open_links(&self) -> usize {
        self.backend.relays().iter().map(|relay| relay.open_websockets()).sum()
    }

    fn requests(&self) -> usize {
        self.backend.server().unwrap().exchanges().len()
    }
}

/// Returns the alert.
fn an_idle_link_is_dropped_and_stays_so<B: Backend>() -> String {
    let (rig, terminal) = Rig::<B>::open_box("detach_after = '2s'");
    let shell = terminal.ask("echo $$");
    wait_until("there is one link", || rig.open_links() == 1);
    // Mere output is not work.
    terminal.keys("sh -c 'while sleep 0.2; do echo log$((6*7)); done'\r").sees("log42");
    terminal.quit();
    let alert = rig.home.is_alerted("|unwatched|");
    wait_until("the link is dropped", || rig.open_links() == 0);
    let wakeups = rig.backend.wakeups();

    for _ in ["the same server", "the next one"] {
        let terminal = rig.home.terminal(&[]);
        terminal
            .sees("not watched: disconnected")
            .prefixed("0")
            .sees_row(&["box", "not watched"])
            .prefixed("1");
        terminal.sees("not watched: disconnected");
        terminal.quit();
        rig.home.server_says("not running");
    }
    assert_eq!((rig.open_links(), rig.backend.wakeups()), (0, wakeups));
    let terminal = rig.home.terminal(&[]);
    terminal.sees("enter connect").keys("\r").sees_no("not watched").sees("log42").keys("\x03").sees_prompt();
    assert_eq!(terminal.ask("echo $$"), shell);
    alert
}

#[test]
fn an_idle_sprite_is_let_go() {
    let alert = an_idle_link_is_dropped_and_stays_so::<sprites::Double>();
    assert!(
        alert.starts_with("work/box|%1|unwatched|box is not working, and will be disconnected in "),
        "{alert}"
    );
    assert!(!alert.contains("files"));
}

#[test]
fn an_idle_daytona_sandbox_is_let_go() {
    an_idle_link_is_dropped_and_stays_so::<daytona::v0::Double>();
    an_idle_link_is_dropped_and_stays_so::<daytona::v2::Double>();
}

#[test]
fn on_cloudflare_the_alert_says_when_the_files_go() {
    for alert in [
        an_idle_link_is_dropped_and_stays_so::<Cloudflare>(),
        an_idle_link_is_dropped_and_stays_so::<Pocketenv>(),
    ] {
        assert!(alert.ends_with("m after that it sleeps and loses its files"), "{alert}");
    }
}

#[test]
fn work_holds_a_link_up_to_the_limit_and_then_nothing_is_asked() {
    let (rig, terminal) = Rig::<sprites::Double>::open_box("detach_after = '1s'\ndetach_limit = '4s'");
    terminal.keys(format!("{WORKING}; read\r")).sees("● working");
    let requests = rig.requests();
    terminal.quit();
    assert!(rig.home.is_alerted("|unwatched|").contains("box has been kept awake for 4s"));
    rig.home.server_says("not running");
    wait_until("the link is closed", || rig.open_links() == 0);
    // At most one listing falls into that time.
    assert!(rig.requests() <= requests + 1, "{:?}", &rig.backend.server.exchanges()[requests..]);
}

#[test]
fn a_link_that_costs_nothing_is_held() {
    let free = Rig::<e2b::E2b>::new();
    let billed = sprites::Double::start();
    let accounts =
        format!("[accounts.work]\n{}\n[accounts.billed]\n{}", free.backend.account(), billed.account());
    free.home.configure(&format!("[agents]\ndetach_after = '1s'\n{accounts}"));
    let sandboxes = [free.create("free", &[]), free.home.ok(&["create", "billed/box"])];
    let terminal = free.home.terminal(&["open", &sandboxes[0], &sandboxes[1]]);
    free.home.server_says("2 connected");
    terminal.quit();
    free.home.server_says("2 panes, 1 connected");
    assert_eq!(free.home.terminal(&[]).sees("work/free").sees_prompt().ask("echo held"), "held");
}
