//! A warehouse with the catalog on. Each engine on it is a job of its own.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::harness::{Engine, error, run, text};

pub struct Warehouse(pub TempDir);

impl Warehouse {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join("warehouse").join(inside)
    }

    pub fn engine(&self, more: &[(&str, &str)]) -> Engine {
        let warehouse = self.path("");
        let conf = [
            ("spark.sql.catalogImplementation", "hive"),
            ("spark.sql.warehouse.dir", warehouse.to_str().unwrap()),
            ("outside", self.0.path().to_str().unwrap()),
        ];
        Engine::start(&[&conf, more].concat())
    }

    #[track_caller]
    pub fn job(&self, script: &str) -> String {
        text(&mut self.engine(&[]).session(""), script)
    }

    #[track_caller]
    pub fn failed_job(&self, script: &str) -> String {
        error(&mut self.engine(&[]).session(""), script)
    }

    pub fn attempt(&self, script: &str) -> Result<(), String> {
        run(&mut self.engine(&[("spark.firesteel.runId", "night-1")]).session(""), script).map(drop)
    }
}
