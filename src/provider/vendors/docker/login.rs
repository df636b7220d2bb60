//! Where the engine is, by the rules of the `docker` command and then by its usual sockets.

use std::path::{Path, PathBuf};

use rustix::fs::Access;
use url::Url;

use super::ssh::Destination;
use crate::config::{Credential, Environment, json_text};
use crate::model::{clean, web_url};
use crate::net::ServerSettings;

/// Replaces [`SYSTEM_SOCKETS`], as a list like `PATH`. Set and empty, it leaves none.
const SYSTEM_SOCKETS_VARIABLE: &str = "SANDBAR_SYSTEM_SOCKETS";
const SYSTEM_SOCKETS: &str = "/var/run/docker.sock:/run/podman/podman.sock";
const RUNTIME_SOCKETS: [&str; 2] = ["docker.sock", "podman/podman.sock"];
const HOME_SOCKETS: [&str; 6] = [
    "~/.docker/run/docker.sock",
    "~/.docker/desktop/docker.sock",
    "~/.colima/default/docker.sock",
    "~/.orbstack/run/docker.sock",
    "~/.rd/docker.sock",
    "~/.local/share/containers/podman/machine/podman.sock",
];
const PLAIN_PORT: u16 = 2375;
const TLS_PORT: u16 = 2376;

pub enum Address {
    Socket(PathBuf),
    Tcp(Url),
    Tls(Url, Certificates),
    Ssh(Destination),
    /// A reverse proxy in front of an engine.
    Web(Url),
}

/// A folder with any of `ca.pem`, and `cert.pem` with `key.pem`.
#[derive(Clone)]
pub struct Certificates {
    pub folder: PathBuf,
    pub skips_verification: bool,
}

impl Address {
    /// With certificates, `tcp://` means TLS.
    pub fn parse(text: &str, tls: Option<Certificates>, environment: &Environment) -> Result<Self, String> {
        let unknown =
            || "expected an address that starts with unix://, tcp://, ssh://, http:// or https://".into();
        let with_port = |scheme, place: &str, port| {
            let has_port = place.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            let port = if has_port { String::new() } else { format!(":{port}") };
            web_url(&format!("{scheme}://{}{port}", place.trim_end_matches('/'))).ok_or_else(unknown)
        };
        match (text.split_once("://").ok_or_else(unknown)?, tls) {
            (("unix", path), _) if !path.is_empty() => {
                environment.resolve(path.as_ref()).map(Self::Socket).map_err(|error| error.to_string())
            }
            (("ssh", _), _) => Destination::parse(text).map(Self::Ssh),
            (("tcp", place), None) => with_port("http", place, PLAIN_PORT).map(Self::Tcp),
            (("tcp", place), Some(tls)) => Ok(Self::Tls(with_port("https", place, TLS_PORT)?, tls)),
            (_, Some(_)) => Err("with certificates, the address starts with tcp://".into()),
            (_, None) => web_url(text).map(Self::Web).ok_or_else(unknown),
        }
    }
}

impl Certificates {
    pub fn read(&self, environment: &Environment) -> Result<ServerSettings, String> {
        let read = |name| {
            let file = self.folder.join(name);
            let text = file.exists().then(|| Credential::read_file(&file, environment)).transpose();
            text.map_err(|problem| format!("{}: {problem}", file.display()))
        };
        let identity = match (read("cert.pem")?, read("key.pem")?) {
            (Some(certificate), Some(key)) => Some(format!("{certificate}\n{key}").into()),
            (None, None) => None,
            _ => return Err(format!("{} needs both cert.pem and key.pem", self.folder.display())),
        };
        let skips_verification = self.skips_verification;
        Ok(ServerSettings {
            authorities: read("ca.pem")?,
            identity,
            skips_verification,
            ..Default::default()
        })
    }
}

pub fn config_folder(environment: &Environment) -> Option<PathBuf> {
    let usual = || Some(environment.home()?.join(".docker"));
    environment.absolute(&environment.variable("DOCKER_CONFIG").map(PathBuf::from).or_else(usual)?).ok()
}

/// Somewhere that may name an engine.
struct Candidate {
    name: String,
    address: Option<Result<Address, String>>,
}

pub fn logins(environment: &Environment) -> Vec<Credential> {
    let login = |it: Candidate| Credential::Keyless { place: it.name, is_present: it.address.is_some() };
    candidates(environment).into_iter().map(login).collect()
}

pub fn discover(environment: &Environment) -> Result<Address, String> {
    for Candidate { name, address } in candidates(environment) {
        if let Some(address) = address {
            return address.map_err(|problem| format!("cannot use the engine in {name}: {problem}"));
        }
    }
    Err("no engine was found; start one, set DOCKER_HOST, or give the account a url".into())
}

fn candidates(environment: &Environment) -> Vec<Candidate> {
    let named = |name: &str, tls| Candidate {
        name: name.to_owned(),
        address: environment.variable(name).map(|text| Address::parse(&text, tls, environment)),
    };
    let mut candidates = vec![
        named("DOCKER_HOST", certificates_in_variables(environment)),
        Candidate { name: "the current Docker context".into(), address: current_context(environment) },
        named("CONTAINER_HOST", None),
    ];
    let system = environment.os_variable(SYSTEM_SOCKETS_VARIABLE).unwrap_or(SYSTEM_SOCKETS.as_ref());
    let system = std::env::split_paths(system).filter(|path| path.is_absolute());
    let runtime = environment
        .variable("XDG_RUNTIME_DIR")
        .map(|folder| RUNTIME_SOCKETS.map(|name| Path::new(&folder).join(name)));
    // There are too many of a user's own to list those that are absent.
    let own = runtime.into_iter().flatten().chain(HOME_SOCKETS.map(PathBuf::from));
    candidates.extend(system.map(|path| socket_candidate(&path, environment)));
    candidates
        .extend(own.map(|path| socket_candidate(&path, environment)).filter(|place| place.address.is_some()));
    candidates
}

/// A socket that this user may not open is somebody else's engine.
fn socket_candidate(shown: &Path, environment: &Environment) -> Candidate {
    let usable =
        environment.resolve(shown).ok().filter(|path| rustix::fs::access(path, Access::WRITE_OK).is_ok());
    Candidate { name: shown.display().to_string(), address: usable.map(Address::Socket).map(Ok) }
}

fn certificates_in_variables(environment: &Environment) -> Option<Certificates> {
    let verifies = environment.variable("DOCKER_TLS_VERIFY").is_some();
    let named = environment.variable("DOCKER_CERT_PATH").and_then(|it| environment.resolve(it.as_ref()).ok());
    let folder = named.or_else(|| config_folder(environment)).unwrap_or_default();
    (verifies || environment.variable("DOCKER_TLS").is_some())
        .then_some(Certificates { folder, skips_verification: !verifies })
}

fn current_context(environment: &Environment) -> Option<Result<Address, String>> {
    let file = config_folder(environment)?.join("config.json");
    let chosen = || json_text(&Credential::read_file(&file, environment).ok()?, "/currentContext");
    let name = environment.variable("DOCKER_CONTEXT").or_else(chosen);
    name.filter(|name| !matches!(name.as_str(), "" | "default")).map(|name| context(&name, environment))
}

pub fn context(name: &str, environment: &Environment) -> Result<Address, String> {
    let folder = config_folder(environment).unwrap_or_default().join("contexts");
    for entry in std::fs::read_dir(folder.join("meta")).into_iter().flatten().flatten() {
        let meta = std::fs::read(entry.path().join("meta.json")).unwrap_or_default();
        let meta: serde_json::Value = serde_json::from_slice(&meta).unwrap_or_default();
        let endpoint = &meta["Endpoints"]["docker"];
        let Some(host) = endpoint["Host"].as_str().filter(|_| meta["Name"] == name) else { continue };
        let own = folder.join("tls").join(entry.file_name());
        let skips_verification = endpoint["SkipTLSVerify"] == true;
        let tls = (own.exists() || skips_verification)
            .then(|| Certificates { folder: own.join("docker"), skips_verification });
        return Address::parse(host, tls, environment);
    }
    Err(format!("there is no context `{}`", clean(name)))
}
