//! Runs scripts, one statement after the other.

use std::sync::Arc;

use firesteel_analyzer::{Analyzed, Analyzer};
use firesteel_plan::Command;
use firesteel_runtime::event::OperationId;
use firesteel_runtime::{Driver, Error, is_secret, log, reworded};
use firesteel_syntax::Secrecy;
use firesteel_tables::GivenWarnings;
use firesteel_types::{EvalMode, SparkError, size_limit};

use crate::cancel::{Cancellation, Canceller};
use crate::catalog::SessionCatalog;
use crate::check::{check_command, check_script};
use crate::conf::{self, Conf};
use crate::exec_error::{ExecError, Result};
use crate::optimizer::Rules;
use crate::panics::caught;
use crate::plan::{Fragment, Planner};
use crate::resolver::Resolver;
use crate::secrets::{Redaction, Secrets};
use crate::settings::{SETTINGS, read_semantics};
use crate::show::describe;
use crate::stage::{Pages, QueryContext};
use crate::statement::Statement;
use crate::{Rows, report, stack};

/// What stands for the value of a secret variable, as in Spark.
const REDACTED: &str = "*********(redacted)";

/// What a driver is taken to have if no setting says. A SparkJob's has this by default.
const DEFAULT_DRIVER_BYTES: u64 = 1 << 30;
/// Even the smallest driver takes a statement of the greatest length that is all one literal.
const MIN_CONSTANT_BYTES: usize = 8 << 20;
const MAX_KEPT_WARNINGS: usize = 100;

/// The tables, views and settings that scripts have made so far.
pub struct Session {
    driver: Driver,
    conf: Conf,
    pub(crate) catalog: SessionCatalog,
    secrets: Secrets,
    /// How the statement that runs is shown.
    redaction: Redaction,
    is_unsplit: bool,
    rules: Rules,
    /// The job group for the jobs of the next script.
    pub group: Option<Arc<str>>,
    /// The latest warnings. All are logged too.
    pub warnings: Vec<String>,
    given_warnings: GivenWarnings,
    canceller: Canceller,
}

impl Session {
    /// A session with no tables.
    pub fn new(driver: Driver) -> Self {
        Self {
            conf: driver.settings().given.clone(),
            driver,
            catalog: SessionCatalog::default(),
            secrets: Secrets::default(),
            redaction: Redaction::default(),
            is_unsplit: false,
            rules: Rules::All,
            group: None,
            warnings: Vec::new(),
            given_warnings: GivenWarnings::default(),
            canceller: Canceller::default(),
        }
    }

    /// A session that runs each query as DataFusion plans it, in one task. Tests compare others with it.
    pub fn unsplit(driver: Driver) -> Self {
        Self { is_unsplit: true, ..Self::new(driver) }
    }

    /// A session that rewrites a query no more than it must to run it. Tests compare others with it.
    pub fn unoptimized(driver: Driver) -> Self {
        Self { rules: Rules::Essential, ..Self::new(driver) }
    }

    /// A handle with which another thread can stop whatever script this session is running.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Each name by which a statement can reach a table or a view, with and without its database.
    pub fn table_names(&self) -> Vec<String> {
        self.catalog.table_names().unwrap_or_default()
    }

    /// The names of the functions that a statement can call.
    pub fn function_names(&self) -> Vec<String> {
        firesteel_functions::function_names().into_iter().flat_map(|(_, names)| names).map(str::to_owned).collect()
    }

    /// Checks a script and runs it. The result is the last statement's rows, and those of earlier ones go to `earlier`.
    pub fn run(&mut self, script: &str, mut earlier: impl FnMut(Rows) -> Result<(), Error>) -> Result<Rows, Error> {
        let cancellation = self.canceller.start_script();
        stack::with_room(|| {
            check_script(script, &self.conf, &self.secrets.variables, self.driver.settings()).into_result()?;
            let mut last = Rows::none();
            for source in firesteel_syntax::split(script) {
                earlier(last)?;
                let statement = Statement::parse(source, &self.conf, &self.secrets.variables);
                let statement = statement.map_err(|error| report::for_caller(Some(&source), &error))?;
                last = self.run_statement(&statement, &cancellation)?;
            }
            Ok(last)
        })
    }

    /// Checks and runs a command that a front end other than SQL has built.
    pub fn run_command(&mut self, command: Command) -> Result<Rows, Error> {
        let cancellation = self.canceller.start_script();
        stack::with_room(|| {
            let statement = Statement::of_plan(command);
            let semantics = read_semantics(&self.conf).map_err(|error| statement.error(error))?;
            match check_command(&statement.command, semantics, self.driver.settings()).into_iter().next() {
                Some(error) => Err(statement.error(error)),
                None => self.run_statement(&statement, &cancellation),
            }
        })
    }

    fn run_statement(&mut self, statement: &Statement<'_>, cancellation: &Cancellation) -> Result<Rows, Error> {
        let Statement { source, text, command } = statement;
        let placed = |error: Error| reworded(&error, report::placed(source.as_ref(), None, &error));
        cancellation.check().map_err(placed)?;
        let redaction = caught(|| Ok(self.secrets.admit(command, text, &self.conf, &self.catalog.current)));
        self.redaction = redaction.map_err(|error| statement.error(error))?;
        self.configure(command);
        let shown = match command {
            Command::Set(key, Some(value)) => {
                &format!("SET {} = {}", self.secrets.shown_key(key), self.shown_value(key, value))
            }
            _ => source.map_or("", |source| source.text),
        };
        let line = source.map(|source| format!(", line {}", source.start.line)).unwrap_or_default();
        let id = self.driver.start_operation(&(statement.name() + &line), shown);
        let outcome =
            size_limit::with(self.max_constant_bytes(), || caught(|| self.execute(id, statement, cancellation)));
        let outcome = outcome.map_err(|error| match self.redaction.error(error) {
            ExecError::Spark(mut error) => {
                // A view keeps the mode that it was made in.
                error.is_ansi_only &= read_semantics(&self.conf).is_ok_and(|own| own.mode == EvalMode::Ansi);
                statement.error(error)
            }
            other => placed(other.into()),
        });
        self.driver.end_operation(id, outcome.as_ref().err().map(Error::to_string));
        outcome
    }

    /// The limit for all the constants of one statement. Each is copied several times on its way to the executors.
    fn max_constant_bytes(&self) -> usize {
        let memory = self.driver.settings().driver_memory.unwrap_or(DEFAULT_DRIVER_BYTES);
        (memory as usize / 16).max(MIN_CONSTANT_BYTES)
    }

    /// Listeners hear of a value before any text that may hold it, so that they can hide a secret one.
    fn configure(&mut self, command: &Command) {
        if !matches!(command, Command::Set(..) | Command::Reset(_)) {
            return;
        }
        let before = self.conf.clone();
        conf::apply(command, &mut self.conf, self.driver.settings());
        let taken_away = before.keys().filter(|key| !self.conf.contains_key(*key));
        for key in self.conf.keys().chain(taken_away).filter(|key| before.get(*key) != self.conf.get(*key)) {
            let value = self.conf.get(key).map(|value| match is_secret(key, value) {
                true => value.as_str(),
                false => self.shown_value(key, value),
            });
            self.driver.announce_setting(self.secrets.shown_key(key), value);
        }
    }

    fn shown_value<'v>(&self, key: &str, value: &'v str) -> &'v str {
        if self.secrets.variables.secrecy(key, value) == Secrecy::Public { value } else { REDACTED }
    }

    fn warn(&mut self, warning: String) {
        self.warn_as_is(self.redaction.message(&warning));
    }

    fn warn_as_is(&mut self, warning: String) {
        log::filtered(None, || tracing::warn!("{warning}"));
        if self.warnings.len() == MAX_KEPT_WARNINGS {
            self.warnings.remove(0);
        }
        self.warnings.push(warning);
    }

    fn execute(&mut self, id: OperationId, statement: &Statement<'_>, cancellation: &Cancellation) -> Result<Rows> {
        let mask = self.redaction.mask.clone();
        let mut context = QueryContext::new(
            self.driver.clone(),
            &self.conf,
            id,
            statement,
            mask.clone(),
            self.group.clone(),
            cancellation.clone(),
        )?;
        context.is_reference = self.is_unsplit;
        let context = Arc::new(context);
        // What the layers below log on this thread may name a path.
        let filter = mask.map(|mask| Arc::new(move |message: &str| mask.message(message)) as log::Filter);
        let outcome = log::filtered(filter, || self.dispatch(&statement.command, &context));
        // A file that is misread may be why the statement failed.
        for (path, warning) in context.take_warnings(&mut self.given_warnings)? {
            self.warn_as_is(self.redaction.about_files(&path, warning));
        }
        let mut rows = outcome?;
        rows.max_log_bytes = context.settings.max_log_bytes;
        rows.redacted(self.redaction.clone())
    }

    fn dispatch(&mut self, command: &Command, context: &Arc<QueryContext>) -> Result<Rows> {
        self.driver.configure_stores(context.settings.stores.clone());
        match command {
            Command::Query(query) => {
                return self.query(self.analyze(context, |analyzer| analyzer.analyze(query))?, context, false);
            }
            Command::Explain(query) => {
                let rows = self.query(self.analyze(context, |analyzer| analyzer.analyze(query))?, context, true)?;
                return Rows::explanation(&rows.stages);
            }
            Command::DescribeQuery(query) => {
                return describe(&self.analyze(context, |analyzer| analyzer.analyze(query))?.fields, &[]);
            }
            Command::Describe(name) => return self.describe(name, context),
            Command::ShowTables { database, pattern } => {
                return self.show_tables(database.as_deref(), pattern.as_deref());
            }
            Command::ShowDatabases => return self.show_databases(),
            Command::Set(key, None) => {
                let value = self.conf.get(conf::bare(key)).or(self.conf.get(key));
                let value = value.map_or("<undefined>", |value| self.shown_value(key, value));
                return Rows::of_text(["key", "value"], vec![vec![self.secrets.shown_key(key).into(), value.into()]]);
            }
            Command::Set(key, Some(_)) => match SETTINGS.warning(key) {
                None if key.starts_with("spark.") && !key.contains(".sql.") && !key.starts_with("spark.hadoop.") => {
                    self.warn(format!("ignoring SET {key}, which cannot change once the job has started"))
                }
                warning => warning.into_iter().for_each(|warning| self.warn(warning)),
            },
            Command::Create(definition) => self.create(definition, context)?,
            Command::Insert(insert) => self.insert(insert, context)?,
            Command::Drop { name, is_view, if_exists } => self.drop(name, *is_view, *if_exists, context)?,
            Command::CreateDatabase { name, location, if_not_exists } => {
                self.create_database(name, location.clone(), *if_not_exists)?
            }
            Command::Use(name) => self.catalog.current = self.catalog.database(name)?.name,
            Command::Cache(command) => self.run_cache_command(command, context)?,
            Command::Reset(_) => {}
        }
        Ok(Rows::none())
    }

    pub(crate) fn analyze<T>(
        &self,
        context: &Arc<QueryContext>,
        analysis: impl FnOnce(Analyzer<'_>) -> Result<T, SparkError>,
    ) -> Result<T> {
        Ok(Resolver::new(&self.catalog, context).analyze(analysis)?.0)
    }

    fn query(&self, query: Analyzed, context: &Arc<QueryContext>, is_dry: bool) -> Result<Rows> {
        let planner =
            if is_dry { Planner::dry(context, &query.broadcast) } else { Planner::new(context, &query.broadcast) };
        let Fragment { branches, .. } = if self.is_unsplit {
            planner.unsplit(query.plan)?
        } else {
            planner.prepare(query.plan, self.rules)?.merged_if_small()?
        };
        let mut pages = Pages::new(context, &branches)?;
        if !is_dry {
            pages.fill()?;
        }
        Ok(Rows::new(query.fields, context.semantics.zone, pages, context.stages.texts()))
    }
}
