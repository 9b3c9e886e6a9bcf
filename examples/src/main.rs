//! Ordinary programs on Firesteel's public API.

mod join;
mod pi;
mod print;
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
}

fn main() -> firesteel::Result<()> {
    firesteel::run(|sc| {
        let arguments = std::iter::once("firesteel-examples").chain(sc.args().iter().map(String::as_str));
        match Example::try_parse_from(arguments) {
            Ok(Example::Wordcount { input }) => wordcount::run(sc, &input),
            Ok(Example::Pi { partitions }) => pi::run(sc, partitions),
            Ok(Example::Join { orders }) => join::run(sc, orders),
            Err(usage) if usage.use_stderr() => {
                Err(firesteel::Error::msg(usage.to_string().trim_start_matches("error: ")))
            }
            Err(help) => Ok(help.print()?),
        }
    })
}
