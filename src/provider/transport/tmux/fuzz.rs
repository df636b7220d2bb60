//! What the fuzzer checks of any bytes from a sandbox's tmux.

use super::{Start, Version, attach};
use crate::model::Size;
use crate::provider::{Attached, Bookmark, Connection, Input, Output, SessionRequest};

/// The bytes are seven replies and then live output, with 0xff between them. They are attached to twice, so that the
/// second time looks for what the first has shown.
///
/// # Panics
/// If anything that reads them does.
pub fn fuzz_tmux(data: &[u8]) {
    let mut parts = data.splitn(8, |&byte| byte == 0xff);
    let mut stream = b"%session-changed\n%begin 1 1\n%end 1 1\n".to_vec();
    for reply in parts.by_ref().take(7) {
        stream.extend([b"%begin 1 1\n", reply, b"\n%end 1 1\n"].concat());
    }
    let live = parts.next().unwrap_or_default();
    stream.extend([b"%output %0 ", live, b"\n"].concat());
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_time().build() else { return };
    runtime.block_on(async {
        let mut request = SessionRequest {
            id: "session".into(),
            size: Size::default(),
            resumes: true,
            offset: None,
            lasting: true,
            bookmark: Bookmark::default(),
        };
        for version in [Version(3, 2), Version(3, 6)] {
            let (mut terminal, _, _) = Connection::pair(Attached::New);
            terminal.output.begin_with(stream.clone().into());
            let Ok(mut shell) = attach(terminal, Start::Kept, version, &request).await else { return };
            let _ = shell.input.send(Input::Bytes(live.to_vec().into())).await;
            while !matches!(shell.output.next().await, Output::End(_)) {}
            request.offset = Some(request.bookmark.0.lock().as_ref().map_or(0, |shown| shown.offset));
        }
    });
}
