//! `seffer explore`.

use super::fixtures::{ADD, MockService, PROTOS, gallery, stub};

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
