//! OAuth servers, to which Codex connects for us.

use serde_json::{Value, json};
use testkit::{HttpServer, World, scripted_log};

use super::{Report, check, configure};

fn json_reply(status: u16, body: Value) -> Value {
    json!({"status": status, "headers": {"content-type": "application/json"}, "body": body.to_string()})
}

fn oauth_server(world: &World, token: Option<&str>) -> HttpServer {
    let issuer = json!({
        "issuer": "{origin}",
        "authorization_endpoint": "{origin}/authorize",
        "token_endpoint": "{origin}/token",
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

fn log_in(world: &World, server: &HttpServer, token: &str, expires_at: u64) {
    let login = json!({
        "server_name": "wiki", "server_url": server.url, "issuer": server.at(""), "client_id": "client",
        "access_token": token, "refresh_token": "dummy-refresh", "expires_at": expires_at, "scopes": [],
    });
    world.write("home/.codex/.credentials.json", json!({"wiki|0000000000000000": login}).to_string());
}

#[test]
fn a_missing_a_good_and_an_expired_login_are_told_apart() {
    const IN_2096: u64 = 4_000_000_000_000;
    let world = World::new();
    let server = oauth_server(&world, Some("dummy-access"));
    let config = format!(
        "mcp_oauth_credentials_store = \"file\"\nmcp_optional_startup_grace_ms = 0\n[mcp_servers.wiki]\nurl = {}",
        json!(server.url)
    );
    world.configure(&config);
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
    let server = oauth_server(&world, None);
    configure(&world, &format!("[mcp_servers.wiki]\nurl = {}\nscopes = [\"read\"]", json!(server.url)));
    Report::of(check(&world).arg("--no-cost")).expect("http/no-credentials", "anonymously");
}
