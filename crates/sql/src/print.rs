//! Writes a result as it comes from the executors.

use std::io::Write;

use firesteel_runtime::Error;
use unicode_width::UnicodeWidthStr;

use crate::Rows;
use crate::fault::Result;

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A grid, for people.
    Table,
    /// CSV with a header, as RFC 4180 has it.
    Csv,
    /// An object on each line.
    Json,
}

/// Writes all the rows. A result with no columns gives nothing.
pub fn print(mut rows: Rows, layout: Layout, out: &mut dyn Write) -> Result<(), Error> {
    match layout {
        _ if rows.fields.is_empty() => {}
        Layout::Json => {
            while let Some(lines) = rows.next_json(false)? {
                lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
            }
        }
        Layout::Csv => csv(&mut rows, out)?,
        Layout::Table => table(&mut rows, out)?,
    }
    Ok(out.flush()?)
}

fn csv(rows: &mut Rows, out: &mut dyn Write) -> Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(rows.fields.iter().map(|field| field.name())).map_err(std::io::Error::from)?;
    while let Some(some) = rows.next_text()? {
        some.into_iter()
            .try_for_each(|row| writer.write_record(row.into_iter().map(Option::unwrap_or_default)))
            .map_err(std::io::Error::from)?;
    }
    Ok(writer.flush()?)
}

/// The first rows decide the widths, so that the rest need not be held.
fn table(rows: &mut Rows, out: &mut dyn Write) -> Result<()> {
    let mut some = rows.next_text()?;
    // `EXPLAIN` gives lines of text, which a grid would only spoil.
    if let Some([plan]) = some.as_deref().filter(|_| rows.is_explanation) {
        return Ok(plan
            .iter()
            .flatten()
            .flat_map(|text| text.lines())
            .try_for_each(|line| writeln!(out, "{}", visible(line)))?);
    }
    let shown = |row: &[Option<String>]| {
        row.iter().map(|cell| cell.as_deref().map_or("NULL".into(), visible)).collect::<Vec<_>>()
    };
    let header: Vec<_> = rows.fields.iter().map(|field| visible(field.name())).collect();
    let mut widths: Vec<_> = header.iter().map(|name| name.width()).collect();
    for row in some.iter().flatten() {
        widths.iter_mut().zip(shown(row)).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    let rule: String = widths.iter().map(|width| format!("+{}", "-".repeat(width + 2))).collect();
    let line = |row: Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("| {cell}{} ", " ".repeat(width.saturating_sub(cell.width()))))
            .collect::<String>()
    };
    writeln!(out, "{rule}+\n{}|\n{rule}+", line(header))?;
    while let Some(these) = some {
        these.iter().try_for_each(|row| writeln!(out, "{}|", line(shown(row))))?;
        some = rows.next_text()?;
    }
    Ok(writeln!(out, "{rule}+")?)
}

/// With control characters written out, so that a value cannot break the grid or steer the terminal.
fn visible(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.into() }).collect()
}
