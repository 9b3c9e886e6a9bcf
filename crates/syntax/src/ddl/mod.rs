//! Parses the statements around queries. sqlparser does not know Spark's forms of them.

mod alter;
mod changes;
mod create;
mod maintenance;
mod show;

pub use create::{DELIMITERS, is_text_option};

use std::sync::Arc;

use firesteel_plan::{
    CacheCommand, Caching, Command, Definition, Expr, FormatOption, Insert, InsertTarget, Options, Origin, Overwrite,
    PartitionSpec, Properties, Relation, RelationKind, TableName,
};
use firesteel_types::{Result, SparkError, refuse};
use sqlparser::ast::With;
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::errors::{OrSyntaxError, origin};
use crate::grammar::{ahead, keyword};
use crate::keywords::{CLAUSES, OBJECTS, STATEMENTS, peek, take, typo, unsupported};
use crate::lower::{Lowering, table_name};

pub fn statement(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Command> {
    let command = any_statement(parser, lowering)?;
    match command {
        _ if parser.consume_token(&Token::EOF) => Ok(command),
        _ if command.query().is_some() || matches!(command, Command::Merge(_)) => {
            parser.expected("the end of the statement", parser.peek_token()).or_syntax_error()
        }
        _ => Err(typo(parser, 0, CLAUSES).unwrap_or_else(|| unsupported(parser, 2))),
    }
}

fn any_statement(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Command> {
    Ok(if peek(parser, "SELECT|VALUES|WITH|INSERT") || parser.peek_token_ref().token == Token::LParen {
        query_or_insert(parser, lowering)?
    } else if take(parser, "MERGE") {
        Command::Merge(Box::new(changes::merge(parser, lowering)?))
    } else if take(parser, "UPDATE") {
        Command::Merge(Box::new(changes::update(parser, lowering)?))
    } else if take(parser, "DELETE") {
        Command::Merge(Box::new(changes::delete(parser, lowering)?))
    } else if take(parser, "OPTIMIZE") {
        maintenance::optimize(parser, lowering)?
    } else if take(parser, "RESTORE") {
        maintenance::restore(parser, lowering)?
    } else if take(parser, "VACUUM") {
        maintenance::vacuum(parser)?
    } else if take(parser, "MSCK REPAIR TABLE") || take(parser, "REPAIR TABLE") {
        let name = name(parser)?;
        take(parser, "ADD PARTITIONS");
        Command::RecoverPartitions(name)
    } else if take(parser, "CREATE DATABASE|SCHEMA|NAMESPACE") {
        create::create_database(parser)?
    } else if peek(parser, "CREATE") {
        Command::Create(Box::new(create::create(parser, lowering)?))
    } else if peek(parser, "DROP TABLE|VIEW") {
        let is_view = !take(parser, "DROP TABLE") && take(parser, "DROP VIEW");
        let if_exists = take(parser, "IF EXISTS");
        let name = name(parser)?;
        take(parser, "PURGE");
        Command::Drop { name, is_view, if_exists }
    } else if take(parser, "DROP DATABASE|SCHEMA|NAMESPACE") {
        let if_exists = take(parser, "IF EXISTS");
        let name = database(parser)?;
        Command::DropDatabase { name, if_exists, cascades: !take(parser, "RESTRICT") && take(parser, "CASCADE") }
    } else if take(parser, "ALTER TABLE|VIEW") {
        alter::alter(parser, lowering)?
    } else if take(parser, "COMMENT ON TABLE") {
        alter::comment_on_table(parser)?
    } else if take(parser, "TRUNCATE TABLE") {
        Command::Truncate(name(parser)?, partition_spec(parser, lowering)?)
    } else if take(parser, "USE DATABASE|SCHEMA") || take(parser, "USE") {
        Command::Use(database(parser)?)
    } else if take(parser, "SET TIME ZONE") {
        let key = "spark.sql.session.timeZone".to_owned();
        if take(parser, "LOCAL") { Command::Reset(Some(key)) } else { Command::Set(key, Some(string(parser)?)) }
    } else if take(parser, "EXPLAIN") {
        take(parser, "EXTENDED|FORMATTED|COST");
        let refusal = unsupported(parser, 1);
        if peek(parser, "MERGE|UPDATE|DELETE") {
            return Err(SparkError::unsupported(format_args!("EXPLAIN {}", parser.peek_token())).at(refusal.place));
        }
        match query_or_insert(parser, lowering)? {
            Command::Query(query) | Command::Insert(Insert { query, .. }) => Command::Explain(query),
            _ => return Err(refusal),
        }
    } else if take(parser, "DESCRIBE|DESC") {
        show::describe(parser, lowering)?
    } else if let Some(show) = show::show(parser, lowering)? {
        Command::Show(show)
    } else if take(parser, "CACHE TABLE") {
        cache(parser, lowering, Caching::Eager)?
    } else if take(parser, "CACHE LAZY TABLE") {
        cache(parser, lowering, Caching::Lazy)?
    } else {
        Command::Cache(cache_command(parser)?)
    })
}

fn place(parser: &Parser) -> Origin {
    origin(parser.peek_token_ref().span.start)
}

/// Takes words that must come next.
fn expect(parser: &mut Parser, words: &str) -> Result<()> {
    if take(parser, words) { Ok(()) } else { parser.expected(words, parser.peek_token()).or_syntax_error() }
}

fn expression(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Expr> {
    Ok(lowering.expr(&parser.parse_expr().or_syntax_error()?))
}

fn identifier(parser: &mut Parser) -> Result<String> {
    Ok(parser.parse_identifier().or_syntax_error()?.value)
}

fn string(parser: &mut Parser) -> Result<String> {
    parser.parse_literal_string().or_syntax_error()
}

fn name(parser: &mut Parser) -> Result<TableName> {
    table_name(&parser.parse_object_name(false).or_syntax_error()?)
}

/// A database's name, with or without its catalog.
fn database(parser: &mut Parser) -> Result<String> {
    let place = place(parser);
    match name(parser)? {
        TableName { catalog: None, database: None, table } => Ok(table),
        TableName { catalog: None, database: Some(catalog), table }
            if catalog.eq_ignore_ascii_case(TableName::SESSION_CATALOG) =>
        {
            Ok(table)
        }
        name => Err(SparkError::unsupported(format_args!("the catalog in {name}")).at(place)),
    }
}

fn query(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Arc<Relation>> {
    Ok(Arc::new(lowering.query(&*parser.parse_query().or_syntax_error()?)))
}

fn bracketed<T>(parser: &mut Parser, mut item: impl FnMut(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    parser.expect_token(&Token::LParen).or_syntax_error()?;
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    parser.expect_token(&Token::RParen).or_syntax_error()?;
    Ok(items)
}

fn cache(parser: &mut Parser, lowering: &mut Lowering<'_>, caching: Caching) -> Result<Command> {
    let name = name(parser)?;
    if take(parser, "OPTIONS") {
        pairs(parser)?;
    }
    if !take(parser, "AS") && !peek(parser, "SELECT|WITH") {
        return Ok(Command::Cache(CacheCommand::Cache(name, caching)));
    }
    let query = Some(query(parser, lowering)?);
    let view = Definition { is_view: true, is_temporary: true, caching: Some(caching), query, ..Definition::new(name) };
    Ok(Command::Create(Box::new(view)))
}

fn cache_command(parser: &mut Parser) -> Result<CacheCommand> {
    Ok(if take(parser, "CLEAR CACHE") {
        CacheCommand::Clear
    } else if take(parser, "UNCACHE TABLE") {
        let if_exists = take(parser, "IF EXISTS");
        CacheCommand::Uncache { name: name(parser)?, if_exists }
    } else if take(parser, "REFRESH TABLE") {
        CacheCommand::Refresh(name(parser)?)
    } else if matches!(parser.peek_nth_token(1).token, Token::SingleQuotedString(_)) && take(parser, "REFRESH") {
        CacheCommand::RefreshPath(string(parser)?)
    } else if take(parser, "ANALYZE TABLE") {
        let name = name(parser)?;
        if take(parser, "COMPUTE STATISTICS") {
            while parser.next_token().token != Token::EOF {}
        }
        CacheCommand::Analyze(name)
    } else {
        let names_object = peek(parser, "DROP|ALTER|SHOW");
        let typo = typo(parser, 0, STATEMENTS).or_else(|| typo(parser, 1, OBJECTS).filter(|_| names_object));
        return Err(typo.unwrap_or_else(|| unsupported(parser, 2)));
    })
}

/// The name of an option or a property.
fn key(parser: &mut Parser) -> Result<String> {
    let mut key = identifier(parser)?;
    while parser.consume_token(&Token::Period) {
        key = format!("{key}.{}", identifier(parser)?);
    }
    Ok(key)
}

fn properties(parser: &mut Parser) -> Result<Properties> {
    Ok(pairs(parser)?.into_iter().map(|pair| (pair.key, pair.value)).collect())
}

/// Empty if no `PARTITION` clause comes next.
fn partition_spec(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<PartitionSpec> {
    let assignment = |parser: &mut Parser| {
        let column = identifier(parser)?;
        let value = parser.consume_token(&Token::Eq).then(|| parser.parse_expr().or_syntax_error()).transpose()?;
        Ok((column, value.map(|value| lowering.expr(&value))))
    };
    Ok(take(parser, "PARTITION").then(|| bracketed(parser, assignment)).transpose()?.unwrap_or_default())
}

fn pairs(parser: &mut Parser) -> Result<Vec<FormatOption>> {
    bracketed(parser, |parser| {
        let origin = place(parser);
        let key = key(parser)?;
        let _ = parser.consume_token(&Token::Eq);
        let next = parser.next_token();
        let value = match next.token {
            Token::SingleQuotedString(value) | Token::Number(value, _) => value,
            Token::Word(word) if word.value.to_lowercase().parse::<bool>().is_ok() => word.value,
            _ => parser.expected("a quoted value", next).or_syntax_error()?,
        };
        Ok(FormatOption { key, value, origin })
    })
}

/// Takes the path out of the options, unless it has been given apart from them.
fn path(options: &mut Options, given: Option<String>) -> Result<Option<String>> {
    let paths = options.pairs.extract_if(.., |option| option.key.eq_ignore_ascii_case("path"));
    match (given, paths.map(|option| option.value).next()) {
        (Some(_), Some(_)) => refuse!("the folder is given twice; leave out the path option"),
        (given, option) => Ok(given.or(option)),
    }
}

fn query_or_insert(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<Command> {
    // `WITH` may stand before `INSERT` or `MERGE`, which sqlparser would then read in its own way.
    let is_write =
        |(depth, token): (i32, &Token)| depth == 0 && matches!(keyword(token), Keyword::INSERT | Keyword::INTO);
    if !peek(parser, "WITH|INSERT") || !ahead(parser).any(is_write) {
        return Ok(Command::Query(query(parser, lowering)?));
    }
    let with_token = parser.peek_token().into();
    let ctes = take(parser, "WITH").then(|| parser.parse_comma_separated(Parser::parse_cte).or_syntax_error());
    let ctes = ctes.transpose()?;
    if let Some(cte_tables) = ctes.clone().filter(|_| take(parser, "MERGE")) {
        let ctes = lowering.ctes(&With { with_token, recursive: false, cte_tables });
        let mut merge = changes::merge(parser, lowering)?;
        merge.source =
            merge.source.map(|source| Arc::new(RelationKind::With(ctes, Box::new(Relation::clone(&source))).into()));
        return Ok(Command::Merge(Box::new(merge)));
    }
    let overwrites = take(parser, "INSERT OVERWRITE");
    if !overwrites && !take(parser, "INSERT INTO") {
        return Err(typo(parser, 1, "INTO OVERWRITE WITH").unwrap_or_else(|| unsupported(parser, 2)));
    }
    let target = if overwrites && take(parser, "DIRECTORY") { directory(parser)? } else { table(parser, lowering)? };
    let overwrite = match overwrites {
        true => Overwrite::AsConfigured,
        false if take(parser, "REPLACE WHERE") => Overwrite::Where(Box::new(expression(parser, lowering)?)),
        false => Overwrite::Nothing,
    };
    let mut query = *parser.parse_query().or_syntax_error()?;
    if let Some(mut cte_tables) = ctes {
        cte_tables.extend(query.with.take().into_iter().flat_map(|with| with.cte_tables));
        query.with = Some(With { with_token, recursive: false, cte_tables });
    }
    Ok(Command::Insert(Insert { target, overwrite, query: Arc::new(lowering.query(&query)), options: Vec::new() }))
}

fn directory(parser: &mut Parser) -> Result<InsertTarget> {
    let given = (!peek(parser, "USING")).then(|| string(parser)).transpose()?;
    if !take(parser, "USING") && !take(parser, "STORED AS") {
        refuse!("INSERT OVERWRITE DIRECTORY needs USING and a format");
    }
    let format = identifier(parser)?.to_lowercase();
    let pairs = take(parser, "OPTIONS").then(|| pairs(parser)).transpose()?.unwrap_or_default();
    let mut options = Options { format, pairs };
    let Some(folder) = path(&mut options, given)? else { refuse!("INSERT OVERWRITE DIRECTORY needs a path") };
    Ok(InsertTarget::Directory(folder, options))
}

fn table(parser: &mut Parser, lowering: &mut Lowering<'_>) -> Result<InsertTarget> {
    if peek(parser, "LOCAL DIRECTORY") {
        return Err(unsupported(parser, 2));
    }
    take(parser, "TABLE");
    let name = name(parser)?;
    let partition = partition_spec(parser, lowering)?;
    if peek(parser, "IF NOT EXISTS") {
        return Err(unsupported(parser, 2));
    }
    let [open, _, after] = parser.peek_tokens();
    let is_list = open == Token::LParen && matches!(after, Token::Comma | Token::RParen);
    let columns = is_list.then(|| bracketed(parser, identifier)).transpose()?.unwrap_or_default();
    Ok(InsertTarget::Table { name, partition, columns, by_name: take(parser, "BY NAME") })
}
