//! One file a target, each with its `SEEDS` and its `check`.

use crate::Target;

macro_rules! targets {
    ($($name:ident),+) => {
        &[$(Target { name: stringify!($name), seeds: $name::SEEDS, check: $name::check }),+]
    };
}

mod catalog;
mod config;
mod files;
mod findings;
mod framing;
mod json;
mod masking;
mod policy;
mod tokens;

pub const TARGETS: &[Target] = targets![catalog, config, files, findings, framing, json, masking, policy, tokens];
