//! A model of a large cluster: `bench-driver EXECUTORS [KEY=VALUE]...` runs each line of standard input as a SQL script on
//! a real driver, whose executors are stand-ins in one other process. It answers with what the driver did.

mod backend;
#[path = "../passes.rs"]
mod passes;
mod usage;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use firesteel_runtime::backend::EXECUTOR_ENV;
use firesteel_runtime::{Application, Error, Result, Settings, stand_in};
use firesteel_sql::Session;
use firesteel_ui::Monitor;

use backend::StandIns;
use usage::Usage;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CORES: u32 = 4;

fn main() -> Result<()> {
    let mut args = std::env::args().skip(1);
    let executors: u32 = args
        .next()
        .ok_or_else(|| Error::msg("usage: bench-driver EXECUTORS [KEY=VALUE]..."))?
        .parse()
        .map_err(Error::msg)?;
    if std::env::var_os(EXECUTOR_ENV).is_some() {
        return stand_in::serve(executors, firesteel_sql::stand_in_stage);
    }
    let mut conf = BTreeMap::from([("spark.master".to_owned(), format!("local-cluster[{executors},{CORES},4096]"))]);
    for setting in args {
        let (key, value) = setting.split_once('=').ok_or_else(|| Error::msg(format!("{setting} is not KEY=VALUE")))?;
        conf.insert(key.into(), value.into());
    }
    let settings = Settings::new(conf, false)?.with_front_end(firesteel_sql::SETTINGS)?;
    firesteel_runtime::log::install(&settings);

    let monitor = Monitor::start(&settings, None)?;
    let pid = Arc::new(AtomicU32::new(0));
    let usage = Usage::new(Arc::clone(&pid));
    let listeners = vec![monitor.listener(), Box::new(usage.clone())];
    let application = Application::start(settings, Some(Box::new(StandIns { pid })), listeners, || {})?;
    usage.wait_for_executors(executors)?;

    let mut session = Session::new(application.driver().clone());
    passes::serve(|script| {
        usage.reset();
        let stages = session.run(script, |_| Ok(()))?.stages;
        Ok(usage.report(&stages))
    })?;
    monitor.finish(None);
    Ok(())
}
