//! Single files, in pieces, so that no message has to hold a whole one.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::rpc::{Rpc, decode};
use crate::model::{Error, Result};
use crate::net::Chunks;

const READ_BYTES: usize = 1 << 20;

pub async fn read(mut rpc: Rpc, path: &str) -> Result<Chunks> {
    let opened: Value = rpc.call("open", json!({ "path": path, "options": { "read": true } })).await?;
    let next_piece = |(mut rpc, handle): (Rpc, Value)| async move {
        let piece: Value =
            rpc.call("fileRead", json!({ "fileHandleId": handle, "length": READ_BYTES })).await?;
        if piece.get("data").is_some_and(Value::is_null) {
            let _ = rpc.call::<Value>("fileClose", json!({ "fileHandleId": handle })).await;
            rpc.close().await;
            return Ok(None);
        }
        let bytes = decode(&piece["data"]).ok_or(Error::Failed("a piece of the file is damaged".into()))?;
        Ok(Some((bytes, (rpc, handle))))
    };
    Ok(stream::try_unfold((rpc, opened["fileHandleId"].clone()), next_piece).boxed())
}

pub async fn write(mut rpc: Rpc, path: &str, mut content: Chunks) -> Result<()> {
    let outflow = rpc.open_outflow().await?;
    let id = rpc.ask("writeFile", json!({ "path": path, "contentStreamId": outflow.0 })).await?;
    while let Some(piece) = content.next().await {
        match piece {
            Ok(bytes) => rpc.send(outflow.data(&bytes)).await?,
            Err(error) => return rpc.send(outflow.abort()).await.and(Err(error)),
        }
    }
    rpc.send(outflow.end()).await?;
    rpc.answer::<Value>(id).await?;
    rpc.close().await;
    Ok(())
}
