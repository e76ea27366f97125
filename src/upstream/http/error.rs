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
    /// An error status, or a success that holds no MCP message.
    #[error("the server answered HTTP {} instead of an MCP message: {}", .0.status, excerpt(&.0.body, BODY_CHARS))]
    Refused(Box<Refusal>),
    #[error("no token: {0:#}")]
    Token(anyhow::Error),
    #[error("the server's reply ended before the answer: {0}")]
    Cut(String),
    #[error("the server sent a message of more than {} MiB", MAX_FRAME_BYTES >> 20)]
    TooLong,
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
