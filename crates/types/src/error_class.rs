//! The classes of errors. Their names and SQLSTATEs are Spark's, so that code which tells errors apart keeps working.

use serde::{Deserialize, Serialize};

macro_rules! classes {
    ($($class:ident $name:literal $sql_state:literal)*) => {
        /// The kind of a [`SparkError`](crate::SparkError). Spark calls it the error's condition.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum ErrorClass {
            $(#[doc = concat!("`", $name, "`")] $class,)*
        }

        impl ErrorClass {
            /// The name by which Spark knows the class.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$class => $name,)*
                }
            }

            /// The five characters by which the SQL standard, and so JDBC and ODBC, know the class.
            pub fn sql_state(self) -> &'static str {
                match self {
                    $(Self::$class => $sql_state,)*
                }
            }
        }
    };
}

classes! {
    AllColumnsPartition "ALL_PARTITION_COLUMNS_NOT_ALLOWED" "KD005"
    AmbiguousReference "AMBIGUOUS_REFERENCE" "42704"
    AmbiguousField "AMBIGUOUS_REFERENCE_TO_FIELDS" "42000"
    ArithmeticOverflow "ARITHMETIC_OVERFLOW" "22003"
    AssignmentArityMismatch "ASSIGNMENT_ARITY_MISMATCH" "42802"
    BinaryArithmeticOverflow "BINARY_ARITHMETIC_OVERFLOW" "22003"
    CannotDecodeUrl "CANNOT_DECODE_URL" "22546"
    CannotMergeSchemas "CANNOT_MERGE_SCHEMAS" "42KD9"
    CannotParseTimestamp "CANNOT_PARSE_TIMESTAMP" "22007"
    CannotResolveStar "CANNOT_RESOLVE_STAR_EXPAND" "42704"
    CastInvalidInput "CAST_INVALID_INPUT" "22018"
    CastOverflow "CAST_OVERFLOW" "22003"
    CastOverflowInInsert "CAST_OVERFLOW_IN_TABLE_INSERT" "22003"
    ColumnAlreadyExists "COLUMN_ALREADY_EXISTS" "42711"
    ColumnNotDefined "COLUMN_NOT_DEFINED_IN_TABLE" "42703"
    ViewTooFewColumns "CREATE_VIEW_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS" "21S01"
    ViewTooManyColumns "CREATE_VIEW_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS" "21S01"
    ElementTypesDiffer "DATATYPE_MISMATCH.ARRAY_FUNCTION_DIFF_TYPES" "42K09"
    OperandTypesDiffer "DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES" "42K09"
    OperandTypeIsWrong "DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE" "42K09"
    CastNotAllowed "DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION" "42K09"
    CastNeedsLegacyMode "DATATYPE_MISMATCH.CAST_WITH_CONF_SUGGESTION" "42K09"
    CastNeedsFunction "DATATYPE_MISMATCH.CAST_WITH_FUNC_SUGGESTION" "42K09"
    FieldNameNotConstant "DATATYPE_MISMATCH.CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING" "42K09"
    ArgumentTypesDiffer "DATATYPE_MISMATCH.DATA_DIFF_TYPES" "42K09"
    FilterNotBoolean "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN" "42K09"
    InvalidOrderingType "DATATYPE_MISMATCH.INVALID_ORDERING_TYPE" "42K09"
    ArgumentNotConstant "DATATYPE_MISMATCH.NON_FOLDABLE_INPUT" "42K09"
    FrameOffsetIsWrong "DATATYPE_MISMATCH.SPECIFIED_WINDOW_FRAME_UNACCEPTED_TYPE" "42K09"
    UnexpectedInputType "DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE" "42K09"
    ArgumentOutOfRange "DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE" "42K09"
    TypeNeedsLength "DATATYPE_MISSING_SIZE" "42K01"
    DatetimeFieldOutOfBounds "DATETIME_FIELD_OUT_OF_BOUNDS.WITHOUT_SUGGESTION" "22023"
    DatetimeOverflow "DATETIME_OVERFLOW" "22008"
    DecimalTooPrecise "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION" "22003"
    DivideByZero "DIVIDE_BY_ZERO" "22012"
    DuplicatedCteNames "DUPLICATED_CTE_NAMES" "42602"
    DuplicatedMapKey "DUPLICATED_MAP_KEY" "23505"
    ExceedLimitLength "EXCEED_LIMIT_LENGTH" "54006"
    ExpectedTable "EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE" "42809"
    FailedReadFile "FAILED_READ_FILE.NO_HINT" "KD001"
    ParquetTypeMismatch "FAILED_READ_FILE.PARQUET_COLUMN_DATA_TYPE_MISMATCH" "KD001"
    FieldNotFound "FIELD_NOT_FOUND" "42704"
    GroupByAggregate "GROUP_BY_AGGREGATE" "42903"
    GroupByPositionOutOfRange "GROUP_BY_POS_OUT_OF_RANGE" "42805"
    IllegalDayOfWeek "ILLEGAL_DAY_OF_WEEK" "22009"
    IncompatibleColumnType "INCOMPATIBLE_COLUMN_TYPE" "42825"
    CannotSafelyCast "INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST" "KD000"
    InsertExtraColumns "INCOMPATIBLE_DATA_FOR_TABLE.EXTRA_COLUMNS" "KD000"
    PatternOfOldParser "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION" "42K0B"
    WeekBasedPattern "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN" "42K0B"
    TextOfOldParser "INCONSISTENT_BEHAVIOR_CROSS_VERSION.PARSE_DATETIME_BY_NEW_PARSER" "42K0B"
    ReadAncientDatetime "INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME" "42K0B"
    WriteAncientDatetime "INCONSISTENT_BEHAVIOR_CROSS_VERSION.WRITE_ANCIENT_DATETIME" "42K0B"
    InsertTooFewColumns "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS" "21S01"
    InsertTooManyColumns "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS" "21S01"
    Internal "INTERNAL_ERROR" "XX000"
    IntervalOverflow "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION" "22015"
    IntervalSumOverflow "INTERVAL_ARITHMETIC_OVERFLOW.WITH_SUGGESTION" "22015"
    IntervalDividedByZero "INTERVAL_DIVIDED_BY_ZERO" "22012"
    InvalidArrayIndex "INVALID_ARRAY_INDEX" "22003"
    InvalidElementIndex "INVALID_ARRAY_INDEX_IN_ELEMENT_AT" "22003"
    NotAStruct "INVALID_EXTRACT_BASE_FIELD_TYPE" "42000"
    InvalidExtractField "INVALID_EXTRACT_FIELD" "42601"
    EscapeAtTheEnd "INVALID_FORMAT.ESC_AT_THE_END" "42601"
    EscapeInTheMiddle "INVALID_FORMAT.ESC_IN_THE_MIDDLE" "42601"
    InvalidIndexOfZero "INVALID_INDEX_OF_ZERO" "22003"
    InlineTableNotConstant "INVALID_INLINE_TABLE.CANNOT_EVALUATE_EXPRESSION_IN_INLINE_TABLE" "42000"
    InlineTableTypesDiffer "INVALID_INLINE_TABLE.INCOMPATIBLE_TYPES_IN_INLINE_TABLE" "42000"
    InlineTableWidthsDiffer "INVALID_INLINE_TABLE.NUM_COLUMNS_MISMATCH" "42000"
    IntervalTooPrecise "INVALID_INTERVAL_FORMAT.INVALID_PRECISION" "22006"
    InvalidYearMonthInterval "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING" "22006"
    InvalidDayTimeInterval "INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING_WITH_NOTICE" "22006"
    LimitIsNotAnInteger "INVALID_LIMIT_LIKE_EXPRESSION.DATA_TYPE" "42K0E"
    LimitIsNegative "INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE" "42K0E"
    InvalidNumericLiteral "INVALID_NUMERIC_LITERAL_RANGE" "22003"
    InvalidLength "INVALID_PARAMETER_VALUE.LENGTH" "22023"
    InvalidRegex "INVALID_PARAMETER_VALUE.PATTERN" "22023"
    InvalidRegexGroup "INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX" "22023"
    InvalidStart "INVALID_PARAMETER_VALUE.START" "22023"
    InvalidPartitionType "INVALID_PARTITION_COLUMN_DATA_TYPE" "0A000"
    InvalidPartitionSpec "INVALID_PARTITION_SPEC" "42601"
    InvalidRegexpReplace "INVALID_REGEXP_REPLACE" "22023"
    RepeatedWindowDefinition "INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION" "42000"
    SubqueryHasSeveralColumns "INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN" "42823"
    InvalidTimeZone "INVALID_TIMEZONE" "22009"
    InvalidTypedLiteral "INVALID_TYPED_LITERAL" "42604"
    InvalidUrl "INVALID_URL" "22P02"
    InvalidWhereCondition "INVALID_WHERE_CONDITION" "42903"
    MalformedCharacterCoding "MALFORMED_CHARACTER_CODING" "22000"
    MissingAggregation "MISSING_AGGREGATION" "42803"
    MissingGroupBy "MISSING_GROUP_BY" "42803"
    MissingWindowSpecification "MISSING_WINDOW_SPECIFICATION" "42P20"
    NestedAggregate "NESTED_AGGREGATE_FUNCTION" "42607"
    NotNullViolation "NOT_NULL_ASSERT_VIOLATION" "42000"
    NullMapKey "NULL_MAP_KEY" "2200E"
    NumericValueOutOfRange "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION" "22003"
    ColumnCountsDiffer "NUM_COLUMNS_MISMATCH" "42826"
    OrderByPositionOutOfRange "ORDER_BY_POS_OUT_OF_RANGE" "42805"
    ParquetTypeIllegal "PARQUET_TYPE_ILLEGAL" "42846"
    Syntax "PARSE_SYNTAX_ERROR" "42601"
    PartitionsNotFound "PARTITIONS_NOT_FOUND" "428FT"
    PathNotFound "PATH_NOT_FOUND" "42K03"
    RecursiveView "RECURSIVE_VIEW" "42K0H"
    RemainderByZero "REMAINDER_BY_ZERO" "22012"
    UnknownCatalog "REQUIRES_SINGLE_PART_NAMESPACE" "42K05"
    SubqueryHasSeveralRows "SCALAR_SUBQUERY_TOO_MANY_ROWS" "21000"
    SchemaAlreadyExists "SCHEMA_ALREADY_EXISTS" "42P06"
    SchemaNotFound "SCHEMA_NOT_FOUND" "42704"
    SeedIsNotConstant "SEED_EXPRESSION_IS_UNFOLDABLE" "42K08"
    TableAlreadyExists "TABLE_OR_VIEW_ALREADY_EXISTS" "42P07"
    TableNotFound "TABLE_OR_VIEW_NOT_FOUND" "42P01"
    TemporaryViewAlreadyExists "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS" "42P07"
    GeneratorAliasMismatch "UDTF_ALIAS_NUMBER_MISMATCH" "42802"
    UnableToInferSchema "UNABLE_TO_INFER_SCHEMA" "42KD9"
    NoColumnsToResolve "UNRESOLVED_COLUMN.WITHOUT_SUGGESTION" "42703"
    UnresolvedColumn "UNRESOLVED_COLUMN.WITH_SUGGESTION" "42703"
    UnresolvedRoutine "UNRESOLVED_ROUTINE" "42883"
    UnresolvedUsingColumn "UNRESOLVED_USING_COLUMN_FOR_JOIN" "42703"
    UnsupportedType "UNSUPPORTED_DATATYPE" "0A000"
    TypeNotInFormat "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE" "0A000"
    MisplacedExpression "UNSUPPORTED_EXPR_FOR_OPERATOR" "42K0E"
    NestedGenerator "UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS" "42K0E"
    GroupingWithoutSets "UNSUPPORTED_GROUPING_EXPRESSION" "42K0E"
    UserRaised "USER_RAISED_EXCEPTION" "P0001"
    WindowNotOrdered "WINDOW_FUNCTION_FRAME_NOT_ORDERED" "42601"
    WindowFunctionWithoutOver "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE" "42601"
    WrongCommandForObject "WRONG_COMMAND_FOR_OBJECT_TYPE" "42809"
    WrongArgumentCount "WRONG_NUM_ARGS.WITHOUT_SUGGESTION" "42605"

    // Spark has no such errors.
    Unsupported "FIRESTEEL_UNSUPPORTED" "0A000"
    LimitExceeded "FIRESTEEL_LIMIT_EXCEEDED" "54000"
    ValueTooLarge "FIRESTEEL_VALUE_TOO_LARGE" "54000"
    UnsetVariable "FIRESTEEL_UNSET_VARIABLE" "42000"
}
