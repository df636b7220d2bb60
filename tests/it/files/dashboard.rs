//! The file browser, saving files, one command on many sandboxes, and pasted images.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{BOX, Desk};
use crate::behaviour::files::{assert_same_tree, random_bytes};
use crate::support::{Home, Terminal, wait_until};

impl Desk {
    fn dashboard(&self, flags: &[&str]) -> Terminal {
        let terminal = Terminal::start(&self.home, flags, 80, 16);
        terminal.sees_row(&["box", "running"]);
        terminal
    }

    fn edit_with(&mut self, script: &str) {
        let editor = self.home.write("editor", script);
        self.home.set("EDITOR", format!("sh {}", editor.display()));
    }
}

/// Compares the dialog whose title begins so, once it is drawn whole.
#[track_caller]
fn assert_dialog(terminal: &Terminal, name: &str, title: &str, last_hint: &str) {
    let dialog = terminal.wait(title, |screen| {
        let rows: Vec<_> = screen.rows(0, u16::MAX).map(|row| row.chars().collect::<Vec<_>>()).collect();
        let corner: Vec<_> = format!("╭─ {title}").chars().collect();
        let (top, left) = rows.iter().enumerate().find_map(|(top, row)| {
            Some((top, row.windows(corner.len()).position(|window| window == corner)?))
        })?;
        let right = left + rows[top][left..].iter().position(|&it| it == '╮')?;
        let bottom = top + rows[top..].iter().position(|row| row.get(left) == Some(&'╰'))?;
        let lines =
            rows[top..=bottom].iter().map(|row| Some(row.get(left..=right)?.iter().collect::<String>()));
        let lines = lines.collect::<Option<Vec<_>>>()?;
        lines.last()?.contains(last_hint).then(|| lines.join("\n"))
    });
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, dialog);
    });
}

#[test]
fn the_browser_walks_previews_downloads_and_uploads() {
    let desk = Desk::new();
    desk.put("src/deep.rs", "fn deep() {}\n");
    desk.put("blob.bin", [&[0][..], &random_bytes(300_000)].concat());
    let notes = desk.put("notes\x1b[2J.txt", "first\tline\n\x1b]0;title\x07second\n");
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(84 * 3600);
    fs::File::open(&notes).unwrap().set_modified(long_ago).unwrap();
    fs::set_permissions(notes, fs::Permissions::from_mode(0o644)).unwrap();
    let terminal = desk.dashboard(&[]);
    terminal.keys("f").sees("▸ src/").keys("G").sees("second");
    assert_dialog(&terminal, "browser", "local/box:", "close");
    assert!(!terminal.written().contains("\x1b]0;title"));

    terminal.keys("k").sees("(not text)").keys("d");
    assert_dialog(&terminal, "download", "Download blob.bin", "cancel");
    desk.home.write("out/blob.bin", "mine");
    terminal.keys("out\r").sees("out/blob-2.bin");
    assert_same_tree(&desk.inside.join("blob.bin"), &desk.home.path().join("out/blob-2.bin"));
    assert_eq!(fs::read(desk.home.path().join("out/blob.bin")).unwrap(), b"mine");

    terminal.sees_no("Loading").keys("g\r").sees("box:/workspace/src").sees("fn deep()");
    desk.home.write("my file", "sent up");
    terminal.keys("u").paste("'~/my file'").keys("\r").sees("▸ my file").sees("sent up");
    assert_eq!(desk.get("src/my file"), "sent up");
    terminal.keys("\r").sees("box:/workspace/src/my file").escape().keys("h").sees("▸ src/");
    terminal.keys("unothing\r").sees("cannot upload it: No such file");

    for (columns, rows) in [(1, 1), (7, 4), (30, 3), (80, 16)] {
        terminal.resize(columns, rows);
        terminal.keys("ju").escape();
    }
    terminal.sees("▸ notes");
    terminal.quit();
}

#[test]
fn a_transfer_shows_progress_and_is_cancelled_cleanly() {
    let desk = Desk::new();
    desk.put("large", vec![0; 4 << 20]);
    desk.replace_program("cat", "head -c 1048576; sleep 600");
    let terminal = desk.dashboard(&[]);
    let is_out_empty = || desk.home.path().join("out").read_dir().unwrap().next().is_none();
    terminal.keys("f").sees("large").keys("Gdout\r").sees("1 MiB of 4 MiB");
    assert_dialog(&terminal, "progress", "Downloading large", "background");
    terminal.escape().sees("cancelled");
    assert!(is_out_empty());

    terminal.keys("d\r").sees("1 MiB of 4 MiB").keys("\r").sees("Downloading large: 1 MiB").escape();
    terminal.keys("q").sees("1 change goes on in the background");
    let next = desk.dashboard(&[]);
    next.sees("1 change is still under way").keys("f").sees("Downloading large: 1 MiB");
    assert!(!is_out_empty());
    desk.home.fails(&["server", "stop"], "this would be cancelled: Download local/box");
    desk.home.stop_server();
    assert!(is_out_empty());
}

#[test]
fn an_edit_is_saved_unless_the_file_has_changed_meanwhile() {
    let mut desk = Desk::new();
    fs::set_permissions(desk.put("$(run) it", "old\n"), fs::Permissions::from_mode(0o750)).unwrap();
    desk.edit_with(r#"printf 'editing> '; read line; [ -z "$line" ] || echo "$line" >> "$1""#);
    let terminal = desk.dashboard(&[]);
    terminal.keys("f").sees("old").keys("e").sees("editing>");
    assert!(terminal.is_cooked());
    terminal.keys("added\r").sees("saved /workspace/$(run) it").sees("10 B");
    assert_eq!(desk.get("$(run) it"), "old\nadded\n");
    assert_eq!(desk.inside.join("$(run) it").metadata().unwrap().permissions().mode(), 0o100_750);
    let edit = |count| {
        terminal.keys("e");
        wait_until("the editor asks", || terminal.written().matches("editing>").count() == count);
        &terminal
    };
    edit(2).keys("\r").sees("nothing changed");
    edit(3).keys("\x03").sees("failed");

    edit(4);
    desk.put("$(run) it", "theirs\n");
    terminal.keys("mine\r").sees("has changed in the sandbox");
    assert_eq!(desk.get("$(run) it"), "theirs\n");
    let kept: Vec<_> = fs::read_dir(&desk.home.variables["TMPDIR"]).unwrap().flatten().collect();
    assert_eq!(kept.len(), 1);
    assert_eq!(fs::read(kept[0].path().join("$(run) it")).unwrap(), b"old\nadded\nmine\n");
    terminal.quit();
}

#[test]
fn the_delete_dialog_saves_files_first_and_goes_if_that_fails() {
    let home = Home::new();
    home.ok(&["create", BOX]);
    home.ok(&["exec", BOX, "--", "sh", "-c", "mkdir work; echo precious > work/result"]);
    home.write("taken", "");
    let terminal = Terminal::start(&home, &[], 80, 16);
    terminal.sees_row(&["box", "running"]).keys("d").sees("s save files first").keys("s");
    assert_dialog(&terminal, "save", "Save the files of local/box", "cancel");
    terminal.keys("taken\r").sees("cannot save it").sees_no("Delete 1 sandbox?");

    terminal.keys("ds\x15rescued\r").sees("rescued/local-box").sees("Delete 1 sandbox?").keys("y");
    wait_until("it is deleted", || home.find(BOX).is_none());
    assert_eq!(fs::read(home.path().join("rescued/local-box/work/result")).unwrap(), b"precious\n");
}

#[test]
fn saving_before_a_loss_takes_the_home_and_a_workdir_but_no_mount() {
    let home = Home::new();
    home.write("project/mine", "");
    let kinds: [(&str, &[&str], &[&str]); 4] = [
        ("mounted", &["--mount", "project"], &["mounted-home/history"]),
        ("free", &["--mount", "project", "--unconfined"], &["free-home/history"]),
        ("apart", &["--mount", "project", "--workdir", "/srv/app"], &["apart-home/history", "apart/result"]),
        ("nested", &["--workdir", "/home/sandbar/app"], &["nested-home/app/result", "nested-home/history"]),
    ];
    for (name, flags, _) in kinds {
        home.ok(&[&["create", &format!("local/{name}")], flags].concat());
        home.ok(&["exec", name, "--", "sh", "-c", "touch result ~/history"]);
    }
    let terminal = home.terminal(&[]);
    terminal.sees_row(&["nested", "running"]).keys("*d").sees("Delete 4 sandboxes?").keys("s");
    terminal.sees("yours already").keys("rescued\r").sees("saved /").sees("Delete 4 sandboxes?");
    let rescued = home.path().join("rescued");
    for path in kinds.iter().flat_map(|(.., saved)| *saved) {
        assert!(rescued.join(format!("local-{path}")).exists(), "{path}");
    }
    assert_eq!(rescued.read_dir().unwrap().count(), 5);
}

#[test]
fn a_command_runs_on_all_marked_sandboxes() {
    let home = Home::new();
    for (name, status) in [("local/a", "STATUS=0"), ("local/b", "STATUS=3"), ("local/c", "STATUS=0")] {
        home.ok(&["create", name, "--env", status]);
    }
    home.ok(&["stop", "c"]);
    let terminal = Terminal::start(&home, &[], 80, 16);
    terminal.sees("stopped").keys("*!").sees("Not local/c: it is stopped");
    terminal.keys("seq 3; echo status $STATUS; exit $STATUS\r").sees("1 succeeded, 2 did not succeed");
    terminal.keys("j").sees("▸ local/b");
    assert_dialog(&terminal, "results", "$ seq 3", "close");

    terminal.escape().keys("!\x15printf 'is \\033[1;31m%s\\033[m now' red\r").sees("is red now");
    terminal.sees("2 succeeded, 1 did not succeed");

    terminal.escape().keys("!\x15echo began; sleep 600\r").sees_row(&["local/b", "running", "began"]);
    terminal.keys("\r").sees_no("began").keys("!").sees("2 running").escape();
    terminal.sees_row(&["local/a", "interrupted"]).sees("3 did not succeed");
    terminal.quit();
}

#[test]
fn a_pasted_image_is_offered_for_upload() {
    let desk = Desk::new();
    let image = desk.home.write("Screen shot.png", "picture").display().to_string();
    let terminal = desk.home.terminal(&["open", BOX]);
    terminal.sees_prompt().keys("wc -c ").paste(&format!("'{image}'"));
    assert_dialog(&terminal, "image", "Upload this image?", "cancel");
    terminal.keys("y").sees("-Screen-shot.png").keys("\r").sees("7 /tmp/pasted-");

    terminal
        .keys("echo as-is ")
        .paste(&image)
        .sees("Upload this image?")
        .keys("n")
        .sees(&format!("as-is {image}"));
    terminal
        .keys("\x15echo \"$((6 * 7))\"")
        .paste("/not/here.png")
        .keys("-end\r")
        .sees("42/not/here.png-end");
}

#[test]
fn a_read_only_dashboard_browses_and_saves_but_changes_nothing() {
    let desk = Desk::new();
    desk.put("file", "content");
    let terminal = desk.dashboard(&["--read-only"]);
    terminal.keys("!").sees("is read-only").keys("f").sees("content");
    for key in ["e", "u"] {
        terminal.keys("j").sees_no("is read-only").keys(key).sees("is read-only");
    }
    terminal.escape().keys("D\r").sees("local-box");
    wait_until("the files are saved", || desk.home.path().join("local-box/file").exists());

    let home = &desk.home;
    assert_eq!(home.ok(&["--read-only", "fs", "cat", "box:file"]), "content");
    home.ok(&["--read-only", "cp", "box:file", "copy"]);
    home.fails(&["--read-only", "fs", "rm", "box:file"], "--read-only");
    home.fails(&["--read-only", "cp", "copy", "box:other"], "--read-only");
}

#[test]
fn a_warning_of_expiry_names_the_key_that_saves_the_files() {
    let home = Home::new();
    home.ok(&["create", "local/abiding"]);
    home.write("project/mine", "");
    home.ok(&["create", "local/brief", "--ttl", "4m", "--mount", "project"]);
    home.ok(&["exec", "brief", "--", "sh", "-c", "touch ~/result"]);
    let terminal = home.terminal(&[]);
    terminal.sees("s saves its files").prefixed("s").sees("Save the files of local/brief").keys("\r");
    wait_until("the files are saved", || home.path().join("local-brief-home/result").exists());
}
