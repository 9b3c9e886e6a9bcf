//! Tables that outlive a program.

use super::{ROOT, Sandbox};

const HIVE: [&str; 2] = ["--conf", "spark.sql.catalogImplementation=hive"];

#[test]
#[ignore = "needs pyspark"]
fn hive_support_keeps_tables_for_the_next_program() {
    let sandbox = Sandbox::new();
    let run = |start: &str, rest: &str| {
        let script = format!(
            "from pyspark import SparkContext\nfrom pyspark.sql import SparkSession\n{start}\n\
             spark = SparkSession.builder.enableHiveSupport().config('spark.sql.warehouse.dir', 'w').getOrCreate()\n{rest}"
        );
        sandbox.run(&mut sandbox.firesteel(&["python", "-c", &script])).success()
    };
    let night = "spark.range(2).write.mode('append').saveAsTable('t')\nprint(spark.table('t').count())";

    assert_eq!(run("", night), "2\n");
    assert_eq!(run("SparkContext()", night), "4\n");
    assert_eq!(
        run("", "print(spark.conf.get('spark.sql.catalogImplementation'), spark.read.parquet('w/t').count())"),
        "hive 4\n"
    );
}

#[test]
#[ignore = "needs pyspark"]
fn a_retry_takes_the_branch_that_its_first_attempt_took() {
    let sandbox = Sandbox::new();
    let script = "if spark.catalog.tableExists('t'):
    spark.range(1).write.insertInto('t')
else:
    spark.range(10).write.saveAsTable('t')
print(spark.table('t').count())";
    let attempt = |run: &str| {
        let run = format!("spark.firesteel.runId={run}");
        sandbox.run(&mut sandbox.submit(&[HIVE, ["--conf", &run]].concat(), script)).success()
    };

    assert_eq!(["first", "first", "second", "second"].map(attempt), ["10\n", "10\n", "11\n", "11\n"]);
}

#[test]
#[ignore = "needs pyspark"]
fn a_view_of_what_only_this_program_has_is_not_stored() {
    let sandbox = Sandbox::new();
    let script = "spark.udf.register('twice', lambda n: 2 * n, 'long')
for text, more in [('SELECT twice(1) AS n', {}), ('SELECT * FROM {df}', {'df': spark.range(1)}), ('SELECT :n AS n', {'args': {'n': 1}})]:
    try:
        spark.sql('CREATE VIEW v AS ' + text, **more)
    except Exception as error:
        print('cannot be stored' in str(error))
print(spark.catalog.listTables())";

    assert_eq!(sandbox.run(&mut sandbox.submit(&HIVE, script)).success(), "True\nTrue\nTrue\n[]\n");
}

#[test]
#[ignore = "needs pyspark"]
fn the_examples_in_the_catalogs_docstrings_hold_but_for_two() {
    let sandbox = Sandbox::new();
    let script = format!("{ROOT}/crates/python/tests/docstrings.py");

    let output = sandbox.run(&mut sandbox.firesteel(&["python", &script, "catalog"])).success();

    // These need a Java function, and a partition that is hidden until it is registered.
    let expected = "catalog: 33 of 35 pass getFunction recoverPartitions";
    assert_eq!(output.split_whitespace().collect::<Vec<_>>().join(" "), expected);
}

#[test]
#[ignore = "needs pyspark"]
fn a_dataframe_gets_the_rows_that_are_added_after_its_table_is_altered() {
    let script = "spark.range(1).write.saveAsTable('t')
df = spark.table('t')
for change in ['SET TBLPROPERTIES (a = 1)', 'ADD COLUMN more INT']:
    spark.sql(f'ALTER TABLE t {change}')
    spark.sql('INSERT INTO t (id) VALUES (7)')
    print(df.columns, df.count())";
    assert_eq!(Sandbox::new().output_of(script), "['id'] 2\n['id'] 3\n");
}
