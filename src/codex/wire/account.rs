//! The handshake, the login and the models.

/// High in volume and of no use to us. A command that prints 50 MB would otherwise send it all.
const UNWANTED_NOTIFICATIONS: &[&str] = &[
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "item/fileChange/patchUpdated",
    "item/plan/delta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "thread/started",
    "thread/status/changed",
    "turn/diff/updated",
];

wire! { Serialize:
    pub struct Initialize {
        client_info: ClientInfo,
        capabilities: Capabilities,
    }

    struct ClientInfo {
        name: &'static str,
        version: &'static str,
    }

    struct Capabilities {
        experimental_api: bool,
        opt_out_notification_methods: &'static [&'static str],
    }

    pub struct ReadAccount {}

    #[serde(tag = "type", rename_all_fields = "camelCase")]
    pub enum Login {
        ApiKey { api_key: String },
    }

    pub struct ListModels {}
}

impl Initialize {
    pub fn ours() -> Self {
        Self {
            client_info: ClientInfo { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") },
            capabilities: Capabilities { experimental_api: true, opt_out_notification_methods: UNWANTED_NOTIFICATIONS },
        }
    }
}

wire! { Deserialize:
    pub struct Greeting {
        pub user_agent: String,
    }

    pub struct AccountState {
        pub account: Option<Account>,
        pub requires_openai_auth: bool,
    }

    pub struct Account {
        pub r#type: String,
        pub plan_type: Option<String>,
    }

    pub struct Models {
        pub data: Vec<Model>,
    }

    pub struct Model {
        pub id: String,
        pub is_default: bool,
    }

    pub struct RateLimitsUpdated {
        pub rate_limits: RateLimits,
    }

    #[derive(serde::Serialize)]
    pub struct RateLimits {
        pub primary: Option<RateWindow>,
        pub secondary: Option<RateWindow>,
    }

    #[derive(serde::Serialize)]
    pub struct RateWindow {
        pub used_percent: f64,
        pub window_duration_mins: Option<u64>,
        pub resets_at: Option<i64>,
    }
}
