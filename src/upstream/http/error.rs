//! Why an HTTP exchange brought no answer. The text may quote the server, so mask it before showing it.

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use url::Url;

use crate::text::excerpt;
use crate::upstream::MAX_FRAME_BYTES;

/// Room for a server's explanation.
const BODY_CHARS: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("the server cannot be reached: {0}")]
    Unreachable(String),
    /// The request may have been on its way.
    #[error("the connection broke before the server replied: {0}")]
    HungUp(String),
    /// An error status, or a success that holds no MCP message.
    #[error("the server answered HTTP {} instead of an MCP message: {}", .0.status, excerpt(&.0.body, BODY_CHARS))]
    Refused(Box<Refusal>),
    #[error("no credentials: {0:#}")]
    Token(anyhow::Error),
    #[error("the server's reply ended before the answer: {0}")]
    Cut(String),
    #[error("the server sent a message of more than {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLong,
}

impl HttpError {
    /// Whether the server may have acted on the request.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Token(_) => false,
            Self::Refused(refusal) => !refusal.status.is_client_error() && !refusal.status.is_redirection(),
            Self::HungUp(_) | Self::Cut(_) | Self::TooLong => true,
        }
    }

    /// Whether a later try could go better. A 409 says that the server has not yet missed our last stream.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::HungUp(_) | Self::Cut(_) => true,
            Self::Refused(refusal) => matches!(refusal.status.as_u16(), 408 | 409 | 429 | 502..=504),
            Self::Token(_) | Self::TooLong => false,
        }
    }
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() || error.is_builder() {
            Self::Unreachable(causes(error))
        } else {
            Self::HungUp(causes(error))
        }
    }
}

#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    /// Where the request ended up, after any redirects.
    pub url: Url,
    pub headers: HeaderMap,
    /// Its start.
    pub body: String,
}

impl Refusal {
    /// Empty when there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

/// The chain of causes, without the URL, which may hold a secret.
pub(super) fn causes(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::from(error.without_url()))
}
