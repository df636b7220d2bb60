use proptest::prelude::*;

use super::*;
use crate::model::Key;
use crate::terminal::emulator::tests::{emulator, seeded};

fn decode(bytes: &[u8]) -> Vec<Input> {
    let mut decoder = Decoder::default();
    let mut inputs = decoder.decode(bytes);
    if decoder.is_undecided() {
        inputs.extend(decoder.decide());
    }
    inputs
}

fn modes_after(requests: &str) -> Modes {
    let mut emulator = emulator(80, 24);
    emulator.feed_all(requests.as_bytes());
    emulator.modes()
}

/// What a pane that sent `requests` receives when the outer terminal sends `typed`.
fn relay(requests: &str, typed: &str) -> Vec<u8> {
    let modes = modes_after(requests);
    let encode = |input| match input {
        Input::Key(key) => encode_key(key, modes),
        Input::Mouse(event) => encode_mouse(event, modes),
        Input::Paste(text) => encode_paste(&text, modes),
        Input::Focus(focused) => encode_focus(focused, modes),
        other => panic!("{other:?}"),
    };
    decode(typed.as_bytes()).into_iter().flat_map(encode).collect()
}

fn assert_relayed(requests: &str, pairs: &[(&str, &str)]) {
    for (typed, expected) in pairs {
        let relayed = relay(requests, typed);
        assert_eq!(String::from_utf8_lossy(&relayed), *expected, "for {typed:?} after {requests:?}");
    }
}

#[test]
fn legacy_keys_reach_a_legacy_pane_unchanged() {
    let bytes = (0..0x80u8).map(|byte| char::from(byte).to_string());
    let with_alt = bytes.clone().map(|key| format!("\x1b{key}"));
    let cursor_keys = ["\x1b[A", "\x1b[1;5D", "\x1b[H"];
    let others = ["\x1b[3;2~", "\x1bOP", "\x1b[1;2R", "\x1b[24~", "\x1b[Z", "é", "\x1b漢"];
    let named = cursor_keys.into_iter().chain(others);
    for key in bytes.chain(with_alt).chain(named.map(String::from)) {
        assert_relayed("", &[(&key, &key)]);
    }
}

#[test]
fn rich_keys_are_flattened_for_a_legacy_pane() {
    let pairs = [
        ("\x1b[13;2u", "\r"),
        ("\x1b[27;2;13~", "\r"),
        ("\x1b[99;5u", "\x03"),
        ("\x1b[99;133u", "\x03"),
        ("\x1b[1089::99;5u", "\x03"),
        ("\x1b[27u", "\x1b"),
        ("\x1b[9;2u", "\x1b[Z"),
        ("\x1b[44:60;4u", "\x1b<"),
        ("\x1b[127;5u", "\x08"),
        ("\x1b[57414u\x1b[57400u\x1b[57419u", "\r1\x1b[A"),
        ("\x1b[97;1:3u\x1b[57441;2u", ""),
    ];
    assert_relayed("", &pairs);
}

#[test]
fn application_cursor_mode_changes_only_unmodified_keys() {
    assert_relayed("\x1b[?1h", &[("\x1b[A", "\x1bOA"), ("\x1b[1~", "\x1bOH"), ("\x1b[1;5A", "\x1b[1;5A")]);
}

#[test]
fn kitty_panes_get_kitty_keys() {
    let pairs = [
        ("\x1b[13;2u", "\x1b[13;2u"),
        ("\x1b[27;2;13~", "\x1b[13;2u"),
        ("aA\r\t\x7f", "aA\r\t\x7f"),
        ("\x1b", "\x1b[27u"),
        ("\x03", "\x1b[99;5u"),
        ("\x1bA", "\x1b[97;4u"),
        ("\x1b[Z", "\x1b[9;2u"),
        ("\x1bOR", "\x1b[13~"),
        ("\x1b[57376u", "\x1b[57376u"),
    ];
    assert_relayed("\x1b[>1u", &pairs);
    assert_relayed("\x1b[>5u", &[("\x1b[44:60;4u", "\x1b[44:60;4u")]);
    assert_relayed("\x1b[>25u", &[("a", "\x1b[97;;97u"), ("A", "\x1b[97;2;65u"), ("\r", "\x1b[13u")]);
    assert_relayed("\x1b[>1u\x1b[<u", &[("\x1b[13;2u", "\r")]);
    assert_relayed("\x1b[?1049h\x1b[>1u\x1b[?1049l", &[("\x1b[13;2u", "\r")]);
}

#[test]
fn modify_other_keys_follows_its_level() {
    let everything = [
        ("\x1b[13;2u", "\x1b[27;2;13~"),
        ("\x03", "\x1b[27;5;99~"),
        ("\x1b[97;6u", "\x1b[27;6;65~"),
        ("A", "A"),
    ];
    assert_relayed("\x1b[>4;2m", &everything);
    let unusual = [("\x1b[13;2u", "\x1b[27;2;13~"), ("\x03", "\x03"), ("\x1b[49;5u", "\x1b[27;5;49~")];
    assert_relayed("\x1b[>4;1m", &unusual);
    assert_relayed("\x1b[>4;2m\x1b[>4m", &[("\x1b[13;2u", "\r")]);
}

#[test]
fn the_prefix_is_recognised_in_every_encoding() {
    let prefix: Key = "ctrl-\\".parse().unwrap();
    for typed in ["\x1c", "\x1b[92;5u", "\x1b[92;69u", "\x1b[52;5u", "\x1b[27;5;92~", "\x1b[27;5;52~"] {
        let inputs = decode(typed.as_bytes());
        assert!(matches!(inputs[..], [Input::Key(key)] if key.canonical() == prefix), "{typed:?}");
    }
}

#[test]
fn mouse_reports_follow_the_tracking_mode_and_encoding() {
    let press = "\x1b[<0;5;3M";
    let drag = "\x1b[<32;6;3M";
    let hover = "\x1b[<35;7;3M";
    let release = "\x1b[<0;6;3m";
    assert_relayed("", &[(press, "")]);
    let wheel = "\x1b[<81;1;1M";
    assert_relayed("\x1b[?1000;1006h", &[(press, press), (drag, ""), (release, release), (wheel, wheel)]);
    assert_relayed("\x1b[?1002;1006h", &[(drag, drag), (hover, "")]);
    assert_relayed("\x1b[?1003;1006h", &[(hover, hover)]);
    assert_relayed("\x1b[?1000h", &[(press, "\x1b[M %#"), (release, "\x1b[M#&#")]);
    assert_relayed("\x1b[?1000h", &[("\x1b[<0;300;1M", ""), ("\x1b[M %#", "\x1b[M %#")]);
    assert_relayed("\x1b[?1000;1005h", &[("\x1b[<0;300;1M", "\x1b[M \u{14c}!")]);
}

#[test]
fn focus_is_reported_only_on_request() {
    assert_relayed("", &[("\x1b[I", "")]);
    assert_relayed("\x1b[?1004h", &[("\x1b[O\x1b[I", "\x1b[O\x1b[I")]);
}

#[test]
fn pasted_text_cannot_close_the_bracket() {
    let pasted = encode_paste("a\x1b[201~\x03b\u{9b}201~\x1b\x1b[201~[201~\n", modes_after("\x1b[?2004h"));
    assert_eq!(pasted, b"\x1b[200~a[201~b201~[201~[201~\n\x1b[201~");
    assert_eq!(encode_paste("a\r\nb\nc\td", Modes::default()), b"a\rb\rc\td");
}

#[test]
fn an_oversized_paste_is_dropped_whole() {
    let bytes = [b"\x1b[200~", &vec![b'x'; MAX_PASTE_BYTES + 1][..], b"\x1b[201~q"].concat();
    assert_eq!(decode(&bytes), [Input::OversizedPaste, Input::Key("q".parse().unwrap())]);
}

#[test]
fn colour_answers_are_not_keys() {
    let inputs = decode(b"\x1b]10;rgb:ff/80/00\x07\x1b]11;rgb:1e1e/1e1e/2e2e\x1b\\\x1b[?62;22c");
    let foreground = Input::Answer(Answer::Foreground([0xffff, 0x8080, 0]));
    let background = Input::Answer(Answer::Background([0x1e1e, 0x1e1e, 0x2e2e]));
    assert_eq!(inputs, [foreground, background, Input::Answer(Answer::DeviceAttributes)]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_chunking_gives_the_same_input(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "a", "é", "😀", "\x1b[A", "\x1bOP", "\x1bx", "\x1b[13;2u", "\x1b[<0;5;3M", "\x1b[M %#",
            "\x1b[200~x\x1b[A\ny\x1b[201~", "\x1b]11;rgb:00/00/00\x1b\\", "\x1b[I", "\x1b[[B",
        ]), 0..20),
        chunk in 1..8usize,
    ) {
        let bytes = pieces.concat().into_bytes();
        let mut decoder = Decoder::default();
        let chunked: Vec<_> = bytes.chunks(chunk).flat_map(|chunk| decoder.decode(chunk)).collect();
        prop_assert_eq!(chunked.len(), pieces.len());
        prop_assert_eq!(chunked, decode(&bytes));
    }

    #[test]
    fn junk_never_swallows_later_keys(junk in prop::collection::vec(prop_oneof![any::<u8>(), Just(0x1b), Just(b'[')], 0..64)) {
        let inputs = decode(&[&junk[..], b"\r\r\r\rq"].concat());
        prop_assert_eq!(inputs.last(), Some(&Input::Key("q".parse().unwrap())));
    }
}

#[test]
fn the_rest_of_a_sequence_is_not_typed_however_late_it_comes() {
    for sequence in
        ["\x1b[<65;20;10M", "\x1b]11;rgb:1111/2222/3333\x1b\\", "\x1b[?997;2n", "\x1b[200~a\x1b[201~"]
    {
        for cut in 1..sequence.len() {
            let mut decoder = Decoder::default();
            assert_eq!(decoder.decode(&sequence.as_bytes()[..cut]), []);
            if decoder.is_undecided() {
                decoder.decide();
            }
            assert_eq!(
                decoder.decode(&sequence.as_bytes()[cut..]),
                Decoder::default().decode(sequence.as_bytes())
            );
        }
    }
}

#[test]
fn keys_that_are_typed_after_escape_stay_keys() {
    for typed in ["[", "]", "OH", "A", "dd", "é", "漢"] {
        let mut decoder = Decoder::default();
        decoder.decode(b"\x1b");
        decoder.decide();
        assert_eq!(decoder.decode(typed.as_bytes()), Decoder::default().decode(typed.as_bytes()));
    }
}
