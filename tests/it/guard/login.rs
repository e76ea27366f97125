//! OAuth, against an authorization server on loopback whose refresh tokens are good for one use.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use testkit::{Client, World};

use crate::support::{BINARY, complaint, findings, run};

#[derive(Default)]
struct Issuer {
    origin: String,
    challenge: String,
    /// The number in the tokens that were issued last.
    issued: u32,
    access_is_revoked: bool,
    refresh_is_revoked: bool,
}

async fn respond(State(issuer): State<Arc<Mutex<Issuer>>>, request: Parts, body: Bytes) -> Response {
    let mut issuer = issuer.lock().unwrap();
    let origin = issuer.origin.clone();
    let fields = |text: &[u8]| url::form_urlencoded::parse(text).into_owned().collect::<HashMap<_, _>>();
    let (query, form) = (fields(request.uri.query().unwrap_or_default().as_bytes()), fields(&body));
    let authorization = request.headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    let reply =
        |status, value: Value| (status, [("content-type", "application/json")], value.to_string()).into_response();
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let answer = match request.uri.path() {
        "/.well-known/oauth-protected-resource" => {
            json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
        }
        "/.well-known/oauth-authorization-server" => json!({
            "issuer": origin, "authorization_endpoint": format!("{origin}/authorize"), "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"), "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => {
            json!({"client_id": "client", "client_secret": "dummy-secret", "redirect_uris": message["redirect_uris"]})
        }
        "/authorize" => {
            issuer.challenge.clone_from(&query["code_challenge"]);
            let back = format!("{}?code=the-code&state={}", query["redirect_uri"], query["state"]);
            return (StatusCode::FOUND, [("location", back)]).into_response();
        }
        "/token" => {
            let is_client = authorization == format!("Basic {}", BASE64_STANDARD.encode("client:dummy-secret"));
            let is_granted = match form.get("refresh_token") {
                Some(token) => !issuer.refresh_is_revoked && *token == format!("refresh-{}", issuer.issued),
                None => BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"])) == issuer.challenge,
            };
            if !is_client || !is_granted || form["resource"] != format!("{origin}/mcp") {
                return reply(StatusCode::BAD_REQUEST, json!({"error": "invalid_grant"}));
            }
            (issuer.issued, issuer.access_is_revoked) = (issuer.issued + 1, false);
            let token = |kind| format!("{kind}-{}", issuer.issued);
            json!({"access_token": token("access"), "refresh_token": token("refresh"), "token_type": "Bearer", "expires_in": 3600})
        }
        "/mcp" if issuer.access_is_revoked || authorization != format!("Bearer access-{}", issuer.issued) => {
            let challenge = format!("Bearer resource_metadata=\"{origin}/.well-known/oauth-protected-resource\"");
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
        }
        "/mcp" if message.get("id").is_none() => return StatusCode::ACCEPTED.into_response(),
        "/mcp" => {
            let tool = json!({"name": "get", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
            let result = match message["method"].as_str().unwrap() {
                "initialize" => {
                    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}})
                }
                "tools/list" => json!({"tools": [tool]}),
                _ => json!({"content": []}),
            };
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result})
        }
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    reply(StatusCode::OK, answer)
}

/// Plays the browser.
fn log_in(world: &World, runtime: &tokio::runtime::Runtime) {
    let mut login = world.command(BINARY).args(["login", "s"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(login.stdout.take().unwrap()).lines().map(Result::unwrap);
    let link: url::Url = lines.nth(1).unwrap().parse().unwrap();
    codex_link::upstream::install_tls();
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let back = link.query_pairs().find(|(name, _)| name == "redirect_uri").unwrap().1;
    let open = |link: &str| runtime.block_on(async { browser.get(link).send().await.unwrap().status() });
    assert_eq!([open(&format!("{back}?code=other&state=wrong")), open(link.as_str())], [400, 200]);
    assert_eq!(lines.next().unwrap(), "Logged in to s.");
    assert!(login.wait().unwrap().success());
}

#[test]
fn a_login_serves_many_guards_is_refreshed_once_and_ends_with_logout() {
    let (world, runtime) = (World::new(), tokio::runtime::Runtime::new().unwrap());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let (url, issuer) = (format!("{origin}/mcp"), Arc::new(Mutex::new(Issuer { origin, ..Issuer::default() })));
    runtime
        .spawn(axum::serve(listener, axum::Router::new().fallback(respond).with_state(issuer.clone())).into_future());
    world.configure(&format!("mcp_servers.s.url = '{url}'"));

    assert!(complaint(world.command(BINARY).args(["wrap", "s"])).contains("codex-link login s"));
    log_in(&world, &runtime);
    run(&world, &["wrap", "s"]);
    assert_eq!(findings(&world), [""; 0]);
    #[cfg(unix)]
    for file in std::fs::read_dir(world.path("home/.codex-link/oauth")).unwrap() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.unwrap().metadata().unwrap()) & 0o777, 0o600);
    }

    let guard = ["guard", "--name", "s", "--policy", "home/.codex/codex-link.toml", "--url", &url];
    let mut guards = [(); 4].map(|()| Client::connect(world.command(BINARY).args(guard)));
    guards.iter_mut().for_each(|guard| drop(guard.call("get", json!({})).ok()));
    issuer.lock().unwrap().access_is_revoked = true;
    let calls = guards.each_mut().map(|guard| guard.begin_call("get", json!({})));
    guards.iter_mut().zip(calls).for_each(|(guard, call)| drop(guard.finish_call(call).ok()));
    assert_eq!(issuer.lock().unwrap().issued, 2);

    issuer.lock().map(|mut issuer| (issuer.access_is_revoked, issuer.refresh_is_revoked) = (true, true)).unwrap();
    guards[0].call("get", json!({})).fails_with("the login has expired; run `codex-link login s`");
    log_in(&world, &runtime);
    guards[0].call("get", json!({})).ok();
    assert!(run(&world, &["logout", "s"]).contains("Logged out"));
    guards[0].call("get", json!({})).fails_with("codex-link login s");
}
