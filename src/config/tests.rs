use ratatui::style::{Color, Style};

use super::*;

fn parse(text: &str) -> Config {
    Config::parse("config.toml", text, &Environment::default()).unwrap()
}

fn error(text: &str) -> String {
    Config::parse("config.toml", text, &Environment::default()).err().unwrap().0
}

#[test]
fn errors_name_the_file_line_and_key() {
    for (text, message) in [
        ("discovr = true", "config.toml:1: `discovr`: unknown key; did you mean `discover`?"),
        ("\n[Terminal]", "config.toml:2: `Terminal`: unknown key; did you mean `terminal`?"),
        (
            "[terminal]\n\nscrolback = 5",
            "config.toml:3: `terminal.scrolback`: unknown key; did you mean `scrollback`?",
        ),
        ("discover = \"no\"", "config.toml:1: `discover`: expected true or false, without quotes"),
        (
            "[keys]\nprefix = \"ctrl-spce\"",
            "config.toml:2: `keys.prefix`: unknown key name `ctrl-spce`; did you mean `space`?",
        ),
        (
            "[keys]\nprefix = \"a\"",
            "config.toml:2: `keys.prefix`: `a` types text, so it could not be the prefix",
        ),
        (
            "[keys.dashboard]\ndelet = \"D\"",
            "config.toml:2: `keys.dashboard.delet`: unknown key; did you mean `delete`?",
        ),
        ("[keys.prefixed]\nzoom = \"3\"", "config.toml:2: `keys.prefixed.zoom`: `3` always goes to a tab"),
        ("[keys.scroll]\ncopy = \"ctrl-4\"", "config.toml:2: `keys.scroll.copy`: `ctrl-\\` is the prefix"),
        (
            "[theme]\nkey = \"bold gren\"",
            "config.toml:2: `theme.key`: unknown colour or attribute `gren`; did you mean `green`?",
        ),
        (
            "[keys.dashboard]\nstop = \"d\"",
            "config.toml:2: `keys.dashboard.stop`: `d` is also bound to `delete`; give that another key, or [] for none",
        ),
    ] {
        assert_eq!(error(text), message);
    }
}

#[test]
fn a_syntax_error_does_not_quote_the_token() {
    let message = error("[accounts.work]\ntoken = s3cret");
    assert!(message.starts_with("config.toml:2: `token`: ") && !message.contains("s3cret"), "{message}");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let config = parse("\u{feff}discover = false \r\n\r\n[terminal]\r\n  scrollback = 1_000\r\n");
    assert_eq!((config.discover, config.terminal.scrollback_lines), (false, 1000));
}

#[test]
fn keys_can_be_swapped_and_unbound() {
    let text =
        "[keys]\nprefix = \"Ctrl+B\"\n[keys.dashboard]\nstop = \"d\"\ndelete = [\"x\", \"F8\"]\nnew = []";
    let keymap = parse(text).keymap;
    let action = |context, key: &str| keymap.action(context, key.parse().unwrap());
    let actions = ["d", "x", "f8", "n"].map(|key| action(Context::Dashboard, key));
    assert_eq!(actions, [Some("stop"), Some("delete"), Some("delete"), None]);
    assert_eq!((keymap.prefix.to_string().as_str(), action(Context::Scroll, "ctrl-b")), ("ctrl-b", None));
}

#[test]
fn the_default_keys_do_not_clash() {
    parse(include_str!("../../assets/keys.toml"));
}

#[test]
fn a_theme_is_a_base_with_changes_unless_colour_is_off() {
    let text = "[theme]\nbase = \"mono\"\naccent = \"Bold #ff8800 on black\"";
    let theme = parse(text).theme;
    assert_eq!(theme.accent, Style::new().bold().fg(Color::Rgb(255, 136, 0)).bg(Color::Black));
    assert_eq!(theme.good, Style::new());
    let no_color = serde_json::from_str(r#"{"variables": {"NO_COLOR": "1"}}"#).unwrap();
    assert_eq!(Config::parse("", text, &no_color).unwrap().theme.accent, Style::new().bold());
}
