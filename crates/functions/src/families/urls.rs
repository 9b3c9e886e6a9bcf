//! Functions on URLs. Their parts are as Java's `URI` finds them, with nothing decoded or normalised.

use firesteel_types::{Result, Value, error};
use percent_encoding::percent_decode_str;

use crate::function::{Function, Nulls, rows, typed};
use crate::kernel::Row;

pub const FUNCTIONS: &[Function] = &[
    typed("parse_url|try_parse_url(string, string, string?)", |args| match args.count() {
        2 => args.map2(|url, name| part(url, name, None)),
        _ => args.map3(|url, name, key| part(url, name, Some(key))),
    })
    .nulls(Nulls::Always),
    rows("url_encode(string)", encode).nulls(Nulls::Always),
    typed("url_decode|try_url_decode(string)", |args| args.map(decode)).nulls(Nulls::Always),
];

/// As Java's `URLDecoder` does it.
fn decode(url: &str) -> Result<String> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !url.split('%').skip(1).all(is_escape) {
        return Err(error!(CannotDecodeUrl, "cannot decode a URL in which two hex digits do not follow each %")
            .with("url", url));
    }
    Ok(percent_decode_str(&url.replace('+', " ")).decode_utf8_lossy().into_owned())
}

/// As Java's `URLEncoder` does it.
fn encode<'r>(a: &'r Row<'r>) -> Result<Value<'r>> {
    let hex_digit = |digit: u8| char::from(b"0123456789ABCDEF"[usize::from(digit)]);
    let mut encoded = String::new();
    for &byte in a[0].bytes() {
        match byte {
            b' ' => encoded.push('+'),
            _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => encoded.push(byte.into()),
            _ => encoded.extend(['%', hex_digit(byte / 16), hex_digit(byte % 16)]),
        }
        a.kernel.check_size(encoded.len())?;
    }
    Ok(encoded.into())
}

fn cut(text: &str, mark: u8) -> (&str, Option<&str>) {
    memchr::memchr(mark, text.as_bytes()).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

fn is_host(host: &str) -> bool {
    let is_label = |label: &[u8]| {
        !matches!(label, [] | [b'-', ..] | [.., b'-'])
            && label.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = host.strip_suffix('.').unwrap_or(host).as_bytes();
    let last_dot = name.iter().rposition(|&byte| byte == b'.');
    let ends_in_digits = last_dot.is_some_and(|dot| name.get(dot + 1).is_some_and(u8::is_ascii_digit));
    host.starts_with('[')
        || name.split(|&byte| byte == b'.').all(is_label) && !ends_in_digits
        || host.parse::<std::net::Ipv4Addr>().is_ok()
}

fn has_forbidden_character(url: &str) -> bool {
    let is_forbidden =
        |byte: u8| matches!(byte, 0..=b' ' | b'"' | b'<' | b'>' | b'\\' | b'^' | b'`' | b'{'..=b'}' | 0x7F);
    // A loop that never stops early is vectorized.
    url.bytes().fold(false, |has_one, byte| has_one | is_forbidden(byte))
        || !url.is_ascii() && url.contains(|c: char| c.is_whitespace() || c.is_control())
}

fn part<'a>(whole: &'a str, name: &str, key: Option<&str>) -> Result<Option<&'a str>> {
    let (rest, fragment) = cut(whole, b'#');
    let (scheme, rest) = match rest.bytes().position(|byte| matches!(byte, b':' | b'/' | b'?')) {
        Some(end) if rest.as_bytes()[end] == b':' => (Some(&rest[..end]), &rest[end + 1..]),
        _ => (None, rest),
    };
    let is_opaque = scheme.is_some() && !rest.starts_with('/');
    let (location, query) = if is_opaque { ("", None) } else { cut(rest, b'?') };
    let (authority, path) =
        location.strip_prefix("//").map_or(("", location), |rest| rest.split_at(cut(rest, b'/').0.len()));

    let has_bad_escape = memchr::memchr_iter(b'%', whole.as_bytes())
        .any(|at| !whole.as_bytes().get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)));
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    if has_forbidden_character(whole)
        || has_bad_escape
        || memchr::memchr2(b'[', b']', path.as_bytes()).is_some()
        || fragment.is_some_and(|fragment| fragment.contains('#'))
        || scheme.is_some_and(|scheme| !is_scheme(scheme) || rest.is_empty() || rest == "//")
    {
        let error = error!(InvalidUrl, "'{whole}' is not a valid URL; try_parse_url gives NULL instead");
        return Err(error.with("url", whole).ansi_only());
    }

    let user_and_host = || {
        let (user, server) = match cut(authority, b'@') {
            (user, Some(server)) => (Some(user), server),
            (server, None) => (None, server),
        };
        let host = server.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(server);
        is_host(host).then_some((user, host))
    };
    Ok(match (name, key) {
        ("QUERY", Some(key)) => {
            query.and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('=')))
        }
        (_, Some(_)) => None,
        ("QUERY", _) => query,
        ("PROTOCOL", _) => scheme,
        ("REF", _) => fragment,
        ("AUTHORITY", _) => Some(authority).filter(|authority| !authority.is_empty()),
        ("HOST", _) => user_and_host().map(|(_, host)| host),
        ("USERINFO", _) => user_and_host().and_then(|(user, _)| user),
        ("PATH", _) if !is_opaque => Some(path),
        ("FILE", _) if !is_opaque => Some(&rest[location.len() - path.len()..]),
        _ => None,
    })
}
