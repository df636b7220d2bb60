//! What tests are made of. Tests themselves are synchronous, and servers run on [`runtime`].

mod home;
mod machine;
mod relay;
mod schema;
mod server;
mod terminal;
pub mod tls;

use std::fmt::Debug;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use home::{Home, Outcome};
pub use machine::{Machine, Shell, ShellEvent};
pub use relay::Relay;
pub use schema::{Schema, specification};
pub use server::{Exchange, Fault, Server};
pub use terminal::Terminal;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
    });
    &RUNTIME
}

/// A shell starts a background job with these ignored. Every child would inherit that, and Ctrl-C would do nothing.
#[allow(unsafe_code)]
fn stop_ignoring_signals() {
    for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
        // SAFETY: the default disposition runs none of our code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Returns the first `Ok`, or fails with the last `Err`.
#[track_caller]
pub fn eventually<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(5));
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) if began.elapsed() > PATIENCE => panic!("gave up waiting until {what}: {seen:#?}"),
            Err(_) => std::thread::sleep(pause),
        }
        pause = Duration::from_millis(250).min(pause * 2);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()).ok_or(()));
}

/// Where `tests/interop/NAME/install` puts things.
pub fn interop_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/interop").join(name);
    assert!(folder.is_dir(), "run tests/interop/{name}/install first, or `make test-interop`");
    folder
}

/// Says that the running test, or a part of it, is left out. Unlike `eprintln!`, this shows although it passes.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let line = format!("skipped in {}: {reason}\n", thread.name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
