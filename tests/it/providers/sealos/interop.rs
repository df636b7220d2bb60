//! The same double, with OpenSSH's own sshd in place of the gateway.

use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;

use russh::keys::ssh_key::LineEnding;

use super::double::{Cluster, Double, Shared};
use crate::behaviour::{Backend, Rig};
use crate::support::{Relay, Server, interop_folder};

struct WithOpenSsh(Double);

/// One sshd for each connection, as under inetd, so that nothing listens but the relay.
fn start_sshd(cluster: Shared) -> Relay {
    let (sshd, folder) = (interop_folder("sealos").join("sshd"), tempfile::tempdir().unwrap());
    Relay::through(move || {
        let own = tempfile::tempdir_in(&folder).unwrap().keep();
        configure(&cluster.lock(), &own);
        let mut command = tokio::process::Command::new(&sshd);
        command.arg("-i").arg("-f").arg(own.join("config")).arg("-E").arg(own.join("log"));
        async move {
            let (outside, inside) = std::os::unix::net::UnixStream::pair()?;
            let inside = OwnedFd::from(inside);
            command.stdin(inside.try_clone()?).stdout(inside).stderr(Stdio::null()).spawn()?;
            outside.set_nonblocking(true)?;
            tokio::net::UnixStream::from_std(outside)
        }
    })
}

/// Each key leads to its own devbox's folder, and nothing of the real user's is read.
fn configure(cluster: &Cluster, folder: &Path) {
    let keys = cluster.devboxes.values().filter_map(|devbox| {
        let home = devbox.pod()?.home().display().to_string();
        let variables = format!(r#"environment="HOME={home}",environment="MACHINE={home}""#);
        Some(format!("{variables} {}\n", devbox.key.public_key().to_openssh().unwrap()))
    });
    let place = folder.display();
    let config = format!(
        "HostKey {place}/host\nAuthorizedKeysFile {place}/keys\nStrictModes no\nUsePAM no\nPrintMotd no\n\
         PrintLastLog no\nAuthenticationMethods publickey\nPermitUserEnvironment yes\nPermitUserRC no\n\
         SetEnv SHELL=/bin/bash\nForceCommand cd && eval \"$SSH_ORIGINAL_COMMAND\"\n"
    );
    let host = cluster.host_key.to_openssh(LineEnding::LF).unwrap().to_string();
    for (name, text) in [("config", config), ("keys", keys.collect()), ("host", host)] {
        std::fs::write(folder.join(name), text).unwrap();
        std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o600)).unwrap();
    }
}

impl Backend for WithOpenSsh {
    fn start() -> Self {
        Self(Double::with_ssh(start_sshd))
    }

    fn account(&self) -> String {
        self.0.account()
    }

    fn server(&self) -> Option<&Server> {
        self.0.server()
    }

    fn relays(&self) -> Vec<&Relay> {
        self.0.relays()
    }

    fn seed(&self, names: &[String]) -> bool {
        self.0.seed(names)
    }

    fn wakeups(&self) -> Option<usize> {
        self.0.wakeups()
    }
}

crate::behaviour_suite!(WithOpenSsh, "needs OpenSSH's sshd; run by make test-interop");

#[test]
#[ignore = "needs OpenSSH's sshd; run by make test-interop"]
fn commands_and_host_keys_work_with_openssh() {
    let Rig { home, backend } = Rig::<WithOpenSsh>::new();
    let rig = Rig { home, backend: backend.0 };
    super::ssh::check_streams(&rig);
    super::ssh::check_lost_link(&rig);
    super::ssh::check_pinning(&rig);
}
