//! Calls a metastore over Thrift.

use std::io::{self, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use firesteel_types::{error, refuse};
use parking_lot::Mutex;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
};

use super::wire::{Datum, Record};
use crate::Result;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Hive's own default. Dropping a large table can take minutes.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// The field of an answer that holds the call's result. Each other one is an exception.
pub const RESULT: i16 = 0;

#[derive(Debug)]
pub struct Client {
    /// As `hive.metastore.uris` has them.
    pub uris: String,
    connection: Mutex<Option<BufReader<TcpStream>>>,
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

fn exchange(connection: &mut BufReader<TcpStream>, method: &str, arguments: &Record) -> thrift::Result<Record> {
    let mut request = Vec::new();
    let mut output = TBinaryOutputProtocol::new(&mut request, true);
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    arguments.write(&mut output)?;
    connection.get_mut().write_all(&request)?;

    let mut input = TBinaryInputProtocol::new(connection, true);
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Err(thrift::Error::Application(thrift::Error::read_application_error_from_in_protocol(&mut input)?));
    }
    Record::read(&mut input)
}

/// The library's own text names only the kind of an error.
fn described(error: &thrift::Error) -> String {
    match error {
        thrift::Error::Transport(error) => error.message.clone(),
        thrift::Error::Protocol(error) => error.message.clone(),
        thrift::Error::Application(error) => error.message.clone(),
        thrift::Error::User(error) => error.to_string(),
    }
}

fn open(address: &str) -> io::Result<BufReader<TcpStream>> {
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for address in address.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let stream = outcome?;
    stream.set_nodelay(true)?;
    stream.set_write_timeout(Some(ANSWER_TIMEOUT))?;
    // Something that is no metastore may never answer.
    stream.set_read_timeout(Some(3 * CONNECT_TIMEOUT))?;
    let mut connection = BufReader::new(stream);
    let identity = Record::default().with(1, user().as_str()).with(2, &[] as &[String]);
    exchange(&mut connection, "set_ugi", &identity).map_err(|cause| {
        let cause = described(&cause);
        io::Error::other(format!(
            "it does not answer in plain Thrift ({cause}); Kerberos, TLS and HTTP are not supported"
        ))
    })?;
    connection.get_ref().set_read_timeout(Some(ANSWER_TIMEOUT))?;
    Ok(connection)
}

impl Client {
    pub fn new(uris: &str) -> Self {
        Self { uris: uris.to_owned(), connection: Mutex::default() }
    }

    /// The first of the metastores that answers.
    fn connect(&self) -> Result<BufReader<TcpStream>> {
        let mut causes = Vec::new();
        for address in addresses(&self.uris).map_err(|cause| error!("{cause}"))? {
            match open(address) {
                Ok(connection) => return Ok(connection),
                Err(cause) => causes.push(format!("{address}: {cause}")),
            }
        }
        refuse!("cannot reach the Hive metastore at {}", causes.join("; or at "))
    }

    /// Calls a method, whose arguments are numbered from 1. It is `None` if that throws its exception number `expected`.
    pub fn call_expecting<const N: usize>(
        &self,
        method: &str,
        arguments: [Datum; N],
        expected: Option<i16>,
    ) -> Result<Option<Record>> {
        let arguments = Record((1..).zip(arguments).collect());
        let mut slot = self.connection.lock();
        // A connection that has been idle may be dead, and only a read can safely be sent again.
        let kept = slot.take().filter(|_| method.starts_with("get_"));
        let (answer, connection) = match kept
            .and_then(|mut kept| Some((exchange(&mut kept, method, &arguments).ok()?, kept)))
        {
            Some(answered) => answered,
            None => {
                let mut connection = self.connect()?;
                let answer = exchange(&mut connection, method, &arguments);
                (
                    answer
                        .map_err(|cause| error!("the Hive metastore did not answer {method}: {}", described(&cause)))?,
                    connection,
                )
            }
        };
        *slot = Some(connection);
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
