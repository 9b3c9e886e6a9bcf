//! A job that cannot succeed says why.

use serde::{Deserialize, Serialize};

use crate::harness::*;

#[derive(Deserialize)]
struct Unencodable;

impl Serialize for Unencodable {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom("not today"))
    }
}

tests! {
    fn a_task_that_always_panics_is_tried_four_times_and_names_its_line_and_file() {
        for builder in [threads(), processes()] {
            let folder = tempfile::tempdir().unwrap();
            let (board, input) = (Board::new(&folder), folder.path().join("input.txt"));
            std::fs::write(&input, "seven\n").unwrap();
            builder.run(|sc| {
                let line = line!() + 3;
                let parsed = sc.text_file(input.to_str().unwrap()).map_with(board.clone(), |board, text| {
                    board.post("tries", 1);
                    text.parse::<u8>().expect("not a number")
                });
                let error = parsed.count().unwrap_err();
                assert_contains(error, &["4 times", "not a number", &format!("failures.rs:{line}"), "input.txt"]);
                assert_eq!(board.read("tries").len(), 4);
                assert_eq!(sc.range(0..3, 2).count()?, 3, "later jobs still run");
                Ok(())
            }).unwrap();
        }
    }

    fn a_task_that_fails_three_times_still_succeeds() {
        let attempts = threads().run(|sc| {
            let flaky = sc.range(0..2, 2).map_partitions(|task, _| {
                assert!(task.attempt() == 3);
                [task.attempt()]
            });
            flaky.collect()
        });
        assert_eq!(attempts.unwrap(), [3, 3]);
    }

    fn bad_input_fails_at_the_first_action_and_names_the_path() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("inner")).unwrap();
        let folder = folder.path().to_str().unwrap();
        threads().run(|sc| {
            for (path, cause) in [
                (format!("{folder}/absent"), "no such file"),
                (format!("{folder}/*.txt"), "no file matches"),
                (folder.to_owned(), "a folder inside"),
            ] {
                let planned = sc.text_file(&path).map(|line| (line, 1)).reduce_by_key(|a, b| a + b).sort_by_key();
                assert_contains(planned.count().unwrap_err(), &["text_file at", &path, cause]);
            }
            assert_contains(sc.range(0..1, 0).count().unwrap_err(), &["0 partitions"]);
            assert_contains(sc.range(0..1, usize::MAX).count().unwrap_err(), &["1 to 1000000"]);
            Ok(())
        }).unwrap();
    }

    fn what_cannot_be_encoded_fails_on_threads_too() {
        threads().run(|sc| {
            let as_state = sc.range(0..1, 1).map_with(Unencodable, |_, n| n).count();
            let as_record = sc.range(0..1, 1).map(|n| (n, Unencodable)).reduce_by_key(|a, _| a).count();
            for error in [as_state, as_record] {
                assert_contains(error.unwrap_err(), &["cannot encode", "Unencodable", "not today"]);
            }
            Ok(())
        }).unwrap();
    }

    fn a_result_past_the_limit_is_refused_by_the_name_of_the_setting() {
        threads().conf("spark.driver.maxResultSize", "10k").run(|sc| {
            for (records, partitions) in [(u64::MAX, 1), (10_000, 100)] {
                assert_contains(sc.range(0..records, partitions).collect().unwrap_err(), &["spark.driver.maxResultSize"]);
            }
            Ok(())
        }).unwrap();
    }

    fn a_task_that_crashes_its_executor_ends_the_job() {
        let outcome = processes().run(|sc| sc.range(0..1, 1).map(|_| -> u8 { std::process::exit(3) }).count());
        assert_contains(outcome.unwrap_err(), &["exit status: 3"]);
    }
}
