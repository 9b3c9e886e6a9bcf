//! Exit codes, signals and child processes, and what is left afterwards.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{Running, SESSION, Sandbox};

/// It would run for days.
const ENDLESS: &str = "spark.range(10**15).agg(F.max(F.hash('id'))).collect()";

/// The processes that were started with the sandbox's environment, and its temporary files.
fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    let mark = format!("TMPDIR={}\0", sandbox.temporary().display());
    let paths = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_ours = |process: &std::path::PathBuf| {
        fs::read(process.join("environ")).is_ok_and(|variables| String::from_utf8_lossy(&variables).contains(&mark))
    };
    let found = paths("/proc".into()).filter(is_ours).chain(paths(sandbox.temporary()));
    found.map(|path| path.display().to_string()).collect()
}

/// Starts a script in a process group of its own, and waits until its first stage runs.
fn start_busy(sandbox: &Sandbox, script: &str) -> Running {
    // A shell has the commands that it runs in the background ignore SIGINT, and Python would keep to that.
    let script = format!("import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n{script}");
    let running = Running::start(sandbox.submit(&["-c", "spark.log.level=INFO"], &script).process_group(0));
    sandbox.wait_until("a stage runs", || sandbox.read("err").contains("stage 0 started"));
    running
}

fn kill(signal: &str, target: &str) {
    assert!(Command::new("sh").args(["-c", "kill -s $0 -- $1", signal, target]).status().unwrap().success());
}

#[test]
#[ignore = "needs pyspark"]
fn the_exit_code_is_the_programs_and_nothing_is_left() {
    let sandbox = Sandbox::new();
    let flags = ["--master", "local-cluster[1,1,512]"];
    let ended = sandbox.run(&mut sandbox.submit(&flags, "print(spark.range(9).distinct().count()); exit(7)"));
    assert_eq!((ended.code, ended.out.as_str()), (7, "9\n"), "{ended:?}");
    assert_eq!(leftovers(&sandbox), [""; 0]);

    let ended = sandbox.run(&mut sandbox.submit(&[], "raise ValueError('no input today')"));
    assert!(ended.code == 1 && ended.out.ends_with("ValueError: no input today\n"), "{ended:?}");
    assert_eq!(leftovers(&sandbox), [""; 0]);
}

#[test]
#[ignore = "needs pyspark"]
fn ctrl_c_cancels_the_query_and_the_program_can_go_on() {
    let sandbox = Sandbox::new();
    let script =
        format!("try:\n    {ENDLESS}\nexcept KeyboardInterrupt:\n    print(spark.range(5).distinct().count())");
    let running = start_busy(&sandbox, &script);

    kill("INT", &format!("-{}", running.0.id()));

    let ended = sandbox.end(running);
    assert!(ended.err.contains("job 0 did not succeed"), "{ended:?}");
    assert_eq!(ended.success(), "5\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_signal_ends_the_program_and_then_its_driver() {
    for (signal, code) in [("TERM", 143), ("KILL", 137), ("INT", 130)] {
        let sandbox = Sandbox::new();
        let running = start_busy(&sandbox, ENDLESS);

        kill(signal, &running.0.id().to_string());

        assert_eq!(sandbox.end(running).code, code);
        sandbox.wait_until("nothing is left", || leftovers(&sandbox).is_empty());
    }
}

#[test]
#[ignore = "needs pyspark"]
fn the_programs_own_handler_gets_a_signal_and_can_use_spark() {
    let sandbox = Sandbox::new();
    let handler = "lambda *_: (sc.cancelAllJobs(), print(spark.range(4).count()), exit(9))";
    let running = start_busy(&sandbox, &format!("import signal\nsignal.signal(signal.SIGTERM, {handler})\n{ENDLESS}"));

    kill("TERM", &running.0.id().to_string());

    let ended = sandbox.end(running);
    assert_eq!((ended.code, ended.out.as_str()), (9, "4\n"), "{ended:?}");
}

#[test]
#[ignore = "needs pyspark"]
fn a_job_group_is_cancelled_from_another_thread() {
    let script = format!(
        "import threading, py4j.protocol
def work():
    sc.setJobGroup('slow, endless', 'a query')
    try:
        {ENDLESS}
    except py4j.protocol.Py4JJavaError as error:
        print(error.java_exception.getClass().getName())
worker = threading.Thread(target=work)
worker.start()
while worker.is_alive():
    sc.cancelJobGroup('slow, endless')
    worker.join(0.1)"
    );
    assert_eq!(Sandbox::new().output_of(&script), "org.apache.spark.SparkException\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_driver_that_dies_is_an_error_at_once() {
    let script = "driver = sc._jsc.control._process
driver.kill()
driver.wait()
try:
    spark.range(1)
except RuntimeError as error:
    print(error)";
    assert!(Sandbox::new().output_of(script).starts_with("the Firesteel driver has ended"));
}

#[test]
#[ignore = "needs pyspark"]
fn a_new_python_gets_a_driver_of_its_own_and_a_fork_is_told_that_it_cannot() {
    let script = format!(
        "import multiprocessing, subprocess, sys
spark.range(3).createTempView('mine')
subprocess.run([sys.executable, '-c', '''{SESSION}print(spark.catalog.tableExists('mine'))'''], check=True, stderr=-3)
def count(_):
    try:
        return spark.table('mine').count()
    except RuntimeError as error:
        return 'forked' in str(error)
with multiprocessing.get_context('fork').Pool(2) as pool:
    print(pool.map(abs, [-1, -2]), pool.map(count, [0]))
print(count(0))"
    );
    assert_eq!(Sandbox::new().output_of(&script), "False\n[1, 2] [True]\n3\n");
}

#[test]
#[ignore = "needs pyspark"]
fn python_starts_without_pyspark_and_with_the_users_sitecustomize() {
    let sandbox = Sandbox::new();
    sandbox.write("sitecustomize.py", "print('theirs')");
    let mut command = sandbox.firesteel(&["python", "-c", "import sys; print('pyspark' in sys.modules)"]);

    assert_eq!(sandbox.run(command.env("PYTHONPATH", sandbox.work())).success(), "theirs\nFalse\n");
}
