//! Pure functions on text: masking, cutting, escaping, suggesting and counting tokens.

mod cut;
mod estimate;
mod redact;
mod suggest;
mod terminal;
mod tokens;
mod toml;

pub use cut::{excerpt, head, tail};
pub use estimate::estimate_tokens;
pub use redact::{MASK, Redactor, is_bookmark, is_secret_name};
pub use suggest::{did_you_mean, nearest};
pub use terminal::{is_invisible, printable, printable_json};
pub use tokens::count_tokens;
pub use toml::{toml_key, toml_string};
