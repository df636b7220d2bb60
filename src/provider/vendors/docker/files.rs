//! Single files, which the engine moves as tar archives.

use std::io;

use async_trait::async_trait;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::header::HeaderMap;
use reqwest::{Body, Method};
use tar::{EntryType, Header, PaxExtensions};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::Docker;
use crate::config::json_text;
use crate::model::{Error, Result, Sandbox, clean};
use crate::net::Chunks;
use crate::provider::FileTransfer;

const BLOCK_BYTES: u64 = 512;
const MAX_EXTENSION_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 64 * 1024;

#[async_trait]
impl FileTransfer for Docker {
    async fn read_file(&self, sandbox: &Sandbox, path: &str) -> Result<Chunks> {
        let mut target = path.to_owned();
        // A link is archived as a link. A header says where it leads in the end.
        for _ in 0..2 {
            // Podman would take it for a pattern, and might answer with another file.
            if target.contains(['*', '?', '[', '\\']) {
                return Err(Error::Invalid(format!("the engine cannot archive {}", clean(&target))));
            }
            let request = self.client.request(Method::GET, &["containers", &sandbox.id, "archive"]).await?;
            let request = request.query("path", &target);
            let (headers, body) = self.client.download(&request).await.map_err(|error| match error {
                // Docker 20 says "No such container:path" for a missing file.
                Error::NotFound => Error::Failed(format!("{}: no such file", clean(path))),
                error => error,
            })?;
            let mut archive = StreamReader::new(body.map_err(io::Error::other));
            match (first_entry(&mut archive).await?, link_target(&headers)) {
                ((EntryType::Regular, length), _) => return Ok(content(archive, length)),
                ((EntryType::Symlink, _), Some(resolved)) => target = resolved,
                _ => break,
            }
        }
        Err(Error::Invalid(format!("{} is not a file", clean(path))))
    }

    async fn write_file(&self, sandbox: &Sandbox, path: &str, content: Chunks, length: u64) -> Result<()> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let mut header = Header::new_gnu();
        header.set_size(length);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_data(&mut header, name, io::empty())?;
        let ending = vec![0; (padded(length) - length + 2 * BLOCK_BYTES) as usize];
        let piece = |bytes: Vec<u8>| stream::iter([Ok(Bytes::from(bytes))]);
        let archive = piece(builder.get_ref().clone()).chain(content).chain(piece(ending));
        let request = self.client.request(Method::PUT, &["containers", &sandbox.id, "archive"]).await?;
        let request = request.query("path", format!("{folder}/")).query("noOverwriteDirNonDir", true);
        let request = request.header("content-type", "application/x-tar")?;
        let body = Body::wrap_stream(archive);
        let response = self.client.api()?.http.upload(&request, |builder| builder.body(body)).await?;
        self.client.check_status(response).map(drop)
    }
}

fn link_target(headers: &HeaderMap) -> Option<String> {
    // Podman uses the alphabet for URLs.
    let encoded =
        headers.get("x-docker-container-path-stat")?.to_str().ok()?.replace('-', "+").replace('_', "/");
    json_text(&String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?, "/linkTarget")
}

/// Reads up to the content of the first real entry, and returns its kind and length.
async fn first_entry(archive: &mut (impl AsyncRead + Unpin)) -> io::Result<(EntryType, u64)> {
    let mut long_length = None;
    loop {
        let mut header = Header::new_old();
        archive.read_exact(header.as_mut_bytes()).await?;
        let kind = header.entry_type();
        let length = header.entry_size()?;
        let is_extension =
            matches!(kind, EntryType::XHeader | EntryType::GNULongName | EntryType::GNULongLink);
        if !is_extension || length > MAX_EXTENSION_BYTES {
            return Ok((kind, long_length.unwrap_or(length)));
        }
        let mut extension = vec![0; padded(length) as usize];
        archive.read_exact(&mut extension).await?;
        let size =
            PaxExtensions::new(&extension[..length as usize]).flatten().find(|it| it.key() == Ok("size"));
        long_length = size.and_then(|size| size.value().ok()?.parse().ok()).or(long_length);
    }
}

fn content(archive: impl AsyncRead + Unpin + Send + 'static, length: u64) -> Chunks {
    let chunks = stream::try_unfold(archive.take(length), async |mut rest| {
        let mut bytes = BytesMut::with_capacity(READ_BYTES);
        match (rest.read_buf(&mut bytes).await?, rest.limit()) {
            (0, 0) => Ok(None),
            (0, _) => Err(Error::Unreachable("the file broke off".into())),
            _ => Ok(Some((bytes.freeze(), rest))),
        }
    });
    chunks.boxed()
}

fn padded(length: u64) -> u64 {
    length.next_multiple_of(BLOCK_BYTES)
}
