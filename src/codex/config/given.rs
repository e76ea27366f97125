//! Which of the values that a server is given must not come back out of it.

use super::secrets_in_words;
use crate::process::INHERITED_BY_SERVERS;
use crate::text::is_secret_name;

/// A variable whose name ends like this holds a setting, which results may well repeat.
const SETTINGS: [&str; 24] = [
    "account", "branch", "bucket", "database", "db", "dir", "domain", "email", "env", "file", "host", "id", "locale",
    "model", "name", "org", "path", "project", "region", "repo", "user", "username", "version", "zone",
];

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
            let is_place =
                value.starts_with(['/', '~']) && std::path::Path::new(&value).parent().is_some_and(|up| up.exists());
            let ending = name.rsplit(['_', '-']).next().unwrap_or_default().to_ascii_lowercase();
            if is_place || name.is_empty() || (!inside.is_empty() && value.contains(' ')) {
                continue;
            }
            if is_secret_name(&name) || (is_opaque(&value) && !SETTINGS.contains(&ending.as_str())) {
                secrets.certain.push(value);
            } else if !SETTINGS.contains(&ending.as_str()) {
                secrets.possible.push(value);
            }
        }
        secrets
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
