//! Where the engine is, by the rules of the `docker` command and then by its usual sockets.

use std::path::{Path, PathBuf};

use rustix::fs::Access;
use url::Url;

use crate::config::{Credential, Environment, json_text};
use crate::model::{clean, web_url};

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
const NO_CLIENT_CERTIFICATES: &str = "it asks for a client certificate, which sandbar cannot present";

pub enum Address {
    Socket(PathBuf),
    Tcp(Url),
    /// A reverse proxy in front of an engine.
    Web(Url),
}

impl Address {
    pub fn parse(text: &str, environment: &Environment) -> Result<Self, String> {
        let unknown = || "expected an address that starts with unix://, tcp://, http:// or https://".into();
        match text.split_once("://") {
            Some(("unix", path)) if !path.is_empty() => {
                environment.resolve(path.as_ref()).map(Self::Socket).map_err(|error| error.to_string())
            }
            Some(("tcp", place)) => {
                let has_port = place.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
                let port = if has_port { "" } else { ":2375" };
                let url = format!("http://{}{port}", place.trim_end_matches('/'));
                web_url(&url).map(Self::Tcp).ok_or_else(unknown)
            }
            Some(("ssh", _)) => Err("sandbar does not reach an engine over ssh://; forward its socket with \
                 `ssh -L`, and give an account that socket as its url"
                .into()),
            _ => web_url(text).map(Self::Web).ok_or_else(unknown),
        }
    }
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
    let named = |name: &str, wants_certificate: bool| Candidate {
        name: name.to_owned(),
        address: environment
            .variable(name)
            .map(|text| parse_without_tls(&text, wants_certificate, environment)),
    };
    let mut candidates = vec![
        named("DOCKER_HOST", environment.variable("DOCKER_TLS_VERIFY").is_some()),
        Candidate { name: "the current Docker context".into(), address: current_context(environment) },
        named("CONTAINER_HOST", false),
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

/// What was meant for TLS must not be sent in the clear.
fn parse_without_tls(
    text: &str,
    wants_certificate: bool,
    environment: &Environment,
) -> Result<Address, String> {
    match Address::parse(text, environment)? {
        Address::Tcp(_) | Address::Web(_) if wants_certificate => Err(NO_CLIENT_CERTIFICATES.into()),
        address => Ok(address),
    }
}

fn current_context(environment: &Environment) -> Option<Result<Address, String>> {
    let default_folder = || Some(environment.home()?.join(".docker"));
    let folder = environment.variable("DOCKER_CONFIG").map(PathBuf::from).or_else(default_folder)?;
    let folder = match environment.absolute(&folder) {
        Ok(folder) => folder,
        Err(error) => return Some(Err(format!("DOCKER_CONFIG: {error}"))),
    };
    let chosen = || json_text(&std::fs::read_to_string(folder.join("config.json")).ok()?, "/currentContext");
    let name = environment
        .variable("DOCKER_CONTEXT")
        .or_else(chosen)
        .filter(|name| !matches!(name.as_str(), "" | "default"))?;
    let mut contexts = std::fs::read_dir(folder.join("contexts/meta")).into_iter().flatten().flatten();
    let address = contexts.find_map(|entry| {
        let meta = std::fs::read_to_string(entry.path().join("meta.json")).ok()?;
        let host = json_text(&meta, "/Endpoints/docker/Host")
            .filter(|_| json_text(&meta, "/Name").as_ref() == Some(&name))?;
        let wants_certificate = folder.join("contexts/tls").join(entry.file_name()).exists();
        Some(parse_without_tls(&host, wants_certificate, environment))
    });
    Some(address.unwrap_or_else(|| Err(format!("there is no context `{}`", clean(&name)))))
}
