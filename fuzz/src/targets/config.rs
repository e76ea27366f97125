//! Any config.toml gives findings that point inside it, and is called broken exactly when a TOML parser says so.

use codex_link::check::rules::config::{entry_advice, fatal_mistakes, file_advice};
use codex_link::codex::config::Config;

pub const SEEDS: &[&str] = &[
    "[mcp_servers.a]\ncommand = \"npx -y é\"\nargs = ['~/x', '--api-key', 'hunter2', 1]\nenv = { TOKEN = \"${A}\" }\ncwd = '$HOME'\n",
    "[mcp_servers.\"b c\"]\nurl = \"https://u:p@h/?key=1\"\nbearer_token = 'x'\nstartup_timeout_sec = -1\n[mcp_servers.\"b c\".http_headers]\nA = 'Bearer b'\n",
    "[mcp_servers.a]\ncommand = \"C:\\Users\\é\"\n[mcp_servers.b]\nargs = [\"x\",\n[mcp_servers.b]\nenv.A = '''\nx'''\r\n",
    "profile = 'p'\n[mcpServers.a]\ncommand = 'codex'\nargs = ['mcp-server']\n[[mcp_servers]]\nname = 'a'\n",
    "\u{feff}[mcp_servers]\na = { command = 'uvx', args = ['x'], env_vars = ['A', { name = 'B' }], enabled_tool = [], tools.t.approval_mode = 'x' }\n",
    "[mcp_servers.a]\ncommand = ['codex', 'mcp-server']\ntype = 'stdio'\nenv = ['A=1']\nenabled = 'no'\nbearer_token_env_var = 'sk-1'\noauth.client_id = 1\n",
];

pub fn check(input: &[u8]) {
    let home = crate::scratch();
    std::fs::write(home.join("config.toml"), input).unwrap();
    let config = Config::load(&home, &home, None);
    let is_toml =
        str::from_utf8(input).is_ok_and(|text| toml_edit::Document::parse(text.trim_start_matches('\u{feff}')).is_ok());
    let fatal = fatal_mistakes(&config);
    assert_eq!(config.layers.iter().all(|layer| layer.damage.is_empty()), is_toml);
    assert!(is_toml || !fatal.is_empty());

    let advice = config.servers().into_iter().flat_map(|server| entry_advice(&server, &config));
    for finding in fatal.into_iter().chain(file_advice(&config)).chain(advice) {
        assert!(!finding.message.is_empty());
        if let Some(source) = &finding.source {
            assert!(source.text.get(source.span.clone()).is_some(), "{finding:?}");
        }
        serde_json::to_string(&finding).unwrap();
    }
}
