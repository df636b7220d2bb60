//! The cache of what a preset installs.

use crate::support::Home;

/// Its program prints a number that is new at each install, and whatever the install could see of `HUSH`.
const PRESET: &str = r#"
[presets.agent]
env = ["HUSH"]
install = '''
mkdir -p "$SANDBAR_PREFIX/bin"
printf '#!/bin/sh\necho %s\n' "$(cat /proc/sys/kernel/random/uuid)$HUSH" > "$SANDBAR_PREFIX/bin/agent"
chmod +x "$SANDBAR_PREFIX/bin/agent"
'''
setup = "agent > ~/seen"
"#;

fn create(home: &Home, name: &str, flags: &[&str]) -> String {
    home.ok(&[&["create", &format!("local/{name}"), "--preset", "agent"], flags].concat());
    home.inside(name, "cat ~/seen")
}

#[test]
fn an_install_runs_once_without_keys_and_no_sandbox_can_change_it() {
    let mut home = Home::new();
    home.configure(PRESET);
    home.set("HUSH", "hush");
    let [first, second] = std::thread::scope(|scope| {
        let home = &home;
        ["first", "second"]
            .map(|name| scope.spawn(move || create(home, name, &[])))
            .map(|it| it.join().unwrap())
    });
    assert!(first == second && !first.contains("hush"));
    assert_eq!(create(&home, "offline", &["--network", "none"]), first);
    home.fails(&["exec", "first", "--", "sh", "-c", "echo >> $(command -v agent)"], "Read-only");
    assert_eq!(home.list().len(), 3);

    let refreshed = create(&home, "refreshed", &["--refresh"]);
    assert_ne!(refreshed, first);
    assert_ne!(create(&home, "mirrored", &["--env", "npm_config_registry=http://mirror.invalid"]), refreshed);
    assert_eq!(create(&home, "later", &[]), refreshed);
    home.configure(&PRESET.replace("mkdir -p", "mkdir  -p"));
    assert_ne!(create(&home, "changed", &[]), refreshed);
    home.ok(&["stop", "first"]);
    home.ok(&["start", "first"]);
    assert_eq!(home.inside("first", "agent"), first);
}

#[test]
fn an_install_is_removed_once_it_is_replaced_and_unused() {
    let home = Home::new();
    home.configure(PRESET);
    let count = || home.data().join("installs").read_dir().unwrap().count();
    create(&home, "old", &[]);
    create(&home, "new", &["--refresh"]);
    assert_eq!(count(), 2);
    home.ok(&["rm", "old", "new", "--yes"]);
    create(&home, "newest", &["--refresh"]);
    assert_eq!(count(), 1);
}

#[test]
fn without_the_cache_the_sandbox_installs_for_itself_and_a_failure_is_not_kept() {
    let home = Home::new();
    home.configure(PRESET);
    assert_ne!(create(&home, "one", &["--unconfined"]), create(&home, "two", &["--unconfined"]));
    home.configure("[presets.agent]\ninstall = 'touch $SANDBAR_PREFIX/half; echo no such package; exit 3'\nsetup = 'touch ran'");
    home.fails(&["create", "local/broken", "--preset", "agent"], "no such package");
    home.inside("broken", "test ! -e ran");
    assert!(home.list().len() == 3 && !home.data().join("installs").exists());
}

#[test]
fn a_sandbox_with_a_path_of_its_own_looks_there_before_anything_is_installed() {
    let home = Home::new();
    home.configure("[presets.agent]\ninstall = 'command -v own-agent || touch $SANDBAR_PREFIX/installed'");
    home.on_host("mkdir ~/tools; cp /bin/true ~/tools/own-agent");
    let tools = home.path().join("tools");
    let path = "PATH=/workspace:/usr/bin:/bin";
    home.ok(&["create", "local/box", "--preset", "agent", "--mount", tools.to_str().unwrap(), "--env", path]);
    home.inside("box", "test ! -e /opt/sandbar/installed && test ! -e ~/.local/installed");
}

#[test]
fn an_interrupted_install_leaves_no_sandbox() {
    let home = Home::new();
    home.configure("[presets.agent]\ninstall = 'sleep 600'");
    let mut creating = home.command(&["create", "local/box", "--preset", "agent"]);
    let mut creating = creating.stderr(std::process::Stdio::null()).spawn().unwrap();
    crate::support::wait_until("it installs", || home.list().len() == 1);
    rustix::process::kill_process(rustix::process::Pid::from_child(&creating), rustix::process::Signal::INT)
        .unwrap();
    assert!(!creating.wait().unwrap().success());
    assert!(home.list().is_empty());
}
