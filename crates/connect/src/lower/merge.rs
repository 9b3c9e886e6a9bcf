//! `mergeInto`, and the `merge`, `update` and `delete` of our own `DeltaTable`.

use std::sync::Arc;

use bytes::Bytes;
use firesteel_plan::{Command, Expr, ExprKind, Merge, MergeAction, MergeClause, When};
use firesteel_syntax::parse_table_name;
use prost::Message;
use serde::Deserialize;

use super::Lowering;
use super::exprs::kind_of;
use crate::failure::{Failure, Result};
use crate::proto::expression::ExprType;
use crate::proto::merge_action::ActionType;
use crate::proto::{self, MergeIntoTableCommand};

/// The extension of a command that `delta/_requests.py` sends: a line of JSON, and then a `MergeIntoTableCommand`.
pub const TYPE_URL: &str = "firesteel.dev/delta";

/// What Spark's own message cannot say of a target.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Target {
    alias: Option<String>,
    /// The plan id of the table's DataFrame.
    plan_id: i64,
}

impl Lowering<'_> {
    /// A message with no source is an `UPDATE` or a `DELETE`.
    pub fn merge_into(&mut self, message: MergeIntoTableCommand) -> Result<Merge> {
        let source =
            (!message.source_table_plan.is_empty()).then(|| self.root(&message.source_table_plan)).transpose()?;
        let kinds = [
            (When::Matched, &message.match_actions),
            (When::NotMatched, &message.not_matched_actions),
            (When::NotMatchedBySource, &message.not_matched_by_source_actions),
        ];
        let mut clauses = Vec::new();
        for (when, action) in
            kinds.into_iter().flat_map(|(when, actions)| actions.iter().map(move |action| (when, action)))
        {
            let ExprType::MergeAction(action) = kind_of(action)? else {
                return Err(Failure::invalid("a merge has a clause that is none"));
            };
            clauses.push(self.merge_clause(when, &action)?);
        }
        Ok(Merge {
            target: parse_table_name(&message.target_table_name)?,
            alias: None,
            target_frame: None,
            source: source.map(|source| Arc::new(source.into())),
            condition: self.expr(&message.merge_condition)?,
            clauses,
            evolves_schema: message.with_schema_evolution,
        })
    }

    fn merge_clause(&mut self, when: When, message: &proto::MergeAction) -> Result<MergeClause> {
        let action = match message.action_type() {
            ActionType::Delete if when != When::NotMatched => MergeAction::Delete,
            ActionType::InsertStar | ActionType::UpdateStar if when != When::NotMatchedBySource => MergeAction::SetAll,
            ActionType::Insert | ActionType::Update => {
                let mut assignments = Vec::new();
                for assignment in &message.assignments {
                    let (ExprKind::Column(column) | ExprKind::ColumnOf(_, column)) = self.expr(&assignment.key)?.kind
                    else {
                        return Err(Failure::unsupported("setting anything but a column or a field"));
                    };
                    assignments.push((column, self.expr(&assignment.value)?));
                }
                MergeAction::Set(assignments)
            }
            other => {
                return Err(Failure::unsupported(format_args!("{} for these rows of a merge", other.as_str_name())));
            }
        };
        let condition = message.condition.as_ref().map(|condition| self.expr(condition)).transpose()?;
        Ok(MergeClause { when, condition, action })
    }

    /// The condition of `writeTo(...).overwrite(...)`.
    pub fn overwrite_condition(&mut self, encoded: &Bytes) -> Result<Expr> {
        self.expr(encoded)
    }

    /// Runs a request of `DeltaTable`'s, and gives its one row as a JSON object.
    pub fn delta_table_request(&mut self, request: Bytes) -> Result<Vec<u8>> {
        let end =
            request.iter().position(|&byte| byte == b'\n').ok_or_else(|| Failure::invalid("it names no target"))?;
        let Target { alias, plan_id } = serde_json::from_slice(&request[..end]).map_err(Failure::invalid)?;
        let merge = self.merge_into(MergeIntoTableCommand::decode(request.slice(end + 1..))?)?;
        let merge = Merge { alias, target_frame: Some(self.referenced(plan_id)?), ..merge };
        Ok(self.run(Command::Merge(Box::new(merge)))?.next_json(false)?.unwrap_or_default().concat().into_bytes())
    }
}
