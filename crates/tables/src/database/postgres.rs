//! PostgreSQL's client, and its types.

use std::error::Error as _;
use std::net::IpAddr;
use std::pin::Pin;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use firesteel_types::SparkType;
use firesteel_types::time::{DAY, SECOND, Zone};
use futures::TryStreamExt;
use tokio::task::JoinHandle;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};
use tokio_postgres::{Config, RowStream, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::cells::Cell;
use super::client::{Failure, Outcome, Refusal};
use super::columns::{self, Column, Tests};
use super::dialect::Dialect;
use super::query::{Bound, Query};
use super::server::{Server, TlsMode};
use super::tls;

/// 2000-01-01, from which PostgreSQL counts.
const EPOCH_DAY: i64 = 10_957;
/// What Spark makes of `infinity`: 9999-12-31.
const LAST_DAY: i64 = 2_932_896;
/// What Spark makes of `-infinity`: 0001-01-03.
const FIRST_DAY: i64 = -719_160;
const MAX_DIMENSIONS: usize = 6;

/// The types whose binary form is decoded. The server casts any other to text.
const DECODED: [Type; 17] = [
    Type::BOOL,
    Type::INT2,
    Type::INT4,
    Type::INT8,
    Type::OID,
    Type::FLOAT4,
    Type::FLOAT8,
    Type::TEXT,
    Type::VARCHAR,
    Type::BPCHAR,
    Type::BYTEA,
    Type::INET,
    Type::DATE,
    Type::TIME,
    Type::TIMETZ,
    Type::TIMESTAMP,
    Type::TIMESTAMPTZ,
];

type BoxedError = Box<dyn std::error::Error + Sync + Send>;

pub struct Client {
    inner: tokio_postgres::Client,
    socket: JoinHandle<()>,
    /// The last statement, with its text. A write runs the same one again and again.
    prepared: Option<(String, Statement)>,
    rows: Option<Pin<Box<RowStream>>>,
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            return Self::Broken(error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}")));
        };
        let state = refusal.code().code();
        let parts: Vec<_> = [refusal.message()].into_iter().chain(refusal.detail()).chain(refusal.hint()).collect();
        Self::Refused(Refusal {
            sql_state: state.into(),
            message: parts.join("; "),
            is_denied: state == "42501",
            is_transient: ["08", "40", "53", "57P"].iter().any(|class| state.starts_with(class)),
        })
    }
}

fn config(server: &Server) -> Config {
    let mut config = Config::new();
    for (host, port) in &server.hosts {
        config.host(host).port(*port);
    }
    if let Some(user) = &server.user {
        config.user(user);
    }
    if let Some(password) = &server.password {
        config.password(password);
    }
    if !server.database.is_empty() {
        config.dbname(&server.database);
    }
    if let Some(options) = &server.startup_options {
        config.options(options);
    }
    if server.needs_primary {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    config.application_name(server.application_name.as_deref().unwrap_or("Firesteel"));
    config.connect_timeout(server.connect_timeout()).keepalives_idle(Duration::from_secs(60));
    config.ssl_mode(match server.tls() {
        TlsMode::Disable => SslMode::Disable,
        TlsMode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    });
    config
}

/// The settings that the JDBC driver makes too.
fn setup(server: &Server) -> Query {
    let zone = match server.zone() {
        // In a name such as +05:30, PostgreSQL would count to the west.
        Zone::Fixed(seconds) if seconds != 0 => (f64::from(seconds) / 3600.0).to_string(),
        zone => zone.into(),
    };
    let query = Query::new(server, "SELECT set_config('DateStyle', 'ISO', false)")
        .with_text(", set_config('TimeZone', ", &zone)
        .with_sql(", false)");
    match &server.search_path {
        Some(path) => query.with_text(", set_config('search_path', ", path).with_sql(", false)"),
        None => query,
    }
}

impl Client {
    pub async fn connect(server: &Server) -> Outcome<Self> {
        let (inner, socket) = config(server).connect(MakeRustlsConnect::new(tls::client_config(server)?)).await?;
        // Whatever waits for an answer hears of a failure too.
        let socket = tokio::spawn(async { drop(socket.await) });
        let mut client = Self { inner, socket, prepared: None, rows: None };
        client.start(&setup(server)).await?;
        while client.next_row().await?.is_some() {}
        // The server then stops a query whose process has died. It cannot before version 14, or on Windows.
        match client.run("SET client_connection_check_interval = '1s'").await {
            Ok(()) | Err(Failure::Refused(_)) => Ok(client),
            Err(failure) => Err(failure),
        }
    }

    pub async fn run(&mut self, sql: &str) -> Outcome<()> {
        Ok(self.inner.batch_execute(sql).await?)
    }

    pub async fn start(&mut self, query: &Query) -> Outcome<()> {
        let statement = match self.prepared.take() {
            Some((sql, statement)) if sql == query.sql => statement,
            _ => self.inner.prepare(&query.sql).await?,
        };
        self.rows = Some(Box::pin(self.inner.query_raw(&statement, &query.values).await?));
        self.prepared = Some((query.sql.clone(), statement));
        Ok(())
    }

    pub async fn next_row(&mut self) -> Outcome<Option<Vec<Cell>>> {
        let Some(rows) = &mut self.rows else { return Ok(None) };
        let Some(row) = rows.try_next().await? else {
            self.rows = None;
            return Ok(None);
        };
        Ok(Some((0..row.len()).map(|at| row.try_get(at)).collect::<Result<_, _>>()?))
    }

    pub fn abandon(self) {
        self.socket.abort();
    }

    pub async fn describe(&mut self, sql: &str, prefers_ntz: bool) -> Outcome<Vec<Column>> {
        let mut columns = Vec::new();
        for described in self.inner.prepare(sql).await?.columns() {
            let own = described.type_();
            let element = if let Kind::Array(element) = own.kind() { Some(element) } else { None };
            let scalar = element.unwrap_or(own);
            let (mut ty, mut tests) = spark_type(scalar, described.type_modifier(), prefers_ntz);
            if element.is_some() {
                tests = Tests::Nulls;
                for _ in 0..self.dimensions(described).await? {
                    ty = SparkType::array(ty, true);
                }
            }
            let quoted = |name| Dialect::Postgres.quoted(name);
            columns.push(Column {
                has_zone: *own == Type::TIMESTAMPTZ,
                wire_type: (!DECODED.contains(scalar)).then_some(if element.is_some() { "text[]" } else { "text" }),
                own_type: Some(format!("{}.{}", quoted(own.schema()), quoted(own.name()))),
                ..Column::new(described.name(), ty, tests)
            });
        }
        Ok(columns)
    }

    /// An array's type does not say how deep it is. As in Spark, its table's first rows do.
    async fn dimensions(&self, column: &tokio_postgres::Column) -> Outcome<i32> {
        let (Some(table), Some(number)) = (column.table_oid(), column.column_id()) else { return Ok(1) };
        let names = "SELECT attrelid::regclass::text, quote_ident(attname), attndims::int FROM pg_attribute \
                     WHERE attrelid = $1 AND attnum = $2";
        let found = self.inner.query_one(names, &[&table, &number]).await?;
        let (table, name, declared): (&str, &str, i32) = (found.try_get(0)?, found.try_get(1)?, found.try_get(2)?);
        let sample = format!("SELECT max(array_ndims({name})) FROM (SELECT {name} FROM {table} LIMIT 100) sample");
        let seen = match self.inner.query_one(&sample, &[]).await.map_err(Failure::from) {
            Ok(row) => row.try_get::<_, Option<i32>>(0)?,
            // A user may have the right to write and not to read.
            Err(Failure::Refused(refusal)) if refusal.is_denied => None,
            Err(failure) => return Err(failure),
        };
        Ok(seen.unwrap_or(declared).clamp(1, MAX_DIMENSIONS as i32))
    }
}

fn spark_type(ty: &Type, modifier: i32, prefers_ntz: bool) -> (SparkType, Tests) {
    // A length or a precision is stored with 4 added.
    let size = modifier.saturating_sub(4);
    match *ty {
        Type::BOOL => (SparkType::Boolean, Tests::Order),
        Type::INT2 => (SparkType::SmallInt, Tests::Order),
        Type::INT4 => (SparkType::Int, Tests::Order),
        Type::INT8 => (SparkType::BigInt, Tests::Order),
        Type::OID => (SparkType::Decimal(20, 0), Tests::Nulls),
        Type::FLOAT4 => (SparkType::Float, Tests::Order),
        Type::FLOAT8 => (SparkType::Double, Tests::Order),
        Type::NUMERIC if size < 0 => (SparkType::Decimal(38, columns::ROUNDED_PLACES), Tests::Nulls),
        // The scale has 11 bits and a sign.
        Type::NUMERIC => columns::decimal(size >> 16, ((size & 0x7ff) ^ 0x400) - 0x400),
        Type::VARCHAR if size > 0 => (SparkType::Varchar(size as u32), Tests::Equality),
        Type::TEXT | Type::VARCHAR => (SparkType::String, Tests::Equality),
        Type::BPCHAR if size > 0 => (SparkType::Char(size as u32), Tests::Nulls),
        Type::BIT if modifier == 1 => (SparkType::Boolean, Tests::Nulls),
        Type::BYTEA | Type::BIT => (SparkType::Binary, Tests::Nulls),
        Type::DATE => (SparkType::Date, Tests::Time),
        Type::TIMESTAMP => (columns::clock(prefers_ntz), Tests::Time),
        Type::TIMESTAMPTZ => (SparkType::Timestamp, Tests::Time),
        Type::TIME => (columns::clock(prefers_ntz), Tests::Nulls),
        Type::TIMETZ => (SparkType::Timestamp, Tests::Nulls),
        // A row whose fields are NULL counts as NULL itself.
        _ if *ty == Type::RECORD || matches!(ty.kind(), Kind::Composite(_)) => (SparkType::String, Tests::None),
        _ => (SparkType::String, Tests::Nulls),
    }
}

fn decode(ty: &Type, mut raw: &[u8]) -> Result<Cell, BoxedError> {
    // JDBC's times of day end at milliseconds.
    let time_of_day = |micros: i64| micros / 1000 * 1000;
    Ok(match *ty {
        Type::BOOL => Cell::Bool(raw.try_get_u8()? != 0),
        Type::INT2 => Cell::Int(raw.try_get_i16()?.into()),
        Type::INT4 => Cell::Int(raw.try_get_i32()?.into()),
        Type::INT8 => Cell::Int(raw.try_get_i64()?),
        Type::OID => Cell::Int(raw.try_get_u32()?.into()),
        Type::FLOAT4 => Cell::Float(raw.try_get_f32()?),
        Type::FLOAT8 => Cell::Double(raw.try_get_f64()?),
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => Cell::Text(String::from_utf8(raw.to_vec())?),
        Type::BYTEA => Cell::Bytes(raw.to_vec()),
        Type::INET => {
            let address = IpAddr::from_sql(ty, raw)?;
            let whole = if address.is_ipv4() { 32 } else { 128 };
            let mask = raw.get(1).filter(|&&bits| bits != whole).map(|bits| format!("/{bits}"));
            Cell::Text(format!("{address}{}", mask.unwrap_or_default()))
        }
        Type::DATE => Cell::Date(match raw.try_get_i32()? {
            i32::MAX => LAST_DAY,
            i32::MIN => FIRST_DAY,
            days => i64::from(days) + EPOCH_DAY,
        }),
        Type::TIME => Cell::Clock(time_of_day(raw.try_get_i64()?)),
        Type::TIMETZ => {
            let clock = time_of_day(raw.try_get_i64()?);
            Cell::Instant(clock.saturating_add(i64::from(raw.try_get_i32()?) * SECOND))
        }
        Type::TIMESTAMP | Type::TIMESTAMPTZ => match raw.try_get_i64()? {
            i64::MAX => Cell::Instant((LAST_DAY + 1) * DAY - 1000),
            i64::MIN => Cell::Instant(FIRST_DAY * DAY),
            micros => {
                let cell = if *ty == Type::TIMESTAMP { Cell::Clock } else { Cell::Instant };
                micros.checked_add(EPOCH_DAY * DAY).map_or(Cell::Invalid, cell)
            }
        },
        _ => match ty.kind() {
            Kind::Array(element) => decode_array(element, raw)?,
            _ => Cell::Invalid,
        },
    })
}

fn decode_array(element: &Type, mut raw: &[u8]) -> Result<Cell, BoxedError> {
    let dimensions = raw.try_get_u32()? as usize;
    let _flags_and_type = raw.try_get_u64()?;
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        lengths.push(raw.try_get_u32()?);
        let _first_index = raw.try_get_i32()?;
    }
    if dimensions > MAX_DIMENSIONS {
        return Ok(Cell::Invalid);
    }
    if dimensions == 0 || lengths.contains(&0) {
        return Ok(Cell::List(Vec::new()));
    }
    decode_items(element, &lengths, &mut raw)
}

fn decode_items(element: &Type, lengths: &[u32], raw: &mut &[u8]) -> Result<Cell, BoxedError> {
    if let Some((&count, inner)) = lengths.split_first() {
        return (0..count).map(|_| decode_items(element, inner, raw)).collect::<Result<_, _>>().map(Cell::List);
    }
    let Ok(length) = usize::try_from(raw.try_get_i32()?) else { return Ok(Cell::Null) };
    let (item, rest) = raw.split_at_checked(length).ok_or("an array is cut short")?;
    *raw = rest;
    decode(element, item)
}

impl FromSql<'_> for Cell {
    fn from_sql(ty: &Type, raw: &[u8]) -> Result<Self, BoxedError> {
        decode(ty, raw)
    }

    fn from_sql_null(_: &Type) -> Result<Self, BoxedError> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl ToSql for Bound {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BoxedError> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Int(number) => out.extend_from_slice(number.to_string().as_bytes()),
            Self::Double(x) => out.extend_from_slice(format!("{x:?}").as_bytes()),
            Self::Text(text) => out.extend_from_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.extend_from_slice(bytes),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        if matches!(self, Self::Bytes(_)) { Format::Binary } else { Format::Text }
    }

    to_sql_checked!();
}
