//! Files as people really save them give the same records as clean ones, or an error that names the place.

use firesteel::{CsvOptions, Data, Output, Rdd, Result, SparkContext};
use serde::{Deserialize, Serialize};

use crate::harness::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Sale {
    id: u32,
    item: String,
    price: Option<f64>,
}

fn sales() -> Vec<Sale> {
    vec![Sale { id: 1, item: "tea, \"green\"".into(), price: Some(2.5) }, Sale { id: 2, item: "é".into(), price: None }]
}

/// Reads one file, cut into splits of `split_bytes`. The folder's name is taken out of errors.
fn read<T: Data>(
    content: impl AsRef<[u8]>,
    split_bytes: u32,
    open: impl Fn(&SparkContext, &str) -> Rdd<T>,
) -> Result<Vec<T>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f");
    std::fs::write(&path, content).unwrap();
    let records = threads()
        .conf("spark.files.maxPartitionBytes", split_bytes)
        .run(|sc| open(sc, path.to_str().unwrap()).collect());
    records.map_err(|error| error.to_string().replace(folder.path().to_str().unwrap(), ""))
}

fn csv(sc: &SparkContext, path: &str) -> Rdd<Sale> {
    sc.csv(path)
}

tests! {
    fn csv_reads_the_same_however_it_was_saved_or_is_split() {
        let clean = "id,item,price\n1,\"tea, \"\"green\"\"\",2.5\n2,é,\n";
        for content in [
            clean.to_owned(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n").trim_end()),
            clean.replace('\n', "\r"),
            format!("\n,,\n{}\n  \n,,\n", clean.replace('\n', "\n\n")),
            clean.replace("id,item,price", "ID, Item ,PRICE"),
            clean.replace("2.5", "2.5,,"),
            "price,extra,item,id\n2.5,x,\"tea, \"\"green\"\"\",1\n,y,é,2".to_owned(),
        ] {
            for split_bytes in [1, 7, 20, 1000] {
                assert_eq!(read(&content, split_bytes, csv), Ok(sales()), "{content:?} in {split_bytes}");
            }
        }
        assert_eq!(read("", 1000, csv), Ok(vec![]));
        assert_eq!(read("id,item,price", 5, csv), Ok(vec![]));
    }

    fn a_line_break_in_a_field_is_read_or_refused_but_never_misread() {
        let content = "id,item,price\r\n1,\"two\r\n2,lines,\r\n\",\r\n";
        let expected = Ok(vec![Sale { id: 1, item: "two\n2,lines,\n".into(), price: None }]);
        assert_eq!(read(content, 1000, csv), expected);
        for split_bytes in 1..content.len() as u32 {
            assert_contains(read(content, split_bytes, csv).unwrap_err(), &["multi_line"]);
        }
        assert_eq!(read(content, 5, |sc, path| sc.csv_with_options(path, CsvOptions::new().multi_line(true))), expected);
    }

    fn any_delimiter_gives_just_the_files_rows() {
        for delimiter in *b" \t;n" {
            let content = "a,b\nc,d\n".replace(',', &char::from(delimiter).to_string());
            let options = CsvOptions::new().header(false).delimiter(delimiter);
            assert_eq!(read(content, 1000, |sc, path| sc.csv_with_options(path, options.clone())), Ok(vec![('a', 'b'), ('c', 'd')]));
        }
    }

    fn csv_is_read_as_sql_writes_it() {
        let escaped = |sc: &SparkContext, path: &str| {
            sc.csv_with_options(path, firesteel::CsvOptions::new().header(false).escape(b'\\'))
        };
        assert_eq!(read("1,\"tea, \\\"green\\\"\",2.5\n2,é,\n", 1000, escaped), Ok(sales()));
    }

    fn a_malformed_csv_row_is_named() {
        for (content, message) in [
            (&b"id,item,price\n1,a,\n\nx,b,"[..], "/f, line 4: column id is \"x\": invalid digit"),
            (b"id,item,price\n1,a", "/f, line 2: the row has 2 fields, but the file's first row has 3"),
            (b"id,item,price\n1,a,2,5", "/f, line 2: the row has 4 fields"),
            (b"id,price,item\n1,2,\"open\n2,3,b\n", "the row at byte 14 opens a quote that is never closed"),
            (b"id;item;price\n1;a;2", "none of the fields id, item, price; check the delimiter"),
            (b"id,price\n1,2", "/f, line 2: missing field `item`"),
            (b"id,item,price\n1,caf\xE9,", "/f, line 2: it is not UTF-8"),
        ] {
            assert_contains(read(content, 1000, csv).unwrap_err(), &[message]);
        }
    }

    fn json_lines_skip_blanks_and_name_a_malformed_record() {
        let json = |sc: &SparkContext, path: &str| sc.json_lines::<Sale>(path);
        let [one, two] = [0, 1].map(|n| serde_json::to_string(&sales()[n]).unwrap());
        for split_bytes in [3, 1000] {
            assert_eq!(read(format!("\u{feff}{one}\r\n\r\n \r\n{two}"), split_bytes, json), Ok(sales()));
        }
        let broken = format!("{one}\n{{\"id\": \"2\"}}\n");
        assert_contains(read(&broken, 1000, json).unwrap_err(), &["/f, line 2: invalid type: string", "at column 10"]);
        assert_contains(read(&broken, 10, json).unwrap_err(), &[&format!("/f, the line at byte {}", one.len() + 1)]);
    }

    fn text_that_is_not_utf8_is_replaced() {
        let content = b"\xEF\xBB\xBFcaf\xE9\r\n\r\nend";
        assert_eq!(read(content, 4, |sc, path| sc.text_file(path)).unwrap(), ["caf\u{FFFD}", "", "end"]);
        assert_eq!(read(content, 4, |sc, path| sc.whole_text_files(path).values()).unwrap(), ["caf\u{FFFD}\r\n\r\nend"]);
    }

    fn binary_records_are_whole_wherever_a_file_is_cut() {
        let content: Vec<u8> = (0..=251).collect();
        for split_bytes in [3, 7, 10, 1000] {
            assert_eq!(read(&content, split_bytes, |sc, path| sc.binary_records(path, 7)).unwrap(), Vec::from_iter(content.chunks(7)));
        }
        assert!(read([], 4, |sc, path| sc.binary_records(path, 7)).unwrap().is_empty());
        for (length, cause) in [(5, "252 bytes are not a multiple of 5"), (0, "their length is 0"), (usize::MAX, "must be from 1 to")] {
            assert_contains(read(&content, 100, |sc, path| sc.binary_records(path, length)).unwrap_err(), &[cause]);
        }
    }

    fn compressed_files_are_read_whole_and_a_cut_one_is_an_error() {
        let compressions: [fn(Output) -> Output; 2] = [Output::gzip, Output::zstd];
        for (compress, name) in compressions.into_iter().zip(["part-00000.json.gz", "part-00000.json.zst"]) {
            let folder = tempfile::tempdir().unwrap();
            let (path, file) = (folder.path().to_str().unwrap(), folder.path().join(name));
            threads().conf("spark.files.maxPartitionBytes", 100).run(|sc| {
                sc.range(0..50_000, 1).save_as_json_lines(compress(Output::new(path)))?;
                let bytes = std::fs::read(&file)?;
                // Joined files are one valid file in both formats.
                std::fs::write(&file, bytes.repeat(2))?;
                assert!(sc.json_lines::<u64>(path).collect()?.into_iter().eq((0..50_000).chain(0..50_000)));
                std::fs::write(&file, &bytes[..bytes.len() - 5])?;
                assert_contains(sc.text_file(path).count().unwrap_err(), &["cannot read", name]);
                Ok(())
            }).unwrap();
        }
    }
}
