//! The Python processes that run UDFs.

use super::Sandbox;

const CLUSTER: &str = "local-cluster[1,1,512]";

#[track_caller]
fn output_on(master: &str, script: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.run(&mut sandbox.submit(&["--master", master], script)).success()
}

#[test]
#[ignore = "needs pyspark"]
fn a_worker_is_reused_may_print_and_has_none_of_the_executors_keys() {
    let sandbox = Sandbox::new();
    let script = "import os
def look():
    print('from a worker')
    return f\"{os.getpid()} {[name for name in os.environ if 'FIRESTEEL' in name]} {os.environ['REGION']}\"
seen = {row[0] for row in spark.range(0, 6, 1, 6).select(F.udf(look)()).collect()}
print([text.split(' ', 1)[1] for text in seen])";

    let ended = sandbox.run(&mut sandbox.submit(&["--master", CLUSTER, "-c", "spark.executorEnv.REGION=eu"], script));

    assert_eq!(ended.err.matches("from a worker").count(), 6, "{ended:?}");
    assert_eq!(ended.success(), "['[] eu']\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_task_is_tried_again_after_a_crash_or_an_exception() {
    let script = "import os
from pyspark import TaskContext
def unsteady(n):
    attempt = TaskContext.get().attemptNumber()
    return os._exit(1) if attempt == 0 else 10 // (attempt - 1)
print(spark.range(1).select(F.udf(unsteady, 'int')('id')).first()[0])
for faulty in [lambda: os.kill(os.getpid(), 9), lambda: {}['price']]:
    try:
        spark.range(1).select(F.udf(faulty)()).collect()
    except Exception as error:
        print(type(error).__name__, 'memory' in str(error), \"KeyError: 'price'\" in str(error), 'job.py' in str(error))";
    assert_eq!(output_on(CLUSTER, script), "10\nPy4JJavaError True False True\nPythonException False True True\n");
}

#[test]
#[ignore = "needs pyspark"]
fn a_worker_ends_when_its_task_is_cancelled_and_when_its_executor_dies() {
    let script = "import os, pathlib, threading, time
def endless():
    pathlib.Path('pid.tmp').write_text(str(os.getpid()))
    os.rename('pid.tmp', 'pid')
    time.sleep(10**6)
def query():
    try:
        spark.range(1).select(F.udf(endless)()).collect()
    except Exception:
        pass
def is_running(pid):
    try:
        return ') Z' not in pathlib.Path(f'/proc/{pid}/stat').read_text()
    except OSError:
        return False
for end in [sc.cancelAllJobs, sc._jsc.control._process.kill]:
    threading.Thread(target=query, daemon=True).start()
    while not os.path.exists('pid'):
        time.sleep(0.02)
    pid = pathlib.Path('pid').read_text()
    os.remove('pid')
    print(is_running(pid))
    end()
    while is_running(pid):
        time.sleep(0.02)
os._exit(0)";
    assert_eq!(output_on("local[1]", script), "True\nTrue\n");
}

#[test]
#[ignore = "needs pyspark"]
fn what_a_worker_cannot_do_is_named() {
    let script = "import pandas
counter = sc.accumulator(0)
def mean(values: pandas.Series) -> float:
    return values.mean()
elsewhere = F.udf(lambda n: n)('id')
elsewhere._expr._function._python_ver = '2.7'
drawn = F.udf(lambda: 1).asNondeterministic()()
for call, words in [
    (lambda: F.udf(lambda n: counter.add(1))('id'), 'an accumulator inside a UDF is not supported'),
    (lambda: F.pandas_udf(mean, 'double')('id'), 'mean, which is an iterator, aggregate'),
    (lambda: F.array(drawn, drawn), 'is used twice here'),
    (lambda: elsewhere, 'the program runs on Python 2.7, but an executor has 3.'),
]:
    try:
        spark.range(1).select(call()).collect()
    except Exception as error:
        print(words in str(error) or error)";
    // pyspark prints the cause of a failed pickling by itself.
    let output = output_on("local[1]", script);
    assert!(output.ends_with("\nTrue\nTrue\nTrue\nTrue\n"), "{output}");
}

#[test]
#[ignore = "needs pyspark"]
fn a_large_closure_and_large_values_pass_and_no_plan_shows_the_closure() {
    let script = "import contextlib, io
table = sc.broadcast({n: 'hunter2' * 10 + str(n) for n in range(100_000)})
sizes = spark.range(300).select(F.udf(lambda n: table.value[n][-1] * 10**6)('id').alias('text'))
total = sizes.select(F.sum(F.udf(len, 'long')('text')))
with contextlib.redirect_stdout(io.StringIO()) as plan:
    total.explain(True)
print(total.first()[0], len(plan.getvalue()) < 5000, 'hunter2' in plan.getvalue())";
    assert_eq!(output_on(CLUSTER, script), "300000000 True False\n");
}
