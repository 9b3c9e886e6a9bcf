//! Resolves a [plan](firesteel_plan)'s names and types, and builds DataFusion's logical plan.
//!
//! Every column in that plan has an id that no other has, such as `price#12`, and no qualifier. So Spark's rules for
//! names live here alone, and every cast is explicit before DataFusion sees the plan.
//!
//! This crate is internal to Firesteel, and any release may change it. Depend on `firesteel` instead.

mod calls;
mod check;
mod comparisons;
mod correlation;
mod distinct;
mod edits;
mod equivalence;
mod expr;
mod file_names;
mod grouping;
mod grouping_sets;
mod insert;
mod joins;
mod key_range;
mod lateral;
mod layout;
mod literals;
mod marks;
mod merge;
mod naming;
mod negation;
pub mod partials;
mod pipes;
mod pivot;
mod python;
mod reach;
mod recursion;
mod relation;
mod rows;
mod sample;
mod scope;
mod select;
mod sets;
mod shallow;
mod sql_functions;
mod stars;
mod steps;
mod subquery;
mod tables;
mod time_windows;
mod windows;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use datafusion::logical_expr::{Expr, LogicalPlan, TableSource};
use firesteel_functions::constants::Constants;
use firesteel_functions::{Context, Typed};
use firesteel_plan::{Handle, Mark, Observe, PythonFunction, Registered, Relation, RelationKind, TableName};
use firesteel_types::{EvalMode, Field, Result, Semantics, SparkType, refuse};

pub use check::{check, default_value};
pub use insert::{Fill, RowRules};
pub use layout::{Arrangement, Layout};
pub use merge::RowAction;
pub use python::{PythonStep, StreamedCall, Streaming};
pub use recursion::{Computed, RecursionLimits};
use rows::{Attribute, Rows, Visibility};

/// Knows the tables and views.
pub trait Resolver {
    /// What a name stands for. Unless the name says otherwise, it is looked for in `database`. Inside a view that has
    /// [bindings](View::bindings), those come first.
    fn resolve(&self, name: &TableName, database: &str, bindings: Option<&Handle>) -> Result<Resolved>;
    /// A table as it was at a moment.
    fn resolve_at(&self, name: &TableName, _database: &str, _moment: Moment) -> Result<Source> {
        refuse!(TableNotFound, "there is no table {name}")
    }
    /// Whether a table that this resolver gave is Parquet files, so that one column is cheap to read and always the same.
    fn is_parquet(&self, _table: &Arc<dyn TableSource>) -> bool {
        false
    }
    /// The functions and variables that the session has.
    fn functions(&self) -> Registered {
        Registered::default()
    }
    /// What a handle stands for.
    fn open(&self, _handle: &Handle) -> Result<Resolved> {
        refuse!(Internal, "the plan holds something that this resolver did not make")
    }
    /// The rows of a marked relation, if it is cached.
    fn cached(&self, _mark: &Mark) -> Result<Option<Source>> {
        Ok(None)
    }
    /// Hears that the query passes a point that is observed.
    fn observe(&self, _observation: &Observe) -> Result<()> {
        Ok(())
    }
    /// Runs one level of the recursive query `name`. `None` if the statement is only looked at.
    fn compute(&self, _name: &str, _level: Analyzed) -> Result<Option<Computed>> {
        Ok(None)
    }
    /// How far a recursive query may go.
    fn recursion_limits(&self) -> RecursionLimits {
        RecursionLimits { levels: None, rows: None }
    }
    /// The table of the numbers from `start` up to `end`, in one column.
    fn range(&self, start: i64, end: i64, step: i64, partitions: Option<u32>) -> Result<Arc<dyn TableSource>>;
}

/// A point in a table's history.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// A version.
    Version(u64),
    /// A time, in microseconds since 1970.
    Instant(i64),
}

/// What a name stands for.
pub enum Resolved {
    /// Rows.
    Table(Source),
    /// A query, which is analysed again at each use.
    View(View),
    /// A query that names no table.
    Query(Relation),
}

/// Rows that can be scanned.
pub struct Source {
    /// What DataFusion scans. Its schema has the storage of `columns`, and then of `metadata_columns`.
    pub table: Arc<dyn TableSource>,
    /// The columns that `*` gives.
    pub columns: Vec<Field>,
    /// The columns that a query gets only by naming them, such as `_metadata`.
    pub metadata_columns: Vec<Field>,
}

/// A stored query.
#[derive(Clone, Debug)]
pub struct View {
    /// The query.
    pub query: Arc<Relation>,
    /// The query as it was written, if it was SQL.
    pub text: Option<String>,
    /// The columns that the query had when the view was made, if the view is to keep those.
    pub columns: Vec<ViewColumn>,
    /// The properties and the comment.
    pub properties: firesteel_plan::Properties,
    /// Names for its columns, or none.
    pub column_names: Vec<String>,
    /// The current database when the view was made.
    pub database: String,
    /// The temporary views that it read when it was made, in lower case. A later one does not hide a table from it.
    pub temporary_views: Arc<HashSet<String>>,
    /// The session's settings when it was made. It keeps their zone and their mode.
    pub semantics: Semantics,
    /// What its names stood for when it was made, if it is to keep that. Only the resolver can read it.
    pub bindings: Option<Handle>,
    /// The functions that were registered when it was made, if it is to keep those.
    pub functions: Option<Registered>,
}

/// A column that a view keeps, whatever becomes of its tables.
#[derive(Clone, Debug)]
pub struct ViewColumn {
    /// The query's name for it.
    pub name: String,
    /// The type that it is cast to, unless it follows the query's.
    pub ty: Option<SparkType>,
}

/// A query's plan.
pub struct Analyzed {
    /// The plan, not yet optimized.
    pub plan: LogicalPlan,
    /// The plan's columns, under the names that people see. One that is a table's column keeps its length and comment.
    pub fields: Vec<Field>,
    /// The ids of the columns that come from relations with a broadcast hint.
    pub broadcast: HashSet<String>,
}

/// Analyses one statement.
pub struct Analyzer<'a> {
    resolver: &'a dyn Resolver,
    context: Context,
    /// The session's current database, inside a view too.
    current_database: String,
    sight: Sight,
    /// The views that are being written out, outermost first.
    open_views: Vec<Arc<Relation>>,
    /// The SQL functions that are being written out, outermost first.
    open_functions: Vec<String>,
    function_calls: usize,
    /// How many rows a `LIMIT` wants of the table that is read next.
    wanted_rows: Option<usize>,
    /// How many relations are around the one at hand.
    depth: usize,
    columns_made: usize,
    constants: Constants,
    broadcast: HashSet<String>,
    /// The table's column that each id stands for, where that has more to say than a type.
    definitions: HashMap<String, Rc<Field>>,
    /// The `_metadata` of each scan of files, as the scan gives it.
    metadata_columns: Vec<Typed>,
    /// The calls of `window` and `session_window` so far, each with the column that it has been computed as.
    time_windows: Vec<(firesteel_plan::Call, rows::Attribute)>,
    /// The ids of the columns that hold a `session_window` of a select without groups.
    unmerged_sessions: Vec<String>,
    negations: negation::Negations,
    name_facts: naming::NameFacts,
    marks: marks::Marks,
    substitutions: Vec<reach::Substitution>,
    /// The iterator functions that have been called so far.
    python_iterators: Vec<Arc<PythonFunction>>,
    /// Whether the relation at hand is not going to run, so that no cache need be filled for it.
    is_only_looking: bool,
    /// Whether a mark whose columns are known stands for no more than those.
    is_shallow: bool,
}

/// What the names in a query can reach. A view starts afresh.
#[derive(Default)]
struct Sight {
    database: String,
    /// Inside a view, the temporary views that it can see.
    temporary_views: Option<Arc<HashSet<String>>>,
    bindings: Option<Handle>,
    /// Whether this is a DataFrame's plan, whose random values are the same in each action.
    keeps_seeds: bool,
    /// The functions that a DataFrame was made with. Elsewhere the session's present ones count.
    functions: Option<Registered>,
    ctes: Option<Rc<tables::CteInSight>>,
    /// The columns that a subquery may take from the query around it.
    outer: Vec<Attribute>,
    arguments: sql_functions::Arguments,
}

impl<'a> Analyzer<'a> {
    /// An analyzer for a statement that starts now.
    pub fn new(resolver: &'a dyn Resolver, database: &str, semantics: Semantics) -> Self {
        Self {
            resolver,
            context: Context { semantics, now: chrono::Utc::now().timestamp_micros(), origin: None },
            current_database: database.to_owned(),
            sight: Sight { database: database.to_owned(), ..Sight::default() },
            open_views: Vec::new(),
            open_functions: Vec::new(),
            function_calls: 0,
            wanted_rows: None,
            depth: 0,
            columns_made: 0,
            constants: Constants::default(),
            broadcast: HashSet::new(),
            definitions: HashMap::new(),
            metadata_columns: Vec::new(),
            time_windows: Vec::new(),
            unmerged_sessions: Vec::new(),
            negations: negation::Negations::default(),
            name_facts: naming::NameFacts::default(),
            marks: marks::Marks::default(),
            substitutions: Vec::new(),
            python_iterators: Vec::new(),
            is_only_looking: false,
            is_shallow: false,
        }
    }

    /// The plan of a query.
    pub fn analyze(mut self, query: &Relation) -> Result<Analyzed> {
        let rows = self.query(query)?;
        Ok(self.analyzed(rows))
    }

    /// The plan of a query whose columns go to variables of these types. They are cast in ANSI mode, as in Spark.
    pub fn analyze_assigned(mut self, query: &Relation, types: &[SparkType]) -> Result<Analyzed> {
        let rows = self.query(query)?;
        if rows.columns.len() != types.len() {
            refuse!(
                AssignmentArityMismatch,
                "{} variables cannot be set from {} columns",
                types.len(),
                rows.columns.len()
            );
        }
        let context = self.context.in_mode(EvalMode::Ansi);
        let cast =
            |(column, ty): (&Attribute, &SparkType)| Ok(("value", context.cast(column.typed(), &ty.as_nullable())?));
        let values = rows.columns.iter().zip(types).map(cast).collect::<Result<Vec<_>>>()?;
        let rows = self.select_new(rows, values)?;
        Ok(self.analyzed(rows))
    }

    /// The plan of a table or a view.
    pub fn analyze_table(self, name: &TableName) -> Result<Analyzed> {
        self.analyze(&RelationKind::Read(name.clone()).into())
    }

    fn analyzed(&self, rows: Rows) -> Analyzed {
        let field = |column: &Attribute| match self.definitions.get(&column.id) {
            Some(defined) => Field { name: column.name.clone(), nullable: column.nullable, ..Field::clone(defined) },
            None => Field::new(&column.name, column.ty.clone(), column.nullable),
        };
        Analyzed {
            fields: rows.columns.iter().map(field).collect(),
            plan: rows.plan,
            broadcast: self.broadcast.clone(),
        }
    }

    /// A new column, which may be NULL.
    fn attribute(&mut self, name: &str, ty: SparkType) -> Attribute {
        self.columns_made += 1;
        Attribute {
            qualifier: Vec::new(),
            name: name.to_owned(),
            id: format!("{name}#{}", self.columns_made),
            ty,
            nullable: true,
            visibility: Visibility::Shown,
        }
    }

    /// A new column that only the plan knows, and whose type is therefore not needed.
    fn scratch_column(&mut self, purpose: &str) -> Attribute {
        Attribute { visibility: Visibility::Qualified, ..self.attribute(purpose, SparkType::Void) }
    }

    /// A new column for a value. If that is just a table's column, the new one keeps its definition.
    fn attribute_for(&mut self, name: &str, value: &Typed) -> Attribute {
        let column = Attribute { nullable: value.nullable, ..self.attribute(name, value.ty.clone()) };
        if let Some(definition) = self.definition_of(&value.expr) {
            self.definitions.insert(column.id.clone(), Rc::clone(definition));
        }
        if matches!(&value.expr, Expr::Column(earlier) if self.unmerged_sessions.contains(&earlier.name)) {
            self.unmerged_sessions.push(column.id.clone());
        }
        if let Expr::Column(earlier) = &value.expr
            && value.name.as_deref() == Some(name)
        {
            self.marks.note_same(&column.id, &earlier.name);
        }
        column
    }

    fn definition_of(&self, expr: &Expr) -> Option<&Rc<Field>> {
        let (Expr::Column(column) | Expr::OuterReferenceColumn(_, column)) = expr else { return None };
        self.definitions.get(&column.name)
    }
}
