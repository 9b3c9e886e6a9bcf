//! Calls a metastore over Thrift.

use std::io::{self, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use firesteel_types::{error, refuse};
use parking_lot::Mutex;
use thrift::TransportErrorKind;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
};

use super::wire::{Datum, Record};
use crate::Result;

/// How long a metastore that is well may take to accept a connection, or to answer a simple call.
const PROMPT_TIMEOUT: Duration = Duration::from_secs(15);
/// A connection that has answered this recently is taken to be alive.
const RECENT: Duration = Duration::from_secs(1);
/// Hive's own default. Dropping a large table can take minutes.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// The field of an answer that holds the call's result. Each other one is an exception.
pub const RESULT: i16 = 0;

#[derive(Debug)]
pub struct Client {
    /// As `hive.metastore.uris` has them.
    pub uris: String,
    connection: Mutex<Option<Connection>>,
}

#[derive(Debug)]
struct Connection {
    stream: BufReader<TcpStream>,
    last_used: Instant,
}

/// The `HOST:PORT` of each URI in `hive.metastore.uris`, or what is wrong with one.
pub fn addresses(uris: &str) -> Result<Vec<&str>, String> {
    let has_port = |address: &&str| address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let each = uris.split(',').map(str::trim).map(|uri| {
        let address = uri.strip_prefix("thrift://").map(|rest| rest.trim_end_matches('/')).filter(has_port);
        address.ok_or_else(|| format!("hive.metastore.uris names {uri}, but each must be thrift://HOST:PORT"))
    });
    each.collect()
}

/// The user that the metastore is told of, as a Hadoop client would choose it.
pub fn user() -> String {
    ["HADOOP_USER_NAME", "SPARK_USER", "USER"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "firesteel".into())
}

/// The library's own text names only the kind of an error.
fn described(error: thrift::Error) -> String {
    match error {
        thrift::Error::Transport(error) if error.kind == TransportErrorKind::EndOfFile => {
            "it closed the connection".into()
        }
        thrift::Error::Transport(error) => error.message,
        thrift::Error::Protocol(error) => error.message,
        thrift::Error::Application(error) => error.message,
        thrift::Error::User(error) => error.to_string(),
    }
}

impl Connection {
    /// Connects to `HOST:PORT`, and has one call answered, since something that is no metastore may accept too.
    fn open(address: &str) -> io::Result<Self> {
        let mut outcome = Err(io::ErrorKind::NotFound.into());
        for address in address.to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, PROMPT_TIMEOUT));
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        let mut connection = Self { stream: BufReader::new(stream), last_used: Instant::now() };
        let identity = Record::default().with(1, user().as_str()).with(2, &[] as &[String]);
        connection.call("set_ugi", &identity, PROMPT_TIMEOUT).map_err(|cause| {
            io::Error::other(format!("{cause}; it must speak plain Thrift, without Kerberos, TLS or HTTP"))
        })?;
        Ok(connection)
    }

    /// The answer, or why there is none.
    fn call(&mut self, method: &str, arguments: &Record, timeout: Duration) -> Result<Record, String> {
        let start = Instant::now();
        let answer = self.exchange(method, arguments, timeout);
        self.last_used = Instant::now();
        answer.map_err(|cause| match start.elapsed() >= timeout.mul_f64(0.99) {
            true => format!("it gave no answer in {} seconds", timeout.as_secs()),
            false => described(cause),
        })
    }

    fn exchange(&mut self, method: &str, arguments: &Record, timeout: Duration) -> thrift::Result<Record> {
        let mut request = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut request, true);
        output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
        arguments.write(&mut output)?;
        let socket = self.stream.get_mut();
        socket.set_write_timeout(Some(timeout))?;
        socket.set_read_timeout(Some(timeout))?;
        socket.write_all(&request)?;

        let mut input = TBinaryInputProtocol::new(&mut self.stream, true);
        if input.read_message_begin()?.message_type == TMessageType::Exception {
            return Err(thrift::Error::read_application_error_from_in_protocol(&mut input)?.into());
        }
        Record::read(&mut input)
    }
}

impl Client {
    pub fn new(uris: &str) -> Self {
        Self { uris: uris.to_owned(), connection: Mutex::default() }
    }

    /// The first of the metastores that answers.
    fn connect(&self) -> Result<Connection> {
        let mut causes = Vec::new();
        for address in addresses(&self.uris).map_err(|cause| error!("{cause}"))? {
            match Connection::open(address) {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(format!("{address}: {cause}")),
            }
        }
        refuse!("cannot reach the Hive metastore at {}", causes.join("; or at "))
    }

    fn send(&self, method: &str, arguments: &Record) -> Result<Record> {
        let mut slot = self.connection.lock();
        let mut kept = slot.take();
        // Only a read can safely be sent again. A new connection then tells a slow metastore from one that hangs.
        if method.starts_with("get_")
            && let Some(mut connection) = kept.take()
            && let Ok(answer) = connection.call(method, arguments, PROMPT_TIMEOUT)
        {
            *slot = Some(connection);
            return Ok(answer);
        }
        let mut connection =
            kept.filter(|kept| kept.last_used.elapsed() < RECENT).map_or_else(|| self.connect(), Ok)?;
        let answer = connection
            .call(method, arguments, ANSWER_TIMEOUT)
            .map_err(|cause| error!("the call {method} to the Hive metastore failed: {cause}"))?;
        *slot = Some(connection);
        Ok(answer)
    }

    /// Calls a method, whose arguments are numbered from 1. It is `None` if that throws its exception number `expected`.
    pub fn call_expecting<const N: usize>(
        &self,
        method: &str,
        arguments: [Datum; N],
        expected: Option<i16>,
    ) -> Result<Option<Record>> {
        let answer = self.send(method, &Record((1..).zip(arguments).collect()))?;
        match answer.0.keys().find(|&&field| field != RESULT) {
            None => Ok(Some(answer)),
            Some(&exception) if Some(exception) == expected => Ok(None),
            Some(&exception) => refuse!("the Hive metastore refused {method}: {}", answer.record(exception).text(1)),
        }
    }

    pub fn call<const N: usize>(&self, method: &str, arguments: [Datum; N]) -> Result<Record> {
        Ok(self.call_expecting(method, arguments, None)?.unwrap_or_default())
    }
}
