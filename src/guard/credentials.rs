//! The headers for an HTTP server that can expire: those that its helper prints, and the token of our own login.

use futures::future::BoxFuture;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::codex::config::Settings;
use crate::upstream::{Credentials, Login, Refused};

/// Runs the helper for the first request, and again when the server refuses what it printed, as Codex does.
pub(super) struct Helped {
    server: Settings,
    /// Held while the helper runs, so that calls side by side run it once.
    printed: Mutex<Option<HeaderMap>>,
    /// Serves where no other `Authorization` is given.
    login: Login,
}

impl Helped {
    pub(super) fn new(server: Settings, login: Login) -> Self {
        Self { server, printed: Mutex::new(None), login }
    }

    async fn printed(&self, refused: Option<Refused<'_>>) -> anyhow::Result<HeaderMap> {
        let mut printed = self.printed.lock().await;
        let is_spent = |headers: &HeaderMap| {
            refused.is_some_and(|refused| headers.iter().all(|(name, value)| refused.headers.get(name) == Some(value)))
        };
        let headers = match printed.take().filter(|headers| !is_spent(headers)) {
            Some(headers) => headers,
            None => self.server.endpoint(|shell| Command::new(shell)).await?.headers,
        };
        Ok(printed.insert(headers).clone())
    }
}

impl Credentials for Helped {
    fn headers<'a>(&'a self, refused: Option<Refused<'a>>) -> BoxFuture<'a, anyhow::Result<HeaderMap>> {
        Box::pin(async move {
            let mut headers = self.printed(refused).await?;
            if !headers.contains_key(AUTHORIZATION) {
                headers.extend(self.login.headers(refused).await?);
            }
            Ok(headers)
        })
    }
}
