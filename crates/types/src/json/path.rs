//! The paths of `get_json_object`, such as `$.items[0].name`.

use super::Json;

/// A path that is valid.
pub struct Path {
    steps: Vec<Step>,
    has_wildcard: bool,
}

enum Step {
    Member(String),
    Index(usize),
    Each,
}

impl Path {
    /// `None` for a path that is not valid, and so finds nothing.
    pub fn parse(path: &str) -> Option<Self> {
        let mut rest = path.strip_prefix('$')?;
        let mut steps = Vec::new();
        while !rest.trim_ascii().is_empty() {
            // Spark takes these for a wildcard, and finds nothing by it.
            if rest.starts_with(".*") || rest.starts_with("['*']") {
                return None;
            }
            let (step, after) = if let Some(name) = rest.strip_prefix('.') {
                let (name, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                (Step::Member(Some(name.trim_start()).filter(|name| !name.is_empty())?.to_owned()), after)
            } else if let Some(quoted) = rest.strip_prefix("['") {
                quoted.split_once("']").map(|(name, after)| (Step::Member(name.to_owned()), after))?
            } else {
                let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                let number = index.trim_ascii_start().parse().ok().filter(|_| !index.contains('+'));
                (if index == "*" { Step::Each } else { Step::Index(number?) }, after)
            };
            steps.push(step);
            rest = after;
        }
        Some(Self { has_wildcard: steps.iter().any(|step| matches!(step, Step::Each)), steps })
    }

    /// What the path finds in a document. `room` is used for a result that is not a string of the document's.
    #[inline]
    pub fn get<'r>(&self, document: Json<'r>, room: &'r mut String) -> Option<&'r str> {
        if !self.has_wildcard {
            return find(document, &self.steps)?.unquoted(room);
        }
        room.clear();
        write_matches(document, &self.steps, false, room).then_some(room.as_str())
    }
}

/// The value at the end of some steps, none of which is `[*]`.
fn find<'a>(json: Json<'a>, steps: &[Step]) -> Option<Json<'a>> {
    match steps {
        [] => Some(json),
        [Step::Member(name), rest @ ..] => {
            json.members(name).filter(|value| !value.is_null()).find_map(|value| find(value, rest))
        }
        [Step::Index(at), rest @ ..] => find(json.items().nth(*at)?, rest),
        [Step::Each, ..] => None,
    }
}

/// Appends what some steps find, if they find anything. `is_inside` says that a `[*]` has been passed, below which even
/// a lone match is put in an array.
fn write_matches(json: Json<'_>, steps: &[Step], is_inside: bool, out: &mut String) -> bool {
    let start = out.len();
    match steps {
        [] => json.write(out),
        [Step::Member(name), rest @ ..] => {
            return json.members(name).any(|value| !value.is_null() && write_matches(value, rest, is_inside, out));
        }
        [Step::Index(at), rest @ ..] => {
            let is_inside = is_inside || matches!(rest, [Step::Each, ..]);
            return json.items().nth(*at).is_some_and(|item| write_matches(item, rest, is_inside, out));
        }
        _ if !json.is_array() => return false,
        [Step::Each, Step::Each, rest @ ..] => {
            write_array(
                json.items().flat_map(|item| item.items().chain((!item.is_array()).then_some(item))),
                rest,
                out,
            );
        }
        [Step::Each, rest @ ..] => match write_array(json.items(), rest, out) {
            0 => {
                out.truncate(start);
                return false;
            }
            1 if !is_inside => {
                out.remove(start);
                out.pop();
            }
            _ => {}
        },
    }
    true
}

/// Appends an array of what some steps find in each item, and gives its length.
fn write_array<'a>(items: impl Iterator<Item = Json<'a>>, steps: &[Step], out: &mut String) -> usize {
    let mut count = 0;
    out.push('[');
    for item in items {
        if write_matches(item, steps, true, out) {
            out.push(',');
            count += 1;
        }
    }
    if count > 0 {
        out.pop();
    }
    out.push(']');
    count
}
