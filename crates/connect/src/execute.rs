//! Runs a plan, and turns what comes of it into responses.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use firesteel_plan::Command;
use firesteel_sql::Observed;
use firesteel_types::{Field, SparkType};

use crate::failure::{Failure, Result, required};
use crate::lower::{Lowered, Lowering, merge};
use crate::operation::Operation;
use crate::proto::execute_plan_response::{ArrowBatch, ObservedMetrics, ResponseType};
use crate::proto::{self, ExecutePlanResponse, command::CommandType, plan::OpType};
use crate::table;
use crate::{commands, data_types, literals, rdds};

pub fn run(plan: OpType, mut lowering: Lowering<'_>, operation: &Operation) -> Result<()> {
    match plan {
        OpType::Root(relation) => query(&relation, &mut lowering, operation)?,
        OpType::Command(proto::Command { command_type: Some(CommandType::Extension(message)) })
            if message.type_url == rdds::TYPE_URL =>
        {
            lowering.rdd_request(message.value.into(), operation)?;
        }
        OpType::Command(proto::Command { command_type: Some(CommandType::Extension(message)) })
            if message.type_url == merge::TYPE_URL =>
        {
            let value = lowering.delta_table_request(message.value.into())?;
            let reply = ResponseType::Extension(prost_types::Any { type_url: merge::TYPE_URL.into(), value });
            operation.send(ExecutePlanResponse { response_type: Some(reply), ..operation.blank_response() })?;
        }
        OpType::Command(command) => {
            if let Some(reply) = commands::run(required(command.command_type, "command")?, &mut lowering)? {
                operation.send(ExecutePlanResponse { response_type: Some(reply), ..operation.blank_response() })?;
            }
        }
        OpType::CompressedOperation(_) => return Err(Failure::invalid("the server did not ask for compressed plans")),
    }
    if lowering.observed.is_empty() {
        return Ok(());
    }
    let observed_metrics = lowering.observed.iter().map(metrics).collect::<Result<_>>()?;
    operation.send(ExecutePlanResponse { observed_metrics, ..operation.blank_response() })
}

fn query(relation: &Bytes, lowering: &mut Lowering<'_>, operation: &Operation) -> Result<()> {
    let table = match lowering.frame_or_table(relation)? {
        Lowered::Table(table) => table,
        Lowered::Frame(mark) => {
            lowering.note_use(&mark);
            let mut rows = lowering.run(Command::Query(Arc::new(mark.into())))?;
            let columns = rows.schema().to_vec();
            return send_rows(&columns, rows.batches().map(|batch| Ok(batch?)), operation);
        }
    };
    send_rows(&table.columns, table.batches.into_iter().map(Ok), operation)
}

fn send_rows(
    columns: &[Field],
    batches: impl Iterator<Item = Result<RecordBatch>>,
    operation: &Operation,
) -> Result<()> {
    let mut schema = Some(data_types::to_proto(&SparkType::Struct(columns.into())));
    let mut rows_sent = 0;
    let mut send = |batch: RecordBatch| {
        let row_count = batch.num_rows() as i64;
        let data = table::encode(columns, &[batch])?;
        let batch = ArrowBatch { row_count, data, start_offset: Some(rows_sent), ..ArrowBatch::default() };
        rows_sent += row_count;
        let response_type = Some(ResponseType::ArrowBatch(batch));
        operation.send(ExecutePlanResponse { response_type, schema: schema.take(), ..operation.blank_response() })
    };
    let mut is_empty = true;
    for batch in batches {
        is_empty = false;
        send(batch?)?;
    }
    // A client needs a batch even if there are no rows.
    if is_empty { send(table::batch(columns, &[])?) } else { Ok(()) }
}

fn metrics(observed: &Observed) -> Result<ObservedMetrics> {
    Ok(ObservedMetrics {
        name: observed.name.clone(),
        keys: observed.metrics.iter().map(|(field, _)| field.name.clone()).collect(),
        values: observed
            .metrics
            .iter()
            .map(|(field, value)| literals::to_proto(value, &field.ty))
            .collect::<Result<_>>()?,
        ..ObservedMetrics::default()
    })
}
