//! Cutting, paging and searching, measured with the real tokenizer.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn cut_value(result: &Value, budget: usize, shelf: &mut Shelf) -> Option<Value> {
    cut(&ToolResult::parse(&result.to_string()).unwrap(), budget, shelf)
        .map(|json| serde_json::from_str(&json).unwrap())
}

fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

/// The arguments that a note tells the model to use.
fn arguments(note: &str) -> Option<Value> {
    let field = |name| note.split_once(name)?.1.split([' ', '.']).next();
    Some(json!({"id": field("id=")?, "offset": field("offset=")?.parse::<usize>().ok()?}))
}

#[test]
fn structured_content_keeps_its_shape_and_says_that_it_was_cut() {
    let rows: Vec<_> = (0..2000).map(|id| json!({"id": id, "title": "Fix the login page"})).collect();
    let image = json!({"type": "image", "data": "AAAA", "mimeType": "image/png"});
    let whole = json!({"rows": rows, "total": 2000});
    let result = json!({"content": [{"type": "text", "text": "2000 rows"}, image], "structuredContent": whole});
    let mut shelf = Shelf::default();
    let cut = cut_value(&result, 500, &mut shelf).unwrap();

    let (structured, note) = (&cut["structuredContent"], cut["content"][1]["text"].as_str().unwrap());
    assert!((350..=500).contains(&count_tokens(&structured.to_string())));
    assert_eq!([&structured["total"], &structured[NOTE_KEY], &cut["content"][2]], [&json!(2000), &json!(note), &image]);
    assert!(rows.starts_with(structured["rows"].as_array().unwrap()));
    assert!(whole.to_string().starts_with(&shelf.read(&arguments(note).unwrap()).unwrap()[0]));
}

#[test]
fn a_search_lists_every_matching_line_over_its_pages() {
    let text: String =
        (0..3000).map(|n| format!("line {n}: {}\n", if n % 100 == 7 { "Héron" } else { "gull" })).collect();
    let mut shelf = Shelf::default();
    let cut = cut_value(&text_result(&text), 200, &mut shelf).unwrap();
    assert!(cut["content"][0]["text"].as_str().unwrap().ends_with('\n'));
    let id = arguments(cut["content"][1]["text"].as_str().unwrap()).unwrap()["id"].take();

    let (mut found, mut offset) = (String::new(), Some(0));
    while let Some(start) = offset {
        let [lines, note] = shelf.read(&json!({"id": id, "offset": start, "search": "HÉRON"})).unwrap();
        found += &lines;
        offset = note.split_once("offset=").map(|(_, rest)| rest.trim_end_matches(".]").parse::<usize>().unwrap());
    }
    assert_eq!((found.lines().count(), found.matches("Héron").count()), (30, 30));
    assert!(shelf.read(&json!({"id": "gone"})).unwrap_err().contains("call the original tool again"));
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![any::<i64>().prop_map(Value::from), "[a-z é\n\"]{0,400}".prop_map(Value::from)];
    leaf.prop_recursive(4, 60, 8, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
            prop::collection::btree_map("[a-z]{1,12}", inner, 0..8).prop_map(|members| json!(members)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..testkit::seeded() })]

    #[test]
    fn the_pages_are_within_budget_and_join_to_the_whole(text in "[a-z0-9 \n你😀]{0,1500}", budget in 100..400usize) {
        let mut shelf = Shelf::default();
        let Some(cut) = cut_value(&text_result(&text), budget, &mut shelf) else {
            prop_assert!(count_tokens(&text) <= budget);
            return Ok(());
        };
        let mut blocks = Some([0, 1].map(|block| cut["content"][block]["text"].as_str().unwrap().to_owned()));
        let mut joined = String::new();
        while let Some([page, note]) = blocks {
            prop_assert!(count_tokens(&page) + count_tokens(&note) <= budget);
            joined += &page;
            blocks = arguments(&note).map(|arguments| shelf.read(&arguments).unwrap());
        }
        prop_assert_eq!(joined, text);
    }

    #[test]
    fn any_structured_content_ends_up_within_budget(value in any_json(), budget in 100..400usize) {
        let result = json!({"content": [], "structuredContent": value});
        let sent = cut_value(&result, budget, &mut Shelf::default()).unwrap_or(result);
        prop_assert!(count_tokens(&sent["structuredContent"].to_string()) <= budget);
    }
}

#[test]
fn a_long_result_is_cut_only_past_its_budget_and_then_fills_it() {
    let text = include_str!("../../../LICENSE").repeat(3);
    let (tokens, result) = (count_tokens(&text), text_result(&text));
    assert_eq!(cut_value(&result, tokens + tokens / 100, &mut Shelf::default()), None);
    let cut = cut_value(&result, tokens - 1, &mut Shelf::default()).unwrap();
    assert!((tokens * 3 / 4..tokens).contains(&count_tokens(cut["content"][0]["text"].as_str().unwrap())));
}

#[test]
fn the_shelf_keeps_32_mebibytes() {
    let mut shelf = Shelf::default();
    let ids = [(); 3].map(|()| shelf.store(" ".repeat(11 << 20), 100));
    assert_eq!(ids.map(|id| shelf.read(&json!({"id": id, "offset": 11 << 20})).is_ok()), [false, true, true]);
}
