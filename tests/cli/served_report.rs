//! `seffer report --serve`.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::common::{Folder, Running};

const JSON: &str = "content-type: application/json\r\n";

/// The status and the body of the answer to a request whose `head` lacks only its last lines.
fn http(address: &str, head: &str, body: &str) -> (u16, String) {
    let mut socket = TcpStream::connect(address).unwrap();
    let length = body.len();
    let request = format!("{head}connection: close\r\ncontent-length: {length}\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).unwrap();
    let mut answer = Vec::new();
    // A server that refuses a request may reset the connection after its answer.
    let _ = socket.read_to_end(&mut answer);
    let answer = String::from_utf8(answer).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[test]
fn it_answers_its_own_page_and_refuses_the_rest() {
    let folder = Folder::with_samples();
    let server = Running::start(&folder, &["report", "model.json", "--serve", "--title", "Files"]);
    let address = server.address().trim_start_matches("http://").trim_end_matches('/');
    let port = address.strip_prefix("127.0.0.1:").unwrap();
    let get = |host: &str| http(address, &format!("GET / HTTP/1.1\r\n{host}"), "");
    let post = |headers: &str, body: &str| {
        http(address, &format!("POST /answer HTTP/1.1\r\nhost: {address}\r\n{headers}"), body)
    };

    assert!(get(&format!("host: {address}\r\n")).1.contains("<h1>Files</h1>"));
    assert_eq!(get("host: localhost:1\r\n").0, 200);
    for host in ["host: shop.example\r\n", "host: localhost.shop.example\r\n", ""] {
        assert_eq!(get(host).0, 403, "{host}");
    }

    let question = r#"{"operation": 0, "set": ["len(files)=321"]}"#;
    let (status, answer) = post(&format!("{JSON}origin: http://{address}\r\n"), question);
    assert!(status == 200 && answer.contains(">Hash</a></td><td>321<"), "{answer}");
    assert_eq!(post(&format!("{JSON}origin: http://shop.example\r\n"), question).0, 403);
    assert_eq!(post("content-type: text/plain\r\n", question).0, 415);
    assert_eq!(post(JSON, "{").0, 400);
    assert_eq!(post(JSON, &format!("{question}{}", " ".repeat(9000))).0, 413);
    let many = serde_json::json!({"operation": 0, "set": vec!["len(files)=1"; 33]});
    assert_eq!(post(JSON, &many.to_string()).0, 413);

    folder.run(&["report", "model.json", "--serve", "--port", port]).refuses("choose another");
    server.stop("INT").succeeds();
}
