//! The hints in a `/*+ ... */` comment.

use sqlparser::ast::{Expr, OptimizerHint, Value, Visit};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token};

use super::depth::Depth;
use super::{grammar, too_long_a_chain};
use crate::{Problem, Result};

pub enum Hint {
    /// The relations with these names should be sent whole to every task of a join.
    Broadcast(Vec<String>),
    /// The rows should be in this many partitions, dealt by these keys.
    Repartition(Option<usize>, Vec<Expr>),
}

/// The hints that have an effect. Like Spark, we pass over the others, since none can change a query's rows.
pub fn parse(comments: &[OptimizerHint], start: Location) -> Result<Vec<Hint>> {
    let mut hints = Vec::new();
    for comment in comments {
        let parser = &mut grammar::parser(&comment.text, start)?;
        while !parser.consume_token(&Token::EOF) {
            let name = parser.parse_identifier()?.value.to_ascii_uppercase();
            let mut args = Vec::new();
            if parser.consume_token(&Token::LParen) {
                args = parser.parse_comma_separated0(Parser::parse_expr, Token::RParen)?;
                parser.expect_token(&Token::RParen)?;
            }
            if args.visit(&mut Depth::default()).is_break() {
                return Err(too_long_a_chain());
            }
            let _ = parser.consume_token(&Token::Comma);
            match name.as_str() {
                "BROADCAST" | "BROADCASTJOIN" | "MAPJOIN" => {
                    hints.push(Hint::Broadcast(args.iter().map(|arg| arg.to_string().replace('`', "")).collect()));
                }
                "REPARTITION" | "COALESCE" | "REBALANCE" | "REPARTITION_BY_RANGE" => {
                    let count = match args.first() {
                        Some(Expr::Value(value)) if matches!(value.value, Value::Number(..)) => {
                            let count = args.remove(0).to_string().parse().ok().filter(|n| (1..=100_000).contains(n));
                            let range = || Problem::new(format_args!("{name} takes 1 to 100000 partitions")).at(start);
                            Some(count.ok_or_else(range)?)
                        }
                        _ => None,
                    };
                    hints.push(Hint::Repartition(count, args));
                }
                _ => {}
            }
        }
    }
    Ok(hints)
}
