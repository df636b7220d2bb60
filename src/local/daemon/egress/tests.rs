//! The proxy against a fake internet, in which every address leads to one server on loopback.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::*;

type Notes = Arc<Mutex<Vec<String>>>;

struct FakeInternet {
    server: SocketAddr,
    notes: Notes,
}

#[async_trait]
impl Outside for FakeInternet {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.notes.lock().push(format!("resolve {name}"));
        let addresses: &[&str] = match name {
            "site.test" | "other.test" => &["11.0.0.1"],
            "patchy.test" => &["2600::1", "11.0.0.2"],
            "mixed.test" => &["11.0.0.1", "127.0.0.1"],
            "proxy.test" => &["10.0.0.1"],
            _ => return Err(io::Error::other("no such name")),
        };
        Ok(addresses.iter().map(|address| address.parse().unwrap()).collect())
    }

    async fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        self.notes.lock().push(format!("connect {address}"));
        if address.is_ipv6() { std::future::pending().await } else { TcpStream::connect(self.server).await }
    }
}

struct Rig {
    proxy: SocketAddr,
    server: TcpListener,
    notes: Notes,
    folder: tempfile::TempDir,
}

struct Peer(BufReader<TcpStream>);

impl Peer {
    async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    async fn head(&mut self) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).await.unwrap(), 0, "it ended after {head:?}");
        }
        head
    }

    async fn expect(&mut self, text: &str) {
        let mut bytes = vec![0; text.len()];
        self.0.read_exact(&mut bytes).await.unwrap();
        assert_eq!(String::from_utf8_lossy(&bytes), text);
    }

    async fn talks_freely_to(&mut self, other: &mut Self) {
        other.send("\0hello").await;
        self.expect("\0hello").await;
        self.send("bye").await;
        self.0.shutdown().await.unwrap();
        other.expect("bye").await;
        other.send("still here").await;
        self.expect("still here").await;
    }
}

impl Rig {
    async fn new(allowed_hosts: &[&str], parent: &str) -> Self {
        let listen = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
        let listener = listen().await;
        let server = listen().await;
        let notes = Notes::default();
        let proxy = listener.local_addr().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let egress = Egress::new(
            &allowed_hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>(),
            &UserProxy { http: parent.into(), https: parent.into(), except: "other.test".into() },
            Box::new(FakeInternet { server: server.local_addr().unwrap(), notes: notes.clone() }),
            Log(folder.path().join("log")),
        );
        tokio::spawn(Arc::new(egress).serve(listener));
        Self { proxy, server, notes, folder }
    }

    async fn ask(&self, line: &str, rest: &str) -> Peer {
        let mut client = Peer(BufReader::new(TcpStream::connect(self.proxy).await.unwrap()));
        client.send(&format!("{line} HTTP/1.1\r\nHost: spoofed.test\r\n{rest}")).await;
        client
    }

    async fn status(&self, line: &str) -> String {
        self.ask(line, "\r\n").await.head().await[9..12].to_owned()
    }

    async fn accept(&self) -> Peer {
        Peer(BufReader::new(self.server.accept().await.unwrap().0))
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }
}

#[tokio::test]
async fn a_request_goes_to_the_address_that_was_checked() {
    let rig = Rig::new(&[], "").await;
    let rest = "Proxy-Connection: keep-alive\r\nContent-Length: 4\r\n\r\nping";
    let mut client = rig.ask("POST http://site.test/a?b=c", rest).await;
    let mut server = rig.accept().await;
    assert_eq!(server.head().await, "POST /a?b=c HTTP/1.1\r\nhost: site.test\r\ncontent-length: 4\r\n\r\n");
    server.expect("ping").await;
    server.send("HTTP/1.1 201 Created\r\nContent-Length: 4\r\n\r\npong").await;
    assert!(client.head().await.starts_with("HTTP/1.1 201"));
    client.expect("pong").await;
    assert_eq!(*rig.notes.lock(), ["resolve site.test", "connect 11.0.0.1:80"]);

    client.send("GET http://mixed.test/ HTTP/1.1\r\n\r\n").await;
    assert!(client.head().await.starts_with("HTTP/1.1 403"), "each request on a connection is checked");
}

#[tokio::test]
async fn a_tunnel_carries_any_bytes_and_gets_past_a_dead_address() {
    let rig = Rig::new(&[], "").await;
    let mut client = rig.ask("CONNECT patchy.test:443", "\r\nearly").await;
    assert!(client.head().await.starts_with("HTTP/1.1 200"));
    let mut server = rig.accept().await;
    server.expect("early").await;
    client.talks_freely_to(&mut server).await;
}

#[tokio::test]
async fn a_plain_request_can_be_upgraded() {
    let rig = Rig::new(&[], "").await;
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    let mut client = rig.ask("GET http://site.test/", upgrade).await;
    let mut server = rig.accept().await;
    assert!(server.head().await.contains("upgrade: websocket"));
    server.send(&format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}")).await;
    assert!(client.head().await.starts_with("HTTP/1.1 101"));
    client.talks_freely_to(&mut server).await;
}

#[tokio::test]
async fn what_is_not_public_is_refused_however_it_is_spelt_and_whoever_comes_next() {
    for parent in ["", "http://proxy.test:3128"] {
        let rig = Rig::new(&[], parent).await;
        let port = rig.server.local_addr().unwrap().port();
        for host in ["127.0.0.1", "0x7f.1", "2130706433", "[::ffff:7f00:1]", "LocalHost.", "mixed.test"] {
            assert_eq!(rig.status(&format!("CONNECT {host}:{port}")).await, "403", "{host}");
            assert_eq!(rig.status(&format!("GET http://{host}:{port}/?key=hush")).await, "403", "{host}");
        }
        assert_eq!(*rig.notes.lock(), ["resolve mixed.test"; 2]);
        assert!(rig.log().contains(&format!("refused mixed.test:{port}: 127.0.0.1 is not a public address")));
        assert!(!rig.log().contains("hush"));
    }
}

#[tokio::test]
async fn a_host_that_is_not_allowed_is_not_even_looked_up() {
    let rig = Rig::new(&["site.test", "mixed.test"], "").await;
    assert_eq!(rig.status("CONNECT other.test:443").await, "403");
    assert!(rig.notes.lock().is_empty());
    assert!(rig.log().contains("refused other.test:443: it is not among the allowed hosts"));
    assert_eq!(rig.status("CONNECT site.test:443").await, "200");
    assert_eq!(rig.status("CONNECT mixed.test:443").await, "403", "allowing only narrows");
}

#[tokio::test]
async fn bad_requests_and_unknown_names_are_explained() {
    let rig = Rig::new(&[], "").await;
    for line in ["GET /", "GET ftp://site.test/", "CONNECT site.test"] {
        assert_eq!(rig.status(line).await, "400", "{line}");
    }
    assert_eq!(rig.status("GET http://unknown.test/").await, "502");
    assert!(rig.log().contains("cannot reach unknown.test:80: no such name"));
}

#[tokio::test]
async fn the_users_own_proxy_is_chained_to_with_its_password() {
    let rig = Rig::new(&[], "http://me:hush@proxy.test:3128").await;
    let mut client = rig.ask("CONNECT unknown.test:443", "\r\n").await;
    let mut parent = rig.accept().await;
    let head = parent.head().await;
    assert!(head.starts_with("CONNECT unknown.test:443 ") && head.contains("Basic bWU6aHVzaA=="), "{head}");
    parent.send("HTTP/1.1 200 OK\r\n\r\n").await;
    assert!(client.head().await.starts_with("HTTP/1.1 200"));
    client.talks_freely_to(&mut parent).await;
    assert_eq!(rig.notes.lock().last().unwrap(), "connect 10.0.0.1:3128");

    let mut client = rig.ask("GET http://site.test/a", "\r\n").await;
    let mut parent = rig.accept().await;
    assert!(parent.head().await.starts_with("GET http://site.test/a "));
    parent.send("HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n").await;
    assert!(client.head().await.starts_with("HTTP/1.1 502"));
    assert!(rig.log().contains("your proxy answered 407") && !rig.log().contains("hush"));

    let _client = rig.ask("GET http://other.test/a", "\r\n").await;
    assert_eq!(rig.accept().await.head().await, "GET /a HTTP/1.1\r\nhost: other.test\r\n\r\n");
}

#[tokio::test]
async fn a_proxy_of_another_kind_is_never_gone_around() {
    let rig = Rig::new(&[], "socks5://proxy.test:1080").await;
    assert_eq!(rig.status("CONNECT site.test:443").await, "502");
    assert_eq!(*rig.notes.lock(), ["resolve site.test"]);
    assert!(rig.log().contains("only an http:// proxy"));
}
