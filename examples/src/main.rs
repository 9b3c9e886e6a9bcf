//! Ordinary programs on Firesteel's public API.

mod join;
mod kmeans;
mod pagerank;
mod pi;
mod print;
mod random;
mod sort;
mod wordcount;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Firesteel's example programs.
#[derive(Parser)]
#[command(
    name = "firesteel-examples",
    version,
    after_help = "Every example also takes --master local[N], --master local-cluster[EXECUTORS,CORES,MIB] and \
                  --conf KEY=VALUE."
)]
enum Example {
    /// Count words, and print `word<TAB>count` lines sorted by word.
    Wordcount {
        /// A file, a folder or a glob.
        input: String,
        /// A folder in which to save the lines, instead of printing them.
        output: Option<String>,
    },
    /// Estimate pi by throwing darts.
    Pi {
        /// How many tasks throw them.
        #[arg(default_value_t = 10)]
        partitions: usize,
    },
    /// Join orders to customers, and print each country's revenue.
    Join {
        /// How many orders to make up.
        #[arg(default_value_t = 100_000)]
        orders: u64,
    },
    /// Sort made-up records of 100 bytes, and check their order.
    Sort {
        /// How many records.
        #[arg(default_value_t = 1_000_000)]
        records: u64,
        /// A folder in which to save them, instead of checking them.
        output: Option<String>,
    },
    /// Rank made-up pages by their links, and print the best ten.
    Pagerank {
        /// How many pages. Each has ten links.
        #[arg(default_value_t = 10_000)]
        pages: u64,
        /// How many rounds.
        #[arg(default_value_t = 10)]
        rounds: u32,
    },
    /// Cluster made-up points, and print the centres.
    Kmeans {
        /// How many points.
        #[arg(default_value_t = 100_000)]
        points: u64,
        /// How many rounds.
        #[arg(default_value_t = 10)]
        rounds: u32,
    },
}

fn main() -> firesteel::Result<()> {
    firesteel::run(|sc| {
        let arguments = std::iter::once("firesteel-examples").chain(sc.args().iter().map(String::as_str));
        match Example::try_parse_from(arguments) {
            Ok(Example::Wordcount { input, output }) => wordcount::run(sc, &input, output),
            Ok(Example::Sort { records, output }) => sort::run(sc, records, output),
            Ok(Example::Pagerank { pages, rounds }) => pagerank::run(sc, pages, rounds),
            Ok(Example::Kmeans { points, rounds }) => kmeans::run(sc, points, rounds),
            Ok(Example::Pi { partitions }) => pi::run(sc, partitions),
            Ok(Example::Join { orders }) => join::run(sc, orders),
            Err(usage) if usage.use_stderr() => {
                Err(firesteel::Error::msg(usage.to_string().trim_start_matches("error: ")))
            }
            Err(help) => Ok(help.print()?),
        }
    })
}
