//! The user's toolchains and shared folders.

use crate::support::Home;

/// Each with a folder that is on the `PATH`.
const TOOLS: [(&str, &str); 8] = [
    ("node", ".nvm/versions/node/v22.0.0/bin"),
    ("python", ".pyenv/shims"),
    ("cargo", ".cargo/bin"),
    ("deno", ".local/share/mise/installs/deno/2/bin"),
    ("mvn", ".sdkman/candidates/maven/3/bin"),
    ("conda", "miniforge/bin"),
    ("gopls", "go/bin"),
    ("pnpm", ".local/share/fnm/node-versions/v20/installation/bin"),
];
const LOGINS: [&str; 8] = [
    ".cargo/credentials.toml",
    ".nvm/versions/node/v22.0.0/etc/npmrc",
    ".pyenv/versions/3.12/pip.conf",
    ".sdkman/candidates/maven/3/conf/settings.xml",
    "miniforge/.condarc",
    "miniforge/envs/own/pip.conf",
    ".npmrc",
    "bin/deploy",
];

fn developer() -> Home {
    let mut home = Home::new();
    let mut path = format!("{}/bin", home.path().display());
    for (name, folder) in TOOLS {
        home.write(format!("{folder}/{name}"), format!("#!/bin/sh\necho own {name}\n"));
        path += &format!(":{}/{folder}", home.path().display());
    }
    for file in LOGINS {
        home.write(file, "hush");
    }
    home.on_host("chmod -R +x .; mkdir -p .rustup/toolchains miniforge/conda-meta");
    home.set("PATH", format!("{path}:/usr/bin:/bin"));
    home
}

#[test]
fn toolchains_are_inside_read_only_and_without_their_logins() {
    let home = developer();
    let outside = home.path().display().to_string();
    home.ok(&["create", "local/box"]);
    for (name, _) in TOOLS {
        assert_eq!(home.inside("box", name), format!("own {name}"));
    }
    assert_eq!(home.inside("box", &format!("grep -rls hush {outside} || true")), "");
    assert_eq!(
        home.inside("box", "ls $RUSTUP_HOME $PYENV_ROOT/shims | grep -c -e toolchains -e python"),
        "2"
    );
    home.fails(&["exec", "box", "--", "touch", &format!("{outside}/.cargo/bin/cargo")], "Read-only");

    home.on_host("rm -r .nvm");
    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    assert_eq!(home.inside("box", "cargo"), "own cargo");
}

#[test]
fn toolchains_can_be_turned_off_and_an_older_sandbox_gets_none() {
    let mut home = developer();
    let developers = home.variables["PATH"].clone();
    home.set("PATH", "/usr/bin:/bin");
    home.ok(&["create", "local/older"]);
    home.ok(&["stop", "older"]);
    home.set("PATH", developers);
    home.ok(&["start", "older"]);
    home.ok(&["create", "local/flag", "--no-toolchains"]);
    home.configure("[accounts.local]\nprovider = 'local'\ntoolchains = false");
    home.ok(&["create", "local/config"]);
    for sandbox in ["older", "flag", "config"] {
        home.inside(sandbox, &format!("test ! -e {}", home.path().display()));
    }
}

#[test]
fn a_share_is_read_only_at_its_own_path_and_a_bad_one_creates_nothing() {
    let home = crate::work::project();
    let notes = home.write("notes/file", "read me").display().to_string();
    home.ok(&["create", "local/box", "--share", "../notes"]);
    assert_eq!(home.inside("box", &format!("cat {notes}")), "read me");
    home.fails(&["exec", "box", "--", "rm", &notes], "Read-only");
    let data = home.data().display().to_string();
    for (flags, words) in [
        (&["--share", "missing"][..], "cannot share missing"),
        (&["--share", "~"], "your whole home folder"),
        (&["--share", &data], "sandbar's own files"),
        (&["--share", "src", "--mount", "."], "it is in the mount"),
    ] {
        home.fails(&[&["create", "local/bad"], flags].concat(), words);
    }
    assert_eq!(home.list().len(), 1);

    home.on_host(
        "mv ../notes ../moved; mkdir ../private; echo hush > ../private/file; ln -s private ../notes",
    );
    home.ok(&["stop", "box"]);
    home.ok(&["start", "box"]);
    home.inside("box", &format!("test ! -e {notes}"));
}

#[test]
fn a_mount_is_guarded_at_its_own_path_too() {
    let home = crate::work::project();
    let project = home.current_folder().display().to_string();
    home.ok(&["create", "local/box", "--mount", ".", "--protect-git"]);
    home.inside("box", &format!("echo new > {project}/new"));
    assert_eq!(home.on_host("cat new"), "new");
    for change in ["echo x >> .git/config", "touch .git/hooks/pre-commit", "mv .git other"] {
        assert_ne!(
            home.run(&["exec", "box", "--", "sh", "-c", &format!("cd {project} && {change}")]).status,
            0
        );
    }
}
