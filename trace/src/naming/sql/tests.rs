use super::*;

#[track_caller]
fn check(system: &str, statement: &str, expected: &str) {
    assert_eq!(name(statement, system).as_deref(), Some(expected));
}

#[test]
fn a_sign_is_a_part_of_its_number() {
    check("postgresql", "UPDATE t SET a = a + -5, b = b -5", "UPDATE t SET a = a + ?, b = b -?");
    check("mysql", "SELECT -1 WHERE a between -2 and -1", "SELECT ? WHERE a between ? and ?");
}

#[test]
fn a_misread_quote_turns_no_string_into_a_name() {
    check("postgresql", "SELECT 'O'Brien street', 'O'Neil road' FROM t", "SELECT ?");
    check(
        "postgresql",
        "SELECT a FROM t WHERE n = 'the Smiths' house'",
        "SELECT a FROM t WHERE n = ?",
    );
    // In GBK, the second byte of a character may be that of a backslash.
    check("mysql", "SELECT '\x1a\\', ' quillon ' FROM t", "SELECT ?");
    check("postgresql", "SELECT 1 -- x\r, 'ann\n quillon'", "SELECT ?");
    check("postgresql", "SELECT 1 -- it's\r\nFROM t", "SELECT ? FROM t");
}

#[test]
fn queries_lose_their_literals() {
    check(
        "postgresql",
        "SELECT a FROM t1 WHERE id = 17 AND n = 'o''hara';",
        "SELECT a FROM t1 WHERE id = ? AND n = ?",
    );
    check(
        "postgresql",
        "select \"a\" from t where x in ($1, NULL,$3) -- by alice",
        "select \"a\" from t where x in (?)",
    );
    check("postgresql", "SELECT $x$it's$x$::text, E'a\\'b', a::int", "SELECT ?, ?, a::int");
    check(
        "postgresql",
        "INSERT INTO t VALUES (DEFAULT, $1::int, now()), (DEFAULT, $2::int, now())",
        "INSERT INTO t VALUES (DEFAULT, ?, now())",
    );
    check(
        "postgresql",
        "SELECT a /* x /* y */ ann */ FROM \"log_2026\"",
        "SELECT a FROM \"log_*\"",
    );
    check(
        "mysql",
        "/* t=1 */ UPDATE `t`\n SET a = \"x\\\"y\", b = -1.5, c = c - 1",
        "UPDATE `t` SET a = ?, b = ?, c = c - ?",
    );
    check(
        "sqlite",
        "INSERT INTO t (\"a\") VALUES (1, \"x\"), ( 2, :b ),(%s, %(c)s)",
        "INSERT INTO t (\"a\") VALUES (?)",
    );
    check(
        "mssql",
        "SELECT 0xFF FROM #t_8812 WHERE a = @p1 AND b = TRUE AND c = N'cut of",
        "SELECT ? FROM #t_* WHERE a = ? AND b = ? AND c = ?",
    );
    check("mssql", "SELECT [Ann's] FROM t WHERE a = 'secret'", "SELECT ? FROM t WHERE a = ?");
    check("oracle", "SELECT q'[it's secret]', nq'!it's!' FROM dual", "SELECT ?, ? FROM dual");
    check("gcp.spanner", "SELECT '''it's secret''' FROM t", "SELECT ? FROM t");
    check(
        "cassandra",
        "DELETE FROM t WHERE id = f81d4fae-7dec-11d0-a765-00a0c91e6bf6 // ann",
        "DELETE FROM t WHERE id = ?",
    );
    check(
        "neo4j",
        "MATCH (u:User {name: \"ann\"})-->(p) RETURN p LIMIT $n",
        "MATCH (u:User {name: ?})-->(p) RETURN p LIMIT ?",
    );
    check("h2", "(SELECT exec FROM t) UNION (SELECT 1)", "(SELECT exec FROM t) UNION (SELECT ?)");
    let long = format!("SELECT {} FROM t WHERE a = 1", ["a_column"; 20].join(", "));
    check("h2", &long, "SELECT … FROM t WHERE a = ?");
}

#[test]
fn a_value_in_the_quotes_of_a_name_is_left_out() {
    let hides = |text, name| check("postgresql", text, name);
    hides(
        r#"SELECT "a" FROM t WHERE b = "ann" OR c LIKE "bob""#,
        r#"SELECT "a" FROM t WHERE b = ? OR c LIKE ?"#,
    );
    hides(
        r#"INSERT INTO t ("a") VALUES (now(), "ann")"#,
        r#"INSERT INTO t ("a") VALUES (now(), ?)"#,
    );
    hides(r#"DELETE FROM t WHERE a IN ("ann", "bob")"#, "DELETE FROM t WHERE a IN (?)");
    for text in [
        r#"UPDATE t SET "a" = "a" + ? WHERE b = "u"."c" AND d IN (SELECT e, "f" FROM g)"#,
        r#"INSERT INTO t VALUES (?) ON CONFLICT ("a") DO NOTHING RETURNING "b", "c""#,
    ] {
        hides(text, text);
    }
}

#[test]
fn what_may_be_text_is_left_out() {
    check(
        "sqlite",
        "SELECT 1 WHERE e=\"ann\" AND f = \"t\".\"g\" AND \"h\" IS NULL",
        "SELECT ? WHERE e=? AND f = \"t\".\"g\" AND \"h\" IS NULL",
    );
    check(
        "sqlite",
        "UPDATE \"t\" SET \"a\" = ? WHERE b = lower(\"ann\") OR \"bob\" = c",
        "UPDATE \"t\" SET \"a\" = ? WHERE b = lower(?) OR ? = c",
    );
    check("unheard-of", "MERGE (u {name: \"ann\"}) # bob", "MERGE (u {name: ?})");
    check("other_sql", "SELECT 'O\\' Brien', 'secret'", "SELECT ?");
}

#[test]
fn values_without_quotes_are_left_out() {
    check("clickhouse", "INSERT INTO t FORMAT CSV ann,tiger; SELECT bob", "INSERT INTO t");
    check(
        "clickhouse",
        "insert into t (a) format JSONEachRow {\"a\":\"ann\"}",
        "insert into t (a)",
    );
    check("h2", "INSERT INTO t SELECT format FROM u", "INSERT INTO t SELECT format FROM u");
    check("influxdb", "INSERT cpu,user=ann load=1", "INSERT");
    check("mssql", "SELECT 1 CREATE LOGIN ann WITH PASSWORD = 'x'", "SELECT ?; CREATE LOGIN");
    check("neo4j", "MATCH (a) CREATE (b)", "MATCH (a) CREATE (b)");
    check("postgresql", "SELECT a FROM tenant_8f3a9c2b7d.t", "SELECT a FROM tenant_*.t");
}

#[test]
fn an_operator_that_looks_like_a_comment_uncovers_no_text() {
    check("mysql", "SELECT a--1 FROM t WHERE b = 'x\nann'", "SELECT a");
    check("other_sql", "SELECT a #> 'x\nann'", "SELECT a");
    check("mysql", "SELECT a -- ann's\nFROM t", "SELECT a FROM t");
}

#[test]
fn other_statements_keep_only_their_keywords() {
    check("oracle", "ALTER USER app IDENTIFIED BY tiger", "ALTER USER");
    check("postgresql", "create or replace view ann as select 1", "CREATE VIEW");
    check("postgresql", "GRANT SELECT ON t TO ann", "GRANT");
    check("postgresql", "SET search_path TO ann", "SET");
    check("postgresql", "SAVEPOINT \"s1_x2\"", "SAVEPOINT");
    check("mssql", "SELECT 1 EXEC sp_addlogin ann, tiger", "SELECT ?; EXEC sp_addlogin");
    assert_eq!(name("ann", "elasticsearch"), None);
}

#[test]
fn calls_are_named_by_their_procedure() {
    check("oracle", "{call read_cart(?)}", "CALL read_cart");
    check("oracle", "{ ? = call shop.total(?, 'ann') }", "CALL shop.total");
    check("oracle", "BEGIN shop.close_books(:1); END;", "CALL shop.close_books");
    check("oracle", "BEGIN :1 := shop.total(:2); END;", "CALL shop.total");
    check("oracle", "BEGIN close_books; END;", "CALL close_books");
    check("sqlite", "BEGIN IMMEDIATE;", "BEGIN");
    check("mssql", "exec @status = [dbo].[Read Cart] ann", "EXEC [dbo].[Read Cart]");
    check(
        "mssql",
        "EXEC sp_executesql N'SELECT a FROM t WHERE b = ''ann''', N''",
        "SELECT a FROM t WHERE b = ?",
    );
    assert_eq!(bare_procedure("dbo.Read2", "mssql").as_deref(), Some("dbo.Read2"));
}

#[test]
fn a_batch_is_named_by_its_different_statements() {
    let insert = "INSERT INTO [T] ([A]) VALUES (@p0);\nSELECT [Id] FROM [T];\n";
    for rows in [1, 40] {
        let batch =
            format!("SET IMPLICIT_TRANSACTIONS OFF;\nSET NOCOUNT ON;\n{}", insert.repeat(rows));
        check(
            "microsoft.sql_server",
            &batch,
            "INSERT INTO [T] ([A]) VALUES (?); SELECT [Id] FROM [T]",
        );
    }
    check("mssql", "DECLARE @n int SET NOCOUNT ON DELETE FROM t", "DELETE FROM t");
    check(
        "postgresql",
        "BEGIN; UPDATE t SET a = 'x;y'; ALTER ROLE ann; COMMIT",
        "UPDATE t SET a = ?; ALTER ROLE",
    );
}

#[test]
fn any_text_can_be_read_as_a_query() {
    let pieces =
        ["'", "\"", "$", "\\", "é", "-", "/*", "%(", "1", "[", "?,", "(", ")", "q", ";", "@"];
    for code in 0..pieces.len().pow(4) {
        let tail = String::from_iter((0..4).map(|at| pieces[code >> (4 * at) & 15]));
        for (system, verb) in [("mysql", "SELECT"), ("mssql", "EXEC"), ("", "BEGIN")] {
            let text = format!("{verb} {tail}");
            assert!(name(&text, system).is_some_and(|name| name.len() <= text.len()), "{text}");
        }
    }
}
