//! The control socket of one `SparkContext`: a line of JSON from `control.py`, and a line in answer.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use anyhow::{Context, Result, anyhow};
use firesteel_connect::{Server, ServerOptions};
use firesteel_runtime::Driver;
use firesteel_runtime::settings::units;
use firesteel_storage::files::StoreSettings;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::files;
use crate::host::{Host, Started};
use crate::settings::Conf;

#[derive(Deserialize)]
struct Envelope {
    /// It is repeated in the answer, since Ctrl-C can leave an earlier answer unread.
    id: u64,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    Start {
        settings: Conf,
    },
    Stop {
        failure: Option<String>,
    },
    SetLogLevel {
        level: String,
    },
    /// All that the program has set in `hadoopConfiguration()`, with Spark's prefix.
    ConfigureStores {
        settings: Conf,
    },
    Files(files::Request),
}

/// How a `SparkContext` ended.
pub enum Ending {
    Stopped {
        failure: Option<String>,
    },
    /// The socket closed without a word.
    Cut,
}

struct Connection<'a> {
    host: &'a Host,
    served: Option<Served>,
    ending: Option<Ending>,
}

struct Served {
    _server: Server,
    driver: Driver,
    settings: Conf,
}

/// Answers until the context ends. Its Spark Connect server ends with it, and so do its views and caches.
pub fn serve(host: &Host, mut socket: &UnixStream) -> Ending {
    let mut connection = Connection { host, served: None, ending: None };
    for line in BufReader::new(socket).lines().map_while(Result::ok) {
        let answer = match serde_json::from_str(&line) {
            Ok(Envelope { id, request }) => match connection.answer(request) {
                Ok(value) => json!({"id": id, "value": value}),
                Err(error) => json!({"id": id, "error": format!("{error:#}")}),
            },
            Err(error) => json!({"error": format!("the driver cannot read a request: {error}")}),
        };
        let written = socket.write_all(format!("{answer}\n").as_bytes());
        if written.is_err() || connection.ending.is_some() {
            break;
        }
    }
    connection.ending.unwrap_or(Ending::Cut)
}

impl Connection<'_> {
    fn answer(&mut self, request: Request) -> Result<Value> {
        match request {
            Request::Start { settings } => return self.start(settings),
            Request::Files(request) => return files::answer(request, &self.served()?.driver),
            Request::Stop { failure } => {
                self.served = None;
                self.ending = Some(Ending::Stopped { failure });
            }
            Request::SetLogLevel { level } => {
                let parsed = units::log_level(&level);
                let parsed =
                    parsed.map_err(|expected| anyhow!("the log level is {level:?}, but it must be {expected}"));
                firesteel_runtime::log::set_level(parsed?);
            }
            Request::ConfigureStores { settings } => {
                let served = self.served()?;
                let mut given = served.settings.clone();
                given.extend(settings);
                served.driver.configure_stores(StoreSettings::new(&given)?);
            }
        }
        Ok(Value::Null)
    }

    fn served(&self) -> Result<&Served> {
        self.served.as_ref().context("the driver has not started")
    }

    fn start(&mut self, asked: Conf) -> Result<Value> {
        let Started { driver, ui_url, settings, session } = self.host.start(asked)?;
        // In a pod, an earlier context may have changed them.
        driver.configure_stores(StoreSettings::new(&settings)?);
        let token = uuid::Uuid::new_v4().simple().to_string();
        let server = Server::start(driver.clone(), ServerOptions::for_program(token.clone()))?;
        let answer = json!({
            "address": server.address().to_string(),
            "token": token,
            "ui_url": ui_url,
            "parallelism": driver.settings().split_sizes.parallelism,
            "settings": settings,
            "driver_keys": driver.settings().given.keys().collect::<Vec<_>>(),
            "session_settings": session,
        });
        self.served = Some(Served { _server: server, driver, settings });
        Ok(answer)
    }
}
