//! Which of the values that a server is given must not come back out of it.

use super::{is_path, secrets_in_words, without_scheme};
use crate::process::INHERITED_BY_SERVERS;
use crate::text::is_secret_name;

/// A variable whose name ends like this holds a setting, which results may well repeat.
const SETTINGS: [&str; 24] = [
    "account", "branch", "bucket", "database", "db", "dir", "domain", "email", "env", "file", "host", "id", "locale",
    "model", "name", "org", "path", "project", "region", "repo", "user", "username", "version", "zone",
];

/// So does one that ends like this, unless its value is long enough to be a key.
const PLACES_AND_WAYS: &str = "channel cluster context domain email host index method mode namespace owner profile \
                               provider repository schema scheme table team user username workspace";
/// Some services take a key in the place of a user's name. No key is shorter than this.
const KEY_BYTES: usize = 20;

#[derive(Debug, Default, PartialEq)]
pub struct GivenSecrets {
    /// Masked everywhere.
    pub certain: Vec<String>,
    /// Masked in the trail and in quoted errors. In a result, masking a plain word or an address would spoil it.
    pub possible: Vec<String>,
}

impl GivenSecrets {
    /// `values` are variables and headers, with their names.
    pub fn find(values: impl IntoIterator<Item = (String, String)>, command: &[String]) -> Self {
        let mut secrets = Self::default();
        secrets.certain.extend(secrets_in_words(command.iter().map(String::as_str)).into_iter().map(str::to_owned));
        for (name, value) in values.into_iter().filter(|(name, _)| !INHERITED_BY_SERVERS.contains(&name.as_str())) {
            let inside = secrets_in_words([value.as_str()]);
            secrets.certain.extend(inside.iter().map(|secret| (*secret).to_owned()));
            let ending = name.rsplit(['_', '-']).next().unwrap_or_default().to_ascii_lowercase();
            if is_path(value.as_ref()) || name.is_empty() || (!inside.is_empty() && value.contains(' ')) {
                continue;
            }
            let may_be_secret = is_secret_name(&name) || !SETTINGS.contains(&ending.as_str());
            if may_be_secret && (is_secret_name(&name) || is_opaque(&value)) && !is_setting(&name, &value) {
                secrets.certain.push(without_scheme(&value).to_owned());
            } else if may_be_secret {
                secrets.possible.push(value);
            }
        }
        secrets
    }
}

fn is_setting(name: &str, value: &str) -> bool {
    let name = name.to_ascii_lowercase().replace('-', "_");
    let (subject, ending) = name.rsplit_once('_').unwrap_or(("", &name));
    let may_be_a_key = value.split(['.', '/', '@']).any(|part| part.len() >= KEY_BYTES);
    match ending {
        "key" => subject.ends_with("project") && !may_be_a_key && value.bytes().all(|byte| byte.is_ascii_uppercase()),
        "limit" => value.bytes().all(|byte| byte.is_ascii_digit()),
        _ => {
            PLACES_AND_WAYS.split(' ').any(|word| word == ending)
                && !may_be_a_key
                && subject.split('_').all(|word| word == "auth" || !is_secret_name(word))
        }
    }
}

/// One word of letters and digits, and no address, path or list.
fn is_opaque(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !value.contains([' ', ':', ',', '\\'])
        && !value.starts_with(['.', '~'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_stays_in_results_and_a_secret_with_a_like_name_does_not() {
        for (name, value, stays) in [
            ("JIRA_PROJECT_KEY", "PLATFORM", true),
            ("GITHUB_REPOSITORY", "acme/app2", true),
            ("K8S_NAMESPACE", "team-1", true),
            ("AUTH_PROVIDER", "google", true),
            ("TOKEN_LIMIT", "100000", true),
            ("PROJECT_KEY", "dummy-1", false),
            ("API_KEY_TEAM", "dummy-2", false),
            ("AUTH_USER", "q8Zr3LmX0vTb7YcK2nWd", false),
            ("AUTH_HOST", "https://a:dummy-3@h", false),
            ("WAREHOUSE", "dummy-4", false),
            ("AWS_SECRET_ACCESS_KEY", "/dummy+5", false),
        ] {
            let found = GivenSecrets::find([(name.to_owned(), value.to_owned())], &[]);
            assert_eq!(found.certain.is_empty(), stays, "{name}");
            assert_ne!(found, GivenSecrets::default(), "the trail masks {name} either way");
        }
    }

    #[test]
    fn credentials_are_told_from_settings() {
        let values = [
            ("PATH", "/bin1"),
            ("AWS_REGION", "us-east-1"),
            ("API_TOKEN", "plainword"),
            ("WAREHOUSE", "dummy-2"),
            ("DATABASE_URL", "postgres://app:dummy-4@db/app"),
            ("authorization", "Bearer dummy-5"),
            ("MODE", "production"),
        ];
        let command = ["server", "--api-key", "dummy-3"].map(str::to_owned);
        let secrets = GivenSecrets::find(values.map(|(name, value)| (name.to_owned(), value.to_owned())), &command);
        assert_eq!(secrets.certain, ["dummy-3", "plainword", "dummy-2", "dummy-4", "dummy-5"]);
        assert_eq!(secrets.possible, ["postgres://app:dummy-4@db/app", "production"]);
    }
}
