//! The app-server messages that we use. They name only the fields we need, and tolerate new fields and variants.

/// Declares wire structs: camel-case names, and a schema for the test that compares them with Codex's own.
macro_rules! wire {
    ($derive:ident: $($(#[$attribute:meta])* $visibility:vis $kind:ident $name:ident { $($body:tt)* })*) => {$(
        #[derive(Clone, Debug, serde::$derive)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $(#[$attribute])*
        $visibility $kind $name { $($body)* }
    )*};
}

mod account;
mod events;
mod questions;
#[cfg(test)]
mod schema_test;
mod settings;
mod threads;

pub use account::*;
pub use events::*;
pub use questions::*;
pub use settings::*;
pub use threads::*;

/// The parameters of a request to Codex, which know their method and what comes back.
pub trait Request: serde::Serialize {
    const METHOD: &'static str;
    type Response: serde::de::DeserializeOwned;
}

macro_rules! requests {
    ($($method:literal: $params:ty => $response:ty,)*) => {
        $(impl Request for $params {
            const METHOD: &'static str = $method;
            type Response = $response;
        })*

        #[cfg(test)]
        fn request_schemas() -> Vec<(&'static str, schemars::Schema, schemars::Schema)> {
            vec![$(($method, schemars::schema_for!($params), schemars::schema_for!($response))),*]
        }
    };
}

requests! {
    "initialize": Initialize => Greeting,
    "account/read": ReadAccount => AccountState,
    "account/login/start": Login => Done,
    "model/list": ListModels => Models,
    "config/read": ReadConfig => EffectiveConfig,
    "mcpServerStatus/list": ListServerStatus => ServerStatuses,
    "command/exec": RunCommand => CommandOutcome,
    "thread/start": StartThread => OpenedThread,
    "thread/resume": ResumeThread => OpenedThread,
    "thread/fork": ForkThread => OpenedThread,
    "thread/read": ReadThread => StoredThread,
    "thread/unsubscribe": UnsubscribeThread => Done,
    "thread/archive": ArchiveThread => Done,
    "thread/unarchive": UnarchiveThread => Done,
    "thread/backgroundTerminals/clean": EndCommands => Done,
    "turn/start": StartTurn => StartedTurn,
    "turn/steer": SteerTurn => Done,
    "turn/interrupt": InterruptTurn => Done,
    "review/start": StartReview => StartedTurn,
}

wire! { Deserialize:
    /// An answer of which we need nothing.
    pub struct Done {}
}
