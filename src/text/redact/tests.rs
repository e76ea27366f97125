use proptest::prelude::*;
use serde_json::json;

use super::*;

const RANDOM: &str = "q8Zr3LmX0vTb7YcK2nWd5HsJ9pFg4AeU";

fn mask(text: &str) -> String {
    Redactor::new(["hunter2-\"x\""]).mask(text).into_owned()
}

#[test]
fn credentials_are_masked_and_their_surroundings_kept() {
    for (before, secret, after) in [
        ("key ", format!("sk-proj-{RANDOM}"), "."),
        ("", format!("ghp_{RANDOM}"), ""),
        ("id=", format!("AKIA{}", "Q8ZR3LMX0VTB7YCK"), " "),
        (r"a\n", format!("xoxb-12-{RANDOM}"), ""),
        ("Authorization: Bearer ", RANDOM.to_owned(), "\n"),
        ("Authorization: Basic ", "dXNlcjpodW50ZXIy".to_owned(), ""),
        ("postgres://app:", "p@ss-wörd".to_owned(), "@db/app"),
        ("GITHUB_TOKEN=", RANDOM.to_owned(), ""),
        ("token: ", "abcdefghijklmnopqrstuvwxyz".to_owned(), ""),
        (r#"{"api_key": ""#, "0123456789abcdef0123456789abcdef".to_owned(), r#""}"#),
        ("\x1b[1;32m", format!("ghp_{RANDOM}"), "\x1b[0m"),
        (r"key\t", format!("sk-{RANDOM}"), ""),
        ("?next=a%3D", format!("ghp_{RANDOM}"), "&b"),
        ("?token=", format!("q8Z%2F{RANDOM}%3D"), "&b"),
        ("PASSWORD\t= ", "q8Z!r3L#mX0@vTb7*Yc".to_owned(), "; ls"),
        ("api_key=", format!("name_of_the_variable_that_holds_the_production_value/ghp_{RANDOM}"), ""),
        ("SYNC_TOKEN=", format!("ghp_{RANDOM}"), ""),
        ("NEXT_TOKEN=", format!("sk-{RANDOM}"), ""),
        ("", format!("eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"), ""),
        ("", "eyJ-AKIA0123456789ABCDEF-".repeat(40_000), ""),
        ("it is ", "hunter2-\"x\"".to_owned(), "!"),
        ("as JSON ", r#"hunter2-\"x\""#.to_owned(), ""),
        ("", format!("-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\nab==\n-----END RSA PRIVATE KEY-----"), "\nnext"),
        ("", format!(r"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n{RANDOM}"), " and it was cut"),
    ] {
        assert_eq!(mask(&format!("{before}{secret}{after}")), format!("{before}{MASK}{after}"));
        let long = " ".repeat(2000);
        assert_eq!(mask(&format!("{long}{before}{secret}{after}")), format!("{long}{before}{MASK}{after}"));
    }
}

#[test]
fn ordinary_text_is_untouched() {
    for text in [
        "let token = self.lexer.next_significant_token();",
        "cancel_token: CancellationTokenSource,",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "id 01a2d6b9-8704-7ab3-bd5c-83701e4a7e56",
        "class=\"sk-fading-circle-container\" task-management-for-teams-2024",
        "Bearer authentication-scheme and Basic configuration",
        "https://user:${PASSWORD}@host and https://host:8080/a@b",
        "if line == \"-----BEGIN PRIVATE KEY-----\" { start() }",
        r#"{"nextPageToken": "q8Zr3LmX0vTb7YcK2nWd"} ?page_token=q8Zr3LmX0vTb7YcK2nWd"#,
        "pub PresentHistoryToken: D3DKMT_PRESENTHISTORYTOKEN, mysql://[user[:password]@]host",
        "http://localhost:3000?to=a@b.example token: 0x6B175474E89094C44Da98b954EedeAC495271d0F",
        "password = os.environ.get_database_password",
        "cursor eyJpZCI6MTIzNDV9.eyJpZCI6MTIzNDV9",
        "Password: ********************",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn a_secret_that_is_broken_off_is_masked() {
    let redactor = Redactor::new(["correct-horse-battery"]);
    assert_eq!(redactor.mask_unfinished("it is correct-hor"), "it is [REDACTED]");
    assert_eq!(redactor.mask_unfinished("it is ghp_q8Zr3"), "it is [REDACTED]");
    assert_eq!(redactor.mask_unfinished("it is corr"), "it is corr");
}

#[test]
fn json_keeps_its_shape() {
    let mut value = json!({"accessToken": RANDOM, "sha": RANDOM, "n": 1, "notes": [format!("use ghp_{RANDOM}")]});
    Redactor::shapes_only().mask_json(&mut value);
    assert_eq!(value, json!({"accessToken": MASK, "sha": RANDOM, "n": 1, "notes": ["use [REDACTED]"]}));
}

#[test]
fn members_whose_keys_are_masked_all_stay() {
    let mut value = json!({format!("ghp_{RANDOM}"): 1, format!("gho_{RANDOM}"): 2, "password": "q8Z!r3L#mX0@vTb7*Yc"});
    Redactor::shapes_only().mask_json(&mut value);
    assert_eq!(value, json!({"[REDACTED]": 1, "[REDACTED] 2": 2, "password": MASK}));
}

#[test]
fn a_page_token_is_no_secret() {
    let masked = ["NextToken", "page_access_token"].map(|name| Redactor::shapes_only().mask_named(name, RANDOM));
    assert_eq!(masked, [RANDOM, MASK]);
}

#[test]
fn secret_names() {
    for name in ["OPENAI_API_KEY", "--api-key", "Authorization", "PGPASSWORD", "GITHUB_PAT", "--secretKey"] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in ["PATH", "SSH_AUTH_SOCK", "TOKEN_FILE", "KEYBOARD", "GIT_AUTHOR_NAME", "MAX_TOKENS"] {
        assert!(!is_secret_name(name), "{name}");
    }
}

proptest! {
    #![proptest_config(testkit::seeded())]

    #[test]
    fn no_known_secret_survives(before in ".{0,20}", secret in "[a-z0-9é]{8,20}", after in ".{0,20}") {
        let text = format!("{before}{secret}{after}{secret}");
        prop_assert!(!Redactor::new([&secret]).mask(&text).contains(&secret));
    }

    #[test]
    fn json_text_stays_json(parts in prop::collection::vec("(://a:|@|token=|Bearer |sk-|[A-Za-z0-9]{24}|\"|\\\\|\n|é)", 0..12)) {
        let masked = mask(&json!({"token": parts.concat()}).to_string());
        prop_assert!(serde_json::from_str::<Value>(&masked).is_ok(), "{masked}");
    }
}
