use seffer_proto::Protocol;

use super::handshake::Capabilities as C;
use crate::testing::{Dialogue, PRIVATE};

const LONG: u8 = 3;
const STRING: u8 = 253;
const CLASSIC: u64 = C::MYSQL | C::PROTOCOL_41;
const MYSQL_8: u64 = CLASSIC | C::DEPRECATE_EOF | C::QUERY_ATTRIBUTES;
const MARIADB: u64 = C::PROTOCOL_41 | C::EXTENDED_METADATA | C::CACHE_METADATA;

/// Packets that are numbered from `first`.
fn packets(first: u8, payloads: &[Vec<u8>]) -> Vec<u8> {
    let packet = |(payload, number): (&Vec<u8>, u8)| {
        [&(payload.len() as u32).to_le_bytes()[..3], &[number], payload].concat()
    };
    payloads.iter().zip(first..=u8::MAX).flat_map(packet).collect()
}

fn command(parts: &[&[u8]]) -> Vec<u8> {
    packets(0, &[parts.concat()])
}

fn strings(texts: &[&str]) -> Vec<u8> {
    texts.iter().flat_map(|text| [&[text.len() as u8], text.as_bytes()].concat()).collect()
}

fn column(capabilities: u64, label: &str, name: &str, code: u8) -> Vec<u8> {
    let extension: &[u8] = if C(capabilities).has(C::EXTENDED_METADATA) { &[0] } else { &[] };
    let names = strings(&["def", "shop", "t", "t", label, name]);
    [&names, extension, &[12, 0, 0, 0, 0, 0, 0, code, 0, 0, 0, 0, 0]].concat()
}

fn ok(affected: u8, status: u16) -> Vec<u8> {
    [&[0, affected, 0][..], &status.to_le_bytes(), &[0, 0]].concat()
}

fn eof(status: u8) -> Vec<u8> {
    vec![0xfe, 0, 0, status, 0]
}

fn error(code: u16, state: &str) -> Vec<u8> {
    [&[0xff][..], &code.to_le_bytes(), b"#", state.as_bytes(), PRIVATE.as_bytes()].concat()
}

fn greeted(capabilities: u64, after_response: &[u8]) -> Dialogue {
    let bits = capabilities.to_le_bytes();
    let greeting =
        [&b"\x0a8.0\0"[..], &[1; 13], &bits[..2], &[0; 3], &bits[2..4], &[0; 7], &bits[4..]];
    let response = [&bits[..4], &[0; 24], &bits[4..], after_response];
    Dialogue::new(Protocol::Mysql)
        .server(packets(0, &[greeting.concat()]))
        .client(packets(1, &[response.concat()]))
}

fn logged_in(capabilities: u64) -> Dialogue {
    greeted(capabilities, PRIVATE.as_bytes())
        .server(packets(2, &[b"\xfemysql_clear_password\0".into()]))
        .client(packets(3, &[PRIVATE.into()]))
        .server(packets(4, &[ok(0, 2)]))
}

#[test]
fn a_query_is_one_call_whichever_way_its_rows_end() {
    for capabilities in [CLASSIC, MYSQL_8, MARIADB] {
        let has = |flag| C(capabilities).has(flag);
        let attributes: &[u8] =
            if has(C::QUERY_ATTRIBUTES) { b"\x01\x01\0\x01\xfd\0\x01a\x01b" } else { b"" };
        let mut result = vec![
            if has(C::CACHE_METADATA) { vec![3, 1] } else { vec![3] },
            column(capabilities, "a", "id", LONG),
            column(capabilities, PRIVATE, "", STRING),
            column(capabilities, "COUNT(*)", "", LONG),
        ];
        result.extend((!has(C::DEPRECATE_EOF)).then(|| eof(2)));
        result.extend([strings(&["7", PRIVATE, "12"]), b"\0\xfb\x013".into()]);
        result.push(if has(C::DEPRECATE_EOF) { vec![0xfe, 0, 0, 2, 0, 0, 0] } else { eof(2) });
        logged_in(capabilities)
            .client(command(&[&[3], attributes, b"SELECT id a, 'quillon', COUNT(*) FROM t LIMIT 2"]))
            .server(packets(1, &result))
            .check(&[
                "SELECT id a, ?, COUNT(*) FROM t LIMIT ? {a: #text(7), limit: 2}",
                "-> OK {rows: [{id: #text(1), column2: #text(7), count: 12}, {id: text(0), column2: null, count: 3}]}",
            ]);
    }
}

#[test]
fn a_prepared_statement_remembers_its_types_and_columns() {
    let id = column(MARIADB, "id", "id", LONG);
    let prepared =
        [vec![0, 9, 0, 0, 0, 1, 0, 2, 0, 0, 0, 0], id.clone(), id.clone(), eof(2), id, eof(2)];
    let rows = packets(1, &[vec![1, 0], eof(2), vec![0, 0, 0xff, 0xff, 0xff, 0xff], eof(2)]);
    let dialogue = logged_in(MARIADB)
        .client(command(&[b"\x16SELECT id FROM t WHERE a = ? AND b = ?"]))
        .client(command(&[
            &[0x17, 0xff, 0xff, 0xff, 0xff, 0, 1, 0, 0, 0],
            &[2, 1, LONG, 0, STRING, 0],
            &[44, 1, 0, 0],
        ]))
        .server([packets(1, &prepared), rows.clone()].concat())
        .client(command(&[&[0x18, 9, 0, 0, 0, 1, 0], PRIVATE.as_bytes()]))
        .client(command(&[&[0x17, 9, 0, 0, 0, 0, 1, 0, 0, 0], &[0, 0], &[5, 0, 0, 0]]))
        .server(rows)
        .client(command(&[&[0x19, 9, 0, 0, 0]]))
        .client(command(&[&[0x0e]]))
        .server(packets(1, &[ok(0, 2)]));
    dialogue.check(&[
        "SELECT id FROM t WHERE a = ? AND b = ? {a: #text(3), b: null}",
        "-> OK {rows: [{id: #text(2)}]}",
        "SELECT id FROM t WHERE a = ? AND b = ? {a: #text(1), b: text(7)}",
        "-> OK {rows: [{id: #text(2)}]}",
        "PING (background) {}",
        "-> OK {rows: []}",
    ]);
    let transcript = dialogue.transcript();
    assert!(transcript.has_copy(0, "300") && transcript.has_copy(1, "-1"));
}

#[test]
fn several_results_a_file_and_progress_belong_to_one_call() {
    logged_in(CLASSIC)
        .client(command(&[b"\x03DELETE FROM t; INSERT INTO t (a) VALUES (1), (2)"]))
        .server(packets(1, &[ok(3, 8), vec![0xff, 0xff, 0xff, 1], error(1062, "23000")]))
        .client(command(&[b"\x03LOAD DATA LOCAL INFILE 'quillon' INTO TABLE t"]))
        .server(packets(1, &[b"\xfbquillon".into()]))
        .client(
            [packets(255, &[b"1\n".into()]), packets(0, &[b"\x03\n".into(), Vec::new()])].concat(),
        )
        .server(packets(2, &[ok(2, 2)]))
        .check(&[
            "DELETE FROM t; INSERT INTO t (a) VALUES (?) {values: [{a: #text(1)}, {a: #text(1)}]}",
            "-> ALREADY_EXISTS {rows: [], affected: 3, error: \"23505\"}",
            "LOAD {}",
            "-> OK {rows: [], affected: 2, copied: 4}",
        ]);
}

#[test]
fn no_literal_passes_for_a_name_when_backslashes_do_not_escape() {
    logged_in(CLASSIC)
        .client(command(&[b"\x03SET sql_mode = 'NO_BACKSLASH_ESCAPES'"]))
        .server(packets(1, &[ok(0, 0x202)]))
        .client(command(&[&[3], br"DELETE FROM t WHERE a = '\' OR b = 'quillon'"]))
        .check(&[
            "SET (background) {}",
            "-> OK {rows: [], affected: 0}",
            "DELETE FROM t WHERE a = ? {a: #text(16)}",
        ]);
}

#[test]
fn a_row_of_several_packets_is_one_row() {
    let mut long = vec![0xfe, 0, 0, 0, 1, 0, 0, 0, 0];
    long.resize(0xff_ffff, b'x');
    let result = [vec![1], column(CLASSIC, "a", "a", STRING), eof(2), long, vec![0xfe; 10], eof(2)];
    let dialogue =
        logged_in(CLASSIC).client(command(&[b"\x03SELECT a FROM t"])).server(packets(1, &result));
    assert_eq!(dialogue.transcript().lines[1], "-> OK {rows: [{a: text(16777216)}]}");
}

#[test]
fn what_cannot_be_read_is_told_apart() {
    greeted(CLASSIC | C::SSL, b"").check(&["Encrypted"]);
    greeted(CLASSIC | C::COMPRESS, b"app").check(&["Compressed"]);
    Dialogue::new(Protocol::Mysql).client("GET / HTTP/1.1\r\n").check(&["Malformed"]);
    logged_in(CLASSIC).client(command(&[&[0x12]])).check(&["Switched"]);
}
