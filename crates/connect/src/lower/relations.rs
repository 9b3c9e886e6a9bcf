//! The step from each kind of relation to the code that lowers it, and the kinds that need little.

use bytes::Bytes;
use firesteel_plan::{
    ColumnEdit, Join, JoinCondition, JoinKind, Observe, Relation, RelationKind, Select, SetOperator, TableAlias,
};

use super::Lowering;
use super::build::{self, filter, limit, long, of_select};
use crate::failure::{Failure, Result, required};
use crate::proto::{self, join::JoinType, relation::RelType, set_operation::SetOpType};
use crate::rdds;
use crate::schema_json::parse_annotation;

fn join_kind(kind: JoinType) -> Result<JoinKind> {
    Ok(match kind {
        JoinType::Inner | JoinType::Cross => JoinKind::Inner,
        JoinType::FullOuter => JoinKind::Full,
        JoinType::LeftOuter => JoinKind::Left,
        JoinType::RightOuter => JoinKind::Right,
        JoinType::LeftAnti => JoinKind::Anti,
        JoinType::LeftSemi => JoinKind::Semi,
        JoinType::Unspecified => return required(None, "kind of join"),
    })
}

fn edited(input: Relation, edit: ColumnEdit) -> Relation {
    RelationKind::Edit(Box::new(input), edit).into()
}

impl Lowering<'_> {
    pub(super) fn relation(&mut self, kind: RelType) -> Result<Relation> {
        match kind {
            RelType::Read(read) => self.read(read),
            RelType::Sql(sql) => self.sql_query(sql, Vec::new()),
            RelType::WithRelations(with) => self.with_relations(with),
            RelType::Range(range) => Ok(super::sources::range(range)),
            RelType::UnresolvedTableValuedFunction(function) => self.table_function(&function),
            RelType::LocalRelation(rows) => self.local_relation(rows.data.as_slice(), rows.schema.as_deref()),
            RelType::CachedLocalRelation(rows) => self.uploaded_whole(&rows.hash),
            RelType::ChunkedCachedLocalRelation(rows) => self.uploaded_in_chunks(&rows),

            RelType::Project(project) => self.project(&project),
            RelType::WithColumns(with) => self.with_columns(with),
            RelType::WithColumnsRenamed(with) => self.with_columns_renamed(with),
            RelType::ToDf(to) => Ok(edited(self.input(&to.input)?, ColumnEdit::RenameAll(to.column_names))),
            RelType::ToSchema(to) => self.conform(&to),
            RelType::Drop(drop) => {
                let input = self.input(&drop.input)?;
                Ok(edited(input, ColumnEdit::Drop { columns: self.exprs(&drop.columns)?, names: drop.column_names }))
            }
            RelType::SubqueryAlias(alias) => {
                let input = Box::new(self.input(&alias.input)?);
                Ok(RelationKind::Alias(input, TableAlias { name: alias.alias, columns: Vec::new() }).into())
            }
            RelType::Filter(it) => Ok(filter(self.input(&it.input)?, self.expr(&it.condition)?)),
            RelType::Limit(it) => Ok(limit(self.input(&it.input)?, it.limit.into())),
            RelType::Offset(it) => {
                let input = Box::new(self.input(&it.input)?);
                Ok(RelationKind::Limit { input, count: None, offset: Some(Box::new(long(it.offset.into()))) }.into())
            }
            RelType::Deduplicate(it) if it.within_watermark() => Err(Failure::unsupported("Structured Streaming")),
            RelType::Deduplicate(it) => {
                let input = self.input(&it.input)?;
                // With an empty list of keys, all rows are duplicates.
                if it.column_names.is_empty() && !it.all_columns_as_keys() {
                    return Ok(limit(input, 1));
                }
                Ok(RelationKind::Deduplicate(Box::new(input), it.column_names).into())
            }
            RelType::Join(join) => self.join(join),
            RelType::LateralJoin(join) => self.lateral_join(&join),
            RelType::SetOp(operation) => self.set_operation(&operation),
            RelType::CollectMetrics(observe) => self.observe(observe),
            // A watermark means nothing to a batch.
            RelType::WithWatermark(it) => self.input(&it.input),

            RelType::Aggregate(aggregate) => self.aggregate(aggregate),
            RelType::Unpivot(unpivot) => self.unpivot(unpivot),
            RelType::Transpose(transpose) => self.transpose(&transpose),

            RelType::Sort(sort) => self.sort(sort),
            RelType::Sample(sample) => self.sample(&sample),
            RelType::Repartition(it) => self.repartition(&it),
            RelType::RepartitionByExpression(it) => self.repartition_by(&it),
            RelType::Hint(hint) => self.hint(&hint),

            RelType::FillNa(fill) => self.fill_missing(fill),
            RelType::DropNa(drop) => self.drop_missing(&drop),
            RelType::Replace(replace) => self.replace(replace),

            RelType::Describe(it) => self.describe(&it),
            RelType::Summary(it) => self.summary(&it),
            RelType::Crosstab(it) => self.crosstab(&it),
            RelType::Cov(it) => self.covariance(&it),
            RelType::Corr(it) => self.correlation(&it),
            RelType::ApproxQuantile(it) => self.quantiles(&it),
            RelType::FreqItems(it) => self.frequent_items(&it),
            RelType::SampleBy(it) => self.sample_by(it),

            RelType::MapPartitions(map) => self.map_partitions(&map),
            RelType::GroupMap(map) => self.map_groups(&map),
            RelType::CoGroupMap(map) => self.map_cogroups(&map),
            RelType::CommonInlineUserDefinedTableFunction(function) => {
                Ok(RelationKind::Generate(Box::new(self.python_table(function)?)).into())
            }
            RelType::Extension(message) if message.type_url == rdds::TYPE_URL => self.rows_of_rdd(&message.value),

            other => Err(Failure::unsupported(name_of(&other))),
        }
    }

    fn project(&mut self, project: &proto::Project) -> Result<Relation> {
        let input = if project.input.is_empty() { RelationKind::OneRow.into() } else { self.input(&project.input)? };
        let mut items = Vec::new();
        let mut annotations = Vec::new();
        for encoded in &project.expressions {
            items.extend(self.items(encoded, &input, &mut annotations)?);
        }
        let projection = of_select(Select::new(input, items));
        Ok(if annotations.is_empty() { projection } else { edited(projection, ColumnEdit::Annotate(annotations)) })
    }

    fn with_columns(&mut self, with: proto::WithColumns) -> Result<Relation> {
        let input = self.input(&with.input)?;
        let mut columns = Vec::new();
        let mut annotations = Vec::new();
        for alias in with.aliases {
            let name = required(alias.name.into_iter().next(), "name for a column")?;
            annotations
                .extend(alias.metadata.as_deref().map(parse_annotation).transpose()?.map(|it| (name.clone(), it)));
            columns.push((name, super::exprs::without_alias(self.expr(&alias.expr)?)));
        }
        let set = edited(input, ColumnEdit::Set(columns));
        Ok(if annotations.is_empty() { set } else { edited(set, ColumnEdit::Annotate(annotations)) })
    }

    fn with_columns_renamed(&mut self, with: proto::WithColumnsRenamed) -> Result<Relation> {
        let listed = with.renames.into_iter().map(|rename| (rename.col_name, rename.new_col_name));
        Ok(edited(self.input(&with.input)?, ColumnEdit::Rename(listed.chain(with.rename_columns_map).collect())))
    }

    fn join_condition(&mut self, encoded: &Bytes) -> Result<JoinCondition> {
        if encoded.is_empty() { Ok(JoinCondition::None) } else { self.expr(encoded).map(JoinCondition::On) }
    }

    fn join(&mut self, join: proto::Join) -> Result<Relation> {
        let left = self.input(&join.left)?;
        let right = self.input(&join.right)?;
        let kind = join_kind(join.join_type())?;
        let condition = match join.using_columns.is_empty() {
            true => self.join_condition(&join.join_condition)?,
            false => JoinCondition::Using(join.using_columns),
        };
        Ok(RelationKind::Join(Box::new(Join { left, right, is_lateral: false, kind, condition })).into())
    }

    fn lateral_join(&mut self, join: &proto::LateralJoin) -> Result<Relation> {
        let kind = join_kind(join.join_type())?;
        if !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return Err(Failure::unsupported("a lateral join that is not inner or left"));
        }
        if let Some(rows) = self.lateral_python_table(join, kind)? {
            return Ok(rows);
        }
        let left = self.input(&join.left)?;
        let right = self.input(&join.right)?;
        let condition = self.join_condition(&join.join_condition)?;
        Ok(RelationKind::Join(Box::new(Join { left, right, is_lateral: true, kind, condition })).into())
    }

    fn set_operation(&mut self, operation: &proto::SetOperation) -> Result<Relation> {
        let left = self.frame(&operation.left_input)?;
        let right = self.frame(&operation.right_input)?;
        let operator = match operation.set_op_type() {
            SetOpType::Union => SetOperator::Union,
            SetOpType::Intersect => SetOperator::Intersect,
            SetOpType::Except => SetOperator::Except,
            SetOpType::Unspecified => return required(None, "kind of set operation"),
        };
        let inputs = match operation.by_name() {
            true => self.aligned_by_name(left, right, operation.allow_missing_columns())?,
            false => vec![left.into(), right.into()],
        };
        Ok(RelationKind::SetOperation { operator, is_all: operation.is_all(), inputs }.into())
    }

    fn observe(&mut self, observe: proto::CollectMetrics) -> Result<Relation> {
        let input = self.frame(&observe.input)?;
        let mut metrics = self.named_list(&observe.metrics)?;
        let count = metrics.len();
        // With this, a metric that is not an aggregate is an error, and constants alone still give one row.
        metrics.push(build::unnamed(build::call("count", [long(1)])));
        let with_count = build::grouped(input.clone(), Vec::new(), metrics);
        let metrics =
            self.mark(build::project(with_count, (0..count).map(|at| build::unnamed(build::position(at)))))?;
        // A fault in them shows now, and not at the action.
        self.columns(&metrics)?;
        Ok(RelationKind::Observe(Box::new(Observe { name: observe.name, input, metrics: metrics.into() })).into())
    }
}

/// What users know a refused relation as.
fn name_of(relation: &RelType) -> &'static str {
    match relation {
        RelType::ApplyInPandasWithState(_) => "Structured Streaming",
        RelType::CommonInlineUserDefinedDataSource(_) => "a Python data source",
        RelType::Parse(_) => "reading CSV, JSON or XML from a DataFrame",
        RelType::AsOfJoin(_) => "an as-of join",
        RelType::NearestByJoin(_) => "nearestByJoin",
        RelType::Zip(_) => "zip",
        RelType::RelationChanges(_) => "reading a table's changes",
        RelType::MlRelation(_) => "MLlib",
        _ => "a plugin's relation",
    }
}
