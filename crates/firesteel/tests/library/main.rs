//! The library as a program uses it, on threads and on real executor processes.

/// Declares a module's tests, and `trials()`, which lists them.
macro_rules! tests {
    ($(fn $name:ident() $body:block)*) => {
        $(fn $name() $body)*

        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().rsplit("::").next().unwrap();
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($name)), || {
                $name();
                Ok(())
            })),*]
        }
    };
}

mod browser;
mod caching;
mod chains;
mod draining;
mod failures;
mod harness;
mod jobs;
mod monitoring;
mod operators;
mod outside_tools;
mod readers;
mod recovery;
mod saving;
mod shared_values;

fn main() {
    if std::env::var_os("FIRESTEEL_EXECUTOR").is_some() {
        firesteel::run(|_| Ok(())).unwrap();
    }
    let trials = [
        operators::trials,
        chains::trials,
        draining::trials,
        readers::trials,
        saving::trials,
        shared_values::trials,
        jobs::trials,
        caching::trials,
        failures::trials,
        recovery::trials,
        monitoring::trials,
        || outside_tools::trials().into_iter().map(|trial| trial.with_ignored_flag(true)).collect(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.iter().flat_map(|list| list()).collect()).exit();
}
