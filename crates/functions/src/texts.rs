//! Builds columns of strings within the size limit, with no allocation for each row.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, NullBufferBuilder, StringArray, StringBuilder};
use datafusion::arrow::buffer::OffsetBuffer;
use firesteel_types::Result;

use crate::kernel::Kernel;
use crate::lists::Shape;

/// A column to which whole strings are added.
pub struct Texts<'a> {
    kernel: &'a Kernel,
    builder: StringBuilder,
    bytes: usize,
}

impl<'a> Texts<'a> {
    pub fn new(kernel: &'a Kernel, rows: usize) -> Self {
        Self { kernel, builder: StringBuilder::with_capacity(rows, 0), bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, text: &str) -> Result<()> {
        self.bytes += size_of::<i32>() + text.len();
        self.kernel.check_size(self.bytes)?;
        self.builder.append_value(text);
        Ok(())
    }

    #[inline]
    pub fn push_option(&mut self, text: Option<&str>) -> Result<()> {
        match text {
            Some(text) => self.push(text)?,
            None => self.builder.append_null(),
        }
        Ok(())
    }

    /// How many strings it has.
    pub fn count(&self) -> usize {
        self.builder.len()
    }

    pub fn finish(mut self) -> ArrayRef {
        Arc::new(self.builder.finish())
    }
}

/// The column of the string that each row has.
pub fn collect<T: AsRef<str>>(
    kernel: &Kernel,
    rows: usize,
    mut text: impl FnMut(usize) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let mut texts = Texts::new(kernel, rows);
    for row in 0..rows {
        texts.push_option(text(row)?.as_ref().map(T::as_ref))?;
    }
    Ok(texts.finish())
}

/// The column of what `write` appends for each row. It returns `false` for a row that is NULL.
///
/// The size is checked after each row. A `write` that can append far more than its arguments hold must check it first.
pub fn write(
    kernel: &Kernel,
    rows: usize,
    mut write: impl FnMut(usize, &mut String) -> Result<bool>,
) -> Result<ArrayRef> {
    let mut out = String::new();
    let mut offsets = Vec::with_capacity(rows + 1);
    let mut nulls = NullBufferBuilder::new(rows);
    offsets.push(0);
    for row in 0..rows {
        let start = out.len();
        let is_valid = write(row, &mut out)?;
        if !is_valid {
            out.truncate(start);
        }
        kernel.check_size(out.len())?;
        offsets.push(out.len() as i32);
        nulls.append(is_valid);
    }
    let nulls = nulls.finish();
    if out.is_ascii() {
        return Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), out.into_bytes().into(), nulls)?));
    }
    // Arrow would check that the bytes are UTF-8, which beyond ASCII takes longer than to copy them.
    let mut copy = StringBuilder::with_capacity(rows, out.len());
    for (row, ends) in offsets.windows(2).enumerate() {
        let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        copy.append_option(is_valid.then(|| &out[ends[0] as usize..ends[1] as usize]));
    }
    Ok(Arc::new(copy.finish()))
}

/// The arrays of the strings that `write` adds for each row. It returns `false`, having added none, for a NULL.
pub fn write_arrays(
    kernel: &Kernel,
    rows: usize,
    mut write: impl FnMut(usize, &mut Texts<'_>) -> Result<bool>,
) -> Result<ArrayRef> {
    let mut items = Texts::new(kernel, rows);
    let mut shape = Shape::new();
    for row in 0..rows {
        let is_valid = write(row, &mut items)?;
        shape.push(items.count(), is_valid);
    }
    Ok(shape.finish(&kernel.storage, items.finish())?.into_array(rows)?)
}

/// Appends a piece of a result, if the limit leaves room for it.
#[inline]
pub fn append(kernel: &Kernel, out: &mut String, piece: &str) -> Result<()> {
    kernel.check_size(out.len() + piece.len())?;
    match *piece.as_bytes() {
        [] => {}
        // Separators are mostly this short, and to call `memcpy` costs more than the byte.
        [byte @ ..0x80] => out.push(char::from(byte)),
        _ => out.push_str(piece),
    }
    Ok(())
}

/// The bytes of all the strings in a column, which may be a slice of a longer one.
pub fn bytes_of(strings: &StringArray) -> &[u8] {
    let offsets = strings.value_offsets();
    &strings.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize]
}
