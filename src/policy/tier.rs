//! The words of a policy.

use std::fmt;

/// Declares an enum whose variants are spelt as these words in the file.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant),+ }

        impl $name {
            pub const ALL: &[(&str, Self)] = &[$(($word, Self::$variant)),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

words! {
    /// What kind of thing a tool does, from the mildest to the gravest.
    Tier { Read = "read", Observe = "observe", Write = "write", Execute = "execute", Mutate = "mutate" }
}

words! {
    /// What becomes of a call, from the loosest to the strictest.
    Action { Allow = "allow", Ask = "ask", Deny = "deny" }
}

words! {
    /// One of Codex's sandbox modes.
    Sandbox { ReadOnly = "read-only", WorkspaceWrite = "workspace-write" }
}

impl Tier {
    pub fn default_action(self) -> Action {
        match self {
            Self::Read | Self::Observe => Action::Allow,
            Self::Write | Self::Execute => Action::Ask,
            Self::Mutate => Action::Deny,
        }
    }
}
