//! A live connection: keys go out, output goes into the emulator, and its answers go back.

use std::time::Duration;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, interval, timeout};

use super::{FirstLine, MAX_QUEUED_BYTES, Session, Stop, may_have_slept};
use crate::net::deflate::SILENCE_BEFORE_PACKING;
use crate::net::until;
use crate::provider::{Connection, Input, Output};
use crate::terminal::echo_tracker::EchoTracker;
use crate::terminal::emulator::Signals;
use crate::terminal::input_queue::Queue;
use crate::terminal::link::{Link, Report};
use crate::terminal::replay_cursor::ReplayCursor;

/// Answers are dropped much sooner than keys, or a program could fill the queue by asking.
const MAX_QUEUED_BYTES_FOR_REPLIES: usize = 2 << 20;
/// For what was typed just before the pane closed.
const LAST_INPUT_TIMEOUT: Duration = Duration::from_millis(500);
/// So much output at once is no echo, and looking for one would slow a flood down.
const FLOOD_BYTES: usize = 4000;
const AWAKE_CHECK: Duration = Duration::from_secs(10);

impl<R: Fn(Report)> Session<R> {
    pub(super) async fn relay(
        &mut self,
        connection: &mut Connection,
        mut first_line: Option<FirstLine>,
        mut queue: Queue,
        cursor: &mut ReplayCursor,
        sleeps_after: Option<SignedDuration>,
    ) -> Stop {
        self.resumes = true;
        self.awake_at = Some(Timestamp::now());
        if let Some(FirstLine { text, is_launch, .. }) = &first_line {
            queue.push_front(format!("{text}\r").into());
            (self.report)(Report::Started { is_launch: *is_launch });
        }
        (self.report)(Report::Link(Link::Live));
        // The size may have changed while connecting.
        queue.pieces.push_front(Input::Resize(self.screen.lock().size()));
        let mut unread = Bytes::new();
        let mut awake_check = interval(AWAKE_CHECK);
        let mut packing_due = Instant::now();
        let mut echo_tracker = EchoTracker::new();
        let mut is_flood = false;
        loop {
            let reports_theme = self.screen.lock().modes().reports_theme;
            let overlay_due = self.screen.predictor.lock().due().map(Instant::from_std);
            let held_until = self.screen.lock().held_until().map(Instant::from_std);
            let can_pack = unread.is_empty() && self.screen.lock().history_can_be_packed();
            tokio::select! {
                biased;
                input = self.input.recv() => match input {
                    None => {
                        // The cursor has counted it as shown.
                        self.screen.lock().feed_all(&unread);
                        let _ = timeout(LAST_INPUT_TIMEOUT, queue.flush(&connection.input)).await;
                        return Stop::Closed;
                    }
                    Some(Input::Bytes(bytes)) => {
                        echo_tracker.note_key();
                        if self.screen.predictor.lock().overlay().is_some() || overlay_due.is_some() {
                            self.announce_overlay();
                        }
                        if bytes.ends_with(b"\r") {
                            self.screen.lock().note_enter();
                        }
                        if !queue.push(bytes, MAX_QUEUED_BYTES) {
                            (self.report)(Report::InputRefused);
                        }
                    }
                    Some(resize) => queue.pieces.push_back(resize),
                },
                Ok(permit) = connection.input.reserve(), if !queue.pieces.is_empty() => {
                    if let Some(piece) = queue.pop() {
                        permit.send(piece);
                    }
                }
                () = until(held_until) => {
                    self.screen.lock().release_hold();
                    self.announce_output();
                }
                () = until(overlay_due) => {
                    let mut emulator = self.screen.lock();
                    self.screen.predictor.lock().on_time(&mut emulator, Instant::now().into_std());
                    self.announce_overlay();
                }
                Ok(()) = self.appearance.changed(), if reports_theme => self.tell_appearance(&mut queue),
                // After the laptop has slept, a link looks alive for a little while and proves nothing.
                _ = awake_check.tick(), if sleeps_after.is_some() => {
                    if self.awake_at.is_some_and(|at| !may_have_slept(at, sleeps_after)) {
                        self.awake_at = Some(Timestamp::now());
                    }
                }
                () = std::future::ready(()), if !unread.is_empty() => {
                    unread = self.feed(unread, &mut queue);
                    self.compare_with_prediction(is_flood || !unread.is_empty());
                    if unread.is_empty() && echo_tracker.note_shown(Instant::now()) {
                        (self.report)(Report::Echoed);
                    }
                    tokio::task::yield_now().await;
                }
                output = connection.output.next(), if unread.is_empty() => match output {
                    Output::Bytes(bytes) => {
                        cursor.note(&bytes);
                        // A prompt alone ends no line.
                        let ends_line = || memchr::memchr2(b'\r', b'\n', &bytes).is_some();
                        if let Some(line) = first_line.take_if(|_| ends_line()) {
                            (line.on_echo)();
                        }
                        echo_tracker.note_piece(bytes.len());
                        is_flood = bytes.len() >= FLOOD_BYTES;
                        unread = bytes;
                        packing_due = Instant::now() + SILENCE_BEFORE_PACKING;
                    }
                    Output::Notice(text) => (self.report)(Report::Notice(text)),
                    Output::End(end) => {
                        self.screen.lock().release_hold();
                        return end.into();
                    }
                },
                () = until(echo_tracker.due) => if echo_tracker.take() {
                    (self.report)(Report::Echoed);
                },
                () = until(can_pack.then_some(packing_due)) => {
                    self.screen.lock().pack_some_history();
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Returns what is left to feed.
    fn feed(&self, bytes: Bytes, queue: &mut Queue) -> Bytes {
        self.tell_appearance(queue);
        let mut emulator = self.screen.lock();
        let rest = bytes.slice(bytes.len() - emulator.feed(&bytes).len()..);
        queue.push(emulator.take_replies().into(), MAX_QUEUED_BYTES_FOR_REPLIES);
        let signals = emulator.take_signals();
        drop(emulator);
        // First, so that a copy has been made by the time that what followed it is shown.
        if signals != Signals::default() {
            (self.report)(Report::Signals(signals));
        }
        self.announce_output();
        rest
    }

    fn tell_appearance(&self, queue: &mut Queue) {
        let mut emulator = self.screen.lock();
        if let Some(appearance) = &*self.appearance.borrow() {
            emulator.set_appearance(appearance);
        }
        queue.push(emulator.take_replies().into(), MAX_QUEUED_BYTES_FOR_REPLIES);
    }

    fn compare_with_prediction(&self, is_flood: bool) {
        let mut emulator = self.screen.lock();
        let mut predictor = self.screen.predictor.lock();
        if is_flood {
            predictor.withdraw(&mut emulator);
        } else {
            predictor.note_output(&mut emulator, Instant::now().into_std());
        }
    }

    fn announce_overlay(&self) {
        if self.screen.note_output() {
            (self.report)(Report::Output);
        }
        (self.report)(Report::Echoed);
    }

    fn announce_output(&self) {
        if self.screen.note_output() {
            (self.report)(Report::Output);
        }
        if self.screen.note_unexamined() {
            (self.report)(Report::Unexamined);
        }
    }
}
