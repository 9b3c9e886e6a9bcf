//! A script, from its text to an optimized plan. Folding its constants runs the functions too. Nothing is executed,
//! so no input can read or write a file.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::Schema;
use datafusion::logical_expr::{LogicalTableSource, TableSource};
use firesteel_analyzer::{Analyzer, Resolved, Resolver, Source};
use firesteel_plan::{Handle, TableName};
use firesteel_runtime::Settings;
use firesteel_sql::optimizer::{self, Rules};
use firesteel_syntax::{Secrecy, Variables};
use firesteel_types::{Field, Result, Semantics, SparkType};

use crate::{Target, files};

pub const TARGET: Target = Target { name: "sql", seeds, run };

/// A session's.
const STACK_BYTES: usize = 64 << 20;

/// Every name is a table with these columns.
struct AnyTable;

fn table(columns: &[Field]) -> Arc<dyn TableSource> {
    Arc::new(LogicalTableSource::new(Arc::new(Schema::new(columns.iter().map(Field::storage).collect::<Vec<_>>()))))
}

impl Resolver for AnyTable {
    fn resolve(&self, _: &TableName, _: &str, _: Option<&Handle>) -> Result<Resolved> {
        let columns = [("id", SparkType::Int), ("g", SparkType::String), ("v", SparkType::Int)];
        let columns = Vec::from(columns.map(|(name, ty)| Field::new(name, ty, true)));
        Ok(Resolved::Table(Source { table: table(&columns), columns, metadata_columns: Vec::new() }))
    }

    fn range(&self, _: i64, _: i64, _: i64, _: Option<u32>) -> Result<Arc<dyn TableSource>> {
        Ok(table(&[Field::new("id", SparkType::BigInt, false)]))
    }
}

/// The cases that Spark's answers are recorded for. An expression's columns become constants, so that it is folded.
fn seeds() -> Vec<Vec<u8>> {
    let texts =
        |folder| files(&format!("crates/sql/tests/spark/{folder}"), ".sql").into_iter().flat_map(String::from_utf8);
    let mut seeds = Vec::new();
    for text in texts("expressions") {
        let mut from = String::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("--")) {
            match line
                .strip_prefix("FROM VALUES (")
                .and_then(|rows| Some((rows.split("), (").next()?, rows.rsplit_once(" AS ")?.1)))
            {
                Some((first_row, alias)) => from = format!("FROM (SELECT {first_row}) AS {alias}"),
                None => seeds.push(format!("SELECT {line} {from}")),
            }
        }
    }
    seeds.extend(texts("scripts").flat_map(|text| text.split(";\n").map(str::to_owned).collect::<Vec<_>>()));
    seeds.into_iter().map(String::into_bytes).collect()
}

fn run(input: &[u8]) -> bool {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings::new([].into(), false).unwrap());
    let script = String::from_utf8_lossy(input);
    let plan = |source: &firesteel_syntax::Source<'_>| -> Result<()> {
        let variables = Variables { value: &|_| None, reads_environment: false, secrecy: &|_, _| Secrecy::Public };
        let command = source.substitute(&variables)?.parse().into_result()?;
        let Some(query) = command.query() else { return Ok(()) };
        optimizer::optimize(Analyzer::new(&AnyTable, "default", Semantics::default()).analyze(query)?.plan, Rules::All)
            .map(drop)
    };
    let plan_all = || firesteel_syntax::split(&script).iter().filter(|source| plan(source).is_err()).count() == 0;
    firesteel_sql::check(&script, &SETTINGS).problems.is_empty()
        && std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, plan_all).unwrap().join().unwrap()
        })
}
