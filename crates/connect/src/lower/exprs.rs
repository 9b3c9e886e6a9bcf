//! Expressions, and the items of a select list.

use bytes::Bytes;
use firesteel_functions::Regex;
use firesteel_plan::{
    Annotation, Expr, ExprKind, FieldUpdate, Frame, FrameBound, FrameUnits, Named, Naming, Relation, SelectItem,
    SortKey, SortOrder, Window,
};
use firesteel_syntax::{parse_column_name, parse_select_item};
use firesteel_types::{SparkType, Value, refuse};
use prost::Message;

use super::build::{named, position, unnamed};
use super::{Lowering, functions};
use crate::failure::{Failure, Result, required};
use crate::proto::expression::sort_order::{NullOrdering, SortDirection};
use crate::proto::expression::window::window_frame::{FrameBoundary, FrameType, frame_boundary::Boundary};
use crate::proto::expression::{self as message, ExprType, cast};
use crate::proto::{self, subquery_expression::SubqueryType};
use crate::{data_types, literals, schema_json};

pub fn kind_of(encoded: &Bytes) -> Result<ExprType> {
    required(proto::Expression::decode(encoded.clone())?.expr_type, "kind of expression")
}

pub fn is_call(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Call(_))
}

pub fn without_alias(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Alias(value, _) => without_alias(*value),
        _ => expr,
    }
}

/// An expression as a column. It keeps the name of a column or an alias through any number of casts.
fn as_column(expr: Expr) -> Named {
    let mut innermost_cast = &expr;
    let mut inner = &expr;
    while let ExprKind::Cast { value, .. } = &inner.kind {
        innermost_cast = inner;
        inner = value;
    }
    let naming = match &inner.kind {
        ExprKind::Alias(_, name) => Naming::Alias(name.clone()),
        ExprKind::Column(_) | ExprKind::ColumnOf(..) if !std::ptr::eq(innermost_cast, &expr) => {
            Naming::DerivedFrom(Box::new(innermost_cast.clone()))
        }
        _ => Naming::Derived,
    };
    Named { expr: without_alias(expr), naming }
}

impl Lowering<'_> {
    pub(super) fn expr(&mut self, encoded: &Bytes) -> Result<Expr> {
        self.expr_of(kind_of(encoded)?)
    }

    pub(super) fn exprs(&mut self, encoded: &[Bytes]) -> Result<Vec<Expr>> {
        encoded.iter().map(|expr| self.expr(expr)).collect()
    }

    fn boxed(&mut self, encoded: &Bytes) -> Result<Box<Expr>> {
        self.expr(encoded).map(Box::new)
    }

    /// The name of the column that an expression is.
    pub fn column_name(&mut self, encoded: &Bytes) -> Result<String> {
        match self.expr(encoded)?.kind {
            ExprKind::Column(parts) | ExprKind::ColumnOf(_, parts) if parts.len() == 1 => Ok(parts.concat()),
            _ => Err(Failure::unsupported("partitioning by anything but a column")),
        }
    }

    pub(super) fn named_list(&mut self, encoded: &[Bytes]) -> Result<Vec<Named>> {
        Ok(self.exprs(encoded)?.into_iter().map(as_column).collect())
    }

    /// What one argument of `select` stands for. Its metadata is added to `annotations`.
    pub(super) fn items(
        &mut self,
        encoded: &Bytes,
        input: &Relation,
        annotations: &mut Vec<(String, Annotation)>,
    ) -> Result<Vec<SelectItem>> {
        Ok(vec![match kind_of(encoded)? {
            ExprType::ExpressionString(sql) => parse_select_item(&sql.expression)?,
            ExprType::UnresolvedRegex(regex) => return self.matching_columns(&regex, input),
            ExprType::Alias(alias) if alias.name.len() > 1 => SelectItem::Several(self.expr(&alias.expr)?, alias.name),
            ExprType::Alias(alias) => {
                let name = alias.name.concat();
                let annotation = alias.metadata.as_deref().map(schema_json::parse_annotation).transpose()?;
                annotations.extend(annotation.map(|annotation| (name.clone(), annotation)));
                SelectItem::One(named(without_alias(self.expr(&alias.expr)?), &name))
            }
            other => SelectItem::One(as_column(self.expr_of(other)?)),
        }])
    }

    /// `colRegex`, which takes a pattern in backticks, or else a column's name.
    fn matching_columns(&mut self, regex: &message::UnresolvedRegex, input: &Relation) -> Result<Vec<SelectItem>> {
        let Some(pattern) = regex.col_name.strip_prefix('`').and_then(|name| name.strip_suffix('`')) else {
            let mark = self.referenced(required(regex.plan_id, "DataFrame for colRegex")?)?;
            let column = ExprKind::ColumnOf(mark, parse_column_name(&regex.col_name)?);
            return Ok(vec![SelectItem::One(unnamed(column.into()))]);
        };
        // As in Spark, a pattern is not tied to the DataFrame that it was taken from.
        let pattern = Regex::new(&format!("(?i)^(?:{pattern})$"))?;
        let mut items = Vec::new();
        for (at, field) in self.columns(&self.mark(input.clone())?)?.iter().enumerate() {
            items.extend(pattern.is_match(&field.name)?.then(|| SelectItem::One(unnamed(position(at)))));
        }
        Ok(items)
    }

    pub(super) fn expr_of(&mut self, kind: ExprType) -> Result<Expr> {
        self.deeper(|lowering| lowering.expr_kind(kind).map(Expr::from)).inspect(|expr| self.unrepeatable.note(expr))
    }

    fn expr_kind(&mut self, kind: ExprType) -> Result<ExprKind> {
        Ok(match kind {
            ExprType::Literal(literal) => literals::from_proto(literal)?.kind,
            ExprType::UnresolvedAttribute(column) => {
                let parts = parse_column_name(&column.unparsed_identifier)?;
                match column.plan_id {
                    Some(plan_id) => ExprKind::ColumnOf(self.referenced(plan_id)?, parts),
                    None => ExprKind::Column(parts),
                }
            }
            ExprType::UnresolvedStar(star) => match (star.plan_id, star.unparsed_target) {
                (Some(plan_id), _) => ExprKind::StarOf(self.referenced(plan_id)?),
                (None, target) => {
                    let prefix = target.as_deref().and_then(|target| target.strip_suffix(".*")).map(parse_column_name);
                    ExprKind::Star { prefix: prefix.transpose()?.unwrap_or_default(), except: Vec::new() }
                }
            },
            ExprType::ExpressionString(sql) => match parse_select_item(&sql.expression)? {
                SelectItem::One(Named { expr, naming: Naming::Alias(name) }) => ExprKind::Alias(Box::new(expr), name),
                SelectItem::One(Named { expr, .. }) => expr.kind,
                SelectItem::Several(..) => refuse!(MisplacedExpression, "several names can stand only in select"),
            },
            ExprType::UnresolvedFunction(function) => {
                let args = self.exprs(&function.arguments)?;
                functions::lower(&function.function_name, args, function.is_distinct)?.kind
            }
            ExprType::CallFunction(function) => {
                super::build::call(&function.function_name, self.exprs(&function.arguments)?).kind
            }
            ExprType::Alias(alias) if alias.name.len() == 1 => {
                ExprKind::Alias(self.boxed(&alias.expr)?, alias.name.concat())
            }
            ExprType::Alias(_) => refuse!(MisplacedExpression, "several names can stand only in select"),
            ExprType::Cast(it) => {
                let is_try = it.eval_mode() == cast::EvalMode::Try;
                let to = match required(it.cast_to_type, "type to cast to")? {
                    cast::CastToType::Type(ty) => data_types::from_proto(Some(&ty))?,
                    cast::CastToType::TypeStr(text) => text.parse()?,
                };
                ExprKind::Cast { value: self.boxed(&it.expr)?, to, is_try }
            }
            ExprType::UnresolvedExtractValue(it) => {
                ExprKind::Index(self.boxed(&it.child)?, self.boxed(&it.extraction)?)
            }
            ExprType::UpdateFields(update) => self.update_fields(&update)?,
            ExprType::LambdaFunction(lambda) => {
                let names = lambda.arguments.iter().map(|argument| argument.name_parts.concat()).collect();
                ExprKind::Lambda(names, self.boxed(&lambda.function)?)
            }
            ExprType::UnresolvedNamedLambdaVariable(variable) if !variable.name_parts.is_empty() => {
                ExprKind::Column(variable.name_parts)
            }
            ExprType::Window(window) => self.over(window)?,
            ExprType::SubqueryExpression(subquery) => self.subquery(&subquery)?,
            ExprType::SortOrder(_) => {
                refuse!(MisplacedExpression, "asc() and desc() can stand only in a sort or a window")
            }
            ExprType::CommonInlineUserDefinedFunction(function) => self.python_call(function)?,
            ExprType::NamedArgumentExpression(argument) => {
                return Err(Failure::unsupported(format_args!("the named argument {}", argument.key)));
            }
            ExprType::UnresolvedRegex(_) => return Err(Failure::unsupported("colRegex outside select")),
            _ => return Err(Failure::unsupported("this kind of expression")),
        })
    }

    /// A chain of `withField` and `dropFields` becomes one node.
    fn update_fields(&mut self, update: &message::UpdateFields) -> Result<ExprKind> {
        let value = (!update.value_expression.is_empty()).then(|| self.expr(&update.value_expression)).transpose()?;
        let change = FieldUpdate { path: parse_column_name(&update.field_name)?, value };
        Ok(match self.expr(&update.struct_expression)?.kind {
            ExprKind::UpdateFields(base, earlier) => ExprKind::UpdateFields(base, [earlier, vec![change]].concat()),
            base => ExprKind::UpdateFields(Box::new(base.into()), vec![change]),
        })
    }

    fn subquery(&mut self, subquery: &proto::SubqueryExpression) -> Result<ExprKind> {
        let query = Box::new(self.referenced(subquery.plan_id)?.into());
        Ok(match subquery.subquery_type() {
            SubqueryType::Scalar => ExprKind::Subquery(query),
            SubqueryType::Exists => ExprKind::Exists(query),
            SubqueryType::In => {
                let values = match <[Expr; 1]>::try_from(self.exprs(&subquery.in_subquery_values)?) {
                    Ok([value]) => value,
                    Err(values) => ExprKind::Row(values).into(),
                };
                ExprKind::InSubquery(Box::new(values), query)
            }
            SubqueryType::TableArg | SubqueryType::Unknown => {
                return Err(Failure::unsupported("a table as an argument"));
            }
        })
    }

    pub(super) fn sort_key(&mut self, key: &message::SortOrder) -> Result<SortKey> {
        let is_ascending = key.direction() != SortDirection::Descending;
        let nulls_first = match key.null_ordering() {
            NullOrdering::SortNullsFirst => true,
            NullOrdering::SortNullsLast => false,
            NullOrdering::SortNullsUnspecified => is_ascending,
        };
        Ok(SortKey { expr: self.expr(&key.child)?, order: SortOrder { is_ascending, nulls_first } })
    }

    fn over(&mut self, window: message::Window) -> Result<ExprKind> {
        let ExprKind::Call(mut call) = without_alias(self.expr(&window.window_function)?).kind else {
            refuse!(MisplacedExpression, "over() can follow only an aggregate or a window function")
        };
        let mut frame = None;
        if let Some(spec) = window.frame_spec {
            frame = Some(Frame {
                units: if spec.frame_type() == FrameType::Row { FrameUnits::Rows } else { FrameUnits::Range },
                start: self.bound(spec.lower, FrameBound::Preceding(None))?,
                end: self.bound(spec.upper, FrameBound::Following(None))?,
            });
        }
        call.window = Some(Window {
            partition_by: self.exprs(&window.partition_spec)?,
            order_by: window.order_spec.iter().map(|key| self.sort_key(key)).collect::<Result<_>>()?,
            frame,
        });
        Ok(ExprKind::Call(call))
    }

    /// An offset before the current row is negative. A column's name shows it so too, as in `-1 FOLLOWING`.
    fn bound(&mut self, bound: Option<FrameBoundary>, unbounded: FrameBound) -> Result<FrameBound> {
        Ok(match required(bound.and_then(|bound| bound.boundary), "bound of a frame")? {
            Boundary::CurrentRow(_) => FrameBound::CurrentRow,
            Boundary::Unbounded(_) => unbounded,
            Boundary::Value(offset) => FrameBound::Following(Some(self.expr(&offset)?)),
        })
    }
}

/// An integer constant among the keys of a sort stands for a column, as in SQL.
pub fn as_ordinal(key: Expr) -> Expr {
    match key.kind {
        ExprKind::Literal(Value::Int(number), SparkType::Int) => ExprKind::Ordinal(number as i32).into(),
        _ => key,
    }
}
