//! Keeping a login that was found for one server away from every other.

use url::Url;

use crate::config::variable;
use crate::model::web_url;

/// A token is its host's, whatever the path.
pub fn is_same_server(saved: &str, server: &Url) -> bool {
    web_url(saved).is_some_and(|saved| saved.origin() == server.origin())
}

/// Whether the vendor's variable says that the key beside it is for a server other than this.
pub fn names_other_server(url_variable: &str, server: &Url) -> bool {
    variable(url_variable).is_some_and(|url| !is_same_server(&url, server))
}
