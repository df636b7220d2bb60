//! A container's log. One that is followed resumes where its link broke.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use reqwest::Method;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::io::StreamReader;

use super::client::Client;
use super::containers;
use super::frames::{Frame, FrameDecoder};
use crate::model::{Error, Result};
use crate::net::{Chunks, Outage};

const RECENT_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 16 << 20;

struct Log {
    client: Arc<Client>,
    container: String,
    has_terminal: bool,
    follow: bool,
    /// The time of the newest entry that was passed on, and how many have had that time.
    newest: Option<(Timestamp, usize)>,
    /// The same for the last link, until the entries that the new one repeats have gone by.
    repeated: Option<(Timestamp, usize)>,
}

pub async fn read(client: &Arc<Client>, container: &str, follow: bool) -> Result<Chunks> {
    let log = Log {
        client: client.clone(),
        container: container.to_owned(),
        has_terminal: containers::inspect(client, container).await?.config.tty,
        follow,
        newest: None,
        repeated: None,
    };
    let entries = log.open().await?;
    if !follow {
        return Ok(entries);
    }
    let following = stream::try_unfold((log, entries), async |(mut log, mut entries)| {
        loop {
            match entries.next().await {
                None => return Ok(None),
                Some(Err(error)) => entries = log.reopen(error).await?,
                Some(Ok(entry)) => {
                    if let Some(text) = log.text_if_new(entry) {
                        return Ok(Some((text, (log, entries))));
                    }
                }
            }
        }
    });
    Ok(following.boxed())
}

impl Log {
    /// Each item is one entry, which starts with its time if the log is followed.
    async fn open(&self) -> Result<Chunks> {
        let request = self.client.request(Method::GET, &["containers", &self.container, "logs"]).await?;
        let mut request = request.query("stdout", true).query("stderr", true);
        request = match self.newest {
            // Engines disagree on whether an entry of that very time counts.
            Some((time, _)) => request.query("since", time.as_second() - 1),
            None => request.query("tail", RECENT_LINES),
        };
        if self.follow {
            // Podman sends no headers before the first line.
            request = request.query("follow", true).query("timestamps", true).timeout(Duration::MAX);
        }
        let (_, body) = self.client.download(&request).await?;
        let reader = StreamReader::new(body.map_err(io::Error::other));
        let cause = |error: io::Error| error.downcast().unwrap_or_else(Error::from);
        if !self.has_terminal {
            let frames = FramedRead::new(reader, FrameDecoder).map_err(cause);
            return Ok(frames.map_ok(|(Frame::Stdout(bytes) | Frame::Stderr(bytes))| bytes).boxed());
        }
        let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_LINE_BYTES);
        let lines = FramedRead::new(reader, codec).map_err(move |error| match error {
            AnyDelimiterCodecError::Io(error) => cause(error),
            AnyDelimiterCodecError::MaxChunkLengthExceeded => {
                Error::Failed(format!("the log has a line of more than {} MiB", MAX_LINE_BYTES >> 20))
            }
        });
        Ok(lines.map_ok(|line| Bytes::from([&line[..], b"\n"].concat())).boxed())
    }

    async fn reopen(&mut self, mut error: Error) -> Result<Chunks> {
        self.repeated = self.newest;
        let mut outage = Outage::default();
        loop {
            outage.wait(error).await?;
            match self.open().await {
                Ok(entries) => return Ok(entries),
                Err(next) => error = next,
            }
        }
    }

    fn text_if_new(&mut self, entry: Bytes) -> Option<Bytes> {
        let Some((time, text)) = split_time(&entry) else { return Some(entry) };
        match &mut self.repeated {
            Some((last, _)) if time < *last => return None,
            Some((last, count @ 1..)) if time == *last => {
                *count -= 1;
                return None;
            }
            _ => self.repeated = None,
        }
        match &mut self.newest {
            Some((newest, _)) if time < *newest => {}
            Some((newest, count)) if time == *newest => *count += 1,
            _ => self.newest = Some((time, 1)),
        }
        Some(text)
    }
}

fn split_time(entry: &Bytes) -> Option<(Timestamp, Bytes)> {
    let space = memchr::memchr(b' ', entry)?;
    let time = str::from_utf8(&entry[..space]).ok()?.parse().ok()?;
    Some((time, entry.slice(space + 1..)))
}
