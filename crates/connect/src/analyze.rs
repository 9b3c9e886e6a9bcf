//! Questions about a plan that need none of its rows.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_plan::{Command, Mark, digest};
use firesteel_types::SparkType;

use crate::failure::{Failure, Result, required};
use crate::lower::Lowering;
use crate::proto::analyze_plan_request::Analyze;
use crate::proto::analyze_plan_response::{self as answer, Result as Answer};
use crate::proto::{self, plan::OpType};
use crate::{SPARK_VERSION, data_types, schema_json, schema_text};

const MEMORY_AND_DISK: proto::StorageLevel =
    proto::StorageLevel { use_disk: true, use_memory: true, use_off_heap: false, deserialized: true, replication: 1 };
const NOT_KEPT: proto::StorageLevel = proto::StorageLevel {
    use_disk: false,
    use_memory: false,
    use_off_heap: false,
    deserialized: false,
    replication: 1,
};

fn encoded_relation(plan: Option<proto::Plan>) -> Result<Bytes> {
    match plan.and_then(|plan| plan.op_type) {
        Some(OpType::Root(relation)) => Ok(relation),
        _ => Err(Failure::invalid("only a relation can be analysed")),
    }
}

pub fn run(question: Analyze, mut lowering: Lowering<'_>) -> Result<Answer> {
    let Lowering { session, request, .. } = lowering;
    let mut frame = |plan| -> Result<Mark> { lowering.root(&encoded_relation(plan)?) };
    Ok(match question {
        Analyze::Schema(asked) => {
            let columns = lowering.columns_of_root(&encoded_relation(asked.plan)?)?;
            Answer::Schema(answer::Schema { schema: Some(data_types::to_proto(&SparkType::Struct(columns))) })
        }
        Analyze::TreeString(asked) => {
            let levels = asked.level.and_then(|level| usize::try_from(level).ok()).filter(|&level| level > 0);
            let columns = session.sql.columns_of(&frame(asked.plan)?, request)?;
            Answer::TreeString(answer::TreeString { tree_string: schema_text::tree(&columns, levels) })
        }
        Analyze::Explain(asked) => {
            let mut rows = session.sql.run_command(Command::Explain(Arc::new(frame(asked.plan)?.into())), request)?;
            let stages: String = rows.next_text()?.into_iter().flatten().flatten().flatten().collect();
            Answer::Explain(answer::Explain { explain_string: format!("== Physical Plan ==\n{stages}\n") })
        }
        Analyze::IsLocal(asked) => {
            let mark = frame(asked.plan)?;
            session.sql.columns_of(&mark, request)?;
            Answer::IsLocal(answer::IsLocal { is_local: session.sql.is_local(mark.relation()) })
        }
        Analyze::IsStreaming(_) => Answer::IsStreaming(answer::IsStreaming { is_streaming: false }),
        Analyze::InputFiles(asked) => {
            let as_uri = |path: String| if path.starts_with('/') { format!("file://{path}") } else { path };
            let files = session.sql.input_files(&frame(asked.plan)?.into(), request)?;
            Answer::InputFiles(answer::InputFiles { files: files.into_iter().map(as_uri).collect() })
        }
        Analyze::SameSemantics(asked) => {
            let one = session.sql.canonical_text(&frame(asked.target_plan)?.into(), request)?;
            let other = session.sql.canonical_text(&frame(asked.other_plan)?.into(), request)?;
            Answer::SameSemantics(answer::SameSemantics { result: one == other })
        }
        Analyze::SemanticHash(asked) => {
            let text = session.sql.canonical_text(&frame(asked.plan)?.into(), request)?;
            Answer::SemanticHash(answer::SemanticHash { result: digest(&text) as i32 })
        }
        Analyze::Persist(asked) => {
            let mark = lowering.root(&asked.relation)?;
            session.sql.columns_of(&mark, request)?;
            // As in Spark, the first level stays.
            if !session.sql.is_persisted(&mark) {
                session.frames.set_storage_level(&mark, asked.storage_level.unwrap_or(MEMORY_AND_DISK));
                session.sql.persist(&mark);
            }
            Answer::Persist(answer::Persist {})
        }
        Analyze::Unpersist(asked) => {
            session.sql.unpersist(&lowering.root(&asked.relation)?);
            Answer::Unpersist(answer::Unpersist {})
        }
        Analyze::GetStorageLevel(asked) => {
            let mark = lowering.root(&asked.relation)?;
            let level =
                session.sql.is_persisted(&mark).then(|| session.frames.storage_level(&mark).unwrap_or(MEMORY_AND_DISK));
            Answer::GetStorageLevel(answer::GetStorageLevel { storage_level: Some(level.unwrap_or(NOT_KEPT)) })
        }
        Analyze::SparkVersion(_) => Answer::SparkVersion(answer::SparkVersion { version: SPARK_VERSION.into() }),
        Analyze::DdlParse(asked) => {
            let parsed = schema_json::parse_type_or_ddl(&asked.ddl_string)?;
            Answer::DdlParse(answer::DdlParse { parsed: Some(data_types::to_proto(&parsed)) })
        }
        Analyze::JsonToDdl(asked) => {
            let SparkType::Struct(fields) = schema_json::parse_type_or_ddl(&asked.json_string)? else {
                return required(None, "struct");
            };
            Answer::JsonToDdl(answer::JsonToDdl { ddl_string: schema_text::ddl(&fields) })
        }
    })
}
