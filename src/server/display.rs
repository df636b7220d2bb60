//! One client's terminal as a dashboard uses it: keys in, frames out, and lending it to other programs.

use std::task::{Context, Poll};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::time::Instant;

use super::alerts;
use super::keyboard::Keyboard;
use super::pacer::Pacer;
use super::painter::Painter;
use super::terminal::{Activity, Terminal};
use crate::app::App;
use crate::config::Environment;
use crate::terminal::Appearance;
use crate::terminal::input::{Answer, Input};
use crate::terminal::outer::{LEAVE, RESET_MODES, questions};
use crate::ui::Patch;

/// Panes wait this long for the outer terminal's colours, because programs ask for them as they start.
const APPEARANCE_TIMEOUT: Duration = Duration::from_millis(200);
const PAUSE_BETWEEN_BELLS: Duration = Duration::from_secs(1);
/// A terminal that has taken nothing for this long shows its user nothing new.
const STALL: Duration = Duration::from_secs(2);

pub struct Display {
    terminal: Terminal,
    keyboard: Keyboard,
    painter: Painter,
    pub pacer: Pacer,
    /// Unless only panes in view have printed.
    needs_whole_frame: bool,
    mouse_mode: Option<u16>,
    /// While another program has the terminal, only alerts are written to it.
    is_lent: bool,
    is_stalled: bool,
    appearance: Appearance,
    has_new_appearance: bool,
    appearance_due: Option<Instant>,
    next_bell: Instant,
    /// `None` until one is set.
    title: Option<String>,
    is_in_tmux: bool,
}

impl Display {
    pub fn new(terminal: Terminal, environment: &Environment) -> Self {
        let now = Instant::now();
        let mut display = Self {
            terminal,
            keyboard: Keyboard::new(environment.variable("SSH_CONNECTION").is_some()),
            painter: Painter::default(),
            pacer: Pacer::new(now),
            needs_whole_frame: true,
            mouse_mode: None,
            is_lent: false,
            is_stalled: false,
            appearance: Appearance::default(),
            has_new_appearance: false,
            appearance_due: Some(now + APPEARANCE_TIMEOUT),
            next_bell: now,
            title: None,
            is_in_tmux: environment.variable("TMUX").is_some(),
        };
        display.ask_questions();
        display
    }

    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<Activity> {
        if let Poll::Ready(activity) = self.terminal.poll_write(context) {
            self.is_stalled = false;
            return Poll::Ready(activity);
        }
        if self.is_lent { Poll::Pending } else { self.terminal.poll_read(context) }
    }

    pub fn is_lent(&self) -> bool {
        self.is_lent
    }

    pub fn is_out_of_sight(&self) -> bool {
        self.is_lent || self.is_stalled
    }

    pub fn lend(&mut self) {
        self.is_lent = true;
        self.terminal.discard_unwritten();
    }

    /// The terminal may show anything by now, and have any modes.
    pub fn take_back(&mut self) {
        self.is_lent = false;
        self.is_stalled = false;
        self.mouse_mode = None;
        self.title = None;
        self.painter = Painter::default();
    }

    /// For a client that died, and so could not do this itself.
    pub fn restore_modes(mut self) {
        if !self.is_lent {
            self.terminal.discard_unwritten();
            self.terminal.write([RESET_MODES, LEAVE].concat());
        }
    }

    pub fn forget_screen(&mut self) {
        self.painter.forget_screen();
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Input> {
        let inputs = self.keyboard.decode(bytes, Instant::now());
        for input in &inputs {
            match *input {
                Input::Answer(answer) => self.note_answer(answer),
                // Not every terminal reports a switch between light and dark, which is mostly made elsewhere.
                Input::Focus(true) => self.ask_questions(),
                _ => {}
            }
        }
        inputs
    }

    fn ask_questions(&mut self) {
        self.terminal.write(questions());
        self.keyboard.expect_answers(Instant::now());
    }

    fn note_answer(&mut self, answer: Answer) {
        match answer {
            Answer::Foreground(color) => self.appearance.foreground = Some(color),
            Answer::Background(color) => self.appearance.background = Some(color),
            Answer::Indexed(index, color) if let Some(slot) = self.appearance.palette.get_mut(index) => {
                *slot = Some(color)
            }
            Answer::CellPixels(pixels) => self.appearance.cell_pixels = Some(pixels),
            Answer::ThemeChanged => self.ask_questions(),
            Answer::DeviceAttributes => {
                self.appearance_due = None;
                self.has_new_appearance = true;
            }
            Answer::Indexed(..) | Answer::EncodesEscape(_) => {}
        }
    }

    /// Once each time that the terminal has told it or has had its chance to.
    pub fn take_appearance(&mut self) -> Option<Appearance> {
        std::mem::take(&mut self.has_new_appearance).then_some(self.appearance)
    }

    fn can_draw(&self) -> bool {
        !self.is_lent && self.terminal.blocked_since().is_none()
    }

    fn stall_due(&self) -> Option<Instant> {
        self.terminal.blocked_since().filter(|_| !self.is_stalled).map(|since| since + STALL)
    }

    pub fn due(&self) -> Option<Instant> {
        let frame_due = self.pacer.due().filter(|_| self.can_draw());
        [frame_due, self.stall_due(), self.appearance_due, self.keyboard.due].into_iter().flatten().min()
    }

    /// Returns a key that no more bytes have followed in time.
    pub fn on_time(&mut self, now: Instant) -> Option<Input> {
        self.is_stalled |= self.stall_due().is_some_and(|due| due <= now);
        self.has_new_appearance |= self.appearance_due.take_if(|due| *due <= now).is_some();
        self.keyboard.on_time(now)
    }

    pub fn note_change(&mut self, needs_whole_frame: bool) {
        self.needs_whole_frame |= needs_whole_frame;
        self.pacer.note_change();
    }

    /// Whether to draw now. A terminal that is behind gets no frame, and later one that makes up for all.
    pub fn take_frame(&mut self, now: Instant) -> bool {
        if !self.can_draw() || !self.pacer.take_frame(now) {
            return false;
        }
        self.is_lent = self.terminal.is_taken_away();
        !self.is_lent
    }

    pub fn draw(&mut self, app: &App) {
        let shared = &app.shared;
        for pane in shared.sessions.shown_to(shared.client).iter().filter_map(|id| shared.sessions.pane(*id))
        {
            pane.screen.mark_seen();
        }
        if self.needs_whole_frame
            && let Some(title) = alerts::title(&shared.sessions).filter(|it| self.title.as_ref() != Some(it))
        {
            self.terminal.write(format!("\x1b]2;{title}\x07"));
            self.title = Some(title);
        }
        if shared.settings.mouse {
            self.track_mouse(app.view.workspace.wants_mouse_motion(shared));
        }
        self.terminal.write(match (std::mem::take(&mut self.needs_whole_frame), Patch::take_all(app)) {
            (false, Some(patches)) => self.painter.amend(&patches),
            _ => self.painter.paint(|canvas| crate::ui::draw(app, canvas)),
        });
    }

    /// Bare motion is a stream of events, so it is asked for only while a program wants it.
    fn track_mouse(&mut self, all_motion: bool) {
        let mode = if all_motion { 1003 } else { 1002 };
        if self.mouse_mode.replace(mode) != Some(mode) {
            self.terminal.write(format!("\x1b[?1003l\x1b[?1000h\x1b[?{mode}h\x1b[?1006h"));
        }
    }

    pub fn ring(&mut self) {
        if Instant::now() >= self.next_bell {
            self.next_bell = Instant::now() + PAUSE_BETWEEN_BELLS;
            self.terminal.write("\x07");
        }
    }

    pub fn show_notification(&mut self, text: &str) {
        // The word in front keeps a name from being read as a numbered command.
        let notice = format!("\x1b]9;sandbar: {text}\x07");
        // tmux drops a bare notice. In its wrapper, the escape is doubled.
        self.terminal.write(if self.is_in_tmux { format!("\x1bPtmux;\x1b{notice}\x1b\\") } else { notice });
    }

    pub fn copy(&mut self, text: &str) {
        self.terminal.write(format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(text)));
    }
}
