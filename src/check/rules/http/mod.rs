//! `http/`: why an HTTP server cannot be reached, or does not let Codex in.

mod credentials;
mod exchange;

use url::{Host, Url};

pub use self::credentials::{advice, login, plain_token_file, unsent};
pub use self::exchange::failed;
use crate::check::finding::rules;

rules! {
    BAD_URL = "http/bad-url": "`url` is not an HTTP address",
    UNREACHABLE = "http/unreachable": "No connection can be made",
    TLS = "http/tls": "The TLS handshake fails",
    PROXY = "http/proxy": "The request fails on its way through a proxy",
    TOKEN_UNSET = "http/token-unset": "The variable in `bearer_token_env_var` is unset, empty or unusable",
    TOKEN_REFUSED = "http/token-refused": "The server refuses the credentials",
    TOKEN_NEEDED = "http/token-needed": "The server wants credentials, and the entry sends none",
    HELPER = "http/header-helper": "`http_headers_helper` fails",
    LOGIN_NEEDED = "http/login-needed": "The server wants an OAuth login",
    LOGIN_EXPIRED = "http/login-expired": "Codex's OAuth login has expired or is refused",
    LEGACY_SSE = "http/legacy-sse": "The URL serves the older SSE transport, which Codex does not speak",
    REDIRECT = "http/redirect": "A redirect that Codex does not follow, or that loses the request",
    NOT_FOUND = "http/not-found": "There is no MCP endpoint at this path",
    SERVER_ERROR = "http/server-error": "The server answers with a 5xx status, or limits the rate",
    WEB_PAGE = "http/web-page": "The URL serves a web page",
    BAD_ANSWER = "http/bad-answer": "The reply is no MCP message, or breaks off",
    NO_CREDENTIALS = "http/no-credentials": "Codex connects without a header or a login that the entry asks for",
    CLEAR_TEXT = "http/clear-text": "Credentials go to another machine over plain HTTP",
    TOKEN_FILE = "http/plain-token-file": "Codex keeps OAuth tokens in a plain file",
}

/// Enough of a reply's body to tell an error message or a web page by.
const BODY_CHARS: usize = 300;

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        None => false,
    }
}
