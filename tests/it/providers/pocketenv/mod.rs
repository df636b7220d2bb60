//! Pocketenv. The suite runs on one backend for each terminal transport, and on the one that hides exits.

mod accounts;
mod commands;
mod creating;
mod double;
mod interop;
mod logins;
mod services;
mod settings;
mod terminals;
mod working;

pub use double::Pocketenv;

type Rig = crate::behaviour::Rig<Pocketenv>;

/// With one running sandbox for each backend, under the backend's name.
fn rig_with(backends: &[&str]) -> Rig {
    let rig = Rig::new();
    for backend in backends.iter() {
        rig.backend.world().add(backend, backend);
    }
    rig
}

/// For plain HTTP to loopback.
fn client() -> reqwest::Client {
    #[expect(deprecated, reason = "it is the one that sandbar is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

impl Rig {
    /// Adds keys to the account.
    fn add_to_account(&self, toml: &str) {
        self.home.configure(&format!(
            "[accounts.work]\n{}{toml}",
            crate::behaviour::Backend::account(&self.backend)
        ));
    }

    /// All that the server has been sent.
    fn traffic(&self) -> String {
        let exchanges = self.backend.server.exchanges();
        exchanges.iter().map(|it| format!("{} {}\n", it.uri, String::from_utf8_lossy(&it.body))).collect()
    }
}

crate::behaviour_suite!(Pocketenv);

mod on_daytona {
    crate::behaviour_suite!(super::double::OnDaytona);
}

mod on_sprites {
    crate::behaviour_suite!(super::double::OnSprites);
}

mod on_e2b {
    crate::behaviour_suite!(super::double::OnE2b);
}
