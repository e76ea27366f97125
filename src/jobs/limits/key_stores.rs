//! Where other programs keep the user's keys and logins. A caller gets a command's output, so it must not reach them.

use std::path::{Path, PathBuf};

use crate::disk::resolved;

/// Below the home folder. Not `.npmrc` or its like: without them a build would quietly use another registry.
const KEY_STORES: &str = ".ssh .gnupg .netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli \
    .aws .azure .config/gcloud .kube .docker/config.json .vault-token .terraform.d/credentials.tfrc.json \
    .cargo/credentials .cargo/credentials.toml .pypirc .gem/credentials .pgpass .my.cnf \
    .password-store .local/share/keyrings Library/Keychains \
    .claude/.credentials.json .claude.json .gemini/oauth_creds.json .config/github-copilot";

/// Those that exist, less any that holds an `allowed` path or lies in one.
pub(super) fn key_stores(home: &Path, allowed: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let existing = KEY_STORES.split_whitespace().map(|store| home.join(store)).filter(|store| store.exists());
    let is_allowed = |store: &Path| allowed.iter().any(|path| path.starts_with(store) || store.starts_with(path));
    // Some are linked to `/dev/null`, which commands need.
    existing.map(|store| resolved(&store)).filter(move |store| !is_allowed(store) && !store.starts_with("/dev"))
}
