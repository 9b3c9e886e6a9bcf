//! What a scan of Parquet leaves undecoded, and that the rows are the same for it.

use std::fs::{self, File};
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Int64Type, TimeUnit};
use firesteel_sql::Session;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion};
use tempfile::TempDir;

use crate::harness::{Engine, NO_BROADCAST, assert_contains, error, rows, text};

trials! {
    every_layout_gives_the_rows_that_a_filter_above_arrows_reader_gives,
    a_page_with_no_row_that_passes_is_not_decoded,
    the_page_index_spares_the_filters_own_column,
    a_term_that_can_fail_sees_the_rows_whose_guard_is_null,
    only_the_fields_that_are_used_are_decoded,
    a_page_whose_header_is_of_another_kind_is_damage,
    a_skipped_page_whose_count_of_values_is_wrong_is_damage,
    a_written_file_has_a_page_index_and_dictionaries_only_where_values_repeat,
}

const ROWS: i64 = 30_000;

struct Bench {
    session: Session,
    folder: TempDir,
    _engine: Engine,
}

impl Bench {
    fn new() -> Self {
        let engine = Engine::start(&[]);
        Self { session: engine.session(""), folder: tempfile::tempdir().unwrap(), _engine: engine }
    }

    /// Writes a file, and makes a view of it with the same name.
    fn write(&mut self, name: &str, batch: &RecordBatch, properties: WriterPropertiesBuilder) -> ParquetMetaData {
        let path = self.folder.path().join(name);
        let file = File::create(&path).unwrap();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(batch).unwrap();
        let footer = writer.close().unwrap();
        self.view(name);
        footer
    }

    fn view(&mut self, name: &str) {
        let path = self.folder.path().join(name);
        let view = format!("CREATE OR REPLACE TEMPORARY VIEW {name} USING parquet OPTIONS (path '{}')", path.display());
        rows(&mut self.session, &view);
    }

    fn overwrite(&mut self, name: &str, ranges: impl IntoIterator<Item = Range<usize>>, byte: u8) {
        let path = self.folder.path().join(name);
        let mut bytes = fs::read(&path).unwrap();
        ranges.into_iter().for_each(|range| bytes[range].fill(byte));
        fs::write(&path, bytes).unwrap();
        self.view(name);
    }

    /// Where each data page of a column is.
    fn pages(&self, name: &str, footer: &ParquetMetaData, leaf: usize) -> Vec<Range<usize>> {
        let bytes = fs::read(self.folder.path().join(name)).unwrap();
        let index = footer.row_group(0).column(leaf).offset_index_range().unwrap();
        let index = decode_offset_index(&bytes[index.start as usize..index.end as usize]).unwrap();
        let pages = index.page_locations().iter();
        pages.map(|page| page.offset as usize..page.offset as usize + page.compressed_page_size as usize).collect()
    }

    /// Damages what follows the header in each page of a column but one.
    fn spoil_pages(&mut self, name: &str, footer: &ParquetMetaData, leaf: usize, spared: usize) {
        let mut pages = self.pages(name, footer, leaf);
        pages.remove(spared);
        self.overwrite(name, pages.into_iter().map(|page| page.start + 30..page.end), 0xFF);
    }
}

/// Numbers below `limit` in no order, which differ with the seed. About one in `null_every` is NULL.
fn scattered(seed: u64, limit: u64, null_every: u64) -> impl Iterator<Item = Option<i64>> {
    (0..ROWS as u64).map(move |row| {
        let mixed = (row + seed * 1_000_003).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mixed = (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 20;
        (mixed % null_every != 1).then_some((mixed / 1009 % limit) as i64)
    })
}

fn ids() -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..ROWS))
}

fn every_type() -> RecordBatch {
    let numbers = |seed, limit, null_every, ty: DataType| {
        let centred = scattered(seed, limit, null_every).map(|number| Some(number? - limit as i64 / 4));
        cast(&centred.collect::<Int64Array>(), &ty).unwrap()
    };
    let strings = |seed, limit, longest: usize| {
        let string = move |number: i64| format!("{number}é{}", "x".repeat(number as usize % longest));
        scattered(seed, limit, 11).map(move |number| number.map(|n| if n == 0 { String::new() } else { string(n) }))
    };
    let runs: Int64Array = (0..ROWS).map(|row| (row / 2500 % 3 != 1).then_some(row / 700)).collect();
    let lists = scattered(13, 4, 9).map(|length| length.map(|length| (0..length).map(Some)));
    let columns: [(&str, ArrayRef); 19] = [
        ("id", ids()),
        ("runs", Arc::new(runs)),
        ("tiny", numbers(1, 100, 1, DataType::Int8)),
        ("small", numbers(2, 2, 2, DataType::Int16)),
        ("i", numbers(3, 1000, 20, DataType::Int32)),
        ("big", numbers(4, 1 << 30, 7, DataType::Int64)),
        ("day", cast(&numbers(5, 3000, 50, DataType::Int32), &DataType::Date32).unwrap()),
        ("moment", numbers(6, 1 << 30, 5, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))),
        ("d7", numbers(7, 500, 3, DataType::Decimal128(7, 2))),
        ("d15", numbers(8, 20_000, 1, DataType::Decimal128(15, 2))),
        ("d25", numbers(9, 9000, 6, DataType::Decimal128(25, 5))),
        ("f", numbers(10, 300, 4, DataType::Float32)),
        ("x", numbers(11, 70_000, 30, DataType::Float64)),
        ("word", Arc::new(strings(12, 7, 3).collect::<StringArray>())),
        ("line", Arc::new(strings(14, 50_000, 90).collect::<StringArray>())),
        ("bytes", Arc::new(strings(15, 40, 25).collect::<BinaryArray>())),
        ("nothing", Arc::new(StringArray::new_null(ROWS as usize))),
        ("flag", Arc::new(scattered(16, 2, 8).map(|number| Some(number? == 1)).collect::<BooleanArray>())),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn pages_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_data_page_row_count_limit(rows).set_write_batch_size(rows)
}

fn every_layout_gives_the_rows_that_a_filter_above_arrows_reader_gives() {
    let mut bench = Bench::new();
    let batch = every_type();
    // These encodings are left to Arrow's reader, and a filter does not reach through a cache.
    let mut other_encodings =
        pages_of(1000).set_writer_version(WriterVersion::PARQUET_2_0).set_dictionary_enabled(false);
    for column in ["f", "x"] {
        other_encodings = other_encodings.set_column_encoding(column.into(), Encoding::BYTE_STREAM_SPLIT);
    }
    let layouts = [
        ("other_encodings", other_encodings),
        ("one_page", pages_of(ROWS as usize).set_compression(Compression::SNAPPY)),
        ("small_pages", pages_of(333).set_max_row_group_row_count(Some(17_001))),
        ("plain", pages_of(5001).set_dictionary_enabled(false).set_compression(Compression::SNAPPY)),
        ("overflowing", pages_of(700).set_dictionary_page_size_limit(20_000)),
        ("version_2", pages_of(2999).set_writer_version(WriterVersion::PARQUET_2_0)),
    ];
    let names = layouts.map(|(name, properties)| {
        bench.write(name, &batch, properties);
        name
    });
    rows(&mut bench.session, "CACHE TABLE expected AS SELECT *, id AS position FROM other_encodings WHERE id >= 0");

    let all = batch.schema().fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>().join(", ");
    for (filter, passes_none) in [
        ("true", false),
        ("i <> 5", false),
        ("i = 5", false),
        ("id BETWEEN 8000 AND 8400 OR id = 29999", false),
        ("runs IS NULL AND small = 0", false),
        ("runs = 11 AND id > 7800", false),
        ("word IN ('', '3é') AND d7 < 100 AND day > DATE '1971-01-01'", false),
        ("word IS NULL OR word LIKE '%xx'", false),
        ("line LIKE '12%' AND flag AND x > 0", false),
        ("i < tiny AND tiny < d15 AND big > 0 AND d25 > -1000", false),
        ("i > 0 AND 1000 DIV i > 3 AND nothing IS NULL", false),
        ("size(list) = 2 AND f = 3 AND bytes <> X''", false),
        ("word = '1'", true),
        ("nothing = 'a'", true),
    ] {
        for columns in [&all, "id, line"] {
            let query = |position: &str, table: &str| {
                format!("SELECT count(*), bit_xor(xxhash64({position}, {columns})) FROM {table} WHERE {filter}")
            };
            let expected = text(&mut bench.session, &query("position", "expected"));
            assert_eq!(expected == "0 NULL", passes_none, "{filter}");
            for name in names {
                assert_eq!(text(&mut bench.session, &query("_metadata.row_index", name)), expected, "{name}: {filter}");
            }
        }
    }
}

fn compressed_pages() -> WriterPropertiesBuilder {
    pages_of(1000).set_dictionary_enabled(false).set_compression(Compression::SNAPPY)
}

fn a_page_with_no_row_that_passes_is_not_decoded() {
    let mut bench = Bench::new();
    let batch = RecordBatch::try_from_iter([("a", ids()), ("b", ids())]).unwrap();
    let footer = bench.write("t", &batch, compressed_pages().set_statistics_enabled(EnabledStatistics::None));
    bench.spoil_pages("t", &footer, 1, 12);

    assert_eq!(text(&mut bench.session, "SELECT sum(b) FROM t WHERE a IN (12000, 12999)"), "24999");
    assert_contains(&error(&mut bench.session, "SELECT sum(b) FROM t WHERE a = 13000"), &["t as Parquet"]);
}

fn the_page_index_spares_the_filters_own_column() {
    let mut bench = Bench::new();
    let batch = RecordBatch::try_from_iter([("a", ids())]).unwrap();
    let footer = bench.write("t", &batch, compressed_pages());
    bench.spoil_pages("t", &footer, 0, 12);

    let query =
        |last: i64| format!("SELECT count(*), max(_metadata.row_index) FROM t WHERE a BETWEEN 12000 AND {last}");
    assert_eq!(text(&mut bench.session, &query(12_999)), "1000 12999");
    assert_contains(&error(&mut bench.session, &query(13_000)), &["t as Parquet"]);
}

fn a_term_that_can_fail_sees_the_rows_whose_guard_is_null() {
    let mut bench = Bench::new();
    let a: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), Some(2), None]));
    let b: ArrayRef = Arc::new(Int64Array::from(vec![0, 1, 2]));
    bench.write("t", &RecordBatch::try_from_iter([("a", a), ("b", b)]).unwrap(), pages_of(10));
    rows(&mut bench.session, "SET spark.sql.ansi.enabled=true");

    assert_eq!(text(&mut bench.session, "SELECT b FROM t WHERE 1 / b > 0 AND a > 1"), "1");
    assert_contains(&error(&mut bench.session, "SELECT b FROM t WHERE 1 / (b - 2) < 0 AND a > 1"), &["zero"]);
}

fn only_the_fields_that_are_used_are_decoded() {
    let structs = |fields: Vec<(&str, ArrayRef)>, null_every: i64| -> ArrayRef {
        let (fields, arrays, _) = StructArray::try_from(fields).unwrap().into_parts();
        let valid: NullBuffer = (0..ROWS).map(|row| row % null_every != 0).collect();
        Arc::new(StructArray::new(fields, arrays, Some(valid)))
    };
    let inner = structs(vec![("spoilt", ids()), ("c", ids())], 3);
    let outer = structs(vec![("a", ids()), ("spoilt", ids()), ("inner", Arc::clone(&inner))], 2);
    let item = Arc::new(Field::new("element", inner.data_type().clone(), true));
    let lists = ListArray::new(item, OffsetBuffer::from_lengths((0..ROWS).map(|row| row as usize % 3)), inner, None);
    let batch = RecordBatch::try_from_iter([("id", ids()), ("s", outer), ("list", Arc::new(lists))]).unwrap();
    let mut bench = Bench::new();
    let footer = bench.write("t", &batch, compressed_pages());
    let chunks = footer.row_group(0).columns().iter().filter(|chunk| chunk.column_descr().name() == "spoilt");
    let chunks = chunks.map(|chunk| chunk.byte_range()).map(|(start, bytes)| start as usize..(start + bytes) as usize);
    bench.overwrite("t", chunks, 0xFF);
    rows(&mut bench.session, NO_BROADCAST);

    for (query, expected) in [
        ("SELECT count(s.a), count(s.inner.c), count_if(s IS NULL) FROM t", "15000 10000 15000"),
        ("SELECT s.inner.c FROM t WHERE s.a < 8", "1; NULL; 5; 7"),
        ("SELECT list.c FROM t WHERE id IN (0, 1, 2)", "[]; [null]; [1, 2]"),
        ("SELECT max(s.a) FROM t JOIN VALUES (5), (6) AS v(n) ON id = n", "5"),
        ("SELECT max(x.s.a), max(y.s.inner.c) FROM t x JOIN t y ON x.id = y.s.a WHERE x.id < 10", "9 7"),
        ("SELECT id, item.c FROM t LATERAL VIEW explode(list) AS item WHERE id < 3", "1 NULL; 2 1; 2 2"),
        ("SELECT s.a FROM (SELECT s, rank() OVER (ORDER BY id DESC) AS place FROM t) WHERE place = 1", "29999"),
        ("SELECT count(s.a) FROM (SELECT s FROM t UNION ALL SELECT s FROM t)", "30000"),
    ] {
        assert_eq!(text(&mut bench.session, query), expected, "{query}");
    }
    for column in ["s.spoilt", "s.inner", "list"] {
        assert_contains(&error(&mut bench.session, &format!("SELECT {column} FROM t")), &["t as Parquet"]);
    }
}

fn a_page_whose_header_is_of_another_kind_is_damage() {
    let mut bench = Bench::new();
    let footer = bench.write("t", &RecordBatch::try_from_iter([("a", ids())]).unwrap(), compressed_pages());
    let kind = bench.pages("t", &footer, 0)[3].start + 1;
    bench.overwrite("t", std::iter::once(kind..kind + 1), 6);

    assert_contains(&error(&mut bench.session, "SELECT a FROM t WHERE a = 20000"), &["t as Parquet", "kind of page"]);
}

fn a_skipped_page_whose_count_of_values_is_wrong_is_damage() {
    let mut bench = Bench::new();
    let batch = RecordBatch::try_from_iter([("a", ids()), ("b", ids())]).unwrap();
    let footer = bench.write("t", &batch, compressed_pages());
    let header = bench.pages("t", &footer, 1)[3].start;
    let bytes = fs::read(bench.folder.path().join("t")).unwrap();
    // In Thrift, these start the header of a data page, and its first field, which is twice the count.
    let count = header + bytes[header..].windows(2).position(|pair| pair == [0x2c, 0x15]).unwrap() + 2;
    bench.overwrite("t", std::iter::once(count..count + 1), bytes[count] ^ 2);

    assert_contains(
        &error(&mut bench.session, "SELECT b FROM t WHERE a = 20000"),
        &["t as Parquet", "in a column's pages"],
    );
}

fn a_written_file_has_a_page_index_and_dictionaries_only_where_values_repeat() {
    let mut bench = Bench::new();
    let folder = bench.folder.path().join("t");
    let query = "SELECT id, id % 1000 AS n, md5(string(id)) AS hash, string(id % 7) AS word FROM range(0, 30000, 1, 1)";
    rows(&mut bench.session, &format!("INSERT OVERWRITE DIRECTORY '{}' USING parquet {query}", folder.display()));

    let mut paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let file = File::open(paths.find(|path| path.extension().is_some_and(|end| end == "parquet")).unwrap()).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let chunks = footer.row_group(0).columns();
    let have_dictionaries: Vec<_> = chunks.iter().map(|chunk| chunk.dictionary_page_offset().is_some()).collect();
    assert_eq!(have_dictionaries, [false, true, false, true]);
    assert!(chunks.iter().all(|chunk| chunk.column_index_range().is_some() && chunk.offset_index_range().is_some()));
}
