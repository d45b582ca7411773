use crate::testing::*;
use crate::*;

#[test]
fn a_little_chance_is_enumerated() {
    let steps = vec![call("A", &[]), branch("not a.reply.found", vec![call("B", &[])], vec![])];
    let prediction = ask(&shop(steps), &[]).unwrap();
    assert_eq!((prediction.samples, prediction.seconds), (None, 2.5));
    assert_eq!(load(&prediction, "B").calls, 0.75);
}

#[test]
fn much_chance_is_sampled_and_certain_counts_stay_exact() {
    let prediction = ask(&upload(), &["len(files)=200"]).unwrap();
    assert!(prediction.samples.is_some());
    assert_eq!(load(&prediction, "A").calls, 200.0);
    assert!((load(&prediction, "B").calls - 100.0).abs() < 1.0);
}

#[test]
fn lists_side_by_side_are_set_together() {
    let calls = |settings: &[&str]| load(&ask(&upload(), settings).unwrap(), "A").calls;
    assert_eq!(calls(&["len(kinds)=7"]), 7.0);
    assert_eq!(calls(&["len(files)=9", "len(kinds)=4"]), 4.0);
    assert_eq!(calls(&["kinds[]=IMAGE"]), 0.0);
    assert_eq!(calls(&[]), 2.0);
}

#[test]
fn going_beyond_the_evidence_is_warned_of() {
    let warnings = |setting| ask(&upload(), &[setting]).unwrap().warnings;
    assert!(warnings("len(files[])=400").is_empty());
    assert!(
        warnings("len(files[])=4000")[0]
            .starts_with("size = 2000 lies outside the recorded 1 to 500")
    );
    assert!(warnings("len(files[])=200")[0].contains("between 90 and 120"));
}

#[test]
fn a_bad_setting_names_its_cause() {
    for (setting, cause) in [
        ("len(file)=3", "did you mean `files`?"),
        ("files=3", "a list has a `len()`"),
        ("len(files)=-1", "a whole number"),
        ("kinds[]=TXT", "did you mean TEXT?"),
        ("n=many", "must be a number"),
        ("n=1.5", "int32, cannot hold"),
        ("n=3e9", "int32, cannot hold"),
        ("n", "expected a field and a value"),
        ("len(files)=1e12", "ask about a smaller one"),
    ] {
        let error = ask(&upload(), &[setting]).unwrap_err().to_string();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}

#[test]
fn a_repeat_without_a_cap_is_sampled() {
    for (until, turns) in [("a.reply.found", 4.0), ("not a.reply.found", 4.0 / 3.0)] {
        let (body, until) = (vec![call("A", &[])], formula(until));
        let retry = Action::Repeat { index: "i".into(), body, until, at_most: None };
        assert!(
            (load(&ask(&shop(vec![retry.into()]), &[]).unwrap(), "A").calls / turns - 1.0).abs()
                < 0.05
        );
    }
}

#[test]
fn an_endless_repeat_is_refused() {
    let endless =
        Action::Repeat { index: "i".into(), body: vec![], until: formula("false"), at_most: None };
    assert_eq!(ask(&shop(vec![endless.into()]), &[]), Err(PredictError::TooLarge));
}
