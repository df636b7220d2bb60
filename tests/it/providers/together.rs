//! Every provider in one table, with a shell open on each at once.

use super::{
    cloudflare, daytona, deno, docker, e2b, kubernetes, local, opensandbox, pocketenv, sealos, sprites,
    vercel,
};
use crate::behaviour::Backend;
use crate::support::Home;

#[derive(Default)]
struct Accounts {
    config: String,
    creates: Vec<Vec<String>>,
    backends: Vec<Box<dyn std::any::Any>>,
}

impl Accounts {
    fn with<B: Backend + 'static>(mut self, name: &str) -> Self {
        let backend = B::start();
        self.config += &format!("[accounts.{name}]\n{}\n", backend.account());
        let target = if backend.takes_names() { format!("{name}/on-{name}") } else { name.into() };
        self.creates.push(["create".into(), target].into_iter().chain(backend.create_flags()).collect());
        self.backends.push(Box::new(backend));
        self
    }
}

#[test]
fn one_table_and_a_live_shell_on_each() {
    let accounts = Accounts::default()
        .with::<local::Local>("local")
        .with::<docker::Double>("docker")
        .with::<opensandbox::double::Double<false>>("opensandbox")
        .with::<pocketenv::Pocketenv>("pocketenv")
        .with::<cloudflare::Cloudflare>("cloudflare")
        .with::<e2b::E2b>("e2b")
        .with::<daytona::v0::double::Double>("daytona")
        .with::<daytona::v2::double::Double>("daytona2")
        .with::<sealos::Double>("sealos")
        .with::<sprites::Double>("sprites")
        .with::<vercel::Vercel>("vercel")
        .with::<deno::Deno>("deno")
        .with::<kubernetes::Double>("kubernetes");
    let home = Home::new();
    home.configure(&accounts.config);
    let create = |command: &Vec<String>| home.ok(&command.iter().map(String::as_str).collect::<Vec<_>>());
    let count = accounts.creates.iter().map(create).collect::<Vec<_>>().len();
    let listed = home.list();
    let providers =
        listed.iter().map(|it| it["provider"].as_str().unwrap()).collect::<std::collections::BTreeSet<_>>();
    home.configure("[accounts.x]\nprovider = '?'");
    let known = home.fails(&["ls"], "expected one of: ").stderr;
    assert_eq!(providers, known.trim().rsplit(": ").next().unwrap().split(", ").collect());
    home.configure(&accounts.config);

    let terminal = home.terminal(&[]);
    terminal.sees(&format!("{count} sandboxes · {count} running")).keys("*\r");
    for tab in 1..=count {
        terminal.sees_active_tab(tab).sees_prompt().keys(format!("TAB={tab}\r")).prefixed("n");
    }
    for tab in 1..=count {
        assert_eq!(terminal.prefixed("n").sees_active_tab(tab).ask("echo $TAB"), tab.to_string());
    }
}
