//! `http/`: why an HTTP server cannot be reached, or does not let Codex in.

use std::path::Path;

use reqwest::header::HeaderName;
use url::{Host, Url};

use super::place::{about, at_key, at_value, toml_string};
use super::start::shell_word;
use crate::check::finding::{Finding, Rule, Severity};
use crate::check::probe::{HttpFault, LoginFault, Probe, proxy_for};
use crate::codex::config::{EndpointFault, Node, Server, is_variable_name};
use crate::text::{Redactor, excerpt, tail};
use crate::upstream::{HttpError, Refusal};

const BAD_URL: Rule = Rule::new("http/bad-url", "`url` is not an HTTP address");
const UNREACHABLE: Rule = Rule::new("http/unreachable", "No connection can be made");
const TLS: Rule = Rule::new("http/tls", "The TLS handshake fails");
const PROXY: Rule = Rule::new("http/proxy", "The request fails on its way through a proxy");
const TOKEN_UNSET: Rule =
    Rule::new("http/token-unset", "The variable in `bearer_token_env_var` is unset, empty or unusable");
const TOKEN_REFUSED: Rule = Rule::new("http/token-refused", "The server refuses the credentials");
const TOKEN_NEEDED: Rule = Rule::new("http/token-needed", "The server wants credentials, and the entry sends none");
const HELPER: Rule = Rule::new("http/header-helper", "`http_headers_helper` fails");
const LOGIN_NEEDED: Rule = Rule::new("http/login-needed", "The server wants an OAuth login");
const LOGIN_EXPIRED: Rule = Rule::new("http/login-expired", "Codex's OAuth login has expired or is refused");
const LEGACY_SSE: Rule =
    Rule::new("http/legacy-sse", "The URL serves the older SSE transport, which Codex does not speak");
const REDIRECT: Rule = Rule::new("http/redirect", "A redirect that Codex does not follow, or that loses the request");
const NOT_FOUND: Rule = Rule::new("http/not-found", "There is no MCP endpoint at this path");
const SERVER_ERROR: Rule = Rule::new("http/server-error", "The server answers with a 5xx status, or limits the rate");
const WEB_PAGE: Rule = Rule::new("http/web-page", "The URL serves a web page");
const BAD_ANSWER: Rule = Rule::new("http/bad-answer", "The reply is no MCP message, or breaks off");
const NO_CREDENTIALS: Rule =
    Rule::new("http/no-credentials", "Codex connects without a header or a login that the entry asks for");
const CLEAR_TEXT: Rule = Rule::new("http/clear-text", "Credentials go to another machine over plain HTTP");
const TOKEN_FILE: Rule = Rule::new("http/plain-token-file", "Codex keeps OAuth tokens in a plain file");

pub const RULES: &[Rule] = &[
    BAD_URL,
    UNREACHABLE,
    TLS,
    PROXY,
    TOKEN_UNSET,
    TOKEN_REFUSED,
    TOKEN_NEEDED,
    HELPER,
    LOGIN_NEEDED,
    LOGIN_EXPIRED,
    LEGACY_SSE,
    REDIRECT,
    NOT_FOUND,
    SERVER_ERROR,
    WEB_PAGE,
    BAD_ANSWER,
    NO_CREDENTIALS,
    CLEAR_TEXT,
    TOKEN_FILE,
];

const BODY_CHARS: usize = 300;

pub fn plain_token_file(file: &Path) -> Finding {
    TOKEN_FILE
        .finding(Severity::Low, format!("Codex keeps OAuth tokens unencrypted in {}", file.display()))
        .hint("where a keyring is available, set `mcp_oauth_credentials_store = \"keyring\"` and log in again")
}

fn high(rule: Rule, message: impl Into<String>) -> Finding {
    rule.finding(Severity::High, message)
}

pub(super) fn unsent(server: &Server, fault: &HttpFault) -> Finding {
    const BEARER: &str = "bearer_token_env_var";
    let (key, finding) = match fault {
        HttpFault::Endpoint(EndpointFault::BadUrl(why)) => (
            "url",
            high(BAD_URL, format!("`url` is not usable: {why}"))
                .hint("write it in full, as in `https://example.com/mcp`"),
        ),
        HttpFault::Endpoint(EndpointFault::TokenUnset(name)) if is_variable_name(name) => {
            let finding =
                high(TOKEN_UNSET, format!("`{name}` is unset or empty, so Codex does not even try to connect"));
            (BEARER, finding.hint(format!("export `{name}` in the shell that starts Codex")))
        }
        HttpFault::Endpoint(EndpointFault::TokenUnset(_)) => {
            let finding = high(
                TOKEN_UNSET,
                format!("`{BEARER}` is not the name of a variable, so Codex does not even try to connect"),
            );
            (
                BEARER,
                finding.hint("export the token in a variable, and write only that variable's name here, without `$`"),
            )
        }
        HttpFault::Endpoint(EndpointFault::TokenInvalid(name)) => {
            let finding = high(
                TOKEN_UNSET,
                format!("`{name}` holds a line break or another character that a header cannot carry"),
            );
            (BEARER, finding.hint("set it again, to the token alone"))
        }
        HttpFault::Endpoint(EndpointFault::HelperFailed { why, .. }) => {
            let finding = high(HELPER, format!("the header helper failed: {why}"));
            (
                "http_headers_helper",
                finding.hint("it runs with few variables; name others in `http_headers_helper_env_vars`"),
            )
        }
        HttpFault::LegacySse => {
            let finding =
                high(LEGACY_SSE, "this URL serves the older SSE transport, and Codex speaks only Streamable HTTP");
            ("url", finding.hint("use the server's Streamable HTTP address, which often ends in `/mcp`, or a stdio bridge such as `mcp-remote`"))
        }
    };
    about(server, key, finding)
}

pub(super) fn login(server: &Server, fault: &LoginFault, redactor: &Redactor) -> Finding {
    let finding = match fault {
        LoginFault::Needed => high(LOGIN_NEEDED, "the server wants an OAuth login, and Codex has none under this name"),
        LoginFault::Ours => {
            let finding = high(LOGIN_NEEDED, "the server wants a login, and a guard cannot use Codex's");
            return about(server, "url", finding.hint(format!("run `codex-link login {}`", shell_word(&server.name))));
        }
        LoginFault::Unknown => {
            high(LOGIN_NEEDED, "the server wants an OAuth login, and Codex could not be asked whether it has one")
        }
        LoginFault::Expired => high(LOGIN_EXPIRED, "Codex's OAuth login has expired, and could not be refreshed"),
        // An older Codex gives no reason.
        LoginFault::Refused(error) if error.is_empty() => {
            high(LOGIN_EXPIRED, "Codex's OAuth login has expired, or the server does not accept it")
        }
        // Codex's error opens with a long chain of Rust type names.
        LoginFault::Refused(error) => high(LOGIN_EXPIRED, "the server does not accept Codex's OAuth login").evidence(
            format!("Codex: {}", tail(redactor.mask(error).rsplit("] error: ").next().unwrap_or_default(), BODY_CHARS)),
        ),
    };
    about(server, "url", finding.hint(format!("run `codex mcp login {}`", shell_word(&server.name))))
}

pub(super) fn failed(server: &Server, error: &HttpError, redactor: &Redactor) -> Finding {
    let url = address(server);
    let proxy = url.as_ref().and_then(|url| Some((proxy_for(url)?, url.host_str()?)));
    let finding = match error {
        HttpError::Unreachable(why) | HttpError::HungUp(why) => unreachable(why).evidence(why),
        HttpError::Refused(refusal) => {
            let body = excerpt(&redactor.mask(&refusal.body), BODY_CHARS);
            refused(server, refusal, url.as_ref()).evidence(format!("HTTP {} {body}", refusal.status).trim_end())
        }
        HttpError::Token(_) | HttpError::Cut(_) | HttpError::TooLong => {
            high(BAD_ANSWER, error.to_string()).hint("check the server's log")
        }
    };
    let may_be_proxy = match error {
        HttpError::Refused(refusal) => {
            matches!(refusal.status.as_u16(), 407 | 502..=504) || url.as_ref().is_some_and(is_local)
        }
        _ => finding.rule != TLS.id,
    };
    let finding = match proxy.filter(|_| may_be_proxy) {
        Some((variable, host)) => {
            let message = format!("the request went through the proxy in `{variable}`, and failed");
            Finding { rule: PROXY.id, message, ..finding }
                .hint(format!("if `{host}` needs no proxy, add it to `NO_PROXY`; otherwise check the proxy"))
        }
        None => finding,
    };
    about(server, "url", finding)
}

fn unreachable(why: &str) -> Finding {
    let says = |words: &[&str]| words.iter().any(|word| why.to_lowercase().contains(word));
    if says(&["certificate"]) {
        high(TLS, "the server's TLS certificate is not accepted")
            .hint("for a private authority, set `CODEX_CA_CERTIFICATE` to its PEM file")
    } else if says(&["tls", "corrupt message", "fatal alert"]) {
        high(TLS, "the TLS handshake failed").hint("if this port speaks plain HTTP, write `http://`")
    } else if says(&["dns error"]) {
        high(UNREACHABLE, "the host's name cannot be resolved").hint("check its spelling, and any VPN that it needs")
    } else {
        high(UNREACHABLE, "no connection can be made to this address")
            .hint("Codex does not start an HTTP server: start it, or correct the host and port")
    }
}

fn refused(server: &Server, refusal: &Refusal, asked: Option<&Url>) -> Finding {
    let status = refusal.status.as_u16();
    let moved_to = match status {
        300..=399 => refusal.url.join(refusal.header("location")).ok(),
        401 | 403 | 500.. => None,
        _ => Some(refusal.url.clone()).filter(|url| Some(url) != asked),
    };
    if let Some(mut target) = moved_to {
        // What a redirect adds to an address is often a credential.
        target.set_query(None);
        let how = if (300..400).contains(&status) {
            "which Codex does not follow"
        } else {
            "where the request fails; a 301 or 302 turns it into a GET"
        };
        let finding = high(REDIRECT, format!("the server redirects to {target}, {how}"));
        return finding
            .hint("if that is the MCP endpoint and you trust it, make it the `url`")
            .replacement(toml_string(target));
    }
    match status {
        401 | 403 => denied(server, status),
        404 | 405 | 410 => high(NOT_FOUND, format!("there is no MCP endpoint at this path (HTTP {status})"))
            .hint("check the path; it often ends in `/mcp`"),
        408 | 429 | 500.. => high(SERVER_ERROR, format!("the server failed three times with HTTP {status}"))
            .hint("the fault is on its side: try later, or check its log"),
        _ if refusal.header("content-type").contains("html") => high(WEB_PAGE, "this URL serves a web page, not MCP")
            .hint("look for the endpoint in the server's docs; a sign-in page means a gateway is in the way"),
        _ => high(BAD_ANSWER, format!("the reply (HTTP {status}) is not an MCP message"))
            .hint("check that the URL is a Streamable HTTP endpoint"),
    }
}

fn denied(server: &Server, status: u16) -> Finding {
    let hint = if status == 403 {
        "it lacks a permission or a scope"
    } else {
        "it may have expired, or belong to another service"
    };
    match &server.settings.bearer_token_env_var {
        Some(name) => high(TOKEN_REFUSED, format!("the server refuses the token in `{name}` (HTTP {status})"))
            .hint(format!("{hint}; leave out any `Bearer ` prefix")),
        None if sends_credentials(server) => {
            high(TOKEN_REFUSED, format!("the server refuses the entry's credential headers (HTTP {status})")).hint(hint)
        }
        None => high(TOKEN_NEEDED, format!("the server wants credentials (HTTP {status}), and Codex sends none"))
            .hint("export a token, and name its variable in `bearer_token_env_var`"),
    }
}

fn sends_credentials(server: &Server) -> bool {
    let settings = &server.settings;
    let from_variables = settings.env_http_headers.iter().filter(|(_, name)| is_set(name));
    let mut headers = settings.http_headers.iter().chain(from_variables).map(|(header, _)| header);
    settings.bearer_token_env_var.is_some()
        || settings.http_headers_helper.is_some()
        || headers.any(|header| crate::text::is_secret_name(header))
}

/// What is amiss whether or not the connection worked.
pub(super) fn advice(server: &Server, probe: &Probe) -> Vec<Finding> {
    let medium = |rule: Rule, message: String| rule.finding(Severity::Medium, message);
    let headers = |key| server.key(key).into_iter().flat_map(Node::entries);
    let mut findings = Vec::new();
    for (header, node) in headers("env_http_headers").filter(|(_, node)| !node.as_str().is_some_and(is_set)) {
        let finding = match node.as_str().filter(|name| is_variable_name(name)) {
            Some(name) => medium(
                NO_CREDENTIALS,
                format!("`{name}` is unset or empty, so Codex connects without the header `{header}`"),
            )
            .hint(format!("export `{name}` in the shell that starts Codex")),
            None => medium(NO_CREDENTIALS, format!("Codex connects without the header `{header}`"))
                .hint("`env_http_headers` takes a variable's name, not its value"),
        };
        findings.push(finding.source(at_value(node)));
    }
    for (header, node) in headers("http_headers").chain(headers("env_http_headers")) {
        if HeaderName::try_from(header).is_err() {
            let finding =
                medium(NO_CREDENTIALS, "Codex leaves out this header, because its name is not valid".to_owned());
            findings.push(finding.source(at_key(node)).hint("a header's name has no spaces or colon"));
        }
    }
    if probe.transcript.lacks_login {
        let finding = medium(
            NO_CREDENTIALS,
            "the entry asks for a login, but Codex has none and connects anonymously".to_owned(),
        );
        findings.push(finding.hint(format!("run `codex mcp login {}`", shell_word(&server.name))));
    }
    if address(server).is_some_and(|url| url.scheme() == "http" && !is_local(&url)) && sends_credentials(server) {
        findings.push(about(
            server,
            "url",
            medium(CLEAR_TEXT, "credentials are sent unencrypted".to_owned()).hint("use `https://`"),
        ));
    }
    findings
}

fn address(server: &Server) -> Option<Url> {
    server.settings.url.as_deref()?.parse().ok()
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        None => false,
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}
