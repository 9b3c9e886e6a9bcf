//! Turns Spark Connect's messages into a [plan](firesteel_plan).
//!
//! Each relation becomes a [`Mark`], so that a column can be asked of it and its rows can be cached. A few have columns
//! that depend on the data, such as a pivot with no list of values, and so lowering them runs a query.

mod aggregates;
pub mod build;
mod by_name;
mod driver_rows;
mod exprs;
mod functions;
mod layout;
pub mod merge;
mod missing;
pub mod options;
mod python;
mod relations;
mod sources;
mod statistics;
mod unrepeatable;

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use firesteel_plan::{Command, Mark, Relation};
use firesteel_sql::{Observed, Request, Rows};
use firesteel_types::{Field, refuse};
use prost::Message;
use recursive::recursive;

use crate::Tenancy;
use crate::failure::{Failure, Result, required};
use crate::frames::Checksum;
use crate::launcher::Directions;
use crate::proto::catalog::CatType;
use crate::proto::{self, relation::RelType};
use crate::sessions::ClientSession;
use crate::table::Table;
use unrepeatable::Unrepeatable;

/// The most relations and expressions inside each other, in one request.
const MAX_DEPTH: usize = 2000;

pub struct Lowering<'a> {
    pub session: &'a ClientSession,
    pub request: &'a Request,
    pub directions: &'a Directions,
    /// The metrics of all that has been run for the request.
    pub observed: Vec<Observed>,
    /// The relations that the subqueries in sight stand for.
    references: Vec<Bytes>,
    unrepeatable: Unrepeatable,
    /// The pickles of the nondeterministic UDFs that the request has called so far.
    nondeterministic_calls: HashSet<Vec<u8>>,
    depth: usize,
}

pub enum Lowered {
    Frame(Mark),
    /// Rows that the driver has made, such as the text of `show`.
    Table(Table),
}

fn plan_id(relation: &proto::Relation) -> Option<i64> {
    relation.common.as_ref()?.plan_id
}

impl<'a> Lowering<'a> {
    pub fn new(session: &'a ClientSession, request: &'a Request, directions: &'a Directions) -> Self {
        Self {
            session,
            request,
            directions,
            observed: Vec::new(),
            references: Vec::new(),
            unrepeatable: Unrepeatable::default(),
            nondeterministic_calls: HashSet::new(),
            depth: 0,
        }
    }

    /// The relation that a request is about.
    pub fn root(&mut self, encoded: &Bytes) -> Result<Mark> {
        let mark = self.frame(encoded)?;
        self.note_use(&mark);
        Ok(mark)
    }

    /// Holds a relation for a while, unless the client says itself what it still needs.
    pub fn note_use(&self, mark: &Mark) {
        if self.session.tenancy != Tenancy::Program {
            self.session.frames.note_use(mark);
        }
    }

    /// The columns of the relation that a request is about. It is kept if the launcher says so.
    pub fn columns_of_root(&mut self, encoded: &Bytes) -> Result<Arc<[Field]>> {
        let mark = self.root(encoded)?;
        let columns = self.columns(&mark)?;
        if self.directions.keep {
            let plan_id = required(plan_id(&proto::Relation::decode(encoded.clone())?), "plan id")?;
            self.session.frames.keep_plan(plan_id, mark);
        }
        Ok(columns)
    }

    fn frame(&mut self, encoded: &Bytes) -> Result<Mark> {
        match self.frame_or_table(encoded)? {
            Lowered::Frame(mark) => Ok(mark),
            Lowered::Table(table) => self.mark(self.local(table)?),
        }
    }

    fn input(&mut self, encoded: &Bytes) -> Result<Relation> {
        self.frame(encoded).map(Relation::from)
    }

    pub fn frame_or_table(&mut self, encoded: &Bytes) -> Result<Lowered> {
        let relation = proto::Relation::decode(encoded.clone())?;
        let identity = plan_id(&relation).map(|plan_id| (plan_id, Checksum::of(encoded)));
        if let Some(mark) = identity.and_then(|(plan_id, encoding)| self.session.frames.lowered_from(plan_id, encoding))
        {
            return Ok(Lowered::Frame(mark));
        }
        let mark = match required(relation.rel_type, "kind of relation")? {
            RelType::ShowString(show) => return self.show(&show).map(Lowered::Table),
            RelType::HtmlString(show) => return self.show_html(&show).map(Lowered::Table),
            RelType::Tail(tail) => return self.tail(&tail).map(Lowered::Table),
            RelType::Catalog(call) => match required(call.cat_type, "call")? {
                CatType::CreateTable(create) => {
                    let table = self.create_table(create)?;
                    self.mark(table)?
                }
                call => return self.catalog(call).map(Lowered::Table),
            },
            RelType::CachedRemoteRelation(kept) => self.session.frames.kept(&kept.relation_id).ok_or_else(|| {
                Failure::of_handle("CONNECT_INVALID_PLAN.CANNOT_PARSE", "the DataFrame belongs to another session")
            })?,
            kind => {
                let relation = self.deeper(|lowering| lowering.relation(kind))?;
                self.mark(relation)?
            }
        };
        identity.inspect(|&(plan_id, encoding)| self.session.frames.note(plan_id, encoding, &mark));
        Ok(Lowered::Frame(mark))
    }

    #[recursive]
    fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            refuse!(
                LimitExceeded,
                "the plan is more than {MAX_DEPTH} calls deep, which is the limit; use checkpoint()"
            );
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    /// The relation with a plan id, which is in the plan or else was kept.
    fn referenced(&mut self, id: i64) -> Result<Mark> {
        for reference in self.references.clone().iter().rev() {
            if plan_id(&proto::Relation::decode(reference.clone())?) == Some(id) {
                return self.frame(reference);
            }
        }
        match self.session.frames.by_plan_id(id) {
            Some(mark) => Ok(mark),
            None => refuse!(
                ColumnNotInInput,
                "a column was taken from a DataFrame that this one is not made from; use col(name)"
            ),
        }
    }

    pub fn mark(&self, relation: impl Into<Relation>) -> Result<Mark> {
        let relation = relation.into();
        let digest = self.unrepeatable.digest(&relation);
        Ok(Mark::new(relation, self.session.sql.semantics()?, self.session.sql.functions(), digest))
    }

    pub fn columns(&self, mark: &Mark) -> Result<Arc<[Field]>> {
        Ok(self.session.sql.columns_of(mark, self.request)?)
    }

    pub fn run(&mut self, command: Command) -> Result<Rows> {
        let mut rows = self.session.sql.run_command(command, self.request)?;
        self.observed.append(&mut rows.observed);
        Ok(rows)
    }

    /// Runs a query whose result is small.
    fn collect(&mut self, query: Relation) -> Result<Table> {
        Table::collect(self.run(Command::Query(Arc::new(query)))?)
    }

    fn local(&self, table: Table) -> Result<Relation> {
        Ok(self.session.sql.local_rows(table.columns, table.batches)?)
    }
}
