//! Runs the programs that a user would type, from the root of the repository.

use std::env;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A command line that is ready to run.
pub struct Tool(Command);

/// The root of the checkout.
pub fn repository() -> PathBuf {
    // Cargo sets this at run time too, which stays right when two checkouts share a target folder.
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("../..")
}

pub fn kubectl(arguments: &[&str]) -> Tool {
    cluster_client("kubectl", arguments)
}

pub fn helm(arguments: &[&str]) -> Tool {
    cluster_client("helm", arguments)
}

pub fn firesteel(arguments: &[&str]) -> Tool {
    built("firesteel", arguments)
}

pub fn scenario_program(arguments: &[&str]) -> Tool {
    built("firesteel-e2e", arguments)
}

/// The program that breaks and mends this kind of cluster.
pub fn faults(arguments: &[&str]) -> Tool {
    let program = env::var_os("FIRESTEEL_E2E_FAULTS")
        .expect("FIRESTEEL_E2E_FAULTS should name the test cluster's script; scripts/e2e sets it");
    Tool::new(&repository().join(program), arguments)
}

/// A program from the folder that `scripts/build-image` packs.
fn built(name: &str, arguments: &[&str]) -> Tool {
    let program = match env::var_os("FIRESTEEL_BIN_DIR") {
        Some(folder) => repository().join(folder).join(name),
        None => Path::new(env!("CARGO_BIN_EXE_firesteel-e2e")).with_file_name(name),
    };
    Tool::new(&program, arguments)
}

fn cluster_client(program: &str, arguments: &[&str]) -> Tool {
    let kubeconfig = env::var_os("FIRESTEEL_E2E_KUBECONFIG")
        .map(|path| repository().join(path))
        .expect("FIRESTEEL_E2E_KUBECONFIG should name a test cluster's kubeconfig; scripts/test sets one up");
    // Given a missing file, both clients would fall back to a default server.
    assert!(kubeconfig.is_file(), "FIRESTEEL_E2E_KUBECONFIG names {}, which is not a file", kubeconfig.display());

    let mut tool = Tool::new(Path::new(program), arguments);
    tool.0.env("KUBECONFIG", kubeconfig);
    // Helm lets these override the kubeconfig's server, context and credentials.
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("HELM_KUBE")) {
        tool.0.env_remove(name);
    }
    tool
}

impl Tool {
    pub(super) fn new(program: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(repository()).stdin(Stdio::null());
        Self(command)
    }

    pub fn with_environment(mut self, variables: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        self.0.envs(variables);
        self
    }

    /// Gives the program `text` as its standard input.
    pub fn reading(mut self, text: &str) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.rewind().unwrap();
        self.0.stdin(file);
        self
    }

    /// The program's standard output, or an account of its failure.
    pub fn try_run(mut self) -> Result<String, String> {
        let output = self.0.output().map_err(|error| format!("cannot start {:?}: {error}", self.0))?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            Ok(stdout.into_owned())
        } else {
            Err(format!(
                "{:?} ended with {}\n{stdout}{}",
                self.0,
                output.status,
                String::from_utf8_lossy(&output.stderr)
            ))
        }
    }

    /// The program's standard output. Fails the test if the program fails.
    #[track_caller]
    pub fn run(self) -> String {
        match self.try_run() {
            Ok(stdout) => stdout,
            Err(failure) => panic!("{failure}"),
        }
    }
}
