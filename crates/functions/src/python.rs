//! Calls of Python UDFs. Each is a kernel whose first argument is the pickled function, and which hands the others to its
//! task's [`Interpreter`]. Outside a task it fails, and so no optimizer can take a call on constants for a constant.

use std::cell::RefCell;
use std::rc::Rc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Expr};
use firesteel_types::time::Zone;
use firesteel_types::{Result, SparkType, Value, error, refuse};

use crate::evaluation::any;
use crate::function::{Function, columns_with_nulls};
use crate::{Context, Kernel, Typed};

const TITLE: &str = "a Python function";

pub(crate) const FUNCTIONS: &[Function] = &[
    columns_with_nulls("_python(binary, any*)", run).needs_task().part_of(TITLE),
    columns_with_nulls("_python_nondeterministic(binary, any*)", run).needs_task().part_of(TITLE).volatile(),
];

/// One function on one batch.
pub struct PythonCall<'a> {
    /// The function.
    pub pickle: &'a [u8],
    /// Its arguments, each with a value for each row.
    pub args: Vec<ArrayRef>,
    /// How many rows there are, and so how many results there must be.
    pub rows: usize,
    /// The storage of the results.
    pub returns: &'a DataType,
    /// The session's time zone.
    pub zone: Zone,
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
    struct Removal;
    impl Drop for Removal {
        fn drop(&mut self) {
            INTERPRETER.set(None);
        }
    }
    INTERPRETER.set(Some(interpreter));
    let _removal = Removal;
    body()
}

/// Whether any part of an expression can be computed only by an operator of a task.
pub fn needs_task(expr: &Expr) -> bool {
    any(
        expr,
        |part| matches!(part, Expr::ScalarFunction(call) if Kernel::of(&call.func).is_some_and(Kernel::needs_task)),
    )
}

impl Context {
    /// A call of a pickled function.
    pub fn python(
        &self,
        pickle: &[u8],
        args: Vec<Typed>,
        returns: &SparkType,
        is_deterministic: bool,
    ) -> Result<Typed> {
        let name = if is_deterministic { "_python" } else { "_python_nondeterministic" };
        let function = Typed::literal(Value::Bytes(pickle.to_vec().into()), SparkType::Binary)?;
        let args: Vec<_> = std::iter::once(function).chain(args).collect();
        Ok(self.kernel(name, args, returns.without_lengths())?.nullable_if(true))
    }
}

fn run(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let interpreter = INTERPRETER.with_borrow(Clone::clone);
    let interpreter = interpreter.ok_or_else(|| error!(Unsupported, "{TITLE} cannot stand here; select it first"))?;
    let pickle = match &args[0] {
        ColumnarValue::Scalar(ScalarValue::Binary(Some(pickle))) => &pickle[..],
        ColumnarValue::Array(pickles) => pickles.as_binary::<i32>().value(0),
        ColumnarValue::Scalar(_) => refuse!(Internal, "{TITLE} has no pickle"),
    };
    kernel.check_repeated(&args[1..], rows)?;
    let args = args[1..].iter().map(|arg| arg.to_array(rows)).collect::<Result<_, _>>()?;
    Ok(interpreter.call(PythonCall { pickle, args, rows, returns: &kernel.storage, zone: kernel.zone() })?.into())
}
