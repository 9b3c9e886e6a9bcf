//! `SHOW` and `DESCRIBE`.

use firesteel_plan::{Aspect, Command, NameFilter, Show};
use firesteel_types::{Result, SparkError};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{bracketed, database, key, maintenance, name, partition_spec, query, string};
use crate::keywords::{peek, take, unsupported};
use crate::lower::Lowering;

/// `None` if the statement is not a form of `SHOW` that we have.
pub fn show(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Option<Show>> {
    Ok(Some(if take(parser, "SHOW TABLES") {
        Show::Tables(name_filter(parser)?)
    } else if take(parser, "SHOW VIEWS") {
        Show::Views(name_filter(parser)?)
    } else if take(parser, "SHOW DATABASES|SCHEMAS|NAMESPACES") {
        Show::Databases(pattern(parser)?)
    } else if take(parser, "SHOW COLUMNS IN|FROM") {
        let mut name = name(parser)?;
        name.database = take(parser, "IN|FROM").then(|| database(parser)).transpose()?.or(name.database);
        Show::Table(name, Aspect::Columns)
    } else if take(parser, "SHOW PARTITIONS") {
        Show::Table(name(parser)?, Aspect::Partitions(partition_spec(parser, lowering)?))
    } else if take(parser, "SHOW TBLPROPERTIES") {
        let name = name(parser)?;
        let has_key = parser.peek_token_ref().token == Token::LParen;
        let keys = has_key.then(|| bracketed(parser, key)).transpose()?;
        Show::Table(name, Aspect::Properties(keys.and_then(|keys| keys.into_iter().next())))
    } else if take(parser, "SHOW CREATE TABLE") {
        Show::Table(name(parser)?, Aspect::CreateStatement)
    } else {
        return Ok(None);
    }))
}

fn name_filter(parser: &mut Parser) -> Result<NameFilter> {
    let database = take(parser, "IN|FROM").then(|| database(parser)).transpose()?;
    Ok(NameFilter { database, pattern: pattern(parser)? })
}

fn pattern(parser: &mut Parser) -> Result<Option<String>> {
    if peek(parser, "IN|FROM") {
        return Err(unsupported(parser, 2));
    }
    let has_pattern = take(parser, "LIKE") || parser.peek_token_ref().token != Token::EOF;
    has_pattern.then(|| string(parser)).transpose()
}

/// What follows `DESCRIBE`.
pub fn describe(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Command> {
    if take(parser, "QUERY") || peek(parser, "SELECT|WITH|VALUES") {
        return Ok(Command::DescribeQuery(query(parser, lowering)?));
    }
    if take_before_name(parser, "DATABASE|SCHEMA|NAMESPACE") {
        let is_extended = take_before_name(parser, "EXTENDED");
        return Ok(Command::Show(Show::Database { name: database(parser)?, is_extended }));
    }
    let has_path = matches!(parser.peek_nth_token(1).token, Token::SingleQuotedString(_));
    if take_before_name(parser, "HISTORY") || has_path && take(parser, "HISTORY") {
        return maintenance::history(parser);
    }
    if take_before_name(parser, "DETAIL") || has_path && take(parser, "DETAIL") {
        return maintenance::detail(parser);
    }
    take(parser, "TABLE");
    let word = parser.peek_token();
    if take_before_name(parser, "FUNCTION") {
        return Err(SparkError::unsupported(format_args!("DESCRIBE {word}")));
    }
    let is_extended = take_before_name(parser, "EXTENDED|FORMATTED");
    let aspect = if is_extended { Aspect::ExtendedDescription } else { Aspect::Description };
    Ok(Command::Show(Show::Table(name(parser)?, aspect)))
}

/// Takes a keyword, unless it is itself the name that the statement is about.
fn take_before_name(parser: &mut Parser, word: &str) -> bool {
    matches!(parser.peek_nth_token(1).token, Token::Word(_)) && take(parser, word)
}
