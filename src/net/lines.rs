//! A streamed body, a line at a time.

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::Chunks;
use crate::model::{Error, Result};

const MAX_LINE_BYTES: usize = 16 << 20;

/// Without their endings.
pub fn lines(body: Chunks) -> BoxStream<'static, Result<String>> {
    let reader = StreamReader::new(body.map_err(std::io::Error::other));
    let failure = |error| match error {
        LinesCodecError::Io(error) => error.downcast().unwrap_or_else(Error::from),
        LinesCodecError::MaxLineLengthExceeded => {
            Error::Failed(format!("the answer has a line of more than {} MiB", MAX_LINE_BYTES >> 20))
        }
    };
    FramedRead::new(reader, LinesCodec::new_with_max_length(MAX_LINE_BYTES)).map_err(failure).boxed()
}
