//! One client's terminal as a dashboard uses it: keys in, frames out, and lending it to other programs.

use std::task::{Context, Poll};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::time::Instant;

use super::alerts;
use super::pacer::Pacer;
use super::painter::Painter;
use super::terminal::{Activity, Terminal};
use crate::app::App;
use crate::terminal::emulator::OuterColors;
use crate::terminal::input::{Decoder, Input};
use crate::terminal::outer::{ASK_COLORS, LEAVE, RESET_MODES};
use crate::ui::Patch;

/// How long a lone Esc waits for the rest of a sequence. Terminals send a sequence in one piece.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(20);
/// Panes wait this long for the outer terminal's colours, because programs ask for them as they start.
const COLORS_TIMEOUT: Duration = Duration::from_millis(200);
const PAUSE_BETWEEN_BELLS: Duration = Duration::from_secs(1);
/// A terminal that has taken nothing for this long shows its user nothing new.
const STALL: Duration = Duration::from_secs(2);

pub struct Display {
    terminal: Terminal,
    decoder: Decoder,
    painter: Painter,
    pub pacer: Pacer,
    /// Unless only panes in view have printed.
    needs_whole_frame: bool,
    mouse_mode: Option<u16>,
    /// While another program has the terminal, only alerts are written to it.
    is_lent: bool,
    is_stalled: bool,
    colors: OuterColors,
    has_new_colors: bool,
    colors_due: Option<Instant>,
    escape_due: Option<Instant>,
    next_bell: Instant,
    /// `None` until one is set.
    title: Option<String>,
    is_in_tmux: bool,
}

impl Display {
    pub fn new(mut terminal: Terminal, is_in_tmux: bool) -> Self {
        let now = Instant::now();
        terminal.write(ASK_COLORS);
        Self {
            terminal,
            decoder: Decoder::default(),
            painter: Painter::default(),
            pacer: Pacer::new(now),
            needs_whole_frame: true,
            mouse_mode: None,
            is_lent: false,
            is_stalled: false,
            colors: OuterColors::default(),
            has_new_colors: false,
            colors_due: Some(now + COLORS_TIMEOUT),
            escape_due: None,
            next_bell: now,
            title: None,
            is_in_tmux,
        }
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
        let inputs = self.decoder.decode(bytes);
        self.escape_due = self.decoder.is_undecided().then(|| Instant::now() + ESCAPE_TIMEOUT);
        for input in &inputs {
            match *input {
                Input::Foreground(color) => self.colors.foreground = Some(color),
                Input::Background(color) => self.colors.background = Some(color),
                Input::DeviceAttributes => {
                    self.colors_due = None;
                    self.has_new_colors = true;
                }
                // The user may have switched between light and dark while away.
                Input::Focus(true) => self.terminal.write(ASK_COLORS),
                _ => {}
            }
        }
        inputs
    }

    /// Its colours, once each time that it has told them or has had its chance to.
    pub fn take_colors(&mut self) -> Option<OuterColors> {
        std::mem::take(&mut self.has_new_colors).then_some(self.colors)
    }

    fn can_draw(&self) -> bool {
        !self.is_lent && self.terminal.blocked_since().is_none()
    }

    fn stall_due(&self) -> Option<Instant> {
        self.terminal.blocked_since().filter(|_| !self.is_stalled).map(|since| since + STALL)
    }

    pub fn due(&self) -> Option<Instant> {
        let frame_due = self.pacer.due().filter(|_| self.can_draw());
        [frame_due, self.stall_due(), self.colors_due, self.escape_due].into_iter().flatten().min()
    }

    /// Returns a key that no more bytes have followed in time.
    pub fn on_time(&mut self, now: Instant) -> Option<Input> {
        self.is_stalled |= self.stall_due().is_some_and(|due| due <= now);
        self.has_new_colors |= self.colors_due.take_if(|due| *due <= now).is_some();
        self.escape_due.take_if(|due| *due <= now).and_then(|_| self.decoder.decide())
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
