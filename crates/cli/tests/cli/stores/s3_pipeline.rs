//! The manifests of `docs/pipeline.md`, night after night. deltalake reads the tables that they leave.
//!
//! The expected rows were worked out from the files in `examples/data/landing`, without Firesteel.

use std::fs;

use super::s3::{KEYS, S3};
use crate::pyspark::Sandbox;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

/// The night that the manifests are written for.
const FIRST_NIGHT: &str = "2025-03-01";

const UPLOAD: &str = "import sys, pyspark
sc = pyspark.SparkContext()
Path = sc._jvm.org.apache.hadoop.fs.Path
fs = Path('s3a://data').getFileSystem(sc._jsc.hadoopConfiguration())
fs.copyFromLocalFile(Path(sys.argv[1]), Path('s3a://data/landing'))";

const READ: &str = "import sys, deltalake, pyarrow
table = deltalake.DeltaTable(f's3://data/warehouse/shop.db/{sys.argv[1]}', storage_options={'allow_http': 'true'})
rows = pyarrow.table(deltalake.QueryBuilder().register('t', table).execute(sys.argv[2]).read_all())
for row in rows.to_pylist():
    print(*(str(value).removesuffix(':00+00:00') for value in row.values()), sep=',')";

struct Pipeline {
    s3: S3,
    sandbox: Sandbox,
}

#[derive(Debug, PartialEq)]
struct Tables {
    orders: Vec<String>,
    customers: Vec<String>,
    totals: Vec<String>,
}

impl Pipeline {
    #[track_caller]
    fn firesteel(&self, arguments: &[&str]) -> String {
        let mut command = self.sandbox.firesteel(arguments);
        command.envs(KEYS).env("AWS_ENDPOINT_URL", self.s3.url()).env("AWS_REGION", "us-east-1");
        self.sandbox.run(&mut command).success()
    }

    fn run_night(&self, night: &str) -> Tables {
        for job in ["load", "totals"] {
            let text = fs::read_to_string(format!("{EXAMPLES}/pipeline/{job}.yaml")).unwrap();
            let manifest = tempfile::NamedTempFile::new().unwrap();
            fs::write(&manifest, text.replace(FIRST_NIGHT, night)).unwrap();
            self.firesteel(&["run", manifest.path().to_str().unwrap()]);
        }
        Tables {
            orders: self.read("orders", "SELECT * FROM t ORDER BY night, order_id"),
            customers: self.read("customers", "SELECT name, country, valid_from, valid_to FROM t ORDER BY 1, 3"),
            totals: self.read("daily_totals", "SELECT * FROM t ORDER BY 1, 2"),
        }
    }

    fn read(&self, table: &str, query: &str) -> Vec<String> {
        self.firesteel(&["python", "-c", READ, table, query]).lines().map(str::to_owned).collect()
    }
}

#[test]
#[ignore = "needs SeaweedFS and pyspark"]
fn the_example_pipeline_takes_reruns_late_data_and_a_new_column() {
    let pipeline = Pipeline { s3: S3::start(), sandbox: Sandbox::new() };
    pipeline.firesteel(&["python", "-c", UPLOAD, &format!("{EXAMPLES}/data/landing")]);

    let first = pipeline.run_night(FIRST_NIGHT);
    assert_eq!(first.orders.len(), 4);
    assert_eq!(
        first.customers,
        ["Ada,FR,2025-01-10 00:00,None", "Ben,DE,2025-02-01 00:00,None", "Cleo,US,2025-02-20 00:00,None"]
    );
    assert_eq!(first.totals, ["2025-03-01,DE,1,35.50", "2025-03-01,FR,2,28.00", "2025-03-01,US,1,12.25"]);

    // Ada moves between two of her orders, and one of Ben's comes a day late.
    let second = pipeline.run_night("2025-03-02");
    assert_eq!(second.orders.len(), 9);
    assert_eq!(
        second.totals,
        [
            "2025-03-01,DE,2,50.00",
            "2025-03-01,FR,2,28.00",
            "2025-03-01,US,1,12.25",
            "2025-03-02,DE,1,40.00",
            "2025-03-02,FR,2,109.99",
            "2025-03-02,US,1,5.75",
        ]
    );
    assert_eq!(pipeline.run_night("2025-03-02"), second);

    // Orders gain a coupon. One comes two days late, and one comes again. Cleo turns out to have moved yesterday.
    let third = pipeline.run_night("2025-03-03");
    assert_eq!(
        third.orders,
        [
            "20.00,1,1,2025-03-01 09:15,2025-03-01,None",
            "35.50,2,2,2025-03-01 11:40,2025-03-01,None",
            "12.25,3,3,2025-03-01 16:05,2025-03-01,None",
            "8.00,1,4,2025-03-01 21:30,2025-03-01,None",
            "10.00,1,5,2025-03-02 08:00,2025-03-02,None",
            "40.00,1,6,2025-03-02 18:20,2025-03-02,None",
            "99.99,4,7,2025-03-02 19:45,2025-03-02,None",
            "5.75,3,8,2025-03-02 20:10,2025-03-02,None",
            "14.50,2,9,2025-03-01 23:55,2025-03-02,None",
            "5.75,3,8,2025-03-02 20:10,2025-03-03,None",
            "30.00,2,10,2025-03-03 10:00,2025-03-03,SPRING",
            "7.01,4,11,2025-03-03 13:30,2025-03-03,None",
            "2.00,1,12,2025-03-01 22:00,2025-03-03,None",
        ]
    );
    assert_eq!(
        third.customers,
        [
            "Ada,FR,2025-01-10 00:00,2025-03-02 12:00",
            "Ada,DE,2025-03-02 12:00,None",
            "Ben,DE,2025-02-01 00:00,None",
            "Cleo,US,2025-02-20 00:00,2025-03-02 06:00",
            "Cleo,CA,2025-03-02 06:00,None",
            "Dev,FR,2025-03-02 19:00,None",
        ]
    );
    assert_eq!(
        third.totals,
        [
            "2025-03-01,DE,2,50.00",
            "2025-03-01,FR,3,30.00",
            "2025-03-01,US,1,12.25",
            "2025-03-02,CA,1,5.75",
            "2025-03-02,DE,1,40.00",
            "2025-03-02,FR,2,109.99",
            "2025-03-03,DE,1,30.00",
            "2025-03-03,FR,1,7.01",
        ]
    );

    // The first night's files lack the new column, and have versions that have since ended.
    assert_eq!(pipeline.run_night(FIRST_NIGHT), third);
}
