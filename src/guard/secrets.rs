//! What is masked in results, where a mistake spoils an answer, and what in the trail, where it does no harm.

use crate::codex::config::GivenSecrets;
use crate::policy::HEADER_VARIABLE_PREFIX;
use crate::text::{Redactor, is_secret_name};

/// A name that ends like this says where or how a server works, and its results are full of the value.
const PLACES_AND_WAYS: &str = "channel cluster context domain email host index method mode namespace owner profile \
                               provider repository schema scheme table team user username workspace";
/// Some services take a key in the place of a user's name. No key is shorter than this.
const KEY_BYTES: usize = 20;

/// For results, and for the trail. `values` are the server's variables and headers, with their names.
pub fn redactors(values: impl Iterator<Item = (String, String)>, command: &[String]) -> (Redactor, Redactor) {
    // `wrap` numbers the variables that hold headers, so only the header's own name says anything.
    let values: Vec<_> = values.filter(|(name, _)| !name.starts_with(HEADER_VARIABLE_PREFIX)).collect();
    let all = GivenSecrets::find(values.iter().cloned(), command);
    // A value without a name is only searched for secrets inside it.
    let unnamed =
        |(name, value): (String, String)| (if is_setting(&name, &value) { String::new() } else { name }, value);
    let in_results = GivenSecrets::find(values.into_iter().map(unnamed), command);
    (Redactor::new(&in_results.certain), Redactor::new(all.certain.iter().chain(&all.possible)))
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
        ] {
            let (results, records) = redactors([(name.to_owned(), value.to_owned())].into_iter(), &[]);
            assert_eq!(results.mask(value) == value, stays, "{name}");
            assert_ne!(records.mask(value), value);
        }
    }
}
