//! The network between sandbar and a server, which a test can make fail.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::runtime;

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Passing,
    Stalled,
    Muted,
    Cut,
}

#[derive(Default)]
struct Links {
    open: Vec<watch::Sender<Flow>>,
    is_down: bool,
    /// Each WebSocket holds a clone until its client closes it.
    websockets: Arc<()>,
}

pub struct Relay {
    pub address: SocketAddr,
    links: Arc<Mutex<Links>>,
    _accepting: AbortOnDropHandle<()>,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        Self::through(move || async move {
            let stream = TcpStream::connect(server).await?;
            stream.set_nodelay(true).map(|()| stream)
        })
    }

    pub fn through<S, F>(connect: impl Fn() -> F + Send + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        F: Future<Output = std::io::Result<S>> + Send + 'static,
    {
        let (_inside, listener) = (runtime().enter(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        let (address, listener) = (listener.local_addr().unwrap(), TcpListener::from_std(listener).unwrap());
        let links = Arc::new(Mutex::new(Links::default()));
        let shared = links.clone();
        let accepting = tokio::spawn(async move {
            let mut tasks = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let (mut links, (control, flow)) = (shared.lock(), watch::channel(Flow::Passing));
                links.open.retain(|link| !link.is_closed());
                if !links.is_down {
                    links.open.push(control);
                    tasks.spawn(pass(client, connect(), flow, links.websockets.clone()));
                }
            }
        });
        Self { address, links, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn open_websockets(&self) -> usize {
        Arc::strong_count(&self.links.lock().websockets) - 1
    }

    /// Closes every connection.
    pub fn cut(&self) {
        self.change(|_| Flow::Cut);
    }

    /// Holds the bytes of every connection back until [`Self::heal`].
    pub fn stall(&self) {
        self.change(|flow| if flow == Flow::Passing { Flow::Stalled } else { flow });
    }

    /// Every connection stays open and passes nothing ever again, as after a laptop's sleep.
    pub fn mute(&self) {
        self.change(|_| Flow::Muted);
    }

    /// Closes every connection, and new ones until [`Self::heal`].
    pub fn go_down(&self) {
        self.links.lock().is_down = true;
        self.cut();
    }

    pub fn heal(&self) {
        self.links.lock().is_down = false;
        self.change(|flow| if flow == Flow::Stalled { Flow::Passing } else { flow });
    }

    fn change(&self, to: impl Fn(Flow) -> Flow) {
        for link in self.links.lock().open.iter() {
            link.send_modify(|flow| *flow = to(*flow));
        }
    }
}

async fn pass<S: AsyncRead + AsyncWrite + Unpin>(
    mut client: TcpStream,
    server: impl Future<Output = std::io::Result<S>>,
    mut flow: watch::Receiver<Flow>,
    websockets: Arc<()>,
) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let mut server = server.await.ok()?;
    let mut copying = std::pin::pin!(async {
        let mut head = [0; 4096];
        let length = client.peek(&mut head).await?;
        let is_websocket =
            String::from_utf8_lossy(&head[..length]).to_lowercase().contains("upgrade: websocket");
        let counted = is_websocket.then_some(websockets);
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = tokio::io::split(&mut server);
        let sending = async {
            tokio::io::copy(&mut from_client, &mut to_server).await?;
            drop(counted);
            to_server.shutdown().await
        };
        let receiving = async {
            tokio::io::copy(&mut from_server, &mut to_client).await?;
            to_client.shutdown().await
        };
        tokio::try_join!(sending, receiving)
    });
    loop {
        let now = *flow.borrow_and_update();
        if now == Flow::Cut {
            return None;
        }
        tokio::select! {
            biased;
            changed = flow.changed() => changed.ok()?,
            _ = &mut copying, if now == Flow::Passing => return None,
        }
    }
}
