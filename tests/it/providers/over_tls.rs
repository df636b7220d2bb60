//! Part of the behaviour suite through TLS and HTTP/2, for each way in which a provider streams.

use axum::http::Version;

use crate::behaviour::{Backend, Rig};

/// Requests use HTTP/2, and only WebSockets, which cannot, use HTTP/1.1.
fn requests_use_http2<B: Backend>(rig: Rig<B>) {
    let sandbox = rig.create("secure", &[]);
    assert_eq!(rig.open(&sandbox).ask("echo through"), "through");
    let exchanges = rig.backend.server().unwrap().exchanges();
    assert!(exchanges.iter().any(|it| it.version == Version::HTTP_2));
    for exchange in exchanges {
        let is_upgrade = exchange.headers.contains_key("upgrade");
        assert_eq!(exchange.version == Version::HTTP_11, is_upgrade, "{}", exchange.uri);
    }
}

macro_rules! suite {
    ($module:ident, $backend:ty) => {
        mod $module {
            suite!(@cases $backend,
                lifecycle::each_verb_keeps_what_it_says
                exec::any_bytes_pass_through_a_command
                exec::a_command_that_is_given_up_ends
                files::folders_are_copied_in_across_and_out
                shells::the_shell_command_passes_bytes_through
            );

            #[test]
            fn requests_use_http2() {
                super::requests_use_http2(super::Rig::<$backend>::over_tls());
            }
        }
    };
    (@cases $backend:ty, $($module:ident::$case:ident)*) => {
        $(#[test]
        fn $case() {
            crate::behaviour::$module::$case(super::Rig::<$backend>::over_tls());
        })*
    };
}

suite!(cloudflare, crate::providers::cloudflare::Cloudflare);
suite!(e2b, crate::providers::e2b::E2b);
suite!(sprites, crate::providers::sprites::Double);
suite!(vercel, crate::providers::vercel::Vercel);

/// As after a laptop's sleep. The connection stays open, so nothing but a ping can find it out.
#[test]
fn a_silent_http2_connection_is_given_up() {
    let rig = Rig::<super::sprites::Double>::over_tls();
    rig.backend.seed(&["before".into()]);
    let terminal = rig.home.terminal(&[]);
    terminal.sees("before");
    rig.backend.server().unwrap().relay.mute();
    rig.backend.seed(&["afterwards".into()]);
    terminal.keys("r").sees("afterwards");
}
