//! Changes to some of a relation's columns, or to some of a struct's fields, that leave the others as they are.

use std::collections::BTreeMap;
use std::rc::Rc;

use datafusion::logical_expr::Expr;
use firesteel_functions::Typed;
use firesteel_plan::{
    self as plan, ColumnEdit, ExprKind, FieldUpdate, Named, Naming, Relation, RelationKind, Select, SelectItem,
};
use firesteel_types::{ErrorClass, Field, Result, SparkType, error, refuse, same_name};

use crate::Analyzer;
use crate::rows::{Attribute, Rows};
use crate::scope::{Clause, Scope};

fn unchanged(at: usize) -> Named {
    Named { expr: ExprKind::Position(at).into(), naming: Naming::Derived }
}

fn renamed(at: usize, name: &str) -> Named {
    Named { naming: Naming::Alias(name.to_owned()), ..unchanged(at) }
}

/// The columns after `withColumns`.
fn set(shown: &[&Attribute], new: &[(String, plan::Expr)]) -> Result<Vec<Named>> {
    let mut items: Vec<_> = (0..shown.len()).map(unchanged).collect();
    for (number, (name, expr)) in new.iter().enumerate() {
        if new[..number].iter().any(|(earlier, _)| same_name(earlier, name)) {
            return Err(error!(ColumnAlreadyExists, "the column {name} is given twice").with("columnName", name));
        }
        let item = Named { expr: expr.clone(), naming: Naming::Alias(name.clone()) };
        let replaced: Vec<_> = (0..shown.len()).filter(|&at| same_name(&shown[at].name, name)).collect();
        replaced.iter().for_each(|&at| items[at] = item.clone());
        items.extend(replaced.is_empty().then_some(item));
    }
    Ok(items)
}

/// A struct that is being changed. It is built only once, since each of its fields holds a copy of the whole.
enum Draft {
    Value(Typed),
    Struct { exists: Option<Expr>, fields: Vec<(String, Draft)> },
}

impl Analyzer<'_> {
    pub(crate) fn edit(&mut self, input: &Relation, edit: &ColumnEdit) -> Result<Rows> {
        let rows = self.relation(input)?;
        let shown: Vec<_> = rows.columns.iter().filter(|column| column.is_shown()).collect();
        let items = match edit {
            ColumnEdit::Set(new) => set(&shown, new)?,
            ColumnEdit::Rename(pairs) => {
                let new_name = |old: &str| {
                    pairs
                        .iter()
                        .fold(old.to_owned(), |name, (from, to)| if same_name(&name, from) { to.clone() } else { name })
                };
                shown.iter().enumerate().map(|(at, column)| renamed(at, &new_name(&column.name))).collect()
            }
            ColumnEdit::RenameAll(names) if names.len() != shown.len() => {
                refuse!(
                    AssignmentArityMismatch,
                    "there are {} columns, but {} names for them",
                    shown.len(),
                    names.len()
                )
            }
            ColumnEdit::RenameAll(names) => names.iter().enumerate().map(|(at, name)| renamed(at, name)).collect(),
            ColumnEdit::Drop { names, columns } => {
                let dropped = self.dropped(columns, &rows.columns)?;
                let stays = |column: &Attribute| {
                    !dropped.contains(&column.expr()) && !names.iter().any(|name| same_name(name, &column.name))
                };
                (0..shown.len()).filter(|&at| stays(shown[at])).map(unchanged).collect()
            }
            ColumnEdit::Annotate(annotations) => {
                for (name, annotation) in annotations {
                    for column in shown.iter().filter(|column| column.name == *name) {
                        self.annotate(column, annotation.comment.clone(), annotation.metadata.clone());
                    }
                }
                return Ok(rows);
            }
        };
        let select = Select::new(RelationKind::OneRow.into(), items.into_iter().map(SelectItem::One).collect());
        self.select_from(rows, input, &select)
    }

    /// A column that is not there needs no dropping.
    fn dropped(&mut self, written: &[plan::Expr], columns: &[Attribute]) -> Result<Vec<Expr>> {
        const ABSENT: [ErrorClass; 4] = [
            ErrorClass::UnresolvedColumn,
            ErrorClass::NoColumnsToResolve,
            ErrorClass::ColumnNotInInput,
            ErrorClass::ColumnOfAnotherInput,
        ];
        let mut dropped = Vec::new();
        for expr in written {
            match self.expr(expr, Scope::new(Clause::Other("drop"), columns)) {
                Ok(value) => dropped.push(self.leftmost_copy(expr, value.expr, columns)?),
                Err(error) if ABSENT.into_iter().any(|class| error.is(class)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(dropped)
    }

    fn annotate(&mut self, column: &Attribute, comment: Option<String>, metadata: BTreeMap<String, String>) {
        let field = Field { comment, metadata, ..Field::new(&column.name, column.ty.clone(), column.nullable) };
        self.definitions.insert(column.id.clone(), Rc::new(field));
    }

    pub(crate) fn update_fields(
        &mut self,
        value: &plan::Expr,
        updates: &[FieldUpdate],
        scope: Scope<'_>,
    ) -> Result<Typed> {
        let mut draft = Draft::Value(self.expr(value, scope)?);
        for FieldUpdate { path, value } in updates {
            let value = value.as_ref().map(|value| self.expr(value, scope)).transpose()?;
            self.update(&mut draft, path, value)?;
        }
        self.build(draft)
    }

    fn update(&self, draft: &mut Draft, path: &[String], new: Option<Typed>) -> Result<()> {
        if let Draft::Value(value) = draft {
            let SparkType::Struct(fields) = &value.ty else {
                refuse!(UnexpectedInputType, "only a struct has fields to set or drop, and this is {}", value.ty)
            };
            let field = |(at, field): (usize, &Field)| {
                Ok((
                    field.name.clone(),
                    Draft::Value(self.context.field(value.clone(), at)?.nullable_if(field.nullable)),
                ))
            };
            let fields = fields.iter().enumerate().map(field).collect::<Result<_>>()?;
            *draft = Draft::Struct { exists: value.nullable.then(|| value.expr.clone().is_not_null()), fields };
        }
        let (Draft::Struct { fields, .. }, [name, inner @ ..]) = (draft, path) else { return Ok(()) };
        let is_known = fields.iter().any(|(own, _)| same_name(own, name));
        let named = fields.iter_mut().filter(|(own, _)| same_name(own, name));
        match (inner, new) {
            ([], None) => fields.retain(|(own, _)| !same_name(own, name)),
            ([], Some(new)) if is_known => named.for_each(|field| *field = (name.clone(), Draft::Value(new.clone()))),
            ([], Some(new)) => fields.push((name.clone(), Draft::Value(new))),
            (_, new) if is_known => {
                for (_, field) in named {
                    self.update(field, inner, new.clone())?;
                }
            }
            _ => return Err(error!(FieldNotFound, "the struct has no field {name}").with("fieldName", name)),
        }
        Ok(())
    }

    fn build(&self, draft: Draft) -> Result<Typed> {
        let (exists, fields) = match draft {
            Draft::Value(value) => return Ok(value),
            Draft::Struct { exists, fields } => (exists, fields),
        };
        if fields.is_empty() {
            refuse!(CannotDropAllFields, "a struct cannot lose all its fields");
        }
        let fields = fields.into_iter().map(|(name, field)| Ok((name, self.build(field)?)));
        let built = self.context.structure(fields.collect::<Result<Vec<_>>>()?)?;
        exists.into_iter().try_fold(built, Typed::only_if)
    }
}
