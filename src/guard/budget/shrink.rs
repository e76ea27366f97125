//! Shortens text at a boundary, and JSON along its structure.

use crate::rpc::json::{self, Object};

/// Deeper values are kept whole or left out. Each level reads its text again, so this also bounds the work.
const MAX_DEPTH: usize = 8;
/// What a member of a crowded object gets, so that those that are shown say something.
const MIN_MEMBER_BYTES: usize = 80;

/// At most `max_bytes` of the start, ending on a line, else a word, unless that would give up over a quarter.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let head = &text[..text.floor_char_boundary(max_bytes)];
    let after = |boundary: &str| Some(head.rfind(boundary)? + boundary.len()).filter(|end| end * 4 >= head.len() * 3);
    &head[..["\n", "},", ". ", " "].into_iter().find_map(after).unwrap_or(head.len())]
}

/// Valid JSON of about `max_bytes`: the first items of each array, the start of each string, and small members whole.
pub fn shrink(json: &str, max_bytes: usize) -> String {
    shrink_below(json, max_bytes, 0).unwrap_or_else(|| "{}".to_owned())
}

fn shrink_below(raw: &str, max_bytes: usize, depth: usize) -> Option<String> {
    match raw.bytes().next()? {
        _ if raw.len() <= max_bytes => Some(raw.to_owned()),
        b'"' => Some(json::encode(&format!("{}…", prefix(&json::decode(raw), max_bytes)))),
        _ if depth == MAX_DEPTH => None,
        b'[' => {
            let (items, mut used) = (json::items(raw)?, 0);
            let fits = |item: &&&str| {
                used += item.len() + 1;
                used <= max_bytes
            };
            Some(match items.iter().take_while(fits).count() {
                0 => json::array(items.first().and_then(|first| shrink_below(first, max_bytes, depth + 1)).as_slice()),
                whole => json::array(&items[..whole]),
            })
        }
        b'{' => {
            let Object(members) = Object::parse(raw)?;
            let share = fair_share(members.iter().map(|(name, value)| cost(name, value)).collect(), max_bytes);
            let (mut kept, mut used) = (Vec::new(), 0);
            for (name, value) in &members {
                used += cost(name, value).min(share);
                if used > max_bytes {
                    break;
                }
                let room = share.checked_sub(cost(name, ""));
                kept.extend(room.and_then(|room| shrink_below(value, room, depth + 1)).map(|value| (name, value)));
            }
            Some(Object(kept.iter().map(|(name, value)| ((*name).clone(), value.as_str())).collect()).to_string())
        }
        _ => None,
    }
}

fn cost(name: &str, value: &str) -> usize {
    name.len() + value.len() + r#""":,"#.len()
}

/// The most that each may take, so that the small ones stay whole and the large ones split the rest evenly.
fn fair_share(mut sizes: Vec<usize>, total: usize) -> usize {
    sizes.sort_unstable();
    let mut left = total;
    for (index, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - index);
        if *size > share {
            return share.max(MIN_MEMBER_BYTES.min(total));
        }
        left -= size;
    }
    total
}
