//! An attached client's messages. Those that need no terminal are served even while an editor has it.

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::tokens::Tokens;
use super::{browse, clipboard};
use crate::config::Environment;
use crate::ipc::Channel;
use crate::server::protocol::{FromClient, FromServer};

pub struct Mailbox {
    outgoing: mpsc::UnboundedSender<FromClient>,
    /// Ends when the connection does.
    pub incoming: mpsc::UnboundedReceiver<FromServer>,
}

impl Mailbox {
    pub fn open(channel: Channel, environment: Arc<Environment>, tokens: Tokens) -> Self {
        let (outgoing, mut unsent) = mpsc::unbounded_channel();
        let (received, incoming) = mpsc::unbounded_channel();
        let answers = outgoing.clone();
        tokio::spawn(async move {
            let copied = watch::Sender::default();
            tokio::spawn(clipboard::serve(copied.subscribe(), environment.clone()));
            let sending = async {
                // After a failed write, the server's last message may still be there to read.
                while let Some(message) = unsent.recv().await {
                    let _ = channel.send(&message, &[]).await;
                }
            };
            let receiving = async {
                while let Ok((message, _)) = channel.receive().await {
                    match message {
                        FromServer::Copy { text } => _ = copied.send_replace(text),
                        FromServer::Open { url } => {
                            if browse(&url, &environment).is_err() {
                                let _ = answers.send(FromClient::Problem {
                                    text: format!("no browser was found for {url}"),
                                });
                            }
                        }
                        FromServer::Token { id, words } => {
                            let tokens = tokens.clone();
                            let answers = answers.clone();
                            tokio::spawn(async move {
                                let _ = answers
                                    .send(FromClient::Token { id, result: tokens.for_server(&words).await });
                            });
                        }
                        message => _ = received.send(message),
                    }
                }
            };
            tokio::select! {
                () = sending => {}
                () = receiving => {}
            }
        });
        Self { outgoing, incoming }
    }

    pub fn send(&self, message: FromClient) {
        let _ = self.outgoing.send(message);
    }

    pub fn is_connected(&self) -> bool {
        !self.outgoing.is_closed()
    }
}
