//! The HTTP client, set up as Codex sets up its own: proxies and certificates from the environment.

use std::sync::LazyLock;

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder};
use url::Url;

use super::HttpError;

const MAX_REDIRECTS: usize = 10;
/// The first of these that is set names a file of further trusted certificates.
const CERTIFICATE_VARIABLES: [&str; 2] = ["CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"];

/// Must run before any `reqwest` client is built.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
pub fn install_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Reading the system's certificates takes a while, so it happens once, and only for `https`.
pub(super) fn client_for(url: &Url) -> Result<&'static Client, HttpError> {
    static PLAIN: LazyLock<anyhow::Result<Client>> = LazyLock::new(|| Ok(builder().tls_certs_only([]).build()?));
    static SECURE: LazyLock<anyhow::Result<Client>> =
        LazyLock::new(|| Ok(builder().tls_certs_merge(extra_certificates()?).build()?));
    let client = if url.scheme() == "https" { &*SECURE } else { &*PLAIN };
    client.as_ref().map_err(|error| HttpError::Unreachable(format!("cannot load certificates: {error:#}")))
}

fn builder() -> ClientBuilder {
    install_tls();
    // Headers may hold credentials, so they never follow a redirect to another origin.
    let within_origin = Policy::custom(|attempt| {
        let earlier = attempt.previous();
        let stays = earlier.iter().all(|url| url.origin() == attempt.url().origin());
        if stays && earlier.len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    Client::builder().redirect(within_origin).user_agent(concat!("codex-mcp-client/", env!("CARGO_PKG_NAME")))
}

fn extra_certificates() -> anyhow::Result<Vec<Certificate>> {
    match CERTIFICATE_VARIABLES.iter().filter_map(std::env::var_os).find(|path| !path.is_empty()) {
        Some(path) => Ok(Certificate::from_pem_bundle(&fs_err::read(path)?)?),
        None => Ok(Vec::new()),
    }
}
