//! Our own OAuth logins, for guarded HTTP servers. Codex's tokens are never read.

mod flow;
mod stored;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use futures::future::BoxFuture;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialStore, InMemoryCredentialStore, OAuthClientConfig,
};
use url::Url;

pub use self::flow::ClientSettings;
use self::stored::Stored;
use super::{Credentials, Refused, install_tls};
use crate::disk::StateFolder;

/// Every other guard of this server waits meanwhile.
const REFRESH_LIMIT: Duration = Duration::from_secs(30);

/// The login for one name and URL, so that a token never follows a name to another server.
#[derive(Clone)]
pub struct Login {
    name: String,
    url: Url,
    path: PathBuf,
}

impl Login {
    pub fn new(state: &StateFolder, name: &str, url: &Url) -> Self {
        Self {
            name: name.to_owned(),
            url: url.clone(),
            path: state.path().join(StateFolder::LOGINS).join(stored::file_name(name, url)),
        }
    }

    /// The stored access token, expired or not.
    pub fn stored_token(&self) -> anyhow::Result<Option<String>> {
        Ok(Stored::read(&self.path)?.map(|stored| stored.access_token()))
    }

    /// Deletes the tokens, and says whether there were any. They are not revoked at the server.
    pub async fn remove(&self) -> anyhow::Result<bool> {
        let _alone = stored::lock(&self.path).await?;
        Ok(self.path.exists() && fs_err::remove_file(&self.path).map(|()| true)?)
    }

    /// A refresh token may be good for one use, so one process refreshes and the others find its result.
    async fn refresh(self, spent: String) -> anyhow::Result<Option<String>> {
        let _alone = stored::lock(&self.path).await?;
        let Some(mut stored) = Stored::read(&self.path)? else { return Ok(None) };
        if stored.access_token() == spent {
            // On a full disk this fails before the refresh token is used up.
            stored.write(&self.path)?;
            let exchange = tokio::time::timeout(REFRESH_LIMIT, self.exchange(&mut stored));
            match exchange.await.context("the authorization server did not answer")? {
                Ok(()) => stored.write(&self.path)?,
                Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                    bail!("the login has expired; run `codex-link login {}`", self.name)
                }
                Err(error) => return Err(error).context("the login could not be refreshed"),
            }
        }
        Ok(Some(stored.access_token()))
    }

    async fn exchange(&self, stored: &mut Stored) -> Result<(), AuthError> {
        let (mut manager, memory) = self.manager().await?;
        memory.save(stored.credentials.clone()).await?;
        let mut client = OAuthClientConfig::new(&stored.credentials.client_id, self.url.as_str());
        client.client_secret.clone_from(&stored.client_secret);
        manager.configure_client(client)?;
        manager.refresh_token().await?;
        stored.credentials = memory.load().await?.ok_or(AuthError::AuthorizationRequired)?;
        Ok(())
    }

    /// A manager that knows the authorization server, and the place where it will leave its tokens.
    async fn manager(&self) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        install_tls();
        let (mut manager, memory) =
            (AuthorizationManager::new(self.url.clone()).await?, InMemoryCredentialStore::new());
        manager.set_credential_store(memory.clone());
        let discovered = manager.resolve_metadata().await?;
        manager.set_metadata(discovered.metadata);
        Ok((manager, memory))
    }
}

/// The file is read for each request, so `login` and `logout` reach a guard that is already running.
impl Credentials for Login {
    fn headers<'a>(&'a self, refused: Option<Refused<'a>>) -> BoxFuture<'a, anyhow::Result<HeaderMap>> {
        Box::pin(async move {
            let Some(stored) = Stored::read(&self.path)? else { return Ok(HeaderMap::new()) };
            let token = stored.access_token();
            let headers = bearing(&token)?;
            // A 403 is about the token's scopes, which a refresh does not widen.
            let is_spent = refused.is_some_and(|refused| {
                refused.status == StatusCode::UNAUTHORIZED
                    && refused.headers.get(AUTHORIZATION) == headers.get(AUTHORIZATION)
            });
            if !is_spent && !stored.is_expiring() {
                return Ok(headers);
            }
            // On a task of its own, so that a cancelled call cannot lose the new refresh token.
            let fresh = tokio::spawn(self.clone().refresh(token)).await??;
            fresh.map_or_else(|| Ok(HeaderMap::new()), |token| bearing(&token))
        })
    }
}

fn bearing(token: &str) -> anyhow::Result<HeaderMap> {
    let value = format!("Bearer {token}").try_into().context("the login's token cannot be sent in a header")?;
    Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
}
