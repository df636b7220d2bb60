//! A server that fails in every way that one can.

use axum::Router;

use super::{Backend, Rig};
use crate::support::{Fault, Server, skip};

fn answer(status: u16, body: &str) -> Fault {
    Fault::Answer(status, Vec::new(), body.into())
}

pub fn a_failing_server_gives_a_short_true_message<B: Backend>(rig: Rig<B>) {
    let Some(server) = rig.backend.server() else {
        return skip("a real server cannot be made to fail");
    };
    rig.create("there", &[]);
    let (token, elsewhere) = (rig.backend.token(), Server::start(Router::new()));
    let echo = format!(r#"{{"message":"bad key {}"}}"#, token.as_deref().unwrap_or_default());
    let faults = [
        (answer(401, &echo), if token.is_some() { "rejected" } else { "" }),
        (answer(403, &echo), ""),
        (answer(404, "<html><h1>Not Found</h1></html>"), "404"),
        (answer(409, &echo), "409"),
        (Fault::Answer(429, vec![("retry-after", "120".into())], String::new()), "in 120s"),
        (answer(500, &echo), "500"),
        (answer(502, &format!("<html>{}</html>", "Bad Gateway ".repeat(500))), "502"),
        (answer(200, "<html>Sign in to the guest network</html>"), ""),
        (answer(200, &" ".repeat(17 << 20)), "16 MiB"),
        (Fault::CutBody, ""),
        (Fault::Answer(307, vec![("location", elsewhere.url.clone())], String::new()), "307"),
    ];
    for (fault, words) in faults {
        server.fail_all(fault);
        let outcome = rig.home.fails(&["ls"], words);
        let message = outcome.stderr.trim();
        assert!(outcome.status == 1 && message.contains(B::ACCOUNT), "{outcome:?}");
        assert!(message.len() < 250 && !message.contains(['\n', '<']), "{message}");
        assert!(token.as_ref().is_none_or(|token| !message.contains(token)), "{message}");
    }
    assert_eq!(elsewhere.exchanges().len(), 0);

    server.recover();
    server.fail(|_| true, 1, Fault::Answer(429, vec![("retry-after", "0".into())], String::new()));
    assert_eq!(rig.home.list().len(), 1);
    assert!(token.is_none_or(|token| !rig.home.logs_and_state().contains(&token)));
}

pub fn a_create_is_sent_once<B: Backend>(rig: Rig<B>) {
    let Some(server) = rig.backend.server() else {
        return skip("a real server cannot be made to fail");
    };
    let changes = |request: &axum::extract::Request| {
        request.method() != "GET" || request.headers().contains_key("upgrade")
    };
    server.fail(changes, usize::MAX, Fault::CutBody);
    let command = rig.create_command("once");
    assert_eq!(rig.home.run(&command.iter().map(String::as_str).collect::<Vec<_>>()).status, 1);
    server.recover();
    let sent =
        server.exchanges().into_iter().filter(|it| it.method != "GET" || it.headers.contains_key("upgrade"));
    let mut sent: Vec<_> = sent.map(|it| format!("{} {}", it.method, it.uri.path())).collect();
    let count = sent.len();
    sent.dedup();
    assert!(count > 0 && sent.len() == count && rig.home.list().len() <= 1, "{sent:?}");
}

pub fn a_hung_account_delays_no_other<B: Backend>(rig: Rig<B>) {
    let Some(server) = rig.backend.server() else {
        return skip("a real server cannot be made to fail");
    };
    let sandbox = rig.create("remote", &[]);
    let name = &sandbox[B::ACCOUNT.len() + 1..][..4];
    let terminal = rig.home.terminal(&[]);
    terminal.sees_row(&[name, B::ACCOUNT, "running"]);

    server.fail_all(answer(503, "down for maintenance"));
    terminal.keys("r").sees("503").sees_row(&[name, B::ACCOUNT, "stale"]);
    server.fail_all(Fault::Hang);
    terminal.keys("r");
    rig.home.ok(&["create", "local/nearby", "--unconfined"]);
    terminal.sees_row(&["nearby", "running"]).sees_row(&[name, B::ACCOUNT, "stale"]);
    server.recover();
    terminal.keys("r").sees_no("stale");
}
