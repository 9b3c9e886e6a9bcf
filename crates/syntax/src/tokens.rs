//! Turns sqlparser's tokens into Spark's: its string escapes, raw strings and the suffixes of its numbers.

use firesteel_types::limits::{MAX_CHAIN, MAX_NESTING, too_deep, too_long_a_chain};
use firesteel_types::{Result, error};
use sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, Whitespace, Word};

use crate::errors::origin;
use crate::grammar::Spark;

/// The tokens of a text that starts at `start` in its script. Of the blanks, only hints are kept.
pub fn tokenize(text: &str, start: firesteel_types::Location) -> Result<Vec<TokenWithSpan>> {
    let start = Location::new(start.line.into(), start.column.into());
    let shift = |Location { line, column }| match line {
        1 => Location::new(start.line, start.column + column - 1),
        _ => Location::new(start.line + line - 1, column),
    };
    let raw = Tokenizer::new(&Spark, text).with_unescape(false).tokenize_with_location();
    let raw =
        raw.map_err(|error| error!(Syntax, "syntax error: {}", error.message).at(origin(shift(error.location))))?;
    let mut tokens: Vec<TokenWithSpan> = Vec::new();
    let mut is_in_options = false;
    let mut markers = 0..;
    for TokenWithSpan { token, span } in raw {
        let mut span = Span::new(shift(span.start), shift(span.end));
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
            // To sqlparser this starts a clause that Spark does not have.
            Err(Token::Word(word)) if word.keyword == Keyword::TOP => {
                Token::Word(Word { keyword: Keyword::NoKeyword, ..word })
            }
            Err(token) => string(&token).map_or(token, Token::SingleQuotedString),
        };
        tokens.push(TokenWithSpan { token, span });
    }
    check_size(&tokens)?;
    read_all_as_a_name(&mut tokens);
    put_time_travel_in_one_form(&mut tokens);
    put_layout_before_having(&mut tokens);
    put_alias_before_sample(&mut tokens);
    Ok(bracket_bare_rows(tokens))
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
            (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT | Keyword::LATERAL) => {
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

/// sqlparser has only `VERSION AS OF 1` and `TIMESTAMP AS OF ...` of Spark's forms. It also has forms of other systems,
/// whose first words Spark takes for aliases.
fn put_time_travel_in_one_form(tokens: &mut Vec<TokenWithSpan>) {
    for at in (0..tokens.len()).rev() {
        let next = [1, 2].map(|ahead| tokens.get(at + ahead).map_or(Keyword::NoKeyword, keyword));
        let Token::Word(word) = &mut tokens[at].token else { continue };
        if matches!(word.keyword, Keyword::AT | Keyword::BEFORE | Keyword::CHANGES) && next[0] != Keyword::TIME {
            word.keyword = Keyword::NoKeyword;
        }
        if next != [Keyword::AS, Keyword::OF] || word.quote_style.is_some() {
            continue;
        }
        let is_version = match &*word.value.to_ascii_uppercase() {
            "VERSION" | "SYSTEM_VERSION" => true,
            "TIMESTAMP" | "SYSTEM_TIME" => false,
            _ => continue,
        };
        // Otherwise it is a column, whose alias is `of`.
        let Some(value) =
            tokens.get_mut(at + 3).filter(|value| value.token != Token::Comma && keyword(value) != Keyword::FROM)
        else {
            continue;
        };
        if let (true, Token::SingleQuotedString(number)) = (is_version, &value.token) {
            value.token = Token::Number(number.clone(), false);
        }
        tokens[at].token = Token::make_keyword(if is_version { "VERSION" } else { "TIMESTAMP" });
        if at > 0 && keyword(&tokens[at - 1]) == Keyword::FOR {
            tokens.remove(at - 1);
        }
    }
}

/// Spark has `DISTRIBUTE BY`, `SORT BY` and `CLUSTER BY` after `HAVING` and `WINDOW`. sqlparser wants them before.
fn put_layout_before_having(tokens: &mut [TokenWithSpan]) {
    use Keyword::{BY, CLUSTER, DISTRIBUTE, HAVING, LIMIT, OFFSET, QUALIFY, SELECT, SORT, WINDOW};
    // For each open bracket: where `HAVING` or the like starts, and where the layout does.
    let mut open = vec![(None, None)];
    for at in 0..=tokens.len() {
        let (token, word) =
            tokens.get(at).map_or((Token::RParen, LIMIT), |token| (token.token.clone(), keyword(token)));
        let is_before_by = tokens.get(at + 1).is_some_and(|next| keyword(next) == BY);
        let Some((having, layout)) = open.last_mut() else { return };
        match word {
            SELECT => {
                *having = None;
                *layout = None;
            }
            HAVING | WINDOW | QUALIFY => _ = having.get_or_insert(at),
            CLUSTER | DISTRIBUTE | SORT if is_before_by => _ = layout.get_or_insert(at),
            _ => {}
        }
        if (token == Token::RParen || matches!(word, LIMIT | OFFSET))
            && let (Some(having), Some(layout)) = (having.take(), layout.take())
            && having < layout
        {
            tokens[having..at].rotate_left(layout - having);
        }
        match token {
            Token::LParen => open.push((None, None)),
            Token::RParen => _ = open.pop(),
            _ => {}
        }
    }
}

/// The place after the brackets that open at `at`, or `at` itself if none do.
fn after_brackets(tokens: &[TokenWithSpan], at: usize) -> usize {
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

/// Spark has a subquery's alias after its `TABLESAMPLE`. sqlparser wants it before.
fn put_alias_before_sample(tokens: &mut [TokenWithSpan]) {
    // For each open bracket, whether a relation may start there. A function's brackets follow its name instead.
    let mut open = Vec::new();
    for at in 1..tokens.len() {
        let is = |at: usize, word: Keyword| tokens.get(at).is_some_and(|token| keyword(token) == word);
        if tokens[at].token == Token::LParen {
            let follows_keyword = [Keyword::FROM, Keyword::JOIN, Keyword::LATERAL].iter().any(|&word| is(at - 1, word));
            open.push(follows_keyword || !matches!(tokens[at - 1].token, Token::Word(_)));
        } else if tokens[at].token == Token::RParen && open.pop() == Some(true) && is(at + 1, Keyword::TABLESAMPLE) {
            let mut alias = after_brackets(tokens, at + 2);
            if is(alias, Keyword::REPEATABLE) {
                alias = after_brackets(tokens, alias + 1);
            }
            let name = alias + usize::from(is(alias, Keyword::AS));
            if let Some(Token::Word(word)) = tokens.get(name).map(|name| &name.token)
                && (name > alias || !RESERVED_FOR_TABLE_ALIAS.contains(&word.keyword))
            {
                let end = after_brackets(tokens, name + 1);
                tokens[at + 1..end].rotate_right(end - alias);
            }
        }
    }
}

/// Spark takes `VALUES 1, 2` for `VALUES (1), (2)`. This does so for rows that are one literal.
fn bracket_bare_rows(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let mut result = Vec::new();
    let mut expects_row = false;
    let mut is_after_row = false;
    for token in tokens {
        let is_row = expects_row
            && (matches!(token.token, Token::Number(..) | Token::SingleQuotedString(_))
                || keyword(&token) == Keyword::NULL);
        expects_row = keyword(&token) == Keyword::VALUES || is_after_row && token.token == Token::Comma;
        is_after_row = is_row;
        let bracket = |bracket| is_row.then(|| TokenWithSpan::new(bracket, token.span));
        let [open, close] = [Token::LParen, Token::RParen].map(bracket);
        result.extend(open.into_iter().chain([token]).chain(close));
    }
    result
}
