//! `MERGE`, `UPDATE` and `DELETE`, as one query of the changes.
//!
//! ```text
//! Projection: the new values, by CASE on the clause; the target's row id; the action
//!   Filter: there is a clause
//!     Projection: the number of the first clause that holds
//!       Join: inner, or outer on the sides whose unmatched rows have a clause
//!         target, with an id for each row
//!         source, with a flag
//! ```
//!
//! The source is computed once, so it need not be the same twice. The rows that stay as they are never pass through here:
//! the table copies them afterwards, knowing the ids of those that go.

use datafusion::logical_expr::{Case, Expr, JoinType, lit};
use firesteel_functions::Typed;
use firesteel_plan::{self as plan, Mark, Merge, MergeAction, MergeClause, RelationKind, When};
use firesteel_types::{Field, Result, SparkType, error, position, refuse, same_name};

use crate::insert::RowRules;
use crate::rows::{Attribute, Rows, Visibility};
use crate::scope::{Clause, Scope, find};
use crate::{Analyzed, Analyzer, Source};

/// What the last column of a merge's rows says of the row of the target that the column before it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowAction {
    /// It has a match, and stays as it is.
    Keep,
    /// The row's other columns take its place.
    Update,
    /// It goes.
    Delete,
    /// There is none, and the row's other columns are new.
    Insert,
}

/// The number in the place of a clause's, for a match that none holds for.
const NO_CLAUSE: i32 = -1;

/// The columns that a merge's expressions can see.
struct Sides {
    target: Vec<Attribute>,
    source: Vec<Attribute>,
    both: Vec<Attribute>,
    /// The table's columns after the merge, by the names that the target has.
    assignable: Vec<Attribute>,
}

impl Sides {
    fn scope(&self, when: When) -> Scope<'_> {
        match when {
            When::Matched => Scope::new(Clause::Other("an assignment or its condition"), &self.both),
            When::NotMatched => Scope::new(Clause::Other("WHEN NOT MATCHED"), &self.source),
            When::NotMatchedBySource => Scope::new(Clause::Other("WHEN NOT MATCHED BY SOURCE"), &self.target),
        }
    }
}

fn case(operand: Option<Expr>, branches: Vec<(Expr, Expr)>, otherwise: Expr) -> Expr {
    if branches.is_empty() {
        return otherwise;
    }
    let branches = branches.into_iter().map(|(test, result)| (Box::new(test), Box::new(result))).collect();
    Expr::Case(Case::new(operand.map(Box::new), branches, Some(Box::new(otherwise))))
}

fn check_clauses(merge: &Merge) -> Result<()> {
    if merge.clauses.is_empty() {
        refuse!(MergeWithoutClauses, "a MERGE needs at least one WHEN clause");
    }
    for when in [When::Matched, When::NotMatched, When::NotMatchedBySource] {
        if merge.clauses_for(when).skip_while(|clause| clause.condition.is_some()).count() > 1 {
            refuse!(
                MergeClauseWithoutCondition,
                "of several WHEN clauses of one kind, only the last may have no condition"
            );
        }
    }
    Ok(())
}

impl Analyzer<'_> {
    /// The changes that a merge makes. The last of the target's metadata columns is its row id, and `qualifier` is the
    /// target's whole name. After the columns of an insert, each row has that id and a [`RowAction`].
    pub fn analyze_merge(
        mut self,
        merge: &Merge,
        target: Source,
        qualifier: &[String],
        rules: &RowRules<'_>,
    ) -> Result<Analyzed> {
        check_clauses(merge)?;
        let qualifier = merge.alias.clone().map_or_else(|| qualifier.to_vec(), |alias| vec![alias]);
        let mut target = self.scan(target)?;
        target.columns.iter_mut().for_each(|column| column.qualifier.clone_from(&qualifier));
        let Some(row_id) = target.columns.last().map(Attribute::expr) else {
            refuse!(Internal, "the target has no row id")
        };
        let assignable = rules.columns.iter().map(|column| Attribute {
            qualifier: qualifier.clone(),
            ..self.attribute(&column.name, column.ty.clone())
        });
        let mut sides = Sides {
            assignable: assignable.collect(),
            target: target.columns.clone(),
            source: Vec::new(),
            both: Vec::new(),
        };

        let (rows, has_source) = self.candidates(merge, target, &mut sides)?;
        let matched = self.first_clause(merge, When::Matched, &sides)?;
        let branches = vec![
            (row_id.clone().is_null(), self.first_clause(merge, When::NotMatched, &sides)?),
            (has_source.is_null(), self.first_clause(merge, When::NotMatchedBySource, &sides)?),
        ];
        let number = self.scratch_column("clause");
        let rows = self.extend(rows, vec![(number.clone(), case(None, branches, matched))])?;
        let rows = self.filter(rows, number.expr().is_not_null())?;

        let mut columns = vec![Vec::new(); rules.columns.len()];
        let mut actions = Vec::new();
        for (at, clause) in merge.clauses.iter().enumerate() {
            let action = match (&clause.action, clause.when) {
                (MergeAction::Delete, _) => RowAction::Delete,
                (_, When::NotMatched) => RowAction::Insert,
                _ => RowAction::Update,
            };
            actions.push((lit(at as i32), lit(action as i8)));
            for (branches, value) in columns.iter_mut().zip(self.new_row(clause, merge, &sides, rules)?) {
                branches.push((lit(at as i32), value.expr));
            }
        }
        let mut values = Vec::new();
        for (column, branches) in rules.columns.iter().zip(columns) {
            let none = Typed::null(column.ty.without_lengths())?;
            values.push(Typed::new(case(Some(number.expr()), branches, none.expr), none.ty));
        }
        let action = Typed::new(case(Some(number.expr()), actions, lit(RowAction::Keep as i8)), SparkType::TinyInt);
        self.finish_rows(rows, values, vec![Typed::new(row_id, SparkType::BigInt), action], rules)
    }

    /// The rows that some clause may be for, and a value that is NULL in those that have no row of the source.
    fn candidates(&mut self, merge: &Merge, target: Rows, sides: &mut Sides) -> Result<(Rows, Expr)> {
        let source = merge.source.as_ref().map(|source| self.query(source)).transpose()?;
        merge.source.iter().for_each(|source| self.marks.note_join_side(source));
        merge.target_frame.iter().for_each(|frame| self.note_target_frame(frame, &target));
        sides.source = source.iter().flat_map(|source| source.columns.clone()).collect();
        sides.both = [&sides.target[..], &sides.source].concat();
        let Some(source) = source else {
            let condition = self.condition(&merge.condition, Scope::new(Clause::Where, &sides.both))?;
            return Ok((self.filter(target, condition.expr)?, lit(true)));
        };
        let condition = self.condition(&merge.condition, Scope::new(Clause::On, &sides.both))?;
        let needs_all = merge.clauses_for(When::NotMatchedBySource).next().is_some();
        let target = if needs_all { target } else { self.within_key_range(target, &source, &condition.expr)? };
        let flag = self.scratch_column("source");
        let source = self.extend(source, vec![(flag.clone(), lit(true))])?;
        let kind =
            match [When::NotMatchedBySource, When::NotMatched].map(|when| merge.clauses_for(when).next().is_some()) {
                [false, false] => JoinType::Inner,
                [true, false] => JoinType::Left,
                [false, true] => JoinType::Right,
                [true, true] => JoinType::Full,
            };
        Ok((self.join_on(target, source, kind, Some(condition.expr))?, flag.expr()))
    }

    /// Has `frame.column` mean the target's column, and so too for the DataFrame that `frame` is an alias of.
    fn note_target_frame(&mut self, frame: &Mark, target: &Rows) {
        self.marks.note_occurrence(frame, &mut target.columns.clone());
        self.marks.note_join_side(&frame.clone().into());
        if let RelationKind::Alias(input, _) = &frame.relation().kind
            && let RelationKind::Marked(input) = &input.kind
        {
            self.note_target_frame(input, target);
        }
    }

    /// The number of the first clause of one kind that holds. Without one it is NULL, unless the match must be counted.
    fn first_clause(&mut self, merge: &Merge, when: When, sides: &Sides) -> Result<Expr> {
        let mut branches = Vec::new();
        for (at, clause) in merge.clauses.iter().enumerate().filter(|(_, clause)| clause.when == when) {
            let Some(condition) = &clause.condition else { return Ok(case(None, branches, lit(at as i32))) };
            branches.push((self.condition(condition, sides.scope(when))?.expr, lit(at as i32)));
        }
        let is_counted = when == When::Matched && !branches.is_empty();
        Ok(case(None, branches, if is_counted { lit(NO_CLAUSE) } else { Typed::null(SparkType::Int)?.expr }))
    }

    /// The value of each of the table's columns in the row that a clause makes. A deletion makes none.
    fn new_row(
        &mut self,
        clause: &MergeClause,
        merge: &Merge,
        sides: &Sides,
        rules: &RowRules<'_>,
    ) -> Result<Vec<Typed>> {
        let scope = sides.scope(clause.when);
        // For each column, the fields that are set in it. An empty path is the column itself.
        let mut assigned: Vec<Vec<(Vec<String>, Typed)>> = vec![Vec::new(); rules.columns.len()];
        match &clause.action {
            MergeAction::Delete => return Ok(Vec::new()),
            MergeAction::SetAll => {
                for (column, assigned) in rules.columns.iter().zip(&mut assigned) {
                    let name = std::slice::from_ref(&column.name);
                    if !merge.evolves_schema || find(&sides.source, name)?.is_some() {
                        assigned.push((
                            Vec::new(),
                            self.resolve(name, Scope::new(Clause::Other("the source, for *"), &sides.source))?,
                        ));
                    }
                }
            }
            MergeAction::SetInOrder(values) if values.len() != assigned.len() => {
                refuse!(
                    InsertTooFewColumns,
                    "the table has {} columns, but INSERT has {} values",
                    assigned.len(),
                    values.len()
                )
            }
            MergeAction::SetInOrder(values) => {
                for (at, value) in values.iter().enumerate() {
                    assigned[at].push((Vec::new(), self.assigned_value(value, at, scope, rules)?));
                }
            }
            MergeAction::Set(assignments) => {
                for (parts, value) in assignments {
                    self.resolve(parts, Scope::new(Clause::Other("the target"), &sides.assignable))?;
                    let Some((column, taken)) = find(&sides.assignable, parts)? else {
                        refuse!("{} is not a column of the target", parts.join("."))
                    };
                    let at = sides.assignable.iter().take_while(|other| other.id != column.id).count();
                    assigned[at].push((parts[taken..].to_vec(), self.assigned_value(value, at, scope, rules)?));
                }
            }
        }
        let mut row = Vec::new();
        for (at, (column, assigned)) in rules.columns.iter().zip(assigned).enumerate() {
            let is_own = |old: &&Attribute| old.visibility == Visibility::Shown && same_name(&old.name, &column.name);
            let before = match (clause.when, sides.target.iter().find(is_own)) {
                (When::NotMatched, _) => self.default_of(at, rules)?,
                (_, Some(old)) => old.typed(),
                (_, None) => Typed::null(SparkType::Void)?,
            };
            row.push(self.with_assignments(before, column, assigned, rules)?);
        }
        Ok(row)
    }

    /// `DEFAULT` is the column's, unless a column has that name.
    fn assigned_value(
        &mut self,
        value: &plan::Expr,
        column: usize,
        scope: Scope<'_>,
        rules: &RowRules<'_>,
    ) -> Result<Typed> {
        let is_default = value.is_default_keyword() && find(scope.columns, &["default".into()])?.is_none();
        if is_default { self.default_of(column, rules) } else { self.expr(value, scope) }
    }

    /// A column or a field as it is stored, after some paths in it have been set.
    fn with_assignments(
        &mut self,
        before: Typed,
        field: &Field,
        mut assigned: Vec<(Vec<String>, Typed)>,
        rules: &RowRules<'_>,
    ) -> Result<Typed> {
        if assigned.iter().all(|(path, _)| path.is_empty()) && assigned.len() <= 1 {
            let value = assigned.pop().map_or(before, |(_, value)| value);
            return self.stored(self.reshaped(value, field)?, field, rules.policy);
        }
        let (SparkType::Struct(members), false) = (&field.ty, assigned.iter().any(|(path, _)| path.is_empty())) else {
            return Err(error!(
                DeltaConflictingAssignments,
                "{} is set twice, or in a way that is not supported", field.name
            ));
        };
        let before = self.stored(
            self.reshaped(before, field)?,
            &Field { ty: field.ty.as_nullable(), nullable: true, ..field.clone() },
            rules.policy,
        )?;
        let mut values = Vec::new();
        for (at, member) in members.iter().enumerate() {
            let inside = assigned.iter().filter(|(path, _)| position(members, &path[0]) == Some(at));
            let inside = inside.map(|(path, value)| (path[1..].to_vec(), value.clone())).collect();
            values.push((
                &member.name,
                self.with_assignments(self.context.field(before.clone(), at)?, member, inside, rules)?,
            ));
        }
        self.context.structure(values)
    }
}
