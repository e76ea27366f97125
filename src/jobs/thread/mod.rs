//! Codex threads: which one a job means, how it is configured and opened, and when it is unloaded.

mod lanes;
mod load;
mod open;
mod plan;
mod setup;
mod user_config;

pub(super) use lanes::{Claimed, Lane, Lanes, Loaded};
pub(super) use load::load;
pub(super) use plan::{Origin, Plan, settings_of};
pub(super) use setup::{Setup, Shape};
pub(super) use user_config::UserConfig;
