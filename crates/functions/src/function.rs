//! An entry in the list of functions, and the ways to declare one.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF};
use firesteel_types::{EvalMode, Result, Semantics, SparkType, Value};

use crate::adapters::Arguments;
use crate::call::Call;
use crate::kernel::{Kernel, Row};
use crate::prepared::Prepare;
use crate::typed::Typed;

pub type TypedKernel = fn(Arguments<'_>) -> Result<ArrayRef>;
pub type RowKernel = for<'r> fn(&'r Row<'r>) -> Result<Value<'r>>;
pub type ColumnKernel = fn(&Kernel, &[ColumnarValue], usize) -> Result<ColumnarValue>;
/// Gives the parameters of a function's lambda from its other arguments, each with whether it may be NULL.
pub type LambdaParameters = fn(&[Typed]) -> Vec<(SparkType, bool)>;
/// Turns a call into an expression.
pub type Planner = fn(Call<'_>) -> Result<Typed>;
/// Gives a column's name from the function's name and the arguments' names.
pub type Namer = fn(&str, &[String]) -> String;
type Check = fn(&str, &Semantics) -> Result<()>;

/// Where a function may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Anywhere.
    Scalar,
    /// Where rows are grouped, or over a window.
    Aggregate,
    /// Only over a window.
    Window,
    /// Where rows can be added. A generator gives an array, each of whose elements becomes a row.
    Generator,
}

/// When Spark says that a function's result may be NULL.
#[derive(Clone, Copy)]
pub enum Nulls {
    /// This is the default for a scalar function.
    IfAnyArgument,
    IfAllArguments,
    IfFirstArgument,
    Never,
    /// This is the default for an aggregate.
    Always,
    /// As `IfAnyArgument` in ANSI mode, and otherwise always.
    UnlessAnsi,
    /// The function's plan decides. Its own kernel may be NULL if any argument may.
    AsPlanned,
}

impl Nulls {
    /// `None` if the plan decides.
    pub fn apply(self, args: &[Typed], mode: EvalMode) -> Option<bool> {
        let mut nullable = args.iter().map(|arg| arg.nullable);
        Some(match self {
            Self::AsPlanned => return None,
            _ if mode == EvalMode::Try => true,
            Self::IfAnyArgument => nullable.any(|nullable| nullable),
            Self::IfAllArguments => nullable.all(|nullable| nullable),
            Self::IfFirstArgument => nullable.next().unwrap_or(false),
            Self::Never => false,
            Self::Always => true,
            Self::UnlessAnsi => mode == EvalMode::Legacy || nullable.any(|nullable| nullable),
        })
    }
}

/// What `WITHIN GROUP (ORDER BY ...)` means to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithinGroup {
    /// The function does not take the clause.
    Refused,
    /// The key is the function's first argument.
    Argument,
    /// The keys order the rows.
    Order,
}

#[derive(Clone, Copy)]
pub enum Body {
    /// The function has only a plan.
    None,
    Typed(TypedKernel),
    Rows(RowKernel),
    RowsWithNulls(RowKernel),
    Columns(ColumnKernel),
    ColumnsWithNulls(ColumnKernel),
    Borrowed(fn() -> Arc<ScalarUDF>),
}

#[derive(Clone, Copy)]
pub struct Function {
    pub signature: &'static str,
    pub kind: Kind,
    pub body: Body,
    pub plan: Planner,
    pub nulls: Nulls,
    pub lambda: Option<LambdaParameters>,
    /// The position of an argument that is prepared, and how to check it early if it is a constant.
    pub prepared: Option<(usize, Check)>,
    /// What a column's name shows for the last arguments, where they are left out.
    pub defaults: &'static [&'static str],
    /// The names by which arguments can be given. One that is skipped takes its text from `defaults`.
    pub parameters: &'static [&'static str],
    pub namer: Namer,
    pub within_group: WithinGroup,
    /// For a window function that takes no frame, the one that a column's name shows.
    pub own_frame: Option<Namer>,
    pub is_volatile: bool,
    pub is_positional: bool,
    pub needs_task: bool,
    pub may_fail: bool,
    pub keeps_bytes: bool,
    /// For an entry that scripts cannot call, what a message calls it.
    pub part_of: Option<&'static str>,
    pub names_its_column: bool,
    pub shares_arguments: bool,
}

/// `name(a, b)`, which is how Spark names the columns of most calls.
pub fn call_text(name: &str, args: &[String]) -> String {
    format!("{name}({})", args.join(", "))
}

/// `NAME(a, b)`.
pub fn in_capitals(name: &str, args: &[String]) -> String {
    call_text(&name.to_uppercase(), args)
}

/// `(a name b)`.
pub fn infix(name: &str, args: &[String]) -> String {
    format!("({})", args.join(&format!(" {name} ")))
}

const fn function(signature: &'static str, body: Body) -> Function {
    Function {
        signature,
        kind: Kind::Scalar,
        body,
        plan: |call| call.build(),
        nulls: Nulls::IfAnyArgument,
        lambda: None,
        prepared: None,
        defaults: &[],
        parameters: &[],
        namer: call_text,
        within_group: WithinGroup::Refused,
        own_frame: None,
        is_volatile: false,
        is_positional: false,
        needs_task: false,
        may_fail: true,
        keeps_bytes: false,
        part_of: None,
        names_its_column: false,
        shares_arguments: false,
    }
}

/// A function of plain Rust values, which runs a column at a time. A NULL argument gives NULL. Prefer this form.
pub const fn typed(signature: &'static str, kernel: TypedKernel) -> Function {
    function(signature, Body::Typed(kernel))
}

/// A function of [`Value`]s of any type, which runs a row at a time. A NULL argument gives NULL.
pub const fn rows(signature: &'static str, kernel: RowKernel) -> Function {
    function(signature, Body::Rows(kernel))
}

/// As [`rows`], for a function that sees NULLs.
pub const fn rows_with_nulls(signature: &'static str, kernel: RowKernel) -> Function {
    function(signature, Body::RowsWithNulls(kernel))
}

/// A function of Arrow's arrays. An argument whose type is `void` gives NULL.
pub const fn columns(signature: &'static str, kernel: ColumnKernel) -> Function {
    function(signature, Body::Columns(kernel))
}

/// As [`columns`], but any argument may be `void`, whatever type it was planned with.
pub const fn columns_with_nulls(signature: &'static str, kernel: ColumnKernel) -> Function {
    function(signature, Body::ColumnsWithNulls(kernel))
}

/// A function for which DataFusion has a kernel that agrees with Spark.
pub const fn borrowed(signature: &'static str, kernel: fn() -> Arc<ScalarUDF>) -> Function {
    function(signature, Body::Borrowed(kernel))
}

/// A function that is made of others.
pub const fn planned(signature: &'static str, plan: Planner) -> Function {
    function(signature, Body::None).plan(plan)
}

impl Function {
    /// Replaces the default plan, which only calls the kernel.
    pub const fn plan(self, plan: Planner) -> Self {
        Self { plan, ..self }
    }

    pub const fn kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    pub const fn nulls(self, nulls: Nulls) -> Self {
        Self { nulls, ..self }
    }

    /// Says that the kernel [prepares](Arguments::prepared) an argument. A bad constant then fails before any row is read.
    pub const fn prepares<T: Prepare>(self, at: usize) -> Self {
        Self { prepared: Some((at, |text, semantics| T::prepare(text, semantics).map(drop))), ..self }
    }

    /// Gives what Spark's name for a column shows in the place of the last arguments, where they are left out.
    pub const fn defaults(self, defaults: &'static [&'static str]) -> Self {
        Self { defaults, ..self }
    }

    /// Gives the names by which arguments can be given, as in `mask(card, digitChar => '#')`.
    pub const fn parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    /// Replaces [`call_text`] as the name of a column.
    pub const fn named(self, namer: Namer) -> Self {
        Self { namer, ..self }
    }

    pub const fn within_group(self, within_group: WithinGroup) -> Self {
        Self { within_group, ..self }
    }

    pub const fn own_frame(self, frame: Namer) -> Self {
        Self { own_frame: Some(frame), ..self }
    }

    /// Says that the same arguments can give different results.
    pub const fn volatile(self) -> Self {
        Self { is_volatile: true, ..self }
    }

    /// Says that the result depends on the row's [position](crate::position), and on nothing else but the arguments.
    pub const fn positional(self) -> Self {
        Self { is_positional: true, ..self.volatile() }
    }

    /// Says that only a task can compute the function, and must do so for each row even if the arguments are constants.
    pub const fn needs_task(self) -> Self {
        Self { needs_task: true, ..self }
    }

    /// Says that no row can make the function fail, so that it needs no guard after `AND` or `OR`.
    pub const fn infallible(self) -> Self {
        Self { may_fail: false, ..self }
    }

    /// Says that Spark's function works on a string's bytes as they are. A binary argument that is not UTF-8 is then
    /// refused, since our cast would replace some of them.
    pub const fn keeps_bytes(self) -> Self {
        Self { keeps_bytes: true, ..self }
    }

    /// Gives what a message calls an entry that scripts cannot call.
    pub const fn part_of(self, name: &'static str) -> Self {
        Self { part_of: Some(name), ..self }
    }

    /// Says that an error about a value also names the column that the value came from.
    pub const fn names_its_column(self) -> Self {
        Self { names_its_column: true, ..self }
    }

    /// Says that the result is made of the arguments' own arrays, and so takes no further memory.
    pub const fn shares_arguments(self) -> Self {
        Self { shares_arguments: true, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.signature.split('(').next().unwrap_or_default().split('|')
    }
}
