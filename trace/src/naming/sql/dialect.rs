//! How the query languages of database systems differ in their literals and comments.

/// The systems in the first two lists have standard strings, and double quotes only around names.
const POSTGRES: [&str; 5] = ["postgres", "cockroach", "yugabyte", "timescale", "duckdb"];
const STANDARD: [&str; 13] = [
    "oracle", "db2", "h2", "hsqldb", "derby", "firebird", "hana", "teradata", "vertica", "trino",
    "presto", "athena", "netezza",
];
const MICROSOFT: [&str; 4] = ["mssql", "sql_server", "sqlserver", "sybase"];
const MYSQL: [&str; 9] =
    ["mysql", "mariadb", "tidb", "bigquery", "spanner", "hive", "spark", "databricks", "cosmos"];
const WAREHOUSES: [&str; 3] = ["clickhouse", "snowflake", "redshift"];

/// What double quotes enclose.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DoubleQuotes {
    Name,
    Text,
    /// Either, depending on the place in the statement or on a setting of the server.
    Either,
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) double_quotes: DoubleQuotes,
    /// Whether a backslash surely escapes a quote.
    pub(super) has_escapes: bool,
    /// Whether `'''…'''` may be one string.
    pub(super) has_triple_quotes: bool,
    /// Whether `#` may begin a comment.
    pub(super) has_hash_comments: bool,
    /// Whether `[…]` is a name.
    pub(super) has_bracket_names: bool,
    /// In Cypher, `:User` is a label and not a parameter.
    pub(super) is_cypher: bool,
    /// Whether `INSERT` is followed by values without quotes, as in InfluxDB's `INSERT cpu,user=ann`.
    pub(super) inserts_bare_values: bool,
}

impl Dialect {
    /// An unknown system gets the dialect that hides the most.
    pub(super) fn of(system: &str) -> Self {
        let is_among = |names: &[&str]| names.iter().any(|name| system.contains(name));
        let standard = Self {
            double_quotes: DoubleQuotes::Name,
            has_escapes: false,
            has_triple_quotes: false,
            has_hash_comments: false,
            has_bracket_names: false,
            is_cypher: false,
            inserts_bare_values: is_among(&["influx"]),
        };
        let either = Self { double_quotes: DoubleQuotes::Either, ..standard };
        let escaped = Self { double_quotes: DoubleQuotes::Text, has_escapes: true, ..standard };
        if is_among(&POSTGRES) || is_among(&STANDARD) || is_among(&["cassandra", "scylla"]) {
            standard
        } else if is_among(&MICROSOFT) || is_among(&["sqlite"]) {
            Self { has_bracket_names: true, ..either }
        } else if is_among(&MYSQL) {
            let has_triple_quotes = is_among(&["bigquery", "spanner"]);
            Self { has_hash_comments: true, has_triple_quotes, ..escaped }
        } else if is_among(&WAREHOUSES) {
            Self { has_escapes: true, has_hash_comments: true, ..standard }
        } else if is_among(&["neo4j", "memgraph"]) {
            Self { is_cypher: true, ..escaped }
        } else {
            Self { has_hash_comments: true, has_triple_quotes: true, ..either }
        }
    }
}
