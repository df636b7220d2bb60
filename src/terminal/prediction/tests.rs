use proptest::prelude::*;
use ratatui::style::Modifier;

use super::*;
use crate::terminal::emulator::tests::{emulator, seeded};
use crate::terminal::input::{Decoder, Input};

const KEY_PAUSE: u64 = 100;

/// A pane whose program answers after a round trip, on a clock of its own.
struct Link {
    predictor: Predictor,
    emulator: Emulator,
    now: Instant,
    round_trip: u64,
    stalled_until: Instant,
    on_its_way: VecDeque<(Instant, String)>,
    ever_shown: String,
    /// A terminal that gets only the rows that are said to have changed.
    painted: Vec<String>,
}

impl Link {
    fn new(round_trip: u64) -> Self {
        let mut emulator = emulator(80, 5);
        emulator.feed_all(b"$ ");
        let now = Instant::now();
        Self {
            predictor: Predictor::default(),
            emulator,
            now,
            round_trip,
            stalled_until: now,
            on_its_way: VecDeque::new(),
            ever_shown: String::new(),
            painted: vec![String::new(); 5],
        }
    }

    fn shown(&self) -> String {
        self.predictor.overlay().iter().flat_map(|it| &it.cells).map(|cell| cell.1).collect()
    }

    fn paint(&mut self) {
        let damage = self.emulator.take_damage();
        let mut rows = self.emulator.rows();
        if let Some(overlay) = self.predictor.overlay() {
            rows[usize::from(overlay.cursor.y)] += &self.shown();
        }
        self.painted.rotate_left(damage.scrolled.into());
        for row in damage.rows.map(usize::from) {
            self.painted[row].clone_from(&rows[row]);
        }
    }

    fn wait(&mut self, milliseconds: u64) {
        for _ in 0..milliseconds / 10 {
            self.ever_shown += &self.shown();
            self.paint();
            self.now += Duration::from_millis(10);
            if let Some((_, output)) =
                self.on_its_way.pop_front_if(|it| it.0.max(self.stalled_until) <= self.now)
            {
                self.emulator.feed_all(output.as_bytes());
                self.predictor.note_output(&mut self.emulator, self.now);
            }
            if self.predictor.due().is_some_and(|due| due <= self.now) {
                self.predictor.on_time(&mut self.emulator, self.now);
            }
        }
    }

    /// Returns how many of the keys were drawn at once.
    fn types(&mut self, keys: &str, answer: impl Fn(char) -> String) -> usize {
        let mut early = 0;
        for character in keys.chars() {
            self.wait(KEY_PAUSE);
            let [Input::Key(key)] = Decoder::default().decode(character.to_string().as_bytes())[..] else {
                panic!()
            };
            self.predictor.note_input(Some(key), &mut self.emulator, self.now);
            early += usize::from(self.shown().contains(character));
            let arrival = self.now + Duration::from_millis(self.round_trip);
            self.on_its_way.extend(Some((arrival, answer(character))).filter(|it| !it.1.is_empty()));
        }
        early
    }
}

fn shell(key: char) -> String {
    match key {
        '\r' => "\r\n$ ".into(),
        '\x7f' => "\x08\x1b[K".into(),
        _ => key.into(),
    }
}

#[test]
fn all_but_the_first_keys_of_each_line_are_drawn_early() {
    for (round_trip, hidden) in [(70, 1), (200, 2), (500, 5)] {
        let mut link = Link::new(round_trip);
        assert_eq!(link.types(&"ab ".repeat(20), shell), 60 - hidden);
        link.types("\r", shell);
        assert!(link.types(&"ab ".repeat(20), shell) >= 60 - hidden - 1);
        link.wait(round_trip);
        assert_eq!(link.shown(), "");
    }
}

#[test]
fn a_fast_link_gets_no_overlay() {
    assert_eq!(Link::new(30).types("echo hello", shell), 0);
}

#[test]
fn backspace_erases_only_what_was_typed() {
    let mut link = Link::new(500);
    link.types("a", shell);
    link.wait(500);
    link.types("b\x7f\x7f\x7f", shell);
    assert_eq!((link.shown().as_str(), link.predictor.overlay().unwrap().cursor.x), ("  ", 2));
}

#[test]
fn nothing_is_drawn_in_the_middle_of_text_or_near_the_edge() {
    let mut link = Link::new(200);
    link.emulator.feed_all(b"      text\x1b[3G");
    assert_eq!(link.types("abcdefghi", |key| key.into()), 3);
    assert_eq!(Link::new(200).types(&"ab".repeat(39), shell), 72);
}

#[test]
fn moves_over_the_same_letters_earn_no_trust() {
    let mut link = Link::new(200);
    link.emulator.feed_all(b"lll\x1b[3G");
    link.types("lll", |_| "\x1b[C".into());
    link.types("xjk", |_| String::new());
    assert_eq!(link.ever_shown, "");
}

#[test]
fn keys_that_echo_nothing_do_not_stop_later_ones_from_being_drawn() {
    let mut link = Link::new(200);
    link.types("i", |_| String::new());
    assert_eq!(link.types("abcdefghij", shell), 7);
}

#[test]
fn a_cursor_that_the_program_draws_moves_along() {
    let mut link = Link::new(200);
    link.types("abcde", |key| format!("\x1b[?25l{key}\x1b[7m \x1b[m\x08"));
    let cells = &link.predictor.overlay().unwrap().cells;
    let looks: Vec<_> = cells.iter().map(|(_, character, pen)| (*character, pen.attributes)).collect();
    assert_eq!(looks, [('d', Modifier::UNDERLINED), ('e', Modifier::UNDERLINED), (' ', Modifier::REVERSED)]);
}

#[test]
fn what_is_not_echoed_in_time_is_withdrawn() {
    let mut link = Link::new(200);
    link.types("abcde", shell);
    link.types("f", |_| String::new());
    link.wait(490);
    assert_eq!(link.shown(), "f");
    link.wait(10);
    assert_eq!((link.shown().as_str(), link.types("g", |_| String::new())), ("", 0));
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_settled_screen_and_the_answers_are_those_of_a_pane_that_predicts_nothing(
        steps in prop::collection::vec(("[ab \x7f\r]{1,8}", "|\\*|\r\nlog\r\n|\x1b\\[6n", any::<bool>()), 1..8),
        round_trip in 7..60u64,
    ) {
        let mut link = Link::new(10 * round_trip);
        let mut plain = Link::new(0).emulator;
        for (keys, other_answer, is_echoed) in steps {
            let answer = |key| if is_echoed { shell(key) } else { other_answer.clone() };
            link.types(&keys, answer);
            plain.feed_all(keys.chars().map(answer).collect::<String>().as_bytes());
        }
        link.wait(3000);
        prop_assert_eq!((link.painted, link.emulator.take_replies()), (plain.rows(), plain.take_replies()));
    }

    /// The secret starts with letters of the command, so that a late echo could be taken for its own.
    #[test]
    fn no_secret_is_ever_drawn(
        command in "[su]{1,8}(\r[su]{1,3})?",
        secret in "[su*]{1,3}[XYZ*]{3,30}",
        round_trip in 7..60u64,
        pause in prop_oneof![Just(0), 0..4000u64],
        stall in prop_oneof![Just(0), 0..5000u64],
        mask in "|\\*",
    ) {
        let mut link = Link::new(10 * round_trip);
        link.types("ss\r", shell);
        link.wait(1000);
        link.stalled_until = link.now + Duration::from_millis(stall);
        link.types(&command, shell);
        link.types("\r", |_| "\r\nPassword: ".into());
        link.wait(pause);
        link.types(&secret, |_| mask.clone());
        link.wait(6000);
        prop_assert!(!link.ever_shown.contains(['X', 'Y', 'Z']), "{}", link.ever_shown);
    }
}
