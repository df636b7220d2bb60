use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn parse(text: &str) -> Result<EnvFile, Diagnostic> {
    let outside = |name: &str| match name {
        "HOST" => Some("outer".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    EnvFile::parse(text, &outside)
}

#[test]
fn clear_lines_are_read_without_a_warning() {
    for (text, value) in [
        ("X=My App", "My App"),
        ("  export X = */5 * * * *  # often", "*/5 * * * *"),
        ("export=1\nX=$export", "1"),
        ("X: yaml", "yaml"),
        ("X=", ""),
        ("X= # none", ""),
        ("X=# none", ""),
        ("X=#fff", "#fff"),
        ("X=a#b\t# c", "a#b"),
        ("X=a=b", "a=b"),
        ("X=1\nX=2", "2"),
        (r#"X={"a":"b\n","c":["\""]}"#, r#"{"a":"b\n","c":["\""]}"#),
        ("A=it's\nX=o'clock", "o'clock"),
        (r#"X=say "hi" now"#, r#"say "hi" now"#),
        (r"X=C:\new\data\", r"C:\new\data\"),
        (r"X=\\server\share", r"\\server\share"),
        (r"X=it\'s\ \$5", "it's $5"),
        ("X=$5 or 5$", "$5 or 5$"),
        (r"X='$HOST \n # a\\' # b", r"$HOST \n # a\\"),
        (r"X='it\'s'", "it's"),
        (r"X='it'\''s'", "it's"),
        (r#"X='it'"'"'s'"#, "it's"),
        (r#"X="$HOST"/bin"#, "outer/bin"),
        (r#"X="a\tb\n\"\\\$HOST""#, "a\tb\n\"\\$HOST"),
        (r#"X="\d+""#, r"\d+"),
        ("X=\"-----BEGIN\r\n# a\r\nAQAB==\r\n-----END\"", "-----BEGIN\n# a\nAQAB==\n-----END"),
        ("DB_HOST=db\nX=$DB_HOST:1", "db:1"),
        ("HOST=own\nX=$HOST ${HOST}", "own own"),
        ("HOST=$HOST:more\nX=$HOST", "outer:more"),
        ("HOST\nX=$HOST", "outer"),
        ("X=${P:-3000} ${P-1} ${EMPTY:-2} ${EMPTY-3}.", "3000 1 2 ."),
        ("X=${HOST:+a}${EMPTY:+b}${EMPTY+c}${P+d}", "ac"),
        ("X=${P:-${Q:-{$HOST}}} ${HOST:?}", "{outer} outer"),
    ] {
        let file = parse(text).unwrap();
        assert_eq!((file.variables["X"].as_str(), &file.warnings[..]), (value, &[][..]), "{text}");
    }
}

#[test]
fn ambiguous_lines_are_read_with_a_warning() {
    for (entry, value, warning) in [
        ("X=pa$$w0rd", Some("pa$w0rd"), "one `$`"),
        ("X=pa$w0rd", Some("pa"), "not set"),
        (r"X=C:\new", Some("C:\new"), "line break"),
        (r#"X=--name="My App""#, Some(r#"--name="My App""#), "quotes inside"),
        (r#"X="{"a":1}""#, Some("{a:1}"), "are dropped"),
        (r##"X={"a": "b #fff"}"##, Some(r#"{"a": "b"#), "begins a comment"),
        ("X=“a b”", Some("“a b”"), "curly"),
        ("X='tis\nY=the dogs'", Some("tis\nY=the dogs"), "later NAME=VALUE"),
        ("X", None, "left out"),
    ] {
        let file = parse(&format!("A='1\n2'\n\n{entry}\nB=2")).unwrap();
        assert_eq!(file.variables.get("X").map(String::as_str), value, "{entry}");
        let [Diagnostic { line: 4, text }] = file.warnings[..] else { panic!("{entry}: {file:?}") };
        assert!(text.contains(warning), "{entry}: {text}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_line() {
    let nested = format!("X={}{}", "${P:-".repeat(100_000), "}".repeat(100_000));
    let repeating = format!("X={}", "$A".repeat(5000));
    for (entry, cause) in [
        ("two words", "NAME=VALUE"),
        ("my.name=1", "NAME=VALUE"),
        ("1X=1", "NAME=VALUE"),
        ("X=\"open", "not closed"),
        ("X=\"open\nY=\"b\"", "not closed"),
        ("X='tis\nY=it's", "not closed"),
        ("X='a' b", "follows the closing quote"),
        ("X=${P", "`${` must"),
        ("X=${P:=1}", "`${` must"),
        ("X=${P:?}", "requires"),
        (r#"X="C:\Users\tom""#, "backslashes"),
        ("X=a\0", "NUL"),
        (&nested, "nested"),
        (&repeating, "4 MiB"),
    ] {
        let mistake = parse(&format!("# one\nA={}\n{entry}\n", "a".repeat(1000))).unwrap_err();
        assert!(mistake.line == 3 && mistake.text.contains(cause), "{cause}: {mistake}");
    }
}

/// A value, and one way to write it.
fn written_value() -> impl Strategy<Value = (String, String)> {
    let double = "[ -~é\t\r\n]{0,12}".prop_map(|value| {
        let escapes = [("\\", r"\\"), ("\"", r#"\""#), ("$", r"\$"), ("\r", r"\r")];
        let text = escapes.iter().fold(value.clone(), |text, (plain, escape)| text.replace(plain, escape));
        (value, format!("\"{text}\""))
    });
    let single = "[ -\\[\\]-~é\n]{0,12}".prop_map(|value| {
        let text = format!("'{}'", value.replace('\'', r"\'"));
        (value, text)
    });
    let bare = "[a-z{/é]([a-z '\"=:$]{0,9}[a-z}'\"])?".prop_map(|value| {
        let text = value.replace('$', "$$");
        (value, text)
    });
    prop_oneof![double, single, bare]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn values_come_back_however_the_file_is_laid_out(
        entries in prop::collection::vec(
            ("( |export |# it's\n\n)?", "[A-C_][a1_]?", "=| = |: ", written_value(), "( |\t# \"why)?"),
            0..6,
        ),
        line_end in "\n|\r\n|\r",
    ) {
        let mut text = String::new();
        let mut expected = BTreeMap::new();
        for (before, name, separator, (value, written), after) in entries {
            text += &format!("{before}{name}{separator}{written}{after}\n");
            expected.insert(name, value);
        }
        prop_assert_eq!(parse(&text.replace('\n', &line_end)).unwrap().variables, expected);
    }

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(text in "(X=|\\$\\{|[X=:$'\"\\\\{}#n é\u{a0}\n+?-]){0,24}") {
        for diagnostic in parse(&text).map_or_else(|mistake| vec![mistake], |file| file.warnings) {
            prop_assert!((1..=text.lines().count()).contains(&diagnostic.line));
        }
    }
}
