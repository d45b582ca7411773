use seffer_proto::Protocol;

use super::startup::{TLS_REQUEST, without_channel_binding};
use crate::testing::{Dialogue, PRIVATE};

const INT4: u32 = 23;
const TEXT: u32 = 25;
const INT4_ARRAY: u32 = 1007;

fn message(tag: char, parts: &[&[u8]]) -> Vec<u8> {
    let payload = parts.concat();
    [&[tag as u8][..], &(payload.len() as u32 + 4).to_be_bytes(), &payload].concat()
}

fn string(text: &str) -> Vec<u8> {
    [text.as_bytes(), &[0]].concat()
}

fn counted(items: impl ExactSizeIterator<Item = Vec<u8>>) -> Vec<u8> {
    (items.len() as u16).to_be_bytes().into_iter().chain(items.flatten()).collect()
}

fn values(values: &[&[u8]]) -> Vec<u8> {
    counted(values.iter().map(|value| [&(value.len() as u32).to_be_bytes()[..], value].concat()))
}

fn types(ids: &[u32]) -> Vec<u8> {
    counted(ids.iter().map(|id| id.to_be_bytes().into()))
}

fn query(text: &str) -> Vec<u8> {
    message('Q', &[&string(text)])
}

fn parse(name: &str, text: &str, ids: &[u32]) -> Vec<u8> {
    message('P', &[&string(name), &string(text), &types(ids)])
}

/// Binds the unnamed portal and executes it. Parameters and results are all binary or all text.
fn execute(statement: &str, is_binary: bool, parameters: &[&[u8]]) -> Vec<u8> {
    let formats = [0, 1, 0, u8::from(is_binary)];
    let bind = message('B', &[&[0], &string(statement), &formats, &values(parameters), &formats]);
    [bind, message('E', &[&[0; 5]])].concat()
}

fn sync() -> Vec<u8> {
    message('S', &[])
}

fn description(columns: &[(&str, u32)]) -> Vec<u8> {
    let column = |(name, id): &(&str, u32)| {
        [&string(name)[..], &[0; 6], &id.to_be_bytes(), &[0; 8]].concat()
    };
    message('T', &[&counted(columns.iter().map(column))])
}

fn row(cells: &[&[u8]]) -> Vec<u8> {
    message('D', &[&values(cells)])
}

fn complete(tag: &str) -> Vec<u8> {
    message('C', &[&string(tag)])
}

fn error(state: &str) -> Vec<u8> {
    message('E', &[b"SERROR\0C", &string(state), b"M", &string(PRIVATE), &[0]])
}

fn ready() -> Vec<u8> {
    message('Z', &[b"I"])
}

fn started() -> Dialogue {
    let startup = [&[0, 0, 0, 22, 0, 3, 0, 0][..], b"user\0", &string(PRIVATE), &[0]].concat();
    Dialogue::new(Protocol::Postgres).client(TLS_REQUEST).server("N").client(startup)
}

fn logged_in() -> Dialogue {
    started()
        .server(message('R', &[&[0, 0, 0, 3]]))
        .client(message('p', &[&string(PRIVATE)]))
        .server([message('R', &[&[0; 4]]), ready()].concat())
}

#[test]
fn a_simple_query_is_one_call_with_its_literals_and_rows() {
    let columns = description(&[("id", INT4), ("password", TEXT), ("count", INT4)]);
    let rows = [row(&[b"7", PRIVATE.as_bytes(), b"12"]), row(&[b"81", b"", b"3"])].concat();
    logged_in()
        .client(query("SET TimeZone = 'UTC'"))
        .server([complete("SET"), ready()].concat())
        .client(query("SELECT * FROM t WHERE name = 'quillon' AND id IN (7, 81) LIMIT 20"))
        .server([columns, rows, complete("SELECT 2"), ready()].concat())
        .client(query("SET x = 1"))
        .server([error("42704"), ready()].concat())
        .check(&[
            "SET (background) {}",
            "-> OK {rows: []}",
            "SELECT * FROM t WHERE name = ? AND id IN (?) LIMIT ? {name: #text(7), id: [#text(1), #text(2)], limit: 20}",
            "-> OK {rows: [{id: #text(1), password: text(7), count: 12}, {id: #text(2), password: text(0), count: 3}]}",
            "SET {}",
            "-> INVALID_ARGUMENT {rows: [], error: \"42704\"}",
        ]);
}

#[test]
fn a_binary_integer_is_a_copy_of_its_decimal_text() {
    let array =
        [&[0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 23][..], &[0; 8], &[0, 0, 0, 4, 0, 0, 0, 99]].concat();
    let dialogue = logged_in()
        .client(
            [
                parse("s", "SELECT id FROM t WHERE a = $1 OR b = ANY($2)", &[]),
                message('D', &[b"Ss\0"]),
                sync(),
            ]
            .concat(),
        )
        .server(
            [
                message('1', &[]),
                message('t', &[&types(&[INT4, INT4_ARRAY])]),
                description(&[("id", INT4)]),
                ready(),
            ]
            .concat(),
        )
        .client([execute("s", true, &[&[0, 0, 1, 44], &array]), sync()].concat())
        .server([message('2', &[]), row(&[&[0, 0, 0, 42]]), complete("SELECT 1"), ready()].concat())
        .client([execute("s", false, &[b"300", br#"{99,"a,b",NULL}"#]), sync()].concat());
    dialogue.check(&[
        "SELECT id FROM t WHERE a = ? OR b = ANY(?) {a: #text(3), b: [#text(2)]}",
        "-> OK {rows: [{id: #text(2)}]}",
        "SELECT id FROM t WHERE a = ? OR b = ANY(?) {a: #text(3), b: [#text(2), #text(3), null]}",
    ]);
    let transcript = dialogue.transcript();
    for (message, text) in [(0, "300"), (0, "99"), (1, "42"), (2, "300"), (2, "a,b")] {
        assert!(transcript.has_copy(message, text), "{text}");
    }
}

#[test]
fn an_error_in_a_pipeline_aborts_the_calls_up_to_the_next_sync() {
    let run = || execute("", false, &[b"1"]);
    let request = "DELETE FROM t WHERE a = ? {a: #text(1)}";
    logged_in()
        .client(
            [
                parse("", "DELETE FROM t WHERE a = $1", &[]),
                run(),
                run(),
                run(),
                sync(),
                run(),
                sync(),
            ]
            .concat(),
        )
        .server([message('1', &[]), complete("DELETE 2"), error("40001"), ready()].concat())
        .server([complete("DELETE 1"), error("23503"), ready()].concat())
        .check(&[
            request,
            request,
            request,
            request,
            "-> OK {rows: [], affected: 2}",
            "-> ABORTED {rows: [], error: \"40001\"}",
            "-> ABORTED {rows: []}",
            "-> FAILED_PRECONDITION {rows: [], affected: 1, error: \"23503\"}",
        ]);
}

#[test]
fn a_statement_that_cannot_be_prepared_is_a_failed_call() {
    logged_in()
        .client([parse("s", "SELECT a FROM nowhere", &[]), sync()].concat())
        .server([error("42P01"), ready()].concat())
        .check(&["SELECT a FROM nowhere opaque", "-> NOT_FOUND {rows: [], error: \"42P01\"}"]);
}

#[test]
fn copy_counts_its_rows_and_bytes_and_swallows_an_early_sync() {
    let data = message('d', &[b"1\tquillon\n"]);
    logged_in()
        .client([parse("", "COPY t FROM STDIN", &[]), execute("", false, &[]), sync()].concat())
        .server([message('1', &[]), message('G', &[&[0; 3]])].concat())
        .client(
            [data.clone(), data.clone(), message('c', &[]), sync(), query("COPY t TO STDOUT")]
                .concat(),
        )
        .server([complete("COPY 2"), ready()].concat())
        .server(
            [message('H', &[&[0; 3]]), data, message('c', &[]), complete("COPY 1"), ready()]
                .concat(),
        )
        .check(&[
            "COPY {}",
            "COPY {}",
            "-> OK {rows: [], affected: 2, copied: 20}",
            "-> OK {rows: [{}], affected: 1}",
        ]);
}

#[test]
fn values_of_any_size_are_measured() {
    let large = vec![b'x'; 3 << 20];
    let transcript = logged_in()
        .client([parse("", "SELECT $1", &[]), execute("", false, &[&large]), sync()].concat())
        .server([message('1', &[]), complete("SELECT 0"), ready()].concat())
        .client(query("SELECT a, b FROM t"))
        .server(
            [
                description(&[("a", TEXT), ("b", TEXT)]),
                row(&[&large, b"1"]),
                complete("SELECT 1"),
                ready(),
            ]
            .concat(),
        )
        .transcript();
    assert_eq!(transcript.lines[0], "SELECT ? {value: text(3145728)}");
    assert_eq!(transcript.lines[3], "-> OK {rows: [{a: text(3145728)}]}");
}

#[test]
fn what_cannot_be_read_is_told_apart() {
    let new = || Dialogue::new(Protocol::Postgres);
    new().client(TLS_REQUEST).server("S").check(&["Encrypted"]);
    new().client([0x16, 3, 1, 2, 0]).check(&["Encrypted"]);
    new().client("GET / HTTP/1.1\r\n").check(&["Malformed"]);
    logged_in().server(message('W', &[&[0; 3]])).check(&["Switched"]);
}

#[test]
fn a_failed_login_with_channel_binding_is_reported() {
    let login =
        |mechanism| started().client(message('p', &[&string(mechanism)])).server(error("28000"));
    login("SCRAM-SHA-256-PLUS").check(&["channel binding failed"]);
    login("SCRAM-SHA-256").check(&[]);
    let offer = |names: &[u8]| message('R', &[&[0, 0, 0, 10], names]);
    let plain = without_channel_binding(&offer(b"SCRAM-SHA-256-PLUS\0SCRAM-SHA-256\0\0"));
    assert_eq!(plain, offer(b"SCRAM-SHA-256\0\0"));
}
