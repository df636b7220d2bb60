//! An emulator shared between the task that feeds it and the interface that shows it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use super::emulator::Emulator;
use super::input_queue::Queue;
use super::prediction::{Overlay, Predictor};
use super::replay_cursor::ReplayCursor;
use crate::model::Key;

pub struct Screen {
    emulator: Mutex<Emulator>,
    /// Locked after the emulator.
    pub(super) predictor: Mutex<Predictor>,
    has_unseen_output: AtomicBool,
    is_unexamined: AtomicBool,
    last_reader: AtomicU64,
    /// What was typed for a shell that could not be started. It outlives the task, for the next attempt.
    pub(super) unsent: Mutex<Queue>,
    /// Kept between tasks too, so that a later connection adds to the history instead of replacing it.
    pub(super) replay_cursor: Mutex<ReplayCursor>,
}

impl Screen {
    pub fn new(emulator: Emulator) -> Self {
        Self {
            emulator: Mutex::new(emulator),
            predictor: Mutex::default(),
            has_unseen_output: false.into(),
            is_unexamined: false.into(),
            last_reader: 0.into(),
            unsent: Mutex::default(),
            replay_cursor: Mutex::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Emulator> {
        self.emulator.lock()
    }

    /// Keys that have not been echoed yet. Only drawing may read it.
    pub fn overlay(&self) -> Option<Overlay> {
        self.predictor.lock().overlay().cloned()
    }

    /// `None` stands for any input but a key that may be predicted.
    pub fn note_input(&self, key: Option<Key>) {
        let mut emulator = self.lock();
        self.predictor.lock().note_input(key, &mut emulator, Instant::now());
    }

    pub fn withdraw_prediction(&self) {
        let mut emulator = self.lock();
        self.predictor.lock().withdraw(&mut emulator);
    }

    /// The emulator tells each change once. Returns whether `reader` was also the last to ask, and so missed none.
    pub fn note_reader(&self, reader: u64) -> bool {
        self.last_reader.swap(reader, Ordering::Relaxed) == reader
    }

    /// Returns whether all earlier output had been seen.
    /// A hidden pane thus asks for one frame, however much it prints.
    pub(super) fn note_output(&self) -> bool {
        !self.has_unseen_output.swap(true, Ordering::Relaxed)
    }

    /// Like [`Self::note_output`], for the rules that tell what a pane is doing.
    pub fn note_unexamined(&self) -> bool {
        !self.is_unexamined.swap(true, Ordering::Relaxed)
    }

    pub fn take_unexamined(&self) -> bool {
        self.is_unexamined.swap(false, Ordering::Relaxed)
    }

    pub fn has_unseen_output(&self) -> bool {
        self.has_unseen_output.load(Ordering::Relaxed)
    }

    pub fn mark_seen(&self) {
        self.has_unseen_output.store(false, Ordering::Relaxed);
    }
}
