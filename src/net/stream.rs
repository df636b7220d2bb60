//! Bodies too large or too slow to hold, and connections that stop being HTTP.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONNECTION, HeaderMap, UPGRADE};
use reqwest::{RequestBuilder, StatusCode, Upgraded};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::{Http, Request, Response};
use crate::model::{Error, Result};

/// Bytes as they come. A cut ends in an error, never in silence.
pub type Chunks = BoxStream<'static, Result<Bytes>>;

pub trait Duplex: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Duplex for T {}

/// None of these is retried, since each may start something. `parse_error` explains any other status.
impl Http {
    /// The request's timeout ends when the headers have come.
    pub async fn download(
        &self,
        request: &Request,
        parse_error: impl FnOnce(Response) -> Error,
    ) -> Result<(HeaderMap, Chunks)> {
        let opening = async {
            let sent = request.build(self.client(request, false).await?).send().await;
            match sent.map_err(|error| request.failure(&error, self))? {
                response if response.status().is_success() => Ok(response),
                response => Err(parse_error(Response::read(response, request, self).await?)),
            }
        };
        let response = timeout(request.timeout, opening).await.map_err(|_| request.timed_out(self))??;
        let headers = response.headers().clone();
        let host = request.host();
        let cut = move |_| Error::Unreachable(format!("the answer from {host} broke off"));
        Ok((headers, response.bytes_stream().map_err(cut).boxed()))
    }

    /// `attach` adds a streamed body or form. There is no timeout, as a large body takes any time.
    pub async fn upload(
        &self,
        request: &Request,
        attach: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let sent = attach(request.build_without_body(self.client(request, false).await?)).send().await;
        Response::read(sent.map_err(|error| request.failure(&error, self))?, request, self).await
    }

    pub async fn upgrade(
        &self,
        request: &Request,
        protocol: &str,
        parse_error: impl FnOnce(Response) -> Error,
    ) -> Result<(HeaderMap, Upgraded)> {
        let handshake = async {
            let builder = request.build(self.client(request, true).await?);
            let sent = builder.header(CONNECTION, "Upgrade").header(UPGRADE, protocol).send().await;
            let response = sent.map_err(|error| request.failure(&error, self))?;
            if response.status() != StatusCode::SWITCHING_PROTOCOLS {
                // Here a success is a refusal too, and may be quoted.
                return Err(parse_error(Response::read(response, request, self).await?.redacted(request)));
            }
            let headers = response.headers().clone();
            Ok((headers, response.upgrade().await.map_err(|error| request.failure(&error, self))?))
        };
        timeout(request.timeout, handshake).await.map_err(|_| request.timed_out(self))?
    }
}
