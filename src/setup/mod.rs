//! Edits to users' configuration files. Each is atomic, and keeps all that it is not about.

pub mod install;
mod program;
mod text_file;
mod toml_file;
pub mod wrap;
