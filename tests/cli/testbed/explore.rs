//! `seffer explore`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::fixtures::{ADD, MockService, PROTOS, gallery, stub};
use crate::common::Folder;

const EXPLORE: [&str; 4] = ["explore", "seffer.toml", "-o", "model.json"];
const TAP: &str =
    "[[tap]]\nlisten = '127.0.0.1:0'\nupstream = 'unix:gallery'\ncallee = 'Gallery'\n";

#[test]
fn a_threshold_is_found_exactly_and_the_run_ends_by_itself() {
    let folder = gallery();
    let rule = "status = 'if len(image) > 54321 then \"ABORTED\" else \"OK\"'";
    let _service = stub(&folder, &["[[stub]]\noperation = 'Gallery/Add'\n", rule].concat());
    folder.write("seffer.toml", [PROTOS, TAP, ADD].concat());
    folder.run(&EXPLORE).succeeds().says("the model has stopped changing");
    folder.run_line("show model.json").succeeds().prints("len(image) > 54321");
    folder.run_line("check model.json model.explore.trace").succeeds();
}

#[test]
fn no_more_requests_are_sent_than_allowed() {
    let (folder, service) = (gallery(), MockService::start(usize::MAX));
    folder.write("seffer.toml", [PROTOS, &service.tap(), ADD].concat());
    let run = folder.run(&[&EXPLORE[..], &["--calls", "21"]].concat());
    run.succeeds().says("still changing after 21 requests");
    assert_eq!(service.calls.lock().unwrap().len(), 21);
}

#[test]
fn a_crash_ends_the_run_with_its_request_and_the_model_so_far() {
    let (folder, service) = (gallery(), MockService::start(20_000));
    folder.write("seffer.toml", [PROTOS, &service.tap(), ADD].concat());
    let run = folder.run(&EXPLORE);
    let answered = service.calls.lock().unwrap().len();
    let expected =
        format!("Gallery crashed on request {}: box.Gallery/Add {{image: ", answered + 1);
    assert!(run.status == Some(1) && run.stderr.contains(&expected), "{run:?}");
    folder.run_line("show model.json").succeeds().prints(&format!("{answered} executions"));

    let restarted = MockService::start(usize::MAX);
    let drive =
        format!("drive seffer.toml --to {} --requests model.request.bin", restarted.address);
    folder.run_line(&drive).succeeds();
    assert!(restarted.calls.lock().unwrap()[0].1.len() > 20_000);
}

#[test]
fn a_hang_ends_the_run_with_its_request_and_the_model_so_far() {
    let folder = gallery();
    let rule = "delay = 'if sizes > 30 then 600 else 0'";
    let _service = stub(&folder, &["[[stub]]\noperation = 'Gallery/Add'\n", rule].concat());
    folder.write("seffer.toml", [PROTOS, TAP, ADD, "[drive]\ntimeout = '2s'"].concat());
    let run = folder.run(&EXPLORE);
    assert!(run.status == Some(1) && run.stderr.contains("Gallery gave no answer"), "{run:?}");
    let sizes = run.stderr.split("sizes: ").nth(1).unwrap().split(',').next().unwrap();
    assert!(sizes.parse::<u32>().unwrap() > 30, "{run:?}");
    folder.run_line("show model.json").succeeds();
}

const SHOP_API: &str =
    "openapi: 3.0.0\npaths:\n  /order:\n    get:\n      responses: {'200': {description: ''}}\n";
const STOCK_API: &str = "openapi: 3.0.0\npaths:\n  /stock:\n    get:\n      responses:\n        '200':\n          \
    content: {application/json: {schema: {type: object, properties: {left: {type: integer}}}}}\n";

/// Starts a shop that asks `stock` on each request, and drops the request if 13 items are left.
fn superstitious_shop(stock: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let serve = move |mut client: TcpStream| {
        while BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .count()
            > 0
        {
            let mut upstream = std::os::unix::net::UnixStream::connect(&stock).unwrap();
            upstream
                .write_all(b"GET /stock HTTP/1.1\r\nhost: stock\r\nconnection: close\r\n\r\n")
                .unwrap();
            let mut reply = String::new();
            upstream.read_to_string(&mut reply).unwrap();
            if reply.contains("\"left\":13") {
                return;
            }
            client.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    };
    std::thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let serve = serve.clone();
            std::thread::spawn(move || serve(client));
        }
    });
    address
}

#[test]
fn a_crash_names_the_reply_of_the_stub_and_its_case_repeats_it() {
    let folder = Folder::new();
    folder.write("shop.yaml", SHOP_API);
    folder.write("stock.yaml", STOCK_API);
    let shop = superstitious_shop(folder.path("stock").display().to_string());
    let config = |left: &str| {
        format!(
            "[[tap]]\nlisten = '127.0.0.1:0'\nupstream = '{shop}'\ncallee = 'Shop'\nprotocol = 'http'\nopenapi = 'shop.yaml'\n\
             [[tap]]\nlisten = 'unix:stock'\ncaller = 'Shop'\ncallee = 'Stock'\nprotocol = 'http'\nopenapi = 'stock.yaml'\nstub = true\n\
             [[workload]]\noperation = 'GET /order'\n\
             [[stub]]\noperation = 'GET /stock'\nfields = {{ 'body.left' = {left} }}\n"
        )
    };
    folder.write("seffer.toml", config("{ min = 10, max = 14 }"));
    let run = folder.run(&EXPLORE).says("Shop crashed").says("GET /stock, got {").says("left: 13");
    let run = run.says("`seffer explore seffer.toml --replay model.case.json`");
    assert_eq!(run.status, Some(1));

    // The saved reply is given, whatever the config would draw.
    folder.write("seffer.toml", config("1"));
    let replay = "explore seffer.toml --replay model.case.json";
    assert_eq!(folder.run_line(replay).says("Shop crashed again").status, Some(1));
    folder.write("model.case.json", folder.read_text("model.case.json").replace(":13}", ":12}"));
    folder.run_line(replay).succeeds().says("nothing crashed");
    folder
        .run_line("explore seffer.toml --replay shop.yaml")
        .refuses("no case that `explore` has saved");
}
