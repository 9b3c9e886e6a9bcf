//! Finds a DataFrame's columns from those of its inputs, without analysing all that is below them.
//!
//! Each DataFrame is analysed when it is made, so a chain of `n` calls would otherwise cost `n` analyses of up to `n`
//! steps. Whatever might need more than the inputs' names and types is left to a whole analysis.

use std::rc::Rc;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Fields, Schema};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};
use firesteel_plan::{ExprKind, Mark, Node, RelationKind};
use firesteel_types::{Field, Result};

use crate::Analyzer;
use crate::rows::{Attribute, Rows};

/// Whether a mark's own step names only its inputs' columns, and those with no table before them.
fn is_self_contained(mark: &Mark) -> bool {
    let nodes: Vec<_> = Node::Relation(mark.relation()).descendants().collect();
    let is_input = |wanted: &Mark| {
        nodes.iter().any(|node| matches!(node, Node::Relation(it) if matches!(&it.kind, RelationKind::Marked(input) if input == wanted)))
    };
    nodes.iter().all(|node| match node {
        Node::Relation(relation) => !matches!(relation.kind, RelationKind::Held(_)),
        Node::Expr(expr) => match &expr.kind {
            ExprKind::Column(parts) => parts.len() == 1,
            ExprKind::ColumnOf(owner, parts) => parts.len() == 1 && is_input(owner),
            ExprKind::StarOf(owner) => is_input(owner),
            ExprKind::Star { prefix, .. } => prefix.is_empty(),
            ExprKind::Subquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery(..) => false,
            _ => true,
        },
    })
}

impl Analyzer<'_> {
    /// The columns of a marked relation that is not going to run.
    pub fn columns_of(self, mark: &Mark) -> Result<Vec<Field>> {
        let relation = mark.clone().into();
        if is_self_contained(mark) {
            let shallow = Analyzer {
                is_shallow: true,
                ..Analyzer::new(self.resolver, &self.sight.database, self.context.semantics)
            };
            // An error may be due only to a column that lies deeper.
            if let Ok(analyzed) = shallow.analyze(&relation) {
                return Ok(analyzed.fields);
            }
        }
        Ok(self.analyze(&relation)?.fields)
    }

    /// No rows, of these columns.
    pub(crate) fn stand_in(&mut self, fields: &[Field]) -> Result<Rows> {
        let mut columns = Vec::new();
        for field in fields {
            let column = Attribute { nullable: field.nullable, ..self.attribute(&field.name, field.ty.clone()) };
            if field.comment.is_some() || !field.metadata.is_empty() {
                self.definitions.insert(column.id.clone(), Rc::new(field.clone()));
            }
            columns.push(column);
        }
        let schema =
            Arc::new(DFSchema::try_from(Schema::new(columns.iter().map(Attribute::storage).collect::<Fields>()))?);
        Ok(Rows { plan: LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }), columns })
    }
}
