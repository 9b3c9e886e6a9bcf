//! The kernels that join strings: `concat`, `concat_ws` and `array_join`.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;
use firesteel_types::{Result, error};

use crate::adapters::Arguments;
use crate::kernel::Kernel;
use crate::lists::Lists;
use crate::texts::{self, append};

pub fn concat(args: Arguments<'_>) -> Result<ArrayRef> {
    let parts = (0..args.count()).map(|at| args.column::<&str>(at)).collect::<Result<Vec<_>>>()?;
    args.write(|row, out| parts.iter().try_for_each(|part| append(args.kernel, out, part(row))))
}

/// Each argument after the separator is a string or an array of them. NULLs are left out.
pub fn concat_ws(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let separators = Strings::new(&args[0])?;
    let parts = args[1..].iter().map(Strings::new).collect::<Result<Vec<_>>>()?;
    let joined = texts::write(kernel, rows, |row, out| {
        let Some(separator) = separators.in_row(row).next().flatten() else { return Ok(false) };
        let mut before = "";
        for part in &parts {
            for text in part.in_row(row).flatten() {
                append(kernel, out, before)?;
                append(kernel, out, text)?;
                before = separator;
            }
        }
        Ok(true)
    });
    Ok(joined?.into())
}

/// The third argument, if there is one, takes the place of each NULL.
pub fn array_join(kernel: &Kernel, args: &[ColumnarValue], rows: usize) -> Result<ColumnarValue> {
    let arrays = Strings::new(&args[0])?;
    kernel.typed(args, rows, |args| {
        let separator = args.column::<&str>(1)?;
        let stand_in = (args.count() > 2).then(|| args.column::<&str>(2)).transpose()?;
        args.write(|row, out| {
            let stand_in = stand_in.as_ref().map(|text| text(row));
            let mut before = "";
            for text in arrays.in_row(row).filter_map(|text| text.or(stand_in)) {
                append(kernel, out, before)?;
                append(kernel, out, text)?;
                before = separator(row);
            }
            Ok(())
        })
    })
}

/// An argument that is a string, or an array of strings.
struct Strings {
    lists: Lists,
    items: StringArray,
}

impl Strings {
    fn new(arg: &ColumnarValue) -> Result<Self> {
        let is_array = matches!(arg.data_type(), DataType::List(_));
        let lists = if is_array { Lists::new(arg)? } else { Lists::singletons(arg, &DataType::Utf8)? };
        let items = lists.items.as_string_opt().ok_or_else(|| error!(Internal, "only strings can be joined"))?.clone();
        Ok(Self { lists, items })
    }

    #[inline]
    fn in_row(&self, row: usize) -> impl Iterator<Item = Option<&str>> {
        let nulls = self.items.nulls();
        let item = move |at| nulls.is_none_or(|nulls| nulls.is_valid(at)).then(|| self.items.value(at));
        self.lists.range(row).unwrap_or_default().map(item)
    }
}
