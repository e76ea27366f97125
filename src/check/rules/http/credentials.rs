//! Tokens, headers and logins: what the entry fails to send, and what the server does not accept.

use std::path::Path;

use reqwest::header::HeaderName;

use super::{
    BAD_URL, BODY_CHARS, CLEAR_TEXT, HELPER, LEGACY_SSE, LOGIN_EXPIRED, LOGIN_NEEDED, NO_CREDENTIALS, TOKEN_FILE,
    TOKEN_NEEDED, TOKEN_REFUSED, TOKEN_UNSET, is_local,
};
use crate::check::finding::Finding;
use crate::check::probe::{HttpFault, LoginFault, Probe};
use crate::check::rules::place::{about, at_key, at_value};
use crate::check::rules::quote::shell_word;
use crate::codex::config::{EndpointFault, Node, Server, is_variable_name};
use crate::text::{Redactor, tail};

pub fn plain_token_file(file: &Path) -> Finding {
    TOKEN_FILE
        .low(format!("Codex keeps OAuth tokens unencrypted in {}", file.display()))
        .hint("where a keyring is available, set `mcp_oauth_credentials_store = \"keyring\"` and log in again")
}

pub fn unsent(server: &Server, fault: &HttpFault) -> Finding {
    const BEARER: &str = "bearer_token_env_var";
    let (key, finding) = match fault {
        HttpFault::Endpoint(EndpointFault::BadUrl(why)) => (
            "url",
            BAD_URL
                .high(format!("`url` is not usable: {why}"))
                .hint("write it in full, as in `https://example.com/mcp`"),
        ),
        HttpFault::Endpoint(EndpointFault::TokenUnset(name)) if is_variable_name(name) => {
            let finding =
                TOKEN_UNSET.high(format!("`{name}` is unset or empty, so Codex does not even try to connect"));
            (BEARER, finding.hint(format!("export `{name}` in the shell that starts Codex")))
        }
        HttpFault::Endpoint(EndpointFault::TokenUnset(_)) => {
            let finding = TOKEN_UNSET
                .high(format!("`{BEARER}` is not the name of a variable, so Codex does not even try to connect"));
            (
                BEARER,
                finding.hint("export the token in a variable, and write only that variable's name here, without `$`"),
            )
        }
        HttpFault::Endpoint(EndpointFault::TokenInvalid(name)) => {
            let finding = TOKEN_UNSET
                .high(format!("`{name}` holds a line break or another character that a header cannot carry"));
            (BEARER, finding.hint("set it again, to the token alone"))
        }
        HttpFault::Endpoint(EndpointFault::HelperFailed { why, .. }) => {
            let finding = HELPER.high(format!("the header helper failed: {why}"));
            (
                "http_headers_helper",
                finding.hint("it runs with few variables; name others in `http_headers_helper_env_vars`"),
            )
        }
        HttpFault::LegacySse => {
            let finding =
                LEGACY_SSE.high("this URL serves the older SSE transport, and Codex speaks only Streamable HTTP");
            ("url", finding.hint("use the server's Streamable HTTP address, which often ends in `/mcp`, or a stdio bridge such as `mcp-remote`"))
        }
    };
    about(server, key, finding)
}

pub fn login(server: &Server, fault: &LoginFault, redactor: &Redactor) -> Finding {
    let finding = match fault {
        LoginFault::Needed => LOGIN_NEEDED.high("the server wants an OAuth login, and Codex has none under this name"),
        LoginFault::Ours => {
            let finding = LOGIN_NEEDED.high("the server wants a login, and a guard cannot use Codex's");
            return about(server, "url", finding.hint(format!("run `codex-link login {}`", shell_word(&server.name))));
        }
        LoginFault::Unknown => {
            LOGIN_NEEDED.high("the server wants an OAuth login, and Codex could not be asked whether it has one")
        }
        LoginFault::Expired => LOGIN_EXPIRED.high("Codex's OAuth login has expired, and could not be refreshed"),
        // An older Codex gives no reason.
        LoginFault::Refused(error) if error.is_empty() => {
            LOGIN_EXPIRED.high("Codex's OAuth login has expired, or the server does not accept it")
        }
        // Codex's error opens with a long chain of Rust type names.
        LoginFault::Refused(error) => LOGIN_EXPIRED.high("the server does not accept Codex's OAuth login").evidence(
            format!("Codex: {}", tail(redactor.mask(error).rsplit("] error: ").next().unwrap_or_default(), BODY_CHARS)),
        ),
    };
    about(server, "url", finding.hint(format!("run `codex mcp login {}`", shell_word(&server.name))))
}

pub(super) fn denied(server: &Server, status: u16) -> Finding {
    let hint = if status == 403 {
        "it lacks a permission or a scope"
    } else {
        "it may have expired, or belong to another service"
    };
    match &server.settings.bearer_token_env_var {
        Some(name) => TOKEN_REFUSED
            .high(format!("the server refuses the token in `{name}` (HTTP {status})"))
            .hint(format!("{hint}; leave out any `Bearer ` prefix")),
        None if sends_credentials(server) => {
            TOKEN_REFUSED.high(format!("the server refuses the entry's credential headers (HTTP {status})")).hint(hint)
        }
        None => TOKEN_NEEDED
            .high(format!("the server wants credentials (HTTP {status}), and Codex sends none"))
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
pub fn advice(server: &Server, probe: &Probe) -> Vec<Finding> {
    let headers = |key| server.key(key).into_iter().flat_map(Node::entries);
    let mut findings = Vec::new();
    for (header, node) in headers("env_http_headers").filter(|(_, node)| !node.as_str().is_some_and(is_set)) {
        let finding = match node.as_str().filter(|name| is_variable_name(name)) {
            Some(name) => NO_CREDENTIALS
                .medium(format!("`{name}` is unset or empty, so Codex connects without the header `{header}`"))
                .hint(format!("export `{name}` in the shell that starts Codex")),
            None => NO_CREDENTIALS
                .medium(format!("Codex connects without the header `{header}`"))
                .hint("`env_http_headers` takes a variable's name, not its value"),
        };
        findings.push(finding.source(at_value(node)));
    }
    for (header, node) in headers("http_headers").chain(headers("env_http_headers")) {
        if HeaderName::try_from(header).is_err() {
            let finding = NO_CREDENTIALS.medium("Codex leaves out this header, because its name is not valid");
            findings.push(finding.source(at_key(node)).hint("a header's name has no spaces or colon"));
        }
    }
    if probe.transcript.lacks_login {
        let finding = NO_CREDENTIALS.medium("the entry asks for a login, but Codex has none and connects anonymously");
        findings.push(finding.hint(format!("run `codex mcp login {}`", shell_word(&server.name))));
    }
    if server.settings.parsed_url().is_ok_and(|url| url.scheme() == "http" && !is_local(&url))
        && sends_credentials(server)
    {
        findings.push(about(
            server,
            "url",
            CLEAR_TEXT.medium("credentials are sent unencrypted").hint("use `https://`"),
        ));
    }
    findings
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| !value.trim().is_empty())
}
