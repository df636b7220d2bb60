//! What a preset passes on, and where that must not turn up.

use super::{CREATE, home_with_preset};
use crate::behaviour::{Backend, Rig};
use crate::providers::pocketenv::Pocketenv;
use crate::providers::sprites;

const KEY: &str = "it's-a-$ecret-0123456789";
const GATEWAY: &str = "https://gateway.example.com";

fn rig_with_key<B: Backend>(keys: &str) -> Rig<B> {
    let mut rig = Rig::<B>::new();
    let account = rig.backend.account();
    rig.home.configure(&format!("[presets.mine]\nenv = ['BOT_API_KEY']\n{keys}\n[accounts.work]\n{account}"));
    rig.home.set("BOT_API_KEY", KEY);
    rig
}

fn has_sent_key<B: Backend>(rig: &Rig<B>) -> bool {
    let exchanges = rig.backend.server().unwrap().exchanges();
    exchanges.iter().any(|it| format!("{}{:?}", it.uri, it.body).contains("0123456789"))
}

#[test]
fn an_address_travels_with_its_own_key_and_no_other() {
    let mut home = home_with_preset("env = ['BOT_API_KEY', 'UNSET_API_KEY']");
    home.set("BOT_API_KEY", KEY);
    home.set("BOT_BASE_URL", GATEWAY);
    home.set("UNSET_BASE_URL", GATEWAY);
    for (name, flag, addresses) in [
        ("plain", "OTHER=1", GATEWAY),
        ("same-key", "BOT_API_KEY", GATEWAY),
        ("other-key", "BOT_API_KEY=other", ""),
        ("other-address", "BOT_BASE_URL=mine", "mine"),
    ] {
        home.ok(&["create", &format!("local/{name}"), "--preset", "mine", "--env", flag]);
        assert_eq!(
            home.ok(&["exec", name, "--", "sh", "-c", "echo $BOT_BASE_URL$UNSET_BASE_URL"]),
            addresses
        );
    }
    home.set("BOT_BASE_URL", "http://localhost:4000");
    assert!(home.run(&CREATE).stderr.contains("BOT_BASE_URL is a loopback address"));
    assert_eq!(
        home.run(&["create", "local", "--preset", "mine", "--network", "host"]).stderr.lines().count(),
        1
    );
}

#[test]
fn a_key_that_a_set_up_prints_reaches_no_log_or_message() {
    let mut home = home_with_preset("env = ['BOT_API_KEY']\nsetup = 'echo \"using $BOT_API_KEY\"; false'");
    home.set("BOT_API_KEY", KEY);
    home.fails(&CREATE, "using $BOT_API_KEY");
    home.fails(
        &["create", "local", "--preset", "mine", "-e", "BOT_API_KEY=other-0123456789"],
        "using $BOT_API_KEY",
    );
    assert!(!home.logs_and_state().contains("0123456789"));
}

#[test]
fn where_a_create_takes_no_variables_they_arrive_in_a_private_file() {
    let rig = rig_with_key::<sprites::Double>(
        "setup = 'printenv BOT_API_KEY >seen'\nlaunch = 'printenv BOT_API_KEY'",
    );
    let sandbox = rig.create("box", &["--preset", "mine"]);
    let inside = rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "cat seen; stat -c %a ~/.sandbar-env"]);
    assert_eq!(inside, format!("{KEY}\n600"));
    assert!(!has_sent_key(&rig) && !rig.home.logs_and_state().contains("0123456789"));
    rig.home.terminal(&["open", &sandbox]).sees(KEY);
}

#[test]
fn where_they_could_only_go_in_a_command_line_they_are_left_out_and_named() {
    let rig = rig_with_key::<Pocketenv>("setup = 'test -z \"$BOT_API_KEY\"'");
    let created = rig.home.run(&["create", "work/box", "--preset", "mine"]);
    assert!(created.status == 0 && created.stderr.contains("no safe way to take BOT_API_KEY"), "{created:?}");
    assert!(!has_sent_key(&rig));
}
