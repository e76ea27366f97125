//! Edits to users' configuration files. Each is atomic, and keeps all that it is not about.

mod toml_file;
pub mod wrap;
