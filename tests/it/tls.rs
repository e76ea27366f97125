//! `check`, `wrap` and `guard` on an `https` server whose certificate only the user trusts.

use serde_json::json;
use testkit::{Client, HttpServer, World};

use crate::support::{BINARY, finish, succeed};

/// Passes TLS connections on to a plain port, says its own port, and ends with its input.
const TERMINATOR: &str = "
    const [cert, key, port] = process.argv.slice(1);
    const relay = outer => stream.pipeline(outer, net.connect(port, '127.0.0.1'), outer, () => {});
    const server = tls.createServer({ cert, key }, relay);
    server.listen(0, '127.0.0.1', () => console.log(JSON.stringify(server.address())));
    process.stdin.on('end', process.exit).resume();";

#[test]
fn a_private_certificate_is_refused_until_it_is_named() {
    let tool = json!({"name": "get_time", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}});
    let (world, plain) = (World::new(), HttpServer::start(json!({"tools": [tool]})));
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let port = url::Url::parse(&plain.url).unwrap().port().unwrap().to_string();
    let mut node = world.command("node");
    node.args(["--eval", TERMINATOR, "--", &identity.cert.pem(), &identity.signing_key.serialize_pem(), &port]);
    let mut terminator = Client::spawn(&mut node);
    let url = format!("https://127.0.0.1:{}/mcp", terminator.receive(|_| true)["port"]);
    world.configure(&format!("mcp_servers.s.url = '{url}'"));

    let (status, said) = finish(world.command(BINARY).args(["check", "--no-cost"]));
    assert!(status == 1 && said.contains("http/tls") && said.contains("CODEX_CA_CERTIFICATE"), "{said}");

    let certificate = world.write("authority.pem", identity.cert.pem());
    let trusting = |arguments: &[&str]| {
        let mut command = world.command(BINARY);
        command.args(arguments).env("CODEX_CA_CERTIFICATE", &certificate);
        command
    };
    succeed(&mut trusting(&["wrap", "s"]));
    succeed(&mut trusting(&["check", "--no-cost"]));
    let policy = world.path("home/.codex/codex-link.toml");
    let mut guard = trusting(&["guard", "--name", "s", "--policy", policy.to_str().unwrap(), "--url", &url]);
    assert_eq!(Client::connect(&mut guard).call("get_time", json!({"text": "noon"})).ok().text(), "noon");
}
