//! Codex's MCP servers as config.toml defines them: every layer, each value with its place in a file.
//!
//! We read the files ourselves, because Codex gives no places and nothing at all for a broken file.
//! [`CodexCli`] asks Codex for the rest: plugins, requirements and models.

mod ask;
mod endpoint;
mod given;
mod layers;
mod model;
mod node;
mod output;
mod parse;
mod secrets;
mod server;
mod words;

pub use ask::{CodexCli, Listed};
pub use endpoint::EndpointFault;
pub use given::GivenSecrets;
pub use layers::Config;
pub use model::ModelTraits;
pub use node::{Data, File, Node};
pub use parse::{Damage, DamageKind};
pub use secrets::Secret;
pub use server::{Approval, Auth, HTTP_KEYS, STDIO_KEYS, Server, Settings, Standing, Surface};
pub use words::{is_path, is_variable_name, secrets_in_words, without_scheme};
