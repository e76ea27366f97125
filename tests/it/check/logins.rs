//! OAuth servers, to which Codex connects for us.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::{HttpServer, Process, World, scripted_log, wait_for};

use super::{Report, check, codex_but, configure};

fn json_reply(status: u16, body: Value) -> Value {
    json!({"status": status, "headers": {"content-type": "application/json"}, "body": body.to_string()})
}

const IN_2096: u64 = 4_000_000_000_000;
const TOKENS: &str = "home/.codex/.credentials.json";
const OWN_ISSUER: &str = "{origin}/token";

fn oauth_server(world: &World, token: Option<&str>, token_endpoint: &str) -> HttpServer {
    let issuer = json!({
        "issuer": "{origin}",
        "authorization_endpoint": "{origin}/authorize",
        "token_endpoint": token_endpoint,
        "response_types_supported": ["code"],
        "code_challenge_methods_supported": ["S256"],
    });
    let routes = json!({
        "/.well-known/oauth-protected-resource": json_reply(200, json!({"resource": "{origin}/mcp", "authorization_servers": ["{origin}"]})),
        "/.well-known/oauth-authorization-server": json_reply(200, issuer),
        "/token": json_reply(400, json!({"error": "invalid_grant"})),
    });
    let challenge = r#"Bearer resource_metadata="{origin}/.well-known/oauth-protected-resource""#;
    HttpServer::start(
        json!({"log": world.path("log"), "http": {"token": token, "challenge": challenge, "routes": routes}}),
    )
}

fn configure_wiki(world: &World, server: &HttpServer, more: &str) {
    let top = "mcp_oauth_credentials_store = 'file'\nmcp_optional_startup_grace_ms = 0";
    world.configure(&format!("{top}\n[mcp_servers.wiki]\nurl = '{}'\n{more}", server.url));
}

fn log_in(world: &World, server: &HttpServer, token: &str, expires_at: u64) {
    let login = json!({
        "server_name": "wiki", "server_url": server.url, "issuer": server.at(""), "client_id": "client",
        "access_token": token, "refresh_token": "dummy-refresh", "expires_at": expires_at, "scopes": [],
    });
    world.write(TOKENS, json!({"wiki|0000000000000000": login}).to_string());
}

#[test]
fn a_missing_a_good_and_an_expired_login_are_told_apart() {
    let world = World::new();
    let server = oauth_server(&world, Some("dummy-access"), OWN_ISSUER);
    configure_wiki(&world, &server, "");
    // Entries that Codex does not read must not keep it from being asked.
    world.write("project/.codex/config.toml", "[mcp_servers.theirs]\ncommand = 'theirs'");
    let run = || Report::of(check(&world).arg("--no-cost"));
    run().expect("http/login-needed", "codex mcp login wiki");

    log_in(&world, &server, "dummy-access", IN_2096);
    let report = run();
    assert_eq!((report.status, report.tools("wiki")), (0, vec!["echo"]));
    report.expect("http/plain-token-file", ".credentials.json");
    assert!(!report.json.to_string().contains("dummy-"));
    let log = scripted_log(&world.path("log"));
    let is_ours =
        |entry: &&Value| entry["headers"]["user-agent"].as_str().is_some_and(|agent| agent.contains("codex-link"));
    assert!(log.iter().filter(is_ours).all(|entry| entry["headers"]["authorization"].is_null()));
    assert!(log.iter().all(|entry| entry["path"] != "/token"));

    log_in(&world, &server, "dummy-revoked", IN_2096);
    run().expect("http/login-expired", "does not accept");
    log_in(&world, &server, "dummy-old", 1000);
    run().expect("http/login-expired", "has expired");
}

#[test]
fn an_anonymous_connection_is_reported_where_a_login_was_meant() {
    let world = World::new();
    let server = oauth_server(&world, None, OWN_ISSUER);
    configure(&world, &format!("[mcp_servers.wiki]\nurl = {}\nscopes = [\"read\"]", json!(server.url)));
    Report::of(check(&world).arg("--no-cost")).expect("http/no-credentials", "anonymously");
}

#[test]
fn an_unset_token_a_refused_one_and_an_expired_login_get_three_messages_and_no_token_shows() {
    let world = World::new();
    let server = oauth_server(&world, Some("dummy-access"), OWN_ISSUER);
    let bearer =
        |name: &str| format!("[mcp_servers.{name}]\nurl = '{}'\nbearer_token_env_var = '{name}'\n", server.url);
    configure_wiki(&world, &server, &(bearer("UNSET") + &bearer("REFUSED")));
    log_in(&world, &server, "dummy-old", 1000);
    let report = Report::of(check(&world).arg("--no-cost").env("REFUSED", "dummy-wrong"));
    report.says("UNSET", "http/token-unset", &["`UNSET` is unset"]);
    report.says("REFUSED", "http/token-refused", &["HTTP 401"]);
    report.says("wiki", "http/login-expired", &["codex mcp login wiki"]);
    let text = report.json.to_string();
    assert!(text.matches("mcp login").count() == 1 && !text.contains("dummy-"), "{text}");
}

#[test]
fn a_token_that_codex_refreshes_is_stored_even_if_the_check_is_interrupted() {
    let (world, issuer) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let server = oauth_server(&world, Some("dummy-new"), &format!("http://{}/token", issuer.local_addr().unwrap()));
    configure_wiki(&world, &server, "");
    log_in(&world, &server, "dummy-old", 1000);
    let mut child = check(&world).arg("--no-cost").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

    issuer.set_nonblocking(true).unwrap();
    let (mut refresh, _) = wait_for("the refresh", || issuer.accept().ok());
    assert!(refresh.read(&mut [0; 4096]).unwrap() > 0);
    Process::find(child.id()).unwrap().signal("INT");
    let body =
        json!({"access_token": "dummy-new", "refresh_token": "dummy-next", "token_type": "Bearer", "expires_in": 3600})
            .to_string();
    write!(
        refresh,
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    child.wait().unwrap();
    assert!(world.read(TOKENS).contains("dummy-next"));
}

#[test]
fn a_profiles_address_reaches_codexs_command_line_only_without_a_secret() {
    let world = World::new();
    let server = oauth_server(&world, Some("dummy-access"), OWN_ISSUER);
    let servers =
        format!("[mcp_servers.open]\nurl = '{0}'\n[mcp_servers.keyed]\nurl = '{0}?api_key=dummy-1'", server.url);
    world.write("home/.codex/work.config.toml", servers);
    let codex = codex_but(&world, "app-server", r#"echo "$*" > arguments"#);
    let report = Report::of(check(&world).args(["--no-cost", "--profile", "work"]).env("CODEX_CLI_PATH", codex));
    report.says("open", "http/login-needed", &["has none"]);
    report.says("keyed", "http/login-needed", &["could not be asked"]);
    let arguments = world.read("project/arguments");
    assert!(arguments.contains(&server.url) && !arguments.contains("dummy"), "{arguments}");
}
