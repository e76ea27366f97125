//! A request that did not arrive, or whose reply was no MCP message.

use url::Url;

use super::credentials::denied;
use super::{BAD_ANSWER, BODY_CHARS, NOT_FOUND, PROXY, REDIRECT, SERVER_ERROR, TLS, UNREACHABLE, WEB_PAGE, is_local};
use crate::check::finding::Finding;
use crate::check::probe::proxy_for;
use crate::check::rules::place::{about, is_blotted};
use crate::check::rules::quote::toml_string;
use crate::codex::config::Server;
use crate::text::{Redactor, excerpt};
use crate::upstream::{HttpError, Refusal};

pub fn failed(server: &Server, error: &HttpError, redactor: &Redactor) -> Finding {
    let url = server.settings.parsed_url().ok();
    let proxy = url.as_ref().and_then(|url| Some((proxy_for(url)?, url.host_str()?)));
    let finding = match error {
        HttpError::Unreachable(why) => unreachable(why).evidence(why),
        HttpError::HungUp(why) => BAD_ANSWER
            .high("the server took the connection, and broke it off before it replied")
            .evidence(why)
            .hint("check the server's log; if this port speaks TLS, write `https://`"),
        HttpError::Refused(refusal) => {
            let body = excerpt(&redactor.mask(&refusal.body), BODY_CHARS);
            refused(server, refusal, url.as_ref()).evidence(format!("HTTP {} {body}", refusal.status).trim_end())
        }
        HttpError::Token(_) | HttpError::Cut(_) | HttpError::TooLong => {
            BAD_ANSWER.high(error.to_string()).hint("check the server's log")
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
        TLS.high("the server's TLS certificate is not accepted")
            .hint("for a private authority, set `CODEX_CA_CERTIFICATE` to its PEM file")
    } else if says(&["tls", "corrupt message", "fatal alert"]) {
        TLS.high("the TLS handshake failed").hint("if this port speaks plain HTTP, write `http://`")
    } else if says(&["dns error"]) {
        UNREACHABLE.high("the host's name cannot be resolved").hint("check its spelling, and any VPN that it needs")
    } else {
        UNREACHABLE
            .high("no connection can be made to this address")
            .hint("Codex does not start an HTTP server: start it, or correct the host and port")
    }
}

fn refused(server: &Server, refusal: &Refusal, asked: Option<&Url>) -> Finding {
    let status = refusal.status.as_u16();
    let location = Some(refusal.header("location")).filter(|location| !location.is_empty());
    let moved = match (status, location) {
        (300..=399, Some(location)) => {
            refusal.url.join(location).ok().map(|url| (bare(&url), "which Codex does not follow"))
        }
        (401 | 403 | 500.., _) => None,
        _ => Some((bare(&refusal.url), "where the request fails; a 301 or 302 turns it into a GET"))
            .filter(|(url, _)| asked.is_none_or(|asked| bare(asked) != *url)),
    };
    if let Some((mut target, how)) = moved {
        let finding = REDIRECT.high(format!("the server redirects to {target}, {how}"));
        let finding = finding.hint("if that is the MCP endpoint and you trust it, make it the `url`");
        target.set_query(asked.and_then(Url::query));
        let is_of_use = Some(&target) != asked && !server.key("url").is_some_and(is_blotted);
        return Finding { replacement: is_of_use.then(|| toml_string(target)), ..finding };
    }
    match status {
        401 | 403 => denied(server, status),
        404 | 405 | 410 => NOT_FOUND
            .high(format!("there is no MCP endpoint at this path (HTTP {status})"))
            .hint("check the path; it often ends in `/mcp`"),
        408 | 429 | 500.. => SERVER_ERROR
            .high(format!("the server failed three times with HTTP {status}"))
            .hint("the fault is on its side: try later, or check its log"),
        _ if refusal.header("content-type").contains("html") => WEB_PAGE
            .high("this URL serves a web page, not MCP")
            .hint("look for the endpoint in the server's docs; a sign-in page means a gateway is in the way"),
        _ => BAD_ANSWER
            .high(format!("the reply (HTTP {status}) is not an MCP message"))
            .hint("check that the URL is a Streamable HTTP endpoint"),
    }
}

/// Only the origin and the path: what else a redirect adds to an address is often a credential.
fn bare(url: &Url) -> Url {
    let mut url = url.clone();
    _ = (url.set_username(""), url.set_password(None));
    url.set_query(None);
    url.set_fragment(None);
    url
}
