//! Calls of Python UDFs. Each is a kernel whose first arguments are the pickled function and its keywords, and which hands the
//! others to its task's [`Interpreter`]. Outside a task it fails, and so no optimizer can take a call on constants for a constant.

mod window;

use std::cell::RefCell;
use std::rc::Rc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{ColumnarValue, Expr};
use firesteel_types::{Result, SparkType, Value, error, refuse};

use crate::constants::literal_value;
use crate::evaluation::any;
use crate::function::{Function, columns_with_nulls};
use crate::{Clauses, Context, Kernel, Over, Overloads, Typed};
pub(crate) use window::FrameFunction;

const TITLE: &str = "a Python function";
/// Follows each keyword in their one argument.
const KEYWORD_END: char = '\0';

pub(crate) const FUNCTIONS: &[Function] = &[
    columns_with_nulls("_python(binary, string, any*)", run).needs_task().part_of(TITLE),
    columns_with_nulls("_python_nondeterministic(binary, string, any*)", run).needs_task().part_of(TITLE).volatile(),
];

/// One function on one batch.
pub struct PythonCall<'a> {
    /// The function.
    pub pickle: &'a [u8],
    /// The names of the last arguments, if they have any.
    pub keywords: &'a [String],
    /// Its arguments, each with a value for each row.
    pub args: Vec<ArrayRef>,
    /// How many rows there are, and so how many results there must be.
    pub rows: usize,
    /// The storage of the results.
    pub returns: &'a DataType,
    /// The session's time zone.
    pub zone: &'a str,
}

/// Runs Python for one task.
pub trait Interpreter {
    /// The function's results.
    fn call(&self, call: PythonCall<'_>) -> Result<ArrayRef>;
}

thread_local! {
    static INTERPRETER: RefCell<Option<Rc<dyn Interpreter>>> = const { RefCell::new(None) };
}

/// Runs `body` with an interpreter for the calls that this thread makes.
pub fn with_interpreter<T>(interpreter: Rc<dyn Interpreter>, body: impl FnOnce() -> T) -> T {
    struct Restore(Option<Rc<dyn Interpreter>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            INTERPRETER.set(self.0.take());
        }
    }
    let _restore = Restore(INTERPRETER.replace(Some(interpreter)));
    body()
}

fn interpreter() -> Result<Rc<dyn Interpreter>> {
    INTERPRETER
        .with_borrow(Clone::clone)
        .ok_or_else(|| error!(Unsupported, "{TITLE} cannot stand here; select it first"))
}

/// Whether any part of an expression can be computed only by an operator of a task.
pub fn needs_task(expr: &Expr) -> bool {
    any(
        expr,
        |part| matches!(part, Expr::ScalarFunction(call) if Kernel::of(&call.func).is_some_and(Kernel::needs_task)),
    )
}

/// A function, as one call uses it.
#[derive(Clone, Copy)]
pub struct PythonUse<'a> {
    /// The function.
    pub pickle: &'a [u8],
    /// The names of the last arguments, if they have any.
    pub keywords: &'a [String],
    /// The type of its values.
    pub returns: &'a SparkType,
    /// Whether the same arguments always give the same value.
    pub is_deterministic: bool,
}

impl Context {
    /// A call of a pickled function.
    pub fn python(&self, function: PythonUse<'_>, args: Vec<Typed>) -> Result<Typed> {
        let name = if function.is_deterministic { "_python" } else { "_python_nondeterministic" };
        let pickle = Typed::literal(Value::Bytes(function.pickle.to_vec().into()), SparkType::Binary)?;
        let keywords: String = function.keywords.iter().map(|keyword| format!("{keyword}{KEYWORD_END}")).collect();
        let args: Vec<_> = [pickle, Typed::text(&keywords)].into_iter().chain(args).collect();
        Ok(self.kernel(name, args, function.returns.without_lengths())?.nullable_if(true))
    }

    /// A call of a pickled aggregate. For each group or frame, that is given a list with a struct of each row's arguments.
    pub fn python_aggregate(&self, function: PythonUse<'_>, args: Vec<Typed>, clauses: Clauses) -> Result<Typed> {
        let row = self.structure(args.into_iter().enumerate().map(|(at, arg)| (format!("_{at}"), arg)))?;
        let Some(Over { partition_by, order_by, frame }) = clauses.window else {
            return self.python(function, vec![self.call(Overloads::named("collect_list")?, vec![row], clauses)?]);
        };
        let returns = function.returns.without_lengths();
        let over_frames = FrameFunction {
            pickle: function.pickle.to_vec(),
            keywords: function.keywords.to_vec(),
            returns: returns.sql(),
            zone: self.semantics.zone.into(),
        };
        let mut call = WindowFunction::new(over_frames.into_udaf()?, vec![row.expr]);
        call.params.partition_by = partition_by;
        call.params.order_by = order_by;
        call.params.window_frame = frame;
        Ok(Typed::new(call.into(), returns).nullable_if(true))
    }
}

fn keywords_in(text: &str) -> Vec<String> {
    text.split_terminator(KEYWORD_END).map(str::to_owned).collect()
}

/// The function, the keywords and the arguments, if an expression is a call of Python.
pub fn pickle_and_arguments(expr: &Expr) -> Option<(&[u8], Vec<String>, &[Expr])> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let [pickle, keywords, args @ ..] = &call.args[..] else { return None };
    match (Kernel::of(&call.func)?.needs_task(), literal_value(pickle)?, literal_value(keywords)?) {
        (true, ScalarValue::Binary(Some(pickle)), ScalarValue::Utf8(Some(keywords))) => {
            Some((pickle, keywords_in(keywords), args))
        }
        _ => None,
    }
}

fn run(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let interpreter = interpreter()?;
    let pickle = match &args[0] {
        ColumnarValue::Scalar(ScalarValue::Binary(Some(pickle))) => &pickle[..],
        ColumnarValue::Array(pickles) => pickles.as_binary::<i32>().value(0),
        ColumnarValue::Scalar(_) => refuse!(Internal, "{TITLE} has no pickle"),
    };
    let keywords = &keywords_in(args[1].to_array(1)?.as_string::<i32>().value(0));
    kernel.check_repeated(&args[2..], rows)?;
    let args = args[2..].iter().map(|arg| arg.to_array(rows)).collect::<Result<_, _>>()?;
    let zone = &String::from(kernel.zone());
    Ok(interpreter.call(PythonCall { pickle, keywords, args, rows, returns: &kernel.storage, zone })?.into())
}
