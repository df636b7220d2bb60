//! The dashboard's event loop: it gathers events, gives them to the app, does what the app asks, and draws.

mod clipboard;
mod desktop;
mod editor;
mod links;
mod pacer;
mod painter;
mod panics;
mod pollers;
mod slot;
pub mod tty;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

pub use self::desktop::browse;
use self::links::Links;
use self::pacer::Pacer;
use self::painter::Painter;
pub use self::panics::catch_panic;
use self::pollers::Pollers;
use self::slot::Slot;
use self::tty::{ASK_COLORS, ExitSignals, Tty};
use crate::app::effect::PaneId;
use crate::app::inventory::AccountStatus;
use crate::app::{App, Effect, Event};
use crate::config::{Alert, Config};
use crate::fleet::Fleet;
use crate::net::until;
use crate::ops::{Caller, Draft, Runner, Target, resume_panic};
use crate::provider;
use crate::terminal::emulator::OuterColors;
use crate::terminal::input::{Decoder, Input};
use crate::terminal::session::Report;
use crate::ui::Patch;

/// How long a lone Esc waits for the rest of a sequence. Terminals send a sequence in one piece.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(20);
/// Panes wait this long for the outer terminal's colours, because programs ask for them as they start.
const COLORS_TIMEOUT: Duration = Duration::from_millis(200);
const PAUSE_BETWEEN_BELLS: Duration = Duration::from_secs(1);
const PAUSE_BETWEEN_EXAMINATIONS: Duration = Duration::from_millis(300);
const DETACH_TIMEOUT: Duration = Duration::from_secs(2);

type Events = mpsc::UnboundedSender<Event>;

/// Runs until the user quits or a signal ends it, and leaves the terminal as it was found.
pub async fn run(
    config: Config,
    fleet: Arc<Fleet>,
    opened: Vec<Target>,
    is_read_only: bool,
) -> io::Result<()> {
    let (events, incoming) = mpsc::unbounded_channel();
    let (slot, saved) = Slot::claim(&fleet.folders, |problem| _ = events.send(Event::Problem(problem)))?;
    let accounts = fleet.accounts().iter().map(|account| AccountStatus::of(account)).collect();
    let mut app = App::new(config, accounts, area(), Timestamp::now());
    app.shared.is_read_only = is_read_only;
    app.shared.inventory.missing_logins.clone_from(&fleet.missing_logins);
    let now = Instant::now();
    let exit_signals = ExitSignals::catch()?;
    let mut runtime = Runtime {
        app,
        tty: Tty::take_over()?,
        decoder: Decoder::default(),
        painter: Painter::default(),
        pacer: Pacer::new(now),
        links: Links::new(fleet.clone(), events.clone(), is_read_only),
        runner: Runner::new(&CancellationToken::new()).paced(),
        caller: Caller { environment: fleet.environment.clone(), is_read_only },
        fleet: fleet.clone(),
        pollers: Pollers::new(fleet, events.clone()),
        draft: None,
        clipboard: watch::Sender::default(),
        slot,
        colors: OuterColors::default(),
        escape_due: None,
        colors_due: Some(now + COLORS_TIMEOUT),
        tick_due: None,
        examination_due: None,
        next_alert: now,
        next_bell: now,
        needs_whole_frame: true,
        is_quitting: false,
    };
    runtime
        .pollers
        .tasks
        .spawn(clipboard::serve(runtime.clipboard.subscribe(), runtime.fleet.environment.clone()));
    let writing = runtime.slot.keep_writing();
    runtime.pollers.tasks.spawn(async move {
        _ = events.send(Event::Problem(format!("cannot save the tabs: {}", writing.await)))
    });
    runtime.tty.write(ASK_COLORS)?;
    runtime.update(Event::Restored(saved))?;
    runtime.update(Event::Opened(opened))?;
    let outcome = runtime.run(incoming, exit_signals).await;

    let Runtime { app, tty, links, slot, runner, .. } = runtime;
    drop(tty);
    slot.save_later(app.view.workspace.saved());
    let written = slot.write();
    let _ = tokio::join!(timeout(DETACH_TIMEOUT, links.detach_all()), runner.shut_down());
    outcome.and(written)
}

struct Runtime {
    app: App,
    tty: Tty,
    decoder: Decoder,
    painter: Painter,
    pacer: Pacer,
    links: Links,
    runner: Runner,
    caller: Caller,
    fleet: Arc<Fleet>,
    pollers: Pollers,
    /// Waits for the event loop to give the terminal up to an editor.
    draft: Option<Box<Draft>>,
    clipboard: watch::Sender<String>,
    slot: Slot,
    colors: OuterColors,
    escape_due: Option<Instant>,
    colors_due: Option<Instant>,
    tick_due: Option<Instant>,
    examination_due: Option<Instant>,
    next_alert: Instant,
    next_bell: Instant,
    /// Unless only panes in view have printed.
    needs_whole_frame: bool,
    is_quitting: bool,
}

impl Runtime {
    async fn run(&mut self, mut events: UnboundedReceiver<Event>, mut exits: ExitSignals) -> io::Result<()> {
        let mut resizes = signal(SignalKind::window_change())?;
        self.update(Event::Resized(area()))?;
        while !self.is_quitting {
            if self.pacer.take_frame(Instant::now()) {
                self.draw()?;
            }
            let dues =
                [self.pacer.due(), self.escape_due, self.colors_due, self.tick_due, self.examination_due];
            let due = dues.into_iter().flatten().min();
            tokio::select! {
                biased;
                () = exits.next() => break,
                _ = resizes.recv() => {
                    self.painter.forget_screen();
                    self.update(Event::Resized(area()))?;
                }
                bytes = self.tty.read() => match &bytes[..] {
                    [] => break,
                    bytes => self.on_bytes(bytes)?,
                },
                () = until(due) => self.on_time(Instant::now())?,
                Some(event) = events.recv() => match event {
                    Event::Session(pane, Report::Output) => self.on_output(pane),
                    Event::Session(_, Report::Echoed) => self.pacer.hurry(),
                    Event::Session(_, Report::Unexamined) => self.examine_soon(),
                    event => self.update(event)?,
                },
                (id, update) = self.runner.next() => self.update(Event::Op(id, update))?,
                Some(ended) = self.links.tasks.join_next() => resume_panic(ended),
                Some(ended) = self.pollers.tasks.join_next() => resume_panic(ended),
            }
            self.edit_if_asked(&mut exits).await?;
        }
        Ok(())
    }

    fn on_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let inputs = self.decoder.decode(bytes);
        self.escape_due = self.decoder.is_undecided().then(|| Instant::now() + ESCAPE_TIMEOUT);
        inputs.into_iter().try_for_each(|input| self.on_input(input))
    }

    fn on_input(&mut self, input: Input) -> io::Result<()> {
        match input {
            _ if self.is_quitting => return Ok(()),
            Input::Foreground(color) => self.colors.foreground = Some(color),
            Input::Background(color) => self.colors.background = Some(color),
            Input::DeviceAttributes => self.publish_colors(),
            // The user may have switched between light and dark while away.
            Input::Focus(true) => self.tty.write(ASK_COLORS)?,
            _ => {}
        }
        self.update(Event::Input(input))
    }

    fn on_output(&mut self, pane: PaneId) {
        let is_in_view =
            self.app.view.workspace.current().is_some_and(|tab| tab.layout.panes().contains(&pane));
        self.needs_whole_frame |= !is_in_view;
        self.pacer.note_change();
    }

    fn examine_soon(&mut self) {
        self.examination_due.get_or_insert_with(|| Instant::now() + PAUSE_BETWEEN_EXAMINATIONS);
    }

    fn publish_colors(&mut self) {
        self.colors_due = None;
        self.links.outer_colors.send_replace(Some(self.colors));
    }

    fn on_time(&mut self, now: Instant) -> io::Result<()> {
        let take_due = |due: &mut Option<Instant>| due.take_if(|due| *due <= now).is_some();
        if take_due(&mut self.colors_due) {
            self.publish_colors();
        }
        if take_due(&mut self.tick_due) {
            self.update(Event::Tick)?;
        }
        if take_due(&mut self.examination_due) {
            self.update(Event::Examine)?;
            if self.app.view.workspace.is_any_pane_settling() {
                self.examine_soon();
            }
        }
        let key = take_due(&mut self.escape_due).then(|| self.decoder.decide()).flatten();
        key.map_or(Ok(()), |key| self.on_input(key))
    }

    fn update(&mut self, event: Event) -> io::Result<()> {
        let is_input = matches!(event, Event::Input(_));
        for effect in self.app.update(event, Timestamp::now()) {
            self.perform(effect)?;
        }
        self.pollers.set_watched(self.app.is_list_watched());
        if self.app.take_needs_drawing() {
            self.pacer.note_change();
            if is_input {
                self.pacer.hurry();
            }
            self.needs_whole_frame = true;
            self.slot.save_later(self.app.view.workspace.saved());
            self.tick_due = self.app.next_tick().map(|wait| Instant::now() + wait.unsigned_abs());
        }
        Ok(())
    }

    fn perform(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Start(id, op) => self.runner.start(id, *op, &self.fleet, &self.caller),
            Effect::Cancel(id) => self.runner.cancel(id),
            Effect::Poll(account) => self.pollers.poll(&account),
            Effect::Refresh(account, ticket) => self.pollers.refresh(&account, ticket),
            Effect::Alert(Alert::Bell, _) => self.perform(Effect::Bell)?,
            Effect::Alert(..) if Instant::now() < self.next_alert => {}
            Effect::Alert(alert, text) => self.alert(alert, &text)?,
            Effect::Edit(draft) => self.draft = Some(draft),
            Effect::LookForImage(pasted) => {
                let size = self
                    .fleet
                    .environment
                    .expand_home(&pasted.file)
                    .metadata()
                    .ok()
                    .filter(|it| it.is_file())
                    .map(|it| it.len());
                self.update(Event::LookedForImage(pasted, size))?;
            }
            Effect::Connect(pane, plan) => self.links.connect(pane, plan),
            Effect::Send(pane, bytes) => self.links.send(pane, provider::Input::Bytes(bytes.into())),
            Effect::Resize(pane, size) => self.links.send(pane, provider::Input::Resize(size)),
            Effect::Close { pane, ends_shell } => self.links.close(pane, ends_shell),
            Effect::Copy(text) => {
                self.tty.copy(&text)?;
                self.clipboard.send_replace(text);
            }
            Effect::Browse(url) => {
                if browse(&url, &self.fleet.environment).is_err() {
                    self.update(Event::Problem(format!("no browser was found for {url}")))?;
                }
            }
            Effect::Bell if Instant::now() < self.next_bell => {}
            Effect::Bell => {
                self.next_bell = Instant::now() + PAUSE_BETWEEN_BELLS;
                self.tty.write("\x07")?;
            }
            Effect::Quit => self.is_quitting = true,
        }
        Ok(())
    }

    fn alert(&mut self, alert: Alert, text: &str) -> io::Result<()> {
        self.next_alert = Instant::now() + PAUSE_BETWEEN_BELLS;
        match alert {
            Alert::Desktop if desktop::notify(text).is_ok() => Ok(()),
            // The word in front keeps a name from being read as a numbered command.
            _ => self.tty.write(format!("\x1b]9;sandbar: {text}\x07")),
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        let app = &self.app;
        for pane in app.view.shown_panes(&app.shared).into_iter().filter_map(|id| app.view.workspace.pane(id))
        {
            pane.screen.mark_seen();
        }
        if app.shared.settings.mouse {
            self.tty.track_mouse(app.view.workspace.wants_mouse_motion())?;
        }
        self.tty.write(match (std::mem::take(&mut self.needs_whole_frame), Patch::take_all(app)) {
            (false, Some(patches)) => self.painter.amend(&patches),
            _ => self.painter.paint(|canvas| crate::ui::draw(app, canvas)),
        })
    }
}

fn area() -> Rect {
    let size = tty::size();
    Rect::new(0, 0, size.columns(), size.rows())
}
