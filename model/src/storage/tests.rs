use crate::testing::*;
use crate::*;

fn error(text: &str) -> String {
    Model::from_json(text).unwrap_err().to_string()
}

#[test]
fn a_model_reads_back_as_it_was_written() {
    let text = upload().to_json();
    assert_eq!(Model::from_json(&text).unwrap(), upload());
    assert_eq!(Model::from_json(&text.replace('\n', "\r\n")).unwrap(), upload());
}

#[test]
fn other_files_and_newer_versions_are_refused() {
    assert!(error("").contains("not a seffer model"));
    assert!(error("{\"a\": 1}").contains("not a seffer model"));
    assert!(
        error("{\"format\": \"seffer-model\", \"version\": 3, \"new\": 1}").contains("version 3")
    );
    assert!(error(&"{\"a\":".repeat(100_000)).contains("levels deep"));
    assert!(error(&upload().to_json()[..900]).contains("cut off"));
}

#[test]
fn a_broken_step_is_named() {
    for (from, to, cause) in [
        ("size > 100", "size >", "expected a value"),
        (
            "size > 100",
            "sise > 100",
            "step branch-b: `sise`: shop.Order has no field `sise`; did you mean `size`?",
        ),
        ("size > 100", "size + 100", "a number, where true or false is needed"),
        ("size > 100", "a.reply.found", "has no field `a`"),
        ("\"index\"", "\"indx\"", "unknown field `indx`"),
    ] {
        let error = error(&upload().to_json().replace(from, to));
        assert!(error.contains(cause), "{to}: {error}");
    }
}

#[test]
fn step_ids_outlast_other_changes() {
    let ids = |model: Model| -> Vec<String> {
        model.find("Front/Buy").unwrap().walk().map(|step| step.id.as_str().to_owned()).collect()
    };
    let guarded = |guard| when(guard, vec![call("B", &[])]);
    assert_eq!(ids(shop(vec![guarded("n > 1")])), ["branch-b", "call-b", "return"]);
    assert_eq!(
        ids(shop(vec![call("A", &[]), guarded("n > 2")]))[1..],
        ["branch-b", "call-b", "return"]
    );
}

#[test]
fn a_warm_up_and_stalls_are_stored_and_checked() {
    let mut model = upload();
    model.behaviours[0].warm_up = Some(WarmUp { executions: 5, seconds: 0.125 });
    model.behaviours[0].stalls = Some(Stalls { share: 0.015, seconds: 0.2, overhead: 0.5 });
    assert_eq!(Model::from_json(&model.to_json()).unwrap(), model);
    assert!(error(&model.to_json().replace("0.015", "1.5")).contains("a share from 0 to 1"));
    assert!(error(&model.to_json().replace("0.125", "-1")).contains("a negative time"));
}

#[test]
fn format_1_gets_its_stalls_as_a_step_and_its_left_out_calls_as_doubts() {
    let mut model = shop(vec![work("1")]);
    let buy = &mut model.behaviours[2];
    buy.stalls = Some(Stalls { share: 0.02, seconds: 50.0, overhead: 1.0 });
    buy.left_out = 5;
    let caller = Some("Front".into());
    model.background.push(Background { caller, operation: operation("A"), calls: 7, rate: 1.0 });
    let text = model.to_json().replace("\"version\": 2", "\"version\": 1");
    let text = text.replace("\"left_out\": 5,", "\"left_out\": 5, \"warnings\": [\"guessed\"],");

    let migrated = Model::from_json(&text).unwrap();
    let Prediction { seconds, warnings, .. } = ask(&migrated, &[]).unwrap();
    assert_eq!((seconds, warnings.len()), (2.0, 3));
    for (warning, words) in warnings.iter().zip(["guessed", "5 of 15", "7 calls of shop.Back/A"]) {
        assert!(warning.contains(words), "{warning}");
    }
    assert_eq!(Model::from_json(&migrated.to_json()).unwrap(), migrated);
}

#[test]
fn a_sample_of_each_format_opens_whole() {
    for text in
        [include_str!("../../samples/version-1.json"), include_str!("../../samples/version-2.json")]
    {
        let model = Model::from_json(text).unwrap();
        assert_eq!(model.find("FileShare/UploadFiles").unwrap().calls().count(), 6);
        assert_eq!(Model::from_json(&model.to_json()).unwrap(), model);
    }
}

fn with_every_construct() -> Model {
    let best =
        ["parts", "where parts[].found", "distinct parts[].id", "descending parts[].n", "first 4"];
    let body = vec![call("A", &[]), update("spent", "spent + 1"), break_if("spent > n")];
    let by_kind = Partition::Groups { key: formula("best[].kind") };
    let read = each(&["a.reply.messages"], vec![call("B", &[])]);
    shop(vec![
        bind_list("best", &best),
        bind("spent", "0"),
        keeping(parts(&["best"], by_kind, Concurrency::AtMost(2), body), "all", "a"),
        parts(&["all[].ids"], up_to("all[].ids[]", "n", true), Concurrency::Sequential, vec![]),
        fork(vec![vec![call("A", &[])], vec![read]], vec![]),
    ])
}

#[test]
fn list_expressions_and_loops_read_back_as_they_were_written() {
    let model = with_every_construct();
    assert_eq!(Model::from_json(&model.to_json()).unwrap(), model);
}

#[test]
fn a_misspelt_or_ambiguous_loop_is_refused() {
    let count = r#""count": {"rule": {"exact": "1"}}, "turns""#;
    for (from, to, cause) in [
        ("\"where\"", "\"when\"", "unknown field `when`"),
        ("\"overshoots\"", "\"overshoot\"", "unknown field `overshoot`"),
        ("\"groups\"", "\"group\"", "unknown variant `group`"),
        ("\"turns\"", count, "exactly one of"),
        ("\"turns\"", "\"at_most\": 3, \"turns\"", "only a loop with `until`"),
    ] {
        let error = error(&with_every_construct().to_json().replace(from, to));
        assert!(error.starts_with("line ") && error.contains(cause), "{to}: {error}");
    }
}

#[test]
fn a_list_or_loop_that_cannot_run_is_refused() {
    let sequential = Concurrency::Sequential;
    let divided = |partition| parts(&["ids"], partition, sequential, vec![]);
    let ask = || vec![call("A", &[])];
    let zero = || bind("x", "0");
    for (steps, cause) in [
        (vec![bind_list("some", &["n"])], "`n` is no list"),
        (vec![bind_list("ids", &["files"])], "hides a field of the request"),
        (vec![bind_list("some", &["ids", "where ids[]"])], "where true or false is needed"),
        (vec![bind_list("some", &["types", "ascending types[]"])], "where a number is needed"),
        (vec![bind_list("some", &["ids", "first found"])], "where a number is needed"),
        (vec![bind_list("some", &["ids", "distinct idz[]"])], "no field `idz`"),
        (vec![bind_list("some", &["ids"]), work("some[].n")], "`some[].n`"),
        (vec![Action::List { name: "some".into(), value: Box::default() }.into()], "names no list"),
        (vec![divided(Partition::batches_of(formula("0")))], "at least one element"),
        (vec![divided(Partition::Batches { size: None, total: None })], "a `size` or a `total`"),
        (vec![divided(up_to("found", "9", false))], "where a number is needed"),
        (vec![divided(up_to("ids[]", "9", false)), work("len(batch)")], "no field `batch`"),
        (vec![break_if("found")], "can be left early"),
        (vec![each(&["ids"], vec![repeat(vec![break_if("found")], "true", None)])], "left early"),
        (vec![each(&["ids"], vec![fork(vec![vec![break_if("found")]], vec![])])], "left early"),
        (vec![update("x", "1")], "no `let` has bound `x`"),
        (vec![zero(), update("x", "true")], "to a value of this type"),
        (vec![each(&["ids"], vec![update("i", "1")])], "no `let` has bound `i`"),
        (vec![zero(), each(&["ids"], vec![zero(), update("x", "1")])], "binds that name anew"),
        (vec![keeping(each(&["ids"], ask()), "all", "b")], "has no call `b`"),
        (vec![keeping(each(&["ids"], vec![each(&["files"], ask())]), "all", "a")], "no call `a`"),
        (
            vec![fork(vec![vec![each(&["a.reply.messages"], vec![])], ask()], vec![])],
            "no field `a`",
        ),
    ] {
        let error = shop(steps).validate().expect_err(cause).to_string();
        assert!(error.contains(cause), "{cause}: {error}");
    }
}

/// A batch in a loop over two lists, in a counted loop, in a repeat.
const FOUR_LOOPS: &str = r#"[
  {"id": "loop-end", "repeat": {
    "index": "i", "at_most": 3, "until": {"rule": {"exact": "found"}}, "body": [
      {"id": "loop-end-2", "loop": {
        "index": "i", "count": {"rule": {"exact": "n"}}, "turns": "at_once", "body": [
          {"id": "loop-end-3", "for_each": {
            "index": "i", "lists": ["files", "types"], "turns": {"at_most": 2}, "body": [
              {"id": "loop-end-4", "for_each_batch": {
                "batch": "batch", "list": "ids", "size": 25, "body": [
                  {"id": "let-batch_index", "let": {"name": "batch_index", "value": {"rule": {"exact": "1"}}}}
  ]}}]}}]}}]}},
  {"id": "return", "return": {"status": {"rule": {"exact": "\"OK\""}}, "reply": {}}}
]"#;

#[test]
fn the_four_earlier_kinds_of_loop_become_one() {
    let mut batch = batches("ids", 25, Concurrency::Sequential, vec![bind("batch_index", "1")]);
    let Action::Loop(inner) = &mut batch.action else { unreachable!() };
    inner.index = "batch_index_".into();
    let pairs = each_with(&["files", "types"], Concurrency::AtMost(2), vec![batch]);
    let counted = times("n", Concurrency::Parallel, vec![pairs]);
    let mut expected = shop(vec![repeat(vec![counted], "found", Some(3))]);
    // These fields of the requests look like a step with a loop.
    let fields = [("id".into(), Coverage::Any), ("repeat".into(), Coverage::UpTo(5.0))];
    expected.behaviours[2].coverage = Coverage::Fields(fields.into());

    for version in [1, 2] {
        let mut json: serde_json::Value = serde_json::from_str(&expected.to_json()).unwrap();
        json["version"] = version.into();
        json["behaviours"][2]["steps"] = serde_json::from_str(FOUR_LOOPS).unwrap();
        assert_eq!(Model::from_json(&json.to_string()).unwrap(), expected);
        assert!(error(&json.to_string().replace(":25", ":0")).contains("at least one element"));
    }
}
