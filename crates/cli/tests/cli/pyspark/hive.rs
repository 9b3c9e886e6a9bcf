//! Tables in a Hive metastore.

use std::net::TcpListener;
use std::process::Command;

use super::{PYTHON, ROOT, Sandbox};

/// Runs the tests in `crates/python/tests/hive`, which start real Spark and the metastore in its jars.
#[test]
#[ignore = "needs pyspark and Java"]
fn spark_and_firesteel_share_a_real_metastore() {
    let folder = tempfile::tempdir().unwrap();
    let mut pytest = Command::new("timeout");
    pytest.args(["1200", PYTHON.as_str(), "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", "--basetemp"]);
    pytest.arg(folder.path().join("tests")).arg(format!("{ROOT}/crates/python/tests/hive"));
    pytest.env("PYTHONPATH", format!("{ROOT}/crates/python/tests"));
    pytest.env("FIRESTEEL", env!("CARGO_BIN_EXE_firesteel")).env("PYTHONDONTWRITEBYTECODE", "1");

    let output = pytest.env("TMPDIR", folder.path()).output().unwrap();

    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{}\n{out}{err}", output.status);
}

#[test]
#[ignore = "needs pyspark"]
fn kerberos_and_tls_are_refused_by_name() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uris = format!("spark.hadoop.hive.metastore.uris=thrift://{}", listener.local_addr().unwrap());
    for key in ["spark.hadoop.hive.metastore.sasl.enabled", "spark.hadoop.hive.metastore.use.SSL"] {
        let sandbox = Sandbox::new();
        let secured = format!("{key}=true");
        let flags = ["--conf", "spark.sql.catalogImplementation=hive", "--conf", &uris, "--conf", &secured];

        let ended = sandbox.run(&mut sandbox.submit(&flags, "spark.sql('SHOW TABLES').collect()"));

        let expected = format!("{key} is not supported: a metastore is reached without Kerberos or TLS");
        assert!(ended.code == 1 && ended.out.contains(&expected), "{ended:?}");
    }
}
