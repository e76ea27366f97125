//! Names and limits of MCP as Codex speaks it to a server.

/// The revision that Codex asks for in `initialize`.
pub const OLD_REVISION: &str = "2025-06-18";
/// The first revision with `server/discover`, in which each request says who is asking.
pub const NEW_REVISION: &str = "2026-07-28";

/// The `_meta` keys with which it says so.
pub const REVISION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_KEY: &str = "io.modelcontextprotocol/clientInfo";

/// Codex drops anything larger.
pub const MAX_FRAME_BYTES: usize = 16 << 20;
/// Codex gives up on a server whose tool list is longer.
pub const MAX_PAGES: usize = 100;
