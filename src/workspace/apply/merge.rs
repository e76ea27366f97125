//! The three-way rule for one path, which needs no file's content.

/// A content is known by its id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Version<'a> {
    File { id: &'a str, executable: bool },
    Link(&'a str),
}

#[derive(Debug, PartialEq)]
pub(super) enum Outcome<'a> {
    Keep,
    Delete,
    Write { content: Content<'a>, executable: bool },
}

#[derive(Debug, PartialEq)]
pub(super) enum Content<'a> {
    Jobs,
    Users,
    /// If they can be merged by line.
    Both {
        ancestor: &'a str,
    },
}

/// Decides the content and the executable bit separately. `None` is a conflict.
pub(super) fn merge<'a>(old: Option<Version<'a>>, user: Option<Version>, new: Option<Version>) -> Option<Outcome<'a>> {
    // Whatever its mode: where git is set to ignore modes, the old one is not known.
    let is_untouched = match (old, user) {
        (Some(Version::File { id: old, .. }), Some(Version::File { id: user, .. })) => user == old,
        _ => user == old,
    };
    match (old, user, new) {
        (
            Some(Version::File { id: old, executable: old_bit }),
            Some(Version::File { id: user, executable: user_bit }),
            Some(Version::File { id: new, executable: new_bit }),
        ) => {
            let executable = if user_bit == old_bit { new_bit } else { user_bit };
            let content = match (user == new || new == old, user == old) {
                (true, _) if executable == user_bit => return Some(Outcome::Keep),
                (true, _) => Content::Users,
                (false, true) => Content::Jobs,
                (false, false) => Content::Both { ancestor: old },
            };
            Some(Outcome::Write { content, executable })
        }
        // Also where it is gone already, since a run that was cut short may have left its folder.
        (_, _, None) => (is_untouched || user.is_none()).then_some(Outcome::Delete),
        _ if user == new => Some(Outcome::Keep),
        _ => is_untouched.then_some(Outcome::Write {
            content: Content::Jobs,
            executable: matches!(new, Some(Version::File { executable: true, .. })),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_keeps_what_only_it_changed() {
        let [a, b, c] = ["a", "b", "c"].map(|id| Some(Version::File { id, executable: false }));
        let (runnable_a, link) = (Some(Version::File { id: "a", executable: true }), Some(Version::Link("x")));
        let write = |content, executable| Some(Outcome::Write { content, executable });
        for (old, user, new, outcome) in [
            (a, a, b, write(Content::Jobs, false)),
            (a, b, b, Some(Outcome::Keep)),
            (a, b, c, write(Content::Both { ancestor: "a" }, false)),
            (a, b, runnable_a, write(Content::Users, true)),
            (a, runnable_a, b, write(Content::Jobs, true)),
            (a, a, None, Some(Outcome::Delete)),
            (a, runnable_a, None, Some(Outcome::Delete)),
            (a, b, None, None),
            (a, None, b, None),
            (None, b, c, None),
            (None, None, runnable_a, write(Content::Jobs, true)),
            (a, a, link, write(Content::Jobs, false)),
            (a, runnable_a, link, write(Content::Jobs, false)),
            (a, link, b, None),
        ] {
            assert_eq!(merge(old, user, new), outcome, "{old:?} {user:?} {new:?}");
        }
    }
}
