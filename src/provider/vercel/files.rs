//! Single files. Vercel hands them out raw, and takes them only in a gzipped tar.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;
use jiff::Timestamp;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method};
use serde_json::json;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::client::{Client, is_missing};
use crate::model::{Error, Result};
use crate::net::{Chunks, Request};

pub async fn read(client: &Client, session: &str, path: &str) -> Result<Chunks> {
    let request = client.session_request(Method::POST, session, &["fs", "read"]).await?;
    let request = Request { repeatable: true, ..request.json(json!({ "path": path })) };
    let refusal = |response| match is_missing(&response) {
        true => Error::Invalid(format!("{path}: no such file")),
        false => client.refusal(response),
    };
    Ok(client.api.http.download(&request, refusal).await?.1)
}

/// The archive is finished on disk first, so a source that breaks off replaces nothing.
pub async fn write(client: &Client, session: &str, path: &str, content: Chunks, length: u64) -> Result<()> {
    let content = SyncIoBridge::new(StreamReader::new(content.map_err(io::Error::other)));
    let entry = below_root(path);
    let packing = tokio::task::spawn_blocking(move || pack(&entry, content, length));
    let archive = packing.await.map_err(io::Error::from)??;
    let size = archive.metadata()?.len();
    let body = Body::wrap_stream(ReaderStream::new(tokio::fs::File::from_std(archive)));
    let request = client.session_request(Method::POST, session, &["fs", "write"]).await?;
    let request = request.header("content-type", "application/gzip")?.header("x-cwd", "/")?;
    let response = client.api.http.upload(&request, |it| it.header(CONTENT_LENGTH, size).body(body)).await?;
    if response.status.is_success() { Ok(()) } else { Err(client.refusal(response)) }
}

/// A tar's names are relative, and have no `..`.
fn below_root(path: &str) -> PathBuf {
    let mut entry = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => entry.push(name),
            Component::ParentDir => _ = entry.pop(),
            _ => {}
        }
    }
    entry
}

fn pack(entry: &Path, content: impl Read, length: u64) -> io::Result<File> {
    let mut header = tar::Header::new_gnu();
    header.set_size(length);
    header.set_mode(0o644);
    header.set_mtime(Timestamp::now().as_second().unsigned_abs());
    let mut builder = tar::Builder::new(GzEncoder::new(tempfile::tempfile()?, Compression::fast()));
    let mut content = content.take(length);
    builder.append_data(&mut header, entry, &mut content)?;
    if content.limit() > 0 || content.into_inner().read(&mut [0])? > 0 {
        return Err(io::Error::other("the file changed size while it was read"));
    }
    let mut archive = builder.into_inner()?.finish()?;
    archive.rewind()?;
    Ok(archive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_archive_holds_the_whole_file_or_is_not_made() {
        let name = "long-".repeat(40);
        let entry = below_root(&format!("/tmp/a/../{name}"));
        let archive = pack(&entry, &b"\xffbytes"[..], 6).unwrap();
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
        let (mut file, mut content) = (archive.entries().unwrap().next().unwrap().unwrap(), Vec::new());
        file.read_to_end(&mut content).unwrap();
        assert_eq!((&*file.path().unwrap(), &*content), (&*Path::new("tmp").join(name), &b"\xffbytes"[..]));
        assert!([5, 7].into_iter().all(|length| pack(&entry, &b"\xffbytes"[..], length).is_err()));
    }
}
