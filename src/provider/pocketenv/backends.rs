//! How Pocketenv's backends differ.

use jiff::SignedDuration;
use url::Url;

use crate::model::{Capabilities, Consequence, Error, Result, Shells, web_url};

/// Runs on Pocketenv's own account, and is the one with preview URLs and a terminal on a worker.
pub const DEFAULT: &str = "cloudflare";

pub fn capabilities(backend: &str) -> Capabilities {
    let stop = match backend {
        "daytona" => Consequence::KeepsFiles,
        // Only the record changes.
        "sprites" => Consequence::KeepsEverything,
        DEFAULT | "deno" | "vercel" | "modal" | "e2b" | "runloop" | "blaxel" => Consequence::LosesFiles,
        _ => Consequence::Unknown,
    };
    Capabilities {
        stop: Some(stop),
        delete: Some(Consequence::LosesFiles),
        shells: (backend == DEFAULT)
            .then_some(Shells { sleeps_after: Some(SignedDuration::from_mins(10)), ..Shells::default() }),
        endpoints: true,
        ..Capabilities::default()
    }
}

pub fn idle_warning(backend: &str) -> Option<&'static str> {
    (backend == DEFAULT).then_some("may sleep after 10m and lose its files, while still listed as running")
}

/// Each template has its own worker, and another one would reach a different container.
pub fn worker_url(pattern: &Url, template: Option<&str>) -> Result<Url> {
    // The name comes from the server and goes into a host name, which then receives a token.
    let is_label = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let url = template.filter(is_label).and_then(|template| {
        web_url(&pattern.as_str().replacen("sbx", template, 1).replacen("claude-code", "claudecode", 1))
    });
    url.ok_or_else(|| {
        Error::Invalid("it has no usable template name, so its terminal cannot be found".into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_template_has_its_own_host_and_cannot_name_another() {
        let pattern = web_url("https://sbx.pocketenv.io").unwrap();
        let host =
            |template| worker_url(&pattern, template).ok().map(|url| url.host_str().unwrap().to_owned());
        assert_eq!(host(Some("openclaw")).unwrap(), "openclaw.pocketenv.io");
        assert_eq!(host(Some("claude-code")).unwrap(), "claudecode.pocketenv.io");
        assert_eq!([Some("evil.example/"), Some("a@b"), Some(""), None].map(host), [None, None, None, None]);
    }
}
