use seffer_proto::Protocol;

use crate::testing::Dialogue;

/// The arrays of strings for these lines of words.
fn arrays(lines: &[&str]) -> String {
    let array = |line: &&str| {
        let words = line.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*{}\r\n{}", line.split(' ').count(), words.collect::<String>())
    };
    lines.iter().map(array).collect()
}

fn client(commands: &[&str]) -> Dialogue {
    Dialogue::new(Protocol::Redis).client(arrays(commands))
}

#[test]
fn pipelined_commands_get_their_replies_in_order() {
    let dialogue =
        client(&["get quillon", "MGET a bc", "HSET cart:81 pear 2", "INCRBY n 4111111111111111"])
            .server("$-1\r\n*2\r\n$7\r\nquillon\r\n$-1\r\n:1\r\n:4111\r\n");
    dialogue.check(&[
        "GET {key: #text(7), arguments: []}",
        "MGET {keys: [#text(1), #text(2)]}",
        "HSET {key: #text(7), key_end: #text(2), arguments: [#text(4), #text(1)]}",
        "INCRBY {key: #text(1), arguments: [#text(16)]}",
        "-> OK {nil: true}",
        "-> OK {nil: false, elements: [#text(7), text(0)]}",
        "-> OK {nil: false, count: 1}",
        "-> OK {nil: false, value: #text(4)}",
    ]);
    let transcript = dialogue.transcript();
    assert!(transcript.has_copy(0, "quillon") && transcript.has_copy(5, "quillon"));
    assert!(transcript.has_copy(2, "81"));
    assert_eq!(transcript.messages[0].0, arrays(&["get quillon"]).len() as u64);
}

#[test]
fn only_ranges_and_counts_keep_their_values() {
    client(&[
        "LRANGE l 0 -1",
        "ZRANGEBYSCORE z 5 9 limit 20 10",
        "SCAN 17 COUNT 100",
        "SET COUNT 7",
    ])
    .check(&[
        "LRANGE {key: #text(1), arguments: [], start: 0, stop: -1}",
        "ZRANGEBYSCORE {key: #text(1), arguments: [#text(1), #text(1)], offset: 20, count: 10}",
        "SCAN {arguments: [#text(2)], count: 100}",
        "SET {key: #text(5), arguments: [#text(1)]}",
    ]);
}

#[test]
fn logins_typos_and_errors_leave_no_text() {
    let dialogue = client(&["AUTH quillon", "quillon secret"])
        .server("-WRONGPASS invalid password\r\n-ERR unknown command 'quillon'\r\n");
    dialogue.check(&[
        "AUTH (background) {}",
        "(other) {arguments: [text(6)]}",
        "-> UNAUTHENTICATED {error: \"WRONGPASS\"}",
        "-> UNKNOWN {error: \"ERR\"}",
    ]);
    assert_eq!(dialogue.transcript().messages[0].0, 0);
}

#[test]
fn resp3_has_maps_attributes_and_pushes() {
    client(&["HGETALL h", "ZRANGE z 0 1 WITHSCORES", "GET k"])
        .server("%1\r\n+a\r\n,1.5\r\n>2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nk\r\n")
        .server("|1\r\n+ttl\r\n*1\r\n:3\r\n*2\r\n*2\r\n$2\r\nab\r\n,1\r\n*0\r\n_\r\n")
        .check(&[
            "HGETALL {key: #text(1), arguments: []}",
            "ZRANGE {key: #text(1), arguments: [#text(10)], start: 0, stop: 1}",
            "GET {key: #text(1), arguments: []}",
            "-> OK {nil: false, elements: [#text(1), #text(3)]}",
            "-> OK {nil: false, elements: [text(3), text(0)]}",
            "-> OK {nil: true}",
        ]);
}

#[test]
fn publications_answer_no_call_but_a_list_that_looks_like_one_does() {
    let confirm =
        |word: &str, count| format!("*3\r\n${}\r\n{word}\r\n$1\r\na\r\n:{count}\r\n", word.len());
    let confirmed = "-> OK {nil: false, elements: [#text(9), #text(1), #text(1)]}";
    client(&["SUBSCRIBE a b", "PING", "UNSUBSCRIBE", "SMEMBERS s"])
        .server(
            [confirm("subscribe", 1), confirm("subscribe", 2), arrays(&["message a hi", "pong x"])]
                .concat(),
        )
        .server(
            [confirm("unsubscribe", 1), confirm("unsubscribe", 0), arrays(&["message"])].concat(),
        )
        .check(&[
            "SUBSCRIBE {keys: [#text(1), #text(1)]}",
            "PING (background) {}",
            "UNSUBSCRIBE {keys: []}",
            "SMEMBERS {key: #text(1), arguments: []}",
            confirmed,
            "-> OK {}",
            &confirmed.replace("(9)", "(11)"),
            "-> OK {nil: false, elements: [#text(7)]}",
        ]);
}

#[test]
fn inline_commands_and_long_values_are_read() {
    Dialogue::new(Protocol::Redis)
        .client("\r\nPING\r\nget k\n")
        .server(format!("+PONG\r\n$70000\r\n{}\r\n", "\r\n".repeat(35_000)))
        .check(&[
            "PING (background) {}",
            "GET {key: #text(1), arguments: []}",
            "-> OK {}",
            "-> OK {nil: false, value: text(70000)}",
        ]);
}

#[test]
fn what_cannot_be_read_is_told_apart() {
    Dialogue::new(Protocol::Redis).client([0x16, 3, 1]).check(&["Encrypted"]);
    client(&["MONITOR"]).check(&["Switched"]);
    client(&["CLIENT REPLY OFF"]).check(&["Unanswered"]);
    Dialogue::new(Protocol::Redis).server("HTTP/1.1 400 Bad Request\r\n").check(&["Malformed"]);
}
