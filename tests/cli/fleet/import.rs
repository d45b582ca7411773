//! `seffer import`, and learning in shards.

use super::rig::{QUERY, USERS, assert_holds_no_user, learn, operations, shop, visits};
use crate::common::Folder;

#[test]
fn a_loop_over_an_attribute_is_learned_and_a_query_per_item_is_noticed() {
    let folder = Folder::new();
    learn(&folder, "batched", &shop(60, "/orders", |items| items.div_ceil(5)));
    let shown = folder.run_line("show batched.json 'POST /orders'").succeeds();
    shown.prints("repeat ceil(cart_items / 5) times").prints(QUERY);
    let predicted =
        folder.run_line("predict batched.json 'POST /orders' --set cart_items=101 --json").json();
    assert_eq!(predicted["operations"][format!("sqlite/{QUERY}")]["calls"], 21.0);
    folder.run_line("export batched.json -o pcm").succeeds();
    folder.run_line("check batched.json batched.trace").succeeds();

    folder.run_line("import spans.jsonl -o bare.trace").succeeds();
    folder
        .run_line("check batched.json bare.trace")
        .refuses("depends on cart_items, which no span");
    folder
        .run_line("learn batched.trace bare.trace -o both.json")
        .refuses("hold spans of the same requests");

    learn(&folder, "single", &shop(60, "/orders", |items| items));
    let run = folder.run_line("check batched.json single.trace");
    let change = format!("{QUERY}: was ceil(cart_items / 5), now cart_items");
    assert!(run.status == Some(1) && run.stdout.contains(&change), "{run:?}");
}

#[test]
fn stored_routes_are_listed_and_can_be_overridden() {
    let folder = Folder::new();
    folder.write("spans.jsonl", Vec::from_iter((0..USERS.len()).map(visits)).join("\n"));
    let said = folder.run_line("import spans.jsonl -o guessed").succeeds().stderr;
    let routes =
        "  airport: GET /hangar/refuel\n  airport: GET /hangar/wash\n  git: GET /*/stars\n";
    assert!(said.contains(routes) && said.contains("at the end of /*;"), "{said}");
    assert_holds_no_user(&folder, "guessed");

    folder.run(&["import", "spans.jsonl", "-o", "settled", "--route", "/hangar/{job}"]).succeeds();
    assert_eq!(operations(&folder, "settled"), ["airport/GET /hangar/{job}", "git/GET /*/stars"]);
}

#[test]
fn whoever_reads_an_import_hears_that_its_rate_is_unknown() {
    let folder = Folder::new();
    let tag = r#""sampler.type":"ratelimiting","http.method""#;
    let spans = visits(0).replace(r#""http.method""#, tag);
    folder.write("spans.json", &spans);
    for command in [&["import", "spans.json", "-o", "calls.trace"][..], &["inspect", "calls.trace"]]
    {
        let said = folder.run(command).succeeds().stderr;
        assert_eq!(said.matches("the true rate is unknown").count(), 3, "{said}");
    }
    let said = folder.run_line("learn calls.trace -o model.json").stderr;
    assert_eq!(said.matches("the true rate is unknown").count(), 3, "{said}");

    folder.write("served.json", spans.replace("CLIENT", "SERVER"));
    folder.run_line("import served.json -o served.trace").succeeds();
    folder.run_line("learn served.trace -o model.json").succeeds();
    folder.run_line("export model.json -o pcm").succeeds().says("its rate may be too low");
}

#[test]
fn a_failed_import_writes_nothing() {
    let folder = Folder::new();
    let spans = shop(2, "/", |_| 1);
    folder.write("good.json", &spans);
    folder.write("cut.json", format!("{spans}\n{}", &spans[..50]));
    folder.write("other.json", "{\"resourceLogs\": []}");
    let import = |files: &[&str]| folder.run(&[&["import", "-o"], files].concat());
    import(&["out", "good.json", "cut.json"])
        .refuses("cannot import cut.json: line 2, column 50: the file is cut off");
    import(&["out", "other.json"]).refuses("other.json holds no span");
    import(&["out", "good.json", "absent.json"]).refuses("cannot read absent.json");
    import(&["out", "."]).refuses(". is a folder");
    import(&["other.json", "good.json"]).refuses("--force");
    import(&["good.json", "good.json", "--force"]).refuses("is read by this command");
    assert_eq!(folder.names(), ["cut.json", "good.json", "other.json"]);
}

#[test]
fn merged_shards_are_the_same_bytes_as_one_model() {
    let folder = Folder::new();
    folder.run_line("demo --uploads 30 -o .").succeeds();
    let shard = |share: &str, name, seed| {
        folder.run(&["learn", "calls.trace", "--shard", share, "-o", name, "--seed", seed])
    };
    for (share, name) in [("0/3", "a"), ("1/3", "b"), ("2/3", "c")] {
        shard(share, name, "1").succeeds();
    }
    let merge = |shards: &[&str]| folder.run(&[&["merge", "-o", "merged.json"], shards].concat());
    merge(&["c", "a", "b"]).succeeds();
    assert!(folder.read("merged.json") == folder.read("model.json"));

    shard("2/3", "reseeded", "2").succeeds();
    merge(&["a", "b", "reseeded"])
        .refuses("cannot merge reseeded: it was learned from other traces");
    merge(&["a", "c"]).refuses("the shard 1/3 is missing");
    merge(&["a", "b", "c", "a"]).refuses("the shard 0/3 is given twice");
    merge(&["model.json"]).refuses("this is not a shard");
    shard("3/3", "d", "1").refuses("K from 0 to N - 1");
    folder.run_line("show a").refuses("`seffer merge`");
}
