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
