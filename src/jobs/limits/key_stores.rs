//! Where other programs keep the user's keys and logins. A caller gets a command's output, so it must not reach them.

use std::path::{Path, PathBuf};

use crate::disk::resolved;

/// Below the home folder. Not `.npmrc` or its like: without them a build would quietly use another registry.
const KEY_STORES: &str = ".ssh .gnupg .netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli \
    .aws .azure .config/gcloud .kube .docker/config.json .vault-token .terraform.d/credentials.tfrc.json \
    .cargo/credentials .cargo/credentials.toml .pypirc .gem/credentials .pgpass .my.cnf \
    .password-store .local/share/keyrings Library/Keychains \
    .claude/.credentials.json .claude/backups .claude.json .gemini/oauth_creds.json .config/github-copilot";
/// How the names of Claude Code's dated copies of `.claude.json` begin.
const COPIES: [&str; 2] = [".claude.json.backup", ".claude.json.corrupted"];

/// What exists of them, less the `allowed` paths, which are resolved.
pub(super) fn key_stores(home: &Path, allowed: &[PathBuf]) -> Vec<PathBuf> {
    let names =
        home.read_dir().into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let copies = names.filter(|name| COPIES.iter().any(|start| name.starts_with(start)));
    let stores = KEY_STORES.split_whitespace().map(str::to_owned).chain(copies);
    let existing = stores.map(|store| home.join(store)).filter(|store| store.exists());
    let parts = existing.flat_map(|store| parts_beside(resolved(&store), allowed)).map(|part| resolved(&part));
    let is_allowed = |part: &Path| allowed.iter().any(|path| path.starts_with(part) || part.starts_with(path));
    // Some are linked to `/dev/null`, which commands need.
    parts.filter(|part| !is_allowed(part) && !part.starts_with("/dev")).collect()
}

/// A folder that holds an allowed path is taken apart, so that allowing `known_hosts` leaves the keys beside it hidden.
fn parts_beside(path: PathBuf, allowed: &[PathBuf]) -> Vec<PathBuf> {
    if !allowed.iter().any(|inner| inner.starts_with(&path) && *inner != path) {
        return vec![path];
    }
    let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    // Sockets come and go, and a path that vanishes while the sandbox starts fails the command.
    entries.filter(|entry| entry.is_file() || entry.is_dir()).flat_map(|entry| parts_beside(entry, allowed)).collect()
}
