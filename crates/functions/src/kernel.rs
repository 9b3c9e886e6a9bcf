//! An entry of the list as a DataFusion function. A kernel carries all that the analyzer decided, so it coerces nothing.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, new_null_array};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
    Volatility,
};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::PhysicalExpr;
use firesteel_types::column::{Builder, Reader, bytes_in, bytes_in_scalar};
use firesteel_types::size_limit::{LARGE_BYTES, SMALL_BYTES};
use firesteel_types::time::Zone;
use firesteel_types::{EvalMode, Location, Result, Semantics, SparkError, SparkType, Value, error, size_limit};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::adapters::Arguments;
use crate::constants::MAX_LITERAL_BYTES;
use crate::function::Body;
use crate::lambda::Compiled;
use crate::position::Position;
use crate::prepared::{Prepare, Prepared, PreparedCache};
use crate::registry::Overload;

/// A function's kernel, with all that the analyzer decided about one call of it.
pub struct Kernel {
    pub(crate) overload: &'static Overload,
    /// The types of the arguments, in which everything may be NULL.
    pub(crate) types: Vec<SparkType>,
    pub(crate) returns: SparkType,
    /// The storage of `returns`.
    pub(crate) storage: DataType,
    pub(crate) semantics: Semantics,
    pub(crate) lambdas: Vec<Compiled>,
    pub(crate) site: Site,
    /// Each partition has its own kernels.
    pub(crate) position: Position,
    prepared: PreparedCache,
    signature: Signature,
}

/// What decides a kernel's results.
pub struct Spec {
    pub types: Vec<SparkType>,
    pub returns: SparkType,
    pub semantics: Semantics,
}

/// What an error says of where it arose. Kernels that differ only in this are equal.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub origin: Option<Location>,
    /// The column that the first argument is.
    pub column: Option<String>,
}

/// The arguments in one row.
pub struct Row<'a> {
    values: Vec<Value<'a>>,
    /// For each argument that is the same in every row, what it has been prepared as.
    prepared: Vec<Option<OnceCell<Prepared>>>,
    pub types: &'a [SparkType],
    pub kernel: &'a Kernel,
}

impl<'a> Deref for Row<'a> {
    type Target = [Value<'a>];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl Row<'_> {
    /// An integer that may have been left out.
    #[inline]
    pub fn int_or(&self, at: usize, default: i64) -> i64 {
        self.get(at).map_or(default, Value::int)
    }

    /// A string that may have been left out.
    #[inline]
    pub fn text_or<'r>(&'r self, at: usize, default: &'r str) -> &'r str {
        self.get(at).map_or(default, Value::text)
    }

    /// The zone in which an argument's clock is read. A timestamp with no zone is its own clock.
    #[inline]
    pub fn zone_of(&self, at: usize) -> Zone {
        if self.types[at] == SparkType::Timestamp { self.kernel.zone() } else { Zone::UTC }
    }

    /// A text argument in its prepared form. A constant is prepared once, and any other once for each recent text.
    pub fn prepared<T: Prepare>(&self, at: usize) -> Result<Arc<T>> {
        let slot = self.prepared[at].as_ref();
        if let Some(prepared) = slot.and_then(OnceCell::get).and_then(|prepared| Arc::clone(prepared).downcast().ok()) {
            return Ok(prepared);
        }
        let prepared = self.kernel.prepare::<T>(self[at].text())?;
        if let Some(slot) = slot {
            slot.get_or_init(|| Arc::clone(&prepared) as Prepared);
        }
        Ok(prepared)
    }
}

impl Kernel {
    pub(crate) fn new(overload: &'static Overload, spec: Spec, lambdas: Vec<Compiled>, site: Site) -> Self {
        let is_volatile = overload.function.is_volatile || lambdas.iter().any(|lambda| is_volatile(&lambda.body));
        let volatility = if is_volatile { Volatility::Volatile } else { Volatility::Immutable };
        Self {
            overload,
            types: spec.types,
            storage: spec.returns.storage(),
            returns: spec.returns,
            semantics: spec.semantics,
            lambdas,
            site,
            position: Position::default(),
            prepared: PreparedCache::default(),
            signature: Signature::one_of(vec![TypeSignature::Nullary, TypeSignature::VariadicAny], volatility),
        }
    }

    #[inline]
    pub(crate) fn zone(&self) -> Zone {
        self.semantics.zone
    }

    #[inline]
    pub(crate) fn is_legacy(&self) -> bool {
        self.semantics.mode == EvalMode::Legacy
    }

    /// A text in its prepared form.
    pub(crate) fn prepare<T: Prepare>(&self, text: &str) -> Result<Arc<T>> {
        self.prepared.get(text, &self.semantics)
    }

    /// One row's result, or NULL if its error is one that the call's mode turns into that.
    #[inline]
    pub(crate) fn or_null<T: Default>(&self, result: Result<T>) -> Result<T> {
        match (result, self.semantics.mode) {
            (Err(error), EvalMode::Try) if error.is_data_error() => Ok(T::default()),
            (Err(error), EvalMode::Legacy) if error.is_ansi_only => Ok(T::default()),
            (result, _) => result,
        }
    }

    /// An error with where it arose. A cast's also names its column.
    fn placed(&self, mut error: SparkError) -> SparkError {
        if let Some(column) =
            self.site.column.as_ref().filter(|_| self.overload.function.names_its_column && error.is_data_error())
        {
            error.message = error!("{error} (the value is from the column {column})").to_string();
            error = error.with("columnName", column);
        }
        error.at(self.site.origin)
    }

    /// The kernel that a DataFusion function is, if it is one of ours.
    pub fn of(function: &ScalarUDF) -> Option<&Self> {
        function.inner().downcast_ref()
    }

    pub(crate) fn lambda_bodies(&self) -> impl Iterator<Item = &Arc<dyn PhysicalExpr>> {
        self.lambdas.iter().map(|lambda| &lambda.body)
    }

    pub(crate) fn may_fail(&self) -> bool {
        self.overload.function.may_fail && self.semantics.mode != EvalMode::Try
    }

    /// Whether it can be computed on any rows, in any order and any number of times, with no effect but its values.
    pub fn is_harmless(&self) -> bool {
        let function = self.overload.function;
        !(self.may_fail() || function.is_volatile || function.is_positional || function.needs_task)
            && self.lambdas.is_empty()
    }

    pub(crate) fn needs_task(&self) -> bool {
        self.overload.function.needs_task
    }

    fn identity(&self) -> impl Eq + Hash {
        (self.overload.name, self.overload.number, &self.types, &self.returns, self.semantics, &self.lambdas)
    }

    /// The name by which a script's author knows the function.
    pub fn public_name(&self) -> &'static str {
        let Overload { name, function, .. } = self.overload;
        function.part_of.unwrap_or(if name.starts_with('_') { "an expression" } else { name })
    }

    /// Fails if the call may not build this many bytes.
    #[inline]
    pub(crate) fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes <= size_limit::current() { Ok(()) } else { size_limit::check(self.public_name(), bytes) }
    }

    /// Fails if the call may not hold this many [`Value`]s.
    pub(crate) fn check_values(&self, count: usize) -> Result<()> {
        self.check_size(count.saturating_mul(size_of::<Value<'_>>()))
    }

    /// Fails if the constants among `values` are too large to be repeated for each row.
    pub(crate) fn check_repeated(&self, values: &[ColumnarValue], rows: usize) -> Result<()> {
        let bytes = |value: &ColumnarValue| match value {
            ColumnarValue::Scalar(constant) => bytes_in_scalar(constant),
            ColumnarValue::Array(_) => 0,
        };
        self.check_size(values.iter().map(bytes).filter(|&bytes| bytes > SMALL_BYTES).sum::<usize>() * rows)
    }

    /// Calls `visit` with each row's number and arguments.
    pub(crate) fn visit_rows(
        &self,
        args: &[ColumnarValue],
        rows: usize,
        mut visit: impl FnMut(usize, &Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let array = |arg: &ColumnarValue| constant_text(arg).is_none().then(|| arg.to_array(1)).transpose();
        let arrays = args.iter().map(array).collect::<Result<Vec<_>, _>>()?;
        let mut values: Vec<_> = args.iter().map(|arg| constant_text(arg).map_or(Value::Null, Value::from)).collect();
        let mut varying = Vec::new();
        let mut constant_bytes = 0;
        for (at, array) in arrays.iter().enumerate() {
            let Some(array) = array else { continue };
            let reader = Reader::new(array)?;
            if matches!(args[at], ColumnarValue::Array(_)) {
                varying.push((at, reader));
                continue;
            }
            constant_bytes += reader.bytes_as_values(0..1);
            self.check_size(constant_bytes)?;
            values[at] = reader.get(0);
        }
        let bytes_as_values = |rows: Range<usize>| {
            constant_bytes + varying.iter().map(|(_, reader)| reader.bytes_as_values(rows.clone())).sum::<usize>()
        };
        let may_have_large_row = bytes_as_values(0..rows) > size_limit::current();
        let prepared = args.iter().map(|arg| matches!(arg, ColumnarValue::Scalar(_)).then(OnceCell::new)).collect();
        let mut row = Row { values, prepared, types: &self.types, kernel: self };
        for number in 0..rows {
            if may_have_large_row {
                self.check_size(bytes_as_values(number..number + 1))?;
            }
            for (at, reader) in &varying {
                row.values[*at] = reader.get(number);
            }
            visit(number, &row)?;
        }
        Ok(())
    }

    /// Runs a kernel of plain Rust values.
    pub(crate) fn typed(
        &self,
        args: &[ColumnarValue],
        rows: usize,
        kernel: impl FnOnce(Arguments<'_>) -> Result<ArrayRef>,
    ) -> Result<ColumnarValue> {
        let arrays = args.iter().map(|arg| arg.to_array(1)).collect::<Result<Vec<_>, _>>()?;
        Ok(kernel(Arguments { kernel: self, arrays: &arrays, rows })?.into())
    }

    /// Runs `kernel` on each row. Unless it `sees_nulls`, a row with a NULL argument gives NULL.
    pub(crate) fn each_row(
        &self,
        args: &[ColumnarValue],
        rows: usize,
        sees_nulls: bool,
        kernel: impl for<'r> Fn(&'r Row<'r>) -> Result<Value<'r>>,
    ) -> Result<ColumnarValue> {
        let mut results = Results::new(self, &self.storage);
        results.builder.reserve(rows);
        self.visit_rows(args, rows, |_, row| {
            if !sees_nulls && row.iter().any(Value::is_null) {
                return results.push(&Value::Null);
            }
            // The value is read where it is. To move one that has just been written stalls the processor.
            match kernel(row) {
                Ok(ref value) => results.push(value),
                Err(error) => results.push(&self.or_null(Err(error))?),
            }
        })?;
        Ok(results.finish()?.into())
    }

    fn run(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = args.number_rows;
        // To learn whether a predicate rejects NULLs, DataFusion's optimizer runs it on a `void` column.
        let has_void = args.args.iter().any(|arg| arg.data_type().is_null());
        match self.overload.function.body {
            Body::Typed(_) | Body::Columns(_) | Body::Borrowed(_) if has_void => {
                Ok(new_null_array(&self.storage, rows).into())
            }
            Body::None => Err(error!(Internal, "{} has no kernel", self.name())),
            Body::Typed(kernel) => self.typed(&args.args, rows, kernel),
            Body::Rows(kernel) => self.each_row(&args.args, rows, false, kernel),
            Body::RowsWithNulls(kernel) => self.each_row(&args.args, rows, true, kernel),
            Body::Columns(kernel) | Body::ColumnsWithNulls(kernel) => kernel(self, &args.args, rows),
            Body::Borrowed(inner) => {
                self.check_repeated(&args.args, rows)?;
                Ok(self.borrow(&inner(), args)?)
            }
        }
    }

    /// Runs a call whose arguments are all constants. Its caller may repeat the result for each row.
    fn run_once(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = args.number_rows;
        let one_row = self.run(ScalarFunctionArgs { number_rows: 1, ..args })?.into_array(1)?;
        let bytes = bytes_in(&one_row, 0..1);
        if bytes > SMALL_BYTES {
            self.check_size(bytes * rows)?;
        }
        // Only an array can be counted for as long as it is held.
        if bytes > LARGE_BYTES && rows == 1 {
            return Ok(one_row.into());
        }
        let constant = ScalarValue::try_from_array(&one_row, 0)?;
        Ok(if bytes > LARGE_BYTES { constant.to_array_of_size(rows)?.into() } else { constant.into() })
    }

    fn borrow(&self, inner: &ScalarUDF, args: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let constants: Vec<_> = args
            .args
            .iter()
            .map(|arg| if let ColumnarValue::Scalar(value) = arg { Some(value) } else { None })
            .collect();
        let returns = inner
            .return_field_from_args(ReturnFieldArgs { arg_fields: &args.arg_fields, scalar_arguments: &constants })?;
        let return_field = Arc::new(Field::new("", returns.data_type().clone(), true));
        inner.invoke_with_args(ScalarFunctionArgs { return_field, ..args })?.cast_to(&self.storage, None)
    }
}

/// A column that a kernel builds a row at a time, for as long as it stays within the size limit.
pub struct Results<'a> {
    kernel: &'a Kernel,
    builder: Builder,
    /// `None` for a type of fixed width.
    bytes: Option<usize>,
}

impl<'a> Results<'a> {
    pub fn new(kernel: &'a Kernel, ty: &DataType) -> Self {
        let is_fixed = ty.is_primitive() || matches!(ty, DataType::Boolean | DataType::Null);
        // The elements of arrays are counted whatever their type, since nothing else bounds their number.
        let is_counted = !is_fixed || *ty != kernel.storage;
        Self { kernel, builder: Builder::new(ty), bytes: is_counted.then_some(0) }
    }

    #[inline]
    pub fn push(&mut self, value: &Value<'_>) -> Result<()> {
        if let Some(bytes) = &mut self.bytes {
            *bytes += self.builder.bytes_for(value);
            self.kernel.check_size(*bytes)?;
        }
        self.builder.push(value);
        Ok(())
    }

    pub fn finish(self) -> Result<ArrayRef> {
        self.builder.finish()
    }
}

/// A constant string is read where it is, since an array of it would be a copy.
fn constant_text(arg: &ColumnarValue) -> Option<&str> {
    if let ColumnarValue::Scalar(ScalarValue::Utf8(text)) = arg { text.as_deref() } else { None }
}

/// An argument as an array. One that is `void` gets this type.
pub fn typed_array(arg: &ColumnarValue, ty: &DataType, rows: usize) -> Result<ArrayRef> {
    Ok(if arg.data_type().is_null() { new_null_array(ty, rows) } else { arg.to_array(rows)? })
}

/// DataFusion makes the name of a call anew for each call around it, so a long argument is known by a hash.
fn argument_name(arg: &Expr) -> String {
    // These appear only in a plan that is finished, whose columns have their names already.
    if matches!(arg, Expr::Literal(value, _) if bytes_in_scalar(value) > MAX_LITERAL_BYTES) {
        return "constant".into();
    }
    let name = arg.schema_name().to_string();
    if name.len() <= MAX_LITERAL_BYTES { name } else { format!("@{:x}", XxHash64::oneshot(0, name.as_bytes())) }
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        self.overload.name
    }

    // Two calls that differ only in what the kernel carries must not get one name.
    fn schema_name(&self, args: &[Expr]) -> datafusion::error::Result<String> {
        let mut hasher = std::hash::DefaultHasher::new();
        self.hash(&mut hasher);
        let args: Vec<_> = args.iter().map(argument_name).collect();
        Ok(format!("{}@{:x}({})", self.name(), hasher.finish() as u32, args.join(",")))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.storage.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        let rows = args.number_rows;
        if rows == 0 {
            return Ok(datafusion::arrow::array::new_empty_array(&self.storage).into());
        }
        let is_constant = args.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)))
            && !self.overload.function.is_volatile
            && !self.needs_task()
            && self.lambdas.is_empty();
        let result = if is_constant { self.run_once(args) } else { self.run(args) };
        let result = result.map_err(|error| self.placed(error))?;
        if let ColumnarValue::Array(array) = &result
            && !self.overload.function.shares_arguments
        {
            size_limit::hold(self.public_name(), array)?;
        }
        Ok(result)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
