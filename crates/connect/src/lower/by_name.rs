//! `unionByName` and `to`, which match columns and fields by their names, at every depth.

use firesteel_plan::{Annotation, ColumnEdit, Expr, ExprKind, Mark, Relation, RelationKind};
use firesteel_types::coercion::can_store;
use firesteel_types::{Field, SparkType, error, position as position_of, refuse};

use super::Lowering;
use super::build::{call, case, cast, named, null, position, project, text};
use crate::data_types;
use crate::failure::{Result, required};
use crate::proto;

/// The columns of a union: those of the left side, and then any others of the right. Only their names and order count.
fn merged(left: &[Field], right: &[Field], allows_missing: bool) -> Result<Vec<Field>> {
    let mut fields = left.to_vec();
    for field in &mut fields {
        match position_of(right, &field.name) {
            Some(at) => field.ty = merged_type(&field.ty, &right[at].ty, allows_missing)?,
            None if allows_missing => {}
            None => {
                let names: Vec<_> = right.iter().map(|field| field.name.as_str()).collect();
                let error = error!(
                    UnresolvedColumnAmongFields,
                    "the right side has no {}, only {}",
                    field.name,
                    names.join(", ")
                );
                return Err(error.with("colName", &field.name).into());
            }
        }
    }
    fields.extend(right.iter().filter(|field| position_of(left, &field.name).is_none()).cloned());
    if fields.len() > left.len() && !allows_missing {
        refuse!(ColumnCountsDiffer, "the sides of the union have {} and {} columns", left.len(), right.len());
    }
    Ok(fields)
}

fn merged_type(left: &SparkType, right: &SparkType, allows_missing: bool) -> Result<SparkType> {
    Ok(match (left, right) {
        (SparkType::Struct(left), SparkType::Struct(right)) => {
            SparkType::Struct(merged(left, right, allows_missing)?.into())
        }
        (SparkType::Array { element: left, .. }, SparkType::Array { element: right, .. }) => {
            SparkType::array(merged_type(left, right, allows_missing)?, true)
        }
        _ => left.clone(),
    })
}

/// Whether two types have the same fields in the same order, whatever the types of those are.
fn is_arranged_as(own: &SparkType, wanted: &SparkType) -> bool {
    match (own, wanted) {
        (SparkType::Struct(own), SparkType::Struct(wanted)) => {
            own.len() == wanted.len()
                && own.iter().zip(&**wanted).all(|(a, b)| a.name == b.name && is_arranged_as(&a.ty, &b.ty))
        }
        (SparkType::Array { element: own, .. }, SparkType::Array { element: wanted, .. }) => {
            is_arranged_as(own, wanted)
        }
        _ => true,
    }
}

/// A value with the fields that `wanted` has, in that order. Those that it lacks are NULL.
fn arranged(value: Expr, own: &Field, wanted: &SparkType) -> Expr {
    match (&own.ty, wanted) {
        _ if is_arranged_as(&own.ty, wanted) => value,
        (SparkType::Struct(fields), SparkType::Struct(wanted)) => {
            let member = |field: &Field| ExprKind::Field(Box::new(value.clone()), field.name.clone()).into();
            let members =
                wanted.iter().flat_map(|field| [text(&field.name), picked(fields, field, |at| member(&fields[at]))]);
            let built = call("named_struct", members.collect::<Vec<_>>());
            if own.nullable { case(vec![(call("isnotnull", [value]), built)], None) } else { built }
        }
        (SparkType::Array { element, contains_null }, SparkType::Array { element: wanted, .. }) => {
            const ELEMENT: &str = "element";
            let own = Field::new(ELEMENT, SparkType::clone(element), *contains_null);
            let body = arranged(ExprKind::Column(vec![ELEMENT.into()]).into(), &own, wanted);
            call("transform", [value, ExprKind::Lambda(vec![ELEMENT.into()], Box::new(body)).into()])
        }
        _ => value,
    }
}

/// The value for the field `wanted`, from among `fields`.
fn picked(fields: &[Field], wanted: &Field, value_at: impl Fn(usize) -> Expr) -> Expr {
    match position_of(fields, &wanted.name) {
        Some(at) => arranged(value_at(at), &fields[at], &wanted.ty),
        None => null(wanted.ty.without_lengths()),
    }
}

fn check_distinct(columns: &[Field]) -> Result<()> {
    match columns.iter().enumerate().find(|(at, column)| position_of(columns, &column.name) != Some(*at)) {
        Some((_, Field { name, .. })) => {
            Err(error!(ColumnAlreadyExists, "there are two columns called {name}").with("columnName", name).into())
        }
        None => Ok(()),
    }
}

/// Fails unless every field of `wanted` can be made from `own`, as an `INSERT` would make it.
fn check_storable(own: &[Field], wanted: &[Field]) -> Result<()> {
    for field in wanted {
        let source = position_of(own, &field.name).map(|at| &own[at]);
        if !field.nullable && source.is_none_or(|source| source.nullable) {
            refuse!(NullableColumn, "{} may be NULL, but the schema says that it may not", field.name);
        }
        source.map_or(Ok(()), |source| check_type(&field.name, &source.ty, &field.ty))?;
    }
    Ok(())
}

fn check_type(name: &str, own: &SparkType, wanted: &SparkType) -> Result<()> {
    match (own, wanted) {
        (SparkType::Struct(own), SparkType::Struct(wanted)) => check_storable(own, wanted),
        (SparkType::Array { element: own, .. }, SparkType::Array { element: wanted, .. }) => {
            check_type(name, own, wanted)
        }
        _ if can_store(own, &wanted.without_lengths()) => Ok(()),
        _ => refuse!(InvalidColumnType, "{name} is {own}, and cannot become {wanted} without a cast"),
    }
}

impl Lowering<'_> {
    /// The two sides of a union, with their columns in one order.
    pub(super) fn aligned_by_name(&self, left: Mark, right: Mark, allows_missing: bool) -> Result<Vec<Relation>> {
        let columns = [self.columns(&left)?, self.columns(&right)?];
        columns.iter().try_for_each(|side| check_distinct(side))?;
        let wanted = merged(&columns[0], &columns[1], allows_missing)?;
        let aligned = |(side, own): (Mark, std::sync::Arc<[Field]>)| {
            if is_arranged_as(&SparkType::Struct(own.clone()), &SparkType::Struct(wanted.as_slice().into())) {
                return side.into();
            }
            project(side, wanted.iter().map(|column| named(picked(&own, column, position), &column.name)))
        };
        Ok([left, right].into_iter().zip(columns).map(aligned).collect())
    }

    pub(super) fn conform(&mut self, to: &proto::ToSchema) -> Result<Relation> {
        let input = self.frame(&to.input)?;
        let own = self.columns(&input)?;
        let SparkType::Struct(wanted) = data_types::from_proto(to.schema.as_ref())? else {
            return required(None, "struct");
        };
        check_distinct(&own)?;
        check_storable(&own, &wanted)?;
        let column = |column: &Field| named(cast(picked(&own, column, position), column.ty.clone()), &column.name);
        let annotation = |column: &Field| {
            let annotation = Annotation { comment: column.comment.clone(), metadata: column.metadata.clone() };
            (annotation != Annotation::default()).then(|| (column.name.clone(), annotation))
        };
        let annotations = ColumnEdit::Annotate(wanted.iter().filter_map(annotation).collect());
        Ok(RelationKind::Edit(Box::new(project(input, wanted.iter().map(column))), annotations).into())
    }
}
