//! Marked relations, and the columns that are asked of them, as in `orders.id` of a DataFrame `orders`.
//!
//! Each use of a mark in a plan is an occurrence, with columns of its own. A column keeps its *root* for as long as it
//! passes up unchanged. So `orders.id` is the column in sight that has the root of `id` in an occurrence of `orders`.

use std::collections::HashMap;

use datafusion::logical_expr::Expr;
use firesteel_functions::Typed;
use firesteel_plan::{self as plan, ExprKind, Mark, Relation, RelationKind};
use firesteel_types::{ErrorClass, Result, error, refuse, same_name};

use crate::Analyzer;
use crate::rows::{Attribute, Rows};
use crate::scope::{Scope, find, outer_reference};

#[derive(Default)]
pub struct Marks {
    occurrences: HashMap<Mark, Vec<Occurrence>>,
    /// The id under which a column was first made, if it has had another since.
    roots: HashMap<String, String>,
    /// By root. Unlike a subquery's, a DataFrame's columns keep their table's name as they pass up.
    qualifiers: HashMap<String, Vec<String>>,
}

struct Occurrence {
    columns: Vec<Attribute>,
    /// Of two occurrences in a join, the one that is itself a side of the join is meant.
    is_join_side: bool,
}

/// A column in sight that a reference could mean.
#[derive(Clone, Copy)]
pub struct Candidate<'c> {
    pub column: &'c Attribute,
    /// How many parts of the name are the column's. The others are fields.
    taken: usize,
    is_join_side: bool,
}

impl Marks {
    fn root<'i>(&'i self, id: &'i str) -> &'i str {
        self.roots.get(id).map_or(id, String::as_str)
    }

    /// Notes that a new column is an earlier one, unchanged.
    pub fn note_same(&mut self, new: &str, earlier: &str) {
        self.roots.insert(new.to_owned(), self.root(earlier).to_owned());
    }

    /// Notes that the relation which has just been analysed is a side of a join.
    pub fn note_join_side(&mut self, side: &Relation) {
        if let RelationKind::Marked(mark) = &side.kind
            && let Some(latest) = self.occurrences.get_mut(mark).and_then(|occurrences| occurrences.last_mut())
        {
            latest.is_join_side = true;
        }
    }

    pub fn note_occurrence(&mut self, mark: &Mark, columns: &mut [Attribute]) {
        for column in columns.iter_mut() {
            let root = self.root(&column.id);
            if column.qualifier.is_empty() {
                column.qualifier = self.qualifiers.get(root).cloned().unwrap_or_default();
            } else if self.qualifiers.get(root) != Some(&column.qualifier) {
                self.qualifiers.insert(root.to_owned(), column.qualifier.clone());
            }
        }
        let occurrence = Occurrence { columns: columns.to_vec(), is_join_side: false };
        self.occurrences.entry(mark.clone()).or_default().push(occurrence);
    }

    /// The columns of each occurrence of a mark, the latest first.
    pub fn columns_of(&self, mark: &Mark) -> impl Iterator<Item = &[Attribute]> {
        self.occurrences_of(mark).iter().rev().map(|occurrence| &occurrence.columns[..])
    }

    fn occurrences_of(&self, mark: &Mark) -> &[Occurrence] {
        self.occurrences.get(mark).map_or(&[], Vec::as_slice)
    }

    /// What has become of `column` among the columns `in_sight`.
    fn successor<'c>(&self, column: &Attribute, in_sight: &'c [Attribute]) -> Option<&'c Attribute> {
        let root = self.root(&column.id);
        in_sight.iter().filter(|other| self.root(&other.id) == root).min_by_key(|other| !other.is_shown())
    }

    /// One candidate for each occurrence of `mark` whose column of this name is in sight.
    pub fn candidates<'c>(
        &self,
        mark: &Mark,
        parts: &[String],
        in_sight: &'c [Attribute],
    ) -> Result<Vec<Candidate<'c>>> {
        let mut candidates = Vec::new();
        for Occurrence { columns, is_join_side } in self.occurrences_of(mark) {
            if let Some((own, taken)) = find(columns, parts)?
                && let Some(column) = self.successor(own, in_sight)
            {
                candidates.push(Candidate { column, taken, is_join_side: *is_join_side });
            }
        }
        Ok(candidates)
    }
}

/// The one of several that is meant, if there is such a one.
fn chosen<T>(mut found: Vec<T>, is_join_side: impl Fn(&T) -> bool, name: &str) -> Result<Option<T>> {
    if found.len() > 1 {
        found.retain(is_join_side);
        if found.len() != 1 {
            let error = error!(
                AmbiguousColumnReference,
                "{name} is ambiguous, because its DataFrame is on both sides of a join; name the sides with alias(), \
                 and write col(\"side.{name}\")"
            );
            return Err(error.with("name", name));
        }
    }
    Ok(found.pop())
}

impl Analyzer<'_> {
    pub(crate) fn marked(&mut self, mark: &Mark) -> Result<Rows> {
        let cache = if self.is_only_looking { None } else { self.resolver.cached(mark)? };
        let semantics = std::mem::replace(&mut self.context.semantics, mark.semantics());
        let kept_seeds = std::mem::replace(&mut self.sight.keeps_seeds, true);
        let functions = self.sight.functions.replace(mark.functions().clone());
        // Below a cache, the plan is needed only for what its columns are.
        let was_only_looking = self.is_only_looking;
        self.is_only_looking |= cache.is_some();
        let rows = match mark.columns().get().filter(|_| self.is_shallow) {
            Some(columns) => self.stand_in(columns),
            None => self.relation(mark.relation()),
        };
        self.is_only_looking = was_only_looking;
        self.sight.keeps_seeds = kept_seeds;
        self.sight.functions = functions;
        self.context.semantics = semantics;

        let mut rows = rows?;
        self.marks.note_occurrence(mark, &mut rows.columns);
        match cache {
            Some(source) => self.read_cache(rows, source),
            None => Ok(rows),
        }
    }

    /// The column that `mark.parts` means, with its fields.
    pub(crate) fn column_of(&mut self, mark: &Mark, parts: &[String], scope: Scope<'_>) -> Result<Typed> {
        let name = parts.join(".");
        let pick = |found| chosen(found, |candidate: &Candidate<'_>| candidate.is_join_side, &name);
        if let Some(found) = pick(self.marks.candidates(mark, parts, scope.columns)?)? {
            return self.with_fields(found.column.typed(), parts, found.taken);
        }
        if let Some(found) = pick(self.marks.candidates(mark, parts, &self.sight.outer)?)? {
            return self.with_fields(outer_reference(found.column), parts, found.taken);
        }
        if self.marks.occurrences_of(mark).is_empty()
            && let Some(found) = pick(self.candidates_by_ancestry(mark, parts, scope.columns)?)?
        {
            return self.with_fields(found.column.typed(), parts, found.taken);
        }
        let own_columns = self.marks.columns_of(mark).next().map(<[_]>::to_vec);
        if let Some(columns) = own_columns {
            // This fails with the usual error if the DataFrame has no such column.
            self.resolve(parts, Scope::new(scope.clause, &columns))?;
        }
        let class = match find(scope.columns, parts) {
            Ok(None) => ErrorClass::ColumnNotInInput,
            _ => ErrorClass::ColumnOfAnotherInput,
        };
        let error = error!(
            "{name} was taken from another DataFrame, and has been dropped or replaced or is not in this one; \
             col(\"{name}\") means this DataFrame's column"
        );
        Err(error.of_class(class).with("missingAttributes", name))
    }

    /// For a mark that is not in the plan. Its column may have come unchanged from one that is, as in
    /// `orders.select(orders.filter(...).id)`.
    fn candidates_by_ancestry<'c>(
        &self,
        mark: &Mark,
        parts: &[String],
        in_sight: &'c [Attribute],
    ) -> Result<Vec<Candidate<'c>>> {
        let mut apart = Analyzer::new(self.resolver, &self.sight.database, self.context.semantics);
        apart.is_only_looking = true;
        let rows = apart.marked(mark)?;
        let Some((wanted, taken)) = find(&rows.columns, parts)? else { return Ok(Vec::new()) };
        let mut candidates: Vec<Candidate<'c>> = Vec::new();
        for (ancestor, occurrences) in &apart.marks.occurrences {
            let position = |occurrence: &Occurrence| {
                let root = apart.marks.root(&wanted.id);
                occurrence.columns.iter().position(|column| apart.marks.root(&column.id) == root)
            };
            let Some(at) = occurrences.iter().find_map(position) else { continue };
            for columns in self.marks.columns_of(ancestor) {
                if let Some(column) = columns.get(at).and_then(|own| self.marks.successor(own, in_sight))
                    && candidates.iter().all(|known| known.column.id != column.id)
                {
                    candidates.push(Candidate { column, taken, is_join_side: false });
                }
            }
        }
        Ok(candidates)
    }

    /// Where both sides of a join have a column from one ancestor, Spark's `drop` takes the left one, whichever side it was
    /// asked of. `meant` is what the reference stands for anywhere else.
    pub(crate) fn leftmost_copy(&self, reference: &plan::Expr, meant: Expr, in_sight: &[Attribute]) -> Result<Expr> {
        let ExprKind::ColumnOf(mark, parts) = &reference.kind else { return Ok(meant) };
        let [name] = &parts[..] else { return Ok(meant) };
        let namesakes: Vec<_> = in_sight.iter().filter(|it| it.is_shown() && same_name(&it.name, name)).collect();
        if namesakes.iter().all(|column| column.expr() == meant) {
            return Ok(meant);
        }
        let copies = self.candidates_by_ancestry(mark, parts, in_sight)?;
        let leftmost = namesakes.into_iter().find(|column| copies.iter().any(|copy| copy.column.id == column.id));
        Ok(leftmost.map_or(meant, Attribute::expr))
    }

    /// All the columns of a mark.
    pub(crate) fn star_of(&self, mark: &Mark, scope: Scope<'_>) -> Result<Vec<Typed>> {
        let in_sight = |occurrence: &Occurrence| {
            let shown = occurrence.columns.iter().filter(|column| column.is_shown());
            let values = shown.map(|column| self.marks.successor(column, scope.columns).map(Attribute::typed));
            Some((values.collect::<Option<Vec<_>>>()?, occurrence.is_join_side))
        };
        let found = self.marks.occurrences_of(mark).iter().filter_map(in_sight).collect();
        match chosen(found, |(_, is_join_side)| *is_join_side, "*")? {
            Some((values, _)) => Ok(values),
            None => {
                refuse!(ColumnNotInInput, "* was taken from another DataFrame, whose columns are not all in this one")
            }
        }
    }

    /// In a join of a DataFrame with itself, `a.id == a.id` compares the two sides, as in Spark.
    pub(crate) fn across_self_join(&self, operands: [&plan::Expr; 2], scope: Scope<'_>) -> Result<Option<[Typed; 2]>> {
        let mut sides: Vec<&Attribute> = Vec::new();
        let mut total = 0;
        for operand in operands {
            let ExprKind::ColumnOf(mark, parts) = &operand.kind else { return Ok(None) };
            let candidates = self.marks.candidates(mark, parts, scope.columns)?;
            if candidates.is_empty() || candidates.iter().any(|candidate| candidate.taken < parts.len()) {
                return Ok(None);
            }
            total += candidates.len();
            sides.extend(candidates.iter().map(|candidate| candidate.column));
        }
        sides.sort_by(|a, b| a.id.cmp(&b.id));
        sides.dedup_by(|a, b| a.id == b.id);
        Ok(match sides[..] {
            [one, other] if total > 2 => Some([one.typed(), other.typed()]),
            _ => None,
        })
    }
}
