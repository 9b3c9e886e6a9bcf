//! Turns sqlparser's tokens into Spark's: its string escapes, raw strings and the suffixes of its numbers.

use firesteel_types::limits::{MAX_CHAIN, MAX_NESTING, too_deep, too_long_a_chain};
use firesteel_types::{Result, SparkError, error};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace};

use crate::errors::origin;
use crate::grammar::Spark;
use crate::keywords::is_word;

/// What is left of a text from a place in it.
fn from_place(text: &str, Location { line, column }: Location) -> Option<&str> {
    let line_start: usize = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    let (offset, _) = text[line_start..].char_indices().nth(column.checked_sub(1)? as usize)?;
    Some(&text[line_start + offset..])
}

/// sqlparser's tokens, with their places in the script. It stops at the `._` of `pairs[0]._1`, and is started again there.
fn raw_tokens(mut text: &str, mut start: Location) -> Result<Vec<TokenWithSpan>> {
    let mut tokens = Vec::new();
    loop {
        let shift = move |Location { line, column }| match line {
            1 => Location::new(start.line, start.column + column - 1),
            _ => Location::new(start.line + line - 1, column),
        };
        let mut part = Vec::new();
        let outcome = Tokenizer::new(&Spark, text).with_unescape(false).tokenize_with_location_into_buf(&mut part);
        let follows_bracket = matches!(part.last().map(|last| &last.token), Some(Token::RParen | Token::RBracket));
        let placed = |TokenWithSpan { token, span }| TokenWithSpan::at(token, shift(span.start), shift(span.end));
        tokens.extend(part.into_iter().map(placed));
        let Err(error) = outcome else { return Ok(tokens) };
        let place = shift(error.location);
        let Some(rest) = from_place(text, error.location).filter(|rest| follows_bracket && rest.starts_with("._"))
        else {
            return Err(error!(Syntax, "syntax error: {}", error.message).at(origin(place)));
        };
        text = &rest[1..];
        start = Location::new(place.line, place.column + 1);
        tokens.push(TokenWithSpan::at(Token::Period, place, start));
    }
}

/// The tokens of a text that starts at `start` in its script. Of the blanks, only hints are kept.
pub fn tokenize(text: &str, start: firesteel_types::Location) -> Result<Vec<TokenWithSpan>> {
    let raw = raw_tokens(text, Location::new(start.line.into(), start.column.into()))?;
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    let mut is_in_options = false;
    let mut markers = 0..;
    for TokenWithSpan { token, mut span } in raw {
        match token {
            Token::LParen => is_in_options = tokens.last().is_some_and(starts_options),
            Token::RParen => is_in_options = false,
            _ => {}
        }
        // Strings that follow one another are one, except for the key and the value in `OPTIONS ('sep' '|')`.
        let is_after_key =
            is_in_options && matches!(tokens[..], [.., TokenWithSpan { token: Token::LParen | Token::Comma, .. }, _]);
        if !is_after_key
            && let Some(TokenWithSpan { token: Token::SingleQuotedString(head), span: whole }) = tokens.last_mut()
            && let Some(tail) = string(&token)
        {
            head.push_str(&tail);
            *whole = whole.union(&span);
            continue;
        }
        let mut joined = None;
        if let Some(last) = tokens.last() {
            joined = join(&last.token, &token, last.span.end == span.start);
            span = if joined.is_some() { last.span.union(&span) } else { span };
            tokens.truncate(tokens.len() - usize::from(joined.is_some()));
        }
        let token = match joined.ok_or(token) {
            Ok(joined) => joined,
            Err(Token::Whitespace(Whitespace::MultiLineComment(hint))) if hint.starts_with('+') => {
                Token::Whitespace(Whitespace::MultiLineComment(hint))
            }
            Err(Token::Whitespace(_)) => continue,
            Err(Token::Placeholder(marker)) if marker == "?" => {
                Token::Placeholder(format!("?{}", markers.next().unwrap_or_default()))
            }
            Err(Token::Number(digits, true)) => Token::Number(digits + "L", false),
            Err(Token::Word(word)) if word.quote_style.is_some() => {
                Token::make_word(&word.value.replace("``", "`"), word.quote_style)
            }
            Err(token) => string(&token).map_or(token, Token::SingleQuotedString),
        };
        tokens.push(TokenWithSpan { token, span });
    }
    read_bars_as_pipes(&mut tokens);
    check_size(&tokens)?;
    remove_collations(&mut tokens)?;
    read_all_as_a_name(&mut tokens);
    put_windows_in_one_form(&mut tokens);
    Ok(tokens)
}

fn starts_options(token: &TokenWithSpan) -> bool {
    matches!(keyword(token), Keyword::OPTIONS | Keyword::TBLPROPERTIES)
}

/// The one token that Spark reads in the place of these two.
fn join(first: &Token, second: &Token, touch: bool) -> Option<Token> {
    match (first, second) {
        (Token::Word(r), Token::SingleQuotedString(raw) | Token::DoubleQuotedString(raw))
            if touch && r.value.eq_ignore_ascii_case("r") =>
        {
            Some(Token::SingleQuotedString(raw.clone()))
        }
        (Token::ExclamationMark, Token::Gt) if touch => Some(Token::LtEq),
        (Token::ExclamationMark, Token::Lt) if touch => Some(Token::GtEq),
        (Token::Number(digits, _), Token::Word(word)) if touch && word.quote_style.is_none() => {
            let whole = format!("{digits}{}", word.value);
            let is_suffix = ["Y", "S", "D", "F", "BD"].iter().any(|suffix| word.value.eq_ignore_ascii_case(suffix));
            Some(if is_suffix { Token::Number(whole, false) } else { Token::make_word(&whole, Some('`')) })
        }
        _ => None,
    }
}

fn string(token: &Token) -> Option<String> {
    match token {
        Token::SingleQuotedString(raw) => Some(unescape(raw, '\'')),
        Token::DoubleQuotedString(raw) => Some(unescape(raw, '"')),
        _ => None,
    }
}

fn unescape(raw: &str, quote: char) -> String {
    let mut units = Vec::<u16>::new();
    let mut rest = raw.chars();
    while let Some(c) = rest.next() {
        let tail = rest.as_str();
        let number = |from: usize, to: usize, radix: u32| {
            let digits = tail.get(from..to).filter(|digits| digits.chars().all(|digit| digit.is_digit(radix)))?;
            u32::from_str_radix(digits, radix).ok().map(|code| (code, to))
        };
        let (code, length) = match (c, tail.chars().next()) {
            ('\\', Some(next)) => match next {
                'u' => number(1, 5, 16),
                'U' => number(1, 9, 16),
                '0' | '1' => number(0, 3, 8),
                _ => None,
            }
            .unwrap_or(match next {
                '0' => (0, 1),
                'b' => (8, 1),
                'n' => (10, 1),
                'r' => (13, 1),
                't' => (9, 1),
                'Z' => (26, 1),
                // These keep their backslash, for LIKE.
                '%' | '_' => ('\\'.into(), 0),
                other => (other.into(), other.len_utf8()),
            }),
            (c, Some(next)) if c == quote && next == quote => (c.into(), 1),
            (c, _) => (c.into(), 0),
        };
        match char::from_u32(code) {
            Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
            None => units.push(u16::try_from(code).unwrap_or(0xFFFD)),
        }
        rest = tail[length..].chars();
    }
    String::from_utf16_lossy(&units)
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    super::grammar::keyword(&token.token)
}

/// The parser builds a chain of operators in a loop, but whatever walks or drops the tree recurses. So the depth of
/// the tree is bounded here, before there is one.
fn check_size(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::{AND, DIV, EXCEPT, FROM, IN, INTERSECT, IS, JOIN, LIKE, MINUS, OR, PIVOT, UNION, UNPIVOT, WHEN};
    #[derive(Clone, Copy, Default)]
    struct Chain {
        operators: usize,
        relations: usize,
        is_in_from: bool,
        /// The operators so far at the latest comparison. One comparison between two other operators adds no depth.
        compared_at: Option<usize>,
    }
    let mut outer = Vec::<Chain>::new();
    let mut chain = Chain::default();
    let mut cases = 0usize;
    let mut nots = 0;
    for token in tokens {
        cases = (cases + usize::from(keyword(token) == Keyword::CASE))
            .saturating_sub(usize::from(keyword(token) == Keyword::END));
        nots = if keyword(token) == Keyword::NOT { nots + 1 } else { 0 };
        match (&token.token, keyword(token)) {
            (Token::LParen, _) => outer.push(std::mem::take(&mut chain)),
            (Token::RParen, _) => chain = outer.pop().unwrap_or_default(),
            (Token::VerticalBarRightAngleBracket, _)
            | (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT | Keyword::LATERAL) => {
                chain = Chain { relations: chain.relations + 1, ..Chain::default() };
            }
            (_, FROM) => chain.is_in_from = true,
            (_, Keyword::VALUES | Keyword::BY | Keyword::SELECT) => chain.is_in_from = false,
            (Token::Comma, _) if chain.is_in_from => chain.relations += 1,
            (Token::Comma, _) | (_, WHEN) => chain.operators = 0,
            (_, AND | OR | IS | IN | DIV | LIKE | Keyword::BETWEEN | Keyword::RLIKE) => chain.operators += 1,
            (Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Period, _) => {}
            (Token::Eq | Token::Neq | Token::Lt | Token::Gt | Token::LtEq | Token::GtEq, _) => {
                chain.operators += usize::from(chain.compared_at == Some(chain.operators));
                chain.compared_at = Some(chain.operators);
            }
            _ => chain.operators += 1,
        }
        if outer.len() + cases + nots > MAX_NESTING {
            return Err(too_deep().at(origin(token.span.start)));
        }
        if outer.iter().chain([&chain]).map(|chain| chain.operators + chain.relations).sum::<usize>() > MAX_CHAIN {
            return Err(too_long_a_chain().at(origin(token.span.start)));
        }
    }
    Ok(())
}

/// `all` can be a column. After `BY` only the analyzer can tell, so the parser is not shown a keyword there.
fn read_all_as_a_name(tokens: &mut [TokenWithSpan]) {
    use Token::{Comma, Div, Eq, Gt, GtEq, LParen, Lt, LtEq, Neq, Period, RParen, StringConcat};
    for at in 1..tokens.len() {
        let before = &tokens[at - 1];
        let may_be_quantifier = before.token == LParen || keyword(before) == Keyword::SELECT;
        let ends_operand = |next: &TokenWithSpan| {
            keyword(next) == Keyword::FROM
                || matches!(next.token, Comma | RParen | Period | Eq | Neq | Lt | LtEq | Gt | GtEq | Div | StringConcat)
        };
        let is_name =
            keyword(before) == Keyword::BY || may_be_quantifier && tokens.get(at + 1).is_some_and(ends_operand);
        if is_name
            && let Token::Word(word) = &mut tokens[at].token
            && word.keyword == Keyword::ALL
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

/// A window may have Hive's words: `DISTRIBUTE BY` or `CLUSTER BY` for `PARTITION BY`, and `SORT BY` for `ORDER BY`.
fn put_windows_in_one_form(tokens: &mut [TokenWithSpan]) {
    let is_clause = |tokens: &[TokenWithSpan], words| matches!(tokens, [word, by, ..] if is_word(&word.token, words) && keyword(by) == Keyword::BY);
    // For each open bracket, whether it holds a window. Nothing else starts with such a clause.
    let mut open = Vec::new();
    for at in 0..tokens.len() {
        match tokens[at].token {
            Token::LParen => open.push(is_clause(&tokens[at + 1..], "PARTITION|DISTRIBUTE|CLUSTER|SORT")),
            Token::RParen => _ = open.pop(),
            _ if open.last() != Some(&true) => {}
            _ if is_clause(&tokens[at..], "DISTRIBUTE|CLUSTER") => tokens[at].token = Token::make_keyword("PARTITION"),
            _ if is_clause(&tokens[at..], "SORT") => tokens[at].token = Token::make_keyword("ORDER"),
            _ => {}
        }
    }
}

/// Spark takes `|` for `|>` before the word of a pipe operator.
fn read_bars_as_pipes(tokens: &mut [TokenWithSpan]) {
    const OPERATORS: &str = "AGGREGATE|AS|DROP|EXTEND|JOIN|LIMIT|ORDER|SELECT|SET|UNION|WHERE";
    for at in 0..tokens.len() {
        if let [bar, word, next, ..] = &mut tokens[at..]
            && bar.token == Token::Pipe
            && is_word(&word.token, OPERATORS)
            && matches!(next.token, Token::Word(_) | Token::Number(..) | Token::Mul)
            && !is_word(&next.token, "AS|FROM")
        {
            bar.token = Token::VerticalBarRightAngleBracket;
        }
    }
}

/// A collation can follow a value or a type. Only the type `STRING COLLATE UTF8_BINARY` is supported, which is how
/// Spark's `SHOW CREATE TABLE` writes a plain string.
fn remove_collations(tokens: &mut Vec<TokenWithSpan>) -> Result<()> {
    let mut at = 1;
    while let Some([before, word, name]) = tokens.get(at - 1..at + 2) {
        let is_column = matches!(before.token, Token::LParen | Token::Comma | Token::Period | Token::Lt)
            || is_word(&before.token, "AS|BY|SELECT");
        let is_named = matches!(name.token, Token::Word(_)) && !is_word(&name.token, "AS|FROM");
        if keyword(word) != Keyword::COLLATE || !is_named || is_column {
            at += 1;
        } else if is_word(&before.token, "STRING") && is_word(&name.token, "UTF8_BINARY") {
            tokens.drain(at..at + 2);
        } else {
            return Err(SparkError::unsupported("a collation, which COLLATE gives,").at(origin(word.span.start)));
        }
    }
    Ok(())
}

/// The place after the brackets that open at `at`, or `at` itself if none do.
pub fn after_brackets(tokens: &[TokenWithSpan], at: usize) -> usize {
    if tokens.get(at).is_none_or(|first| first.token != Token::LParen) {
        return at;
    }
    let mut depth = 0;
    let close = tokens[at..].iter().position(|next| {
        depth += i32::from(next.token == Token::LParen) - i32::from(next.token == Token::RParen);
        depth == 0
    });
    close.map_or(tokens.len(), |close| at + close + 1)
}
