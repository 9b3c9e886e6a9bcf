//! The relations whose rows are made on the driver: those of `show`, `tail` and `transpose`.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_plan::{Command, Relation};
use firesteel_types::{Field, SparkType, Value, refuse, same_name};

use super::Lowering;
use super::build::{call, cast, filter, limit, position, project, sorted_by_first_column, unnamed};
use crate::failure::Result;
use crate::proto;
use crate::show::Grid;
use crate::table::Table;

/// The most rows that become columns, as in Spark.
const MAX_TRANSPOSED_ROWS: usize = 500;

impl Lowering<'_> {
    fn grid(&mut self, input: &Bytes, count: i32, truncate: i32) -> Result<Grid> {
        let input = self.root(input)?;
        let count = count.max(0);
        let first_rows = self.collect(limit(input, i64::from(count) + 1))?;
        Grid::new(&first_rows, count as usize, truncate.max(0) as usize, self.session.sql.semantics()?.zone)
    }

    pub(super) fn show(&mut self, show: &proto::ShowString) -> Result<Table> {
        let grid = self.grid(&show.input, show.num_rows, show.truncate)?;
        Table::of_value(
            "show_string",
            SparkType::String,
            if show.vertical { grid.records() } else { grid.table() }.into(),
        )
    }

    pub(super) fn show_html(&mut self, show: &proto::HtmlString) -> Result<Table> {
        let grid = self.grid(&show.input, show.num_rows, show.truncate)?;
        Table::of_value("html_string", SparkType::String, grid.html().into())
    }

    pub(super) fn tail(&mut self, tail: &proto::Tail) -> Result<Table> {
        let Ok(count) = usize::try_from(tail.limit) else {
            refuse!(LimitIsNegative, "tail cannot take {} rows", tail.limit)
        };
        let input = self.root(&tail.input)?;
        let mut rows = self.run(Command::Query(Arc::new(input.into())))?;
        let columns = rows.schema().to_vec();
        let mut batches = VecDeque::new();
        let mut held = 0;
        for batch in rows.batches() {
            let batch = batch?;
            held += batch.num_rows();
            batches.push_back(batch);
            while held > count
                && let Some(first) = batches.pop_front()
            {
                let dropped = first.num_rows().min(held - count);
                held -= dropped;
                if dropped < first.num_rows() {
                    batches.push_front(first.slice(dropped, first.num_rows() - dropped));
                }
            }
        }
        Ok(Table { columns, batches: batches.into() })
    }

    pub(super) fn transpose(&mut self, transpose: &proto::Transpose) -> Result<Relation> {
        let input = self.frame(&transpose.input)?;
        let columns = self.columns(&input)?;
        let Some(first) = columns.first() else { return Ok(input.into()) };
        let index_name = match transpose.index_columns.first() {
            Some(column) => self.column_name(column)?,
            None => first.name.clone(),
        };
        let (index, _) = self.subset(&input, &[format!("`{}`", index_name.replace('`', "``"))])?.remove(0);
        let others: Vec<_> = (0..columns.len()).filter(|&at| !same_name(&columns[at].name, &index_name)).collect();
        let cells = call("array", others.iter().copied().map(position).collect::<Vec<_>>());
        let present = filter(input, call("isnotnull", [index.clone()]));
        let lines = project(present, [index.clone(), cast(index, SparkType::String), cells].map(unnamed));
        let table = self.collect(limit(sorted_by_first_column(lines), MAX_TRANSPOSED_ROWS as i64 + 1))?;
        let lines = table.rows()?;
        if lines.len() > MAX_TRANSPOSED_ROWS {
            refuse!(LimitExceeded, "transpose takes at most {MAX_TRANSPOSED_ROWS} rows");
        }

        let cell_type = table.columns[2].ty.parts()[0];
        let new_columns = lines.iter().map(|line| Field::new(line[1].text(), cell_type.clone(), true));
        let new_columns = [Field::new("key", SparkType::String, false)].into_iter().chain(new_columns).collect();
        let row = |(number, &at): (usize, &usize)| {
            let cells = lines.iter().map(|line| line[2].list()[number].clone());
            [Value::from(columns[at].name.as_str())].into_iter().chain(cells).collect()
        };
        self.local(Table::of(new_columns, &others.iter().enumerate().map(row).collect::<Vec<_>>())?)
    }
}
