//! Commands and files where SSH is blocked.

use std::os::unix::fs::PermissionsExt;

use super::double::Double;
use crate::behaviour::{Backend, Rig, exec, files};
use crate::providers::running::{Running, check_outages, check_signals};
use crate::support::skip;

fn blocked() -> Rig<Double> {
    let rig = Rig::<Double>::new();
    rig.backend.ssh.go_down();
    rig.backend.cluster.lock().agent_is_user = true;
    rig
}

#[test]
fn a_command_gets_its_words_and_gives_its_status() {
    exec::a_command_gets_its_words_and_gives_its_status(blocked());
}

#[test]
fn any_bytes_pass_through_a_command() {
    exec::any_bytes_pass_through_a_command(blocked());
}

#[test]
fn a_command_that_is_given_up_ends() {
    exec::a_command_that_is_given_up_ends(blocked());
}

#[test]
fn folders_are_copied_in_across_and_out() {
    files::folders_are_copied_in_across_and_out(blocked());
}

#[test]
fn a_command_has_the_pods_variables_and_folder_but_not_its_secret() {
    let rig = blocked();
    let sandbox = rig.create("walled", &["--env", "KEY=set"]);
    let home = rig.backend.devbox("walled", |devbox| devbox.pod().unwrap().home());
    std::fs::create_dir(home.join("workspace")).unwrap();
    let script = r#"echo "$KEY|$PWD|$DEVBOX_JWT_SECRET""#;
    assert_eq!(
        rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", script]),
        format!("set|{}/workspace|", home.display())
    );
    check_signals(&rig.home, &sandbox);
    rig.home.fails(&["shell", &sandbox], "by SSH");
}

#[test]
fn a_command_rides_out_outages_and_a_delete_under_it_is_named() {
    let rig = blocked();
    let sandbox = rig.create("runner", &[]);
    let pod = rig.backend.devbox("runner", |devbox| devbox.pod().unwrap());
    check_outages(&rig.home, &sandbox, &rig.backend.server, &pod);
    let running = Running::start(&rig.home, &sandbox, "echo began; sleep 600");
    rig.home.ok(&["rm", &sandbox, "--yes"]);
    running.fails_with("delet");
}

#[test]
fn an_account_can_do_without_ssh() {
    let rig = Rig::<Double>::new();
    rig.home.configure(&format!("[accounts.work]\n{}ssh = false", rig.backend.account()));
    let sandbox = rig.create("plain", &[]);
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "echo", "ran"]), "ran");
    rig.home.fails(&["shell", &sandbox], "does not support");
    assert_eq!(rig.backend.cluster.lock().logins, 0);
}

#[test]
fn an_agent_that_is_root_runs_commands_as_the_user() {
    if !rustix::process::getuid().is_root() {
        return skip("only root can become another user");
    }
    let rig = blocked();
    rig.backend.cluster.lock().user = "nobody";
    let sandbox = rig.create("humble", &[]);
    let home = rig.backend.devbox("humble", |devbox| devbox.pod().unwrap().home());
    std::fs::set_permissions(home.parent().unwrap(), PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::set_permissions(home.with_file_name("tmp"), PermissionsExt::from_mode(0o1777)).unwrap();
    assert_eq!(rig.home.ok(&["exec", &sandbox, "--", "sh", "-c", "echo $(id -un) $USER"]), "nobody nobody");
}
