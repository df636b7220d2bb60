//! A user's first minutes with a sandbox, for real engines and servers.

use std::process::Command;

use crate::behaviour::ports::Forwarded;
use crate::support::{Home, eventually};

/// A login that sets a cookie and redirects to a page that shows it.
const SITE: &str = r#"
mkdir -p www/cgi-bin && cd www
cat >cgi-bin/login <<'END'
#!/bin/sh
printf 'Status: 302 Found\r\nLocation: /cgi-bin/home\r\nSet-Cookie: user=ada; Path=/\r\n\r\n'
END
cat >cgi-bin/home <<'END'
#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\nhello %s' "$HTTP_COOKIE"
END
chmod +x cgi-bin/*
exec busybox httpd -f -p "127.0.0.1:$1"
"#;

pub fn interrupt_a_command(home: &Home, name: &str) {
    let terminal = home.terminal(&[]);
    terminal.sees_row(&[name, "running"]).keys("\r").sees_prompt();
    terminal.keys("sh -c 'echo $((6*7))go; exec sleep 600'\r").sees("42go").keys("\x03");
    assert_eq!(terminal.sees("^C").sees_prompt().ask("echo $?"), "130");
}

/// Returns the last page, with its status and path. The browser brings a cookie of its own too.
/// `curl` gives a command that runs it where sandbar runs.
pub fn log_in_through_forward(home: &Home, sandbox: &str, port: u16, curl: impl Fn() -> Command) -> String {
    home.ok(&["exec", sandbox, "--background", "--", "sh", "-c", SITE, "sh", &port.to_string()]);
    let terminal = home.terminal(&["forward", sandbox, &format!("0:{port}")]);
    let origin = format!("http://127.0.0.1:{}", Forwarded::shown_by(&terminal).0);
    eventually("the site answers", || {
        let mut curl = curl();
        curl.args([
            "--disable",
            "--noproxy",
            "*",
            "--fail",
            "--location",
            "--cookie",
            "",
            "--cookie",
            "theme=dark",
        ]);
        curl.args(["--write-out", " (%{http_code} at %{url_effective})", &format!("{origin}/cgi-bin/login")]);
        let output = curl.output().unwrap();
        if output.status.success() {
            Ok(String::from_utf8_lossy(&output.stdout).replace(&origin, ""))
        } else {
            Err(output)
        }
    })
}
