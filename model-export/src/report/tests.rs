use seffer_model::testing::*;
use seffer_model::{Behaviour, Component, Model};

use super::*;

fn report(model: &Model) -> Report<'_> {
    let file_name = "model.json".to_owned();
    Report::new(model, ReportOptions { file_name, title: None, seed: 1, is_served: false })
}

fn page(model: &Model) -> String {
    report(model).page(|_, _, _| {})
}

fn answer(model: &Model, question: &str) -> String {
    report(model).answer(serde_json::from_str(question).unwrap())
}

fn has_tile(html: &str, name: &str, value: &str) -> bool {
    html.contains(&tile(name, value).into_string())
}

/// Each of `depth` services calls the next.
fn chain(depth: usize) -> Model {
    let name = |level: usize| format!("S{level}:t.S{level}/M");
    let service = |level| {
        let next = (level + 1 < depth).then(|| call(&name(level + 1), &[("n", "n")]));
        let steps = [work("0.001 * n")].into_iter().chain(next).collect();
        let outside_rate = f64::from(level == 0);
        Behaviour { outside_rate, ..entry(&name(level), &[("n", "one of 1 9")], steps) }
    };
    model((0..depth).map(service).collect())
}

/// `Buy` calls `A`, which takes a second and has two workers, for each file.
fn limited() -> Model {
    let request = [("len(files)", "2"), ("len(files[])", "10")];
    let mut model = model(vec![buy(&request, vec![each(&["files"], vec![call("A", &[])])])]);
    model.components.push(Component { workers: Some(2), ..Component::new("Back") });
    model
}

#[test]
fn the_page_grows_no_faster_than_the_depth_of_the_calls() {
    let [shallow, deep] = [12, 30].map(|depth| page(&chain(depth)).len());
    assert!(deep < 3 * shallow, "{shallow} and {deep} bytes");
}

#[test]
fn every_link_has_one_target() {
    let page = page(&upload());
    let anchors = page.split("href=\"#").skip(1).map(|rest| rest.split('"').next().unwrap());
    for anchor in anchors {
        assert_eq!(page.matches(&format!(" id=\"{anchor}\"")).count(), 1, "{anchor}");
    }
}

#[test]
fn the_title_names_the_components_that_are_called_from_outside() {
    let busy = Behaviour { mean_seconds: 2.0, ..entry("Shop:shop.Shop/List", &[], vec![]) };
    let model = model(vec![buy(&[], vec![call("A", &[])]), busy]);
    assert_eq!(header::title(&report(&model)), "Shop and Front");
}

#[test]
fn namesakes_in_one_component_are_told_apart() {
    let calls = ["Db:v1.Users/Get", "Db:v2.Users/Get", "Db:v1.Orders/Get", "Db:v1.Db/Get"];
    let model = model(vec![buy(&[], calls.map(|name| call(name, &[])).into())]);
    let report = report(&model);
    let names: Vec<_> = report.operations.iter().map(Operation::name_in_component).collect();
    assert_eq!(names, ["Buy", "v1.Users/Get", "v2.Users/Get", "Orders/Get", "Get"]);
}

#[test]
fn an_answer_combines_values_and_factors() {
    let question = r#"{"operation": 0, "set": ["len(files[])=1"], "scale": ["len(files)=50"]}"#;
    let answer = answer(&limited(), question);
    assert!(has_tile(&answer, "calls", "100") && has_tile(&answer, "mean time", "100 s"));
    assert!(answer.contains("shop.Front/Buy --set 'len(files[])=1' --scale 'len(files)=50'"));
}

#[test]
fn a_rate_above_the_greatest_has_no_time_until_there_are_more_workers() {
    let overloaded = answer(&limited(), r#"{"operation": 0, "load": {"rate": 2}}"#);
    assert!(overloaded.contains("at most 1 a second") && !overloaded.contains("mean time"));
    let question = r#"{"operation": 0, "set": ["workers(Back)=400"], "load": {"rate": 2}}"#;
    assert!(has_tile(&answer(&limited(), question), "mean time", "2 s"));
}

#[test]
fn a_question_that_is_wrong_or_too_large_gets_a_reason() {
    for (question, reason) in [
        (r#"{"operation": 7}"#, "another model"),
        (r#"{"operation": 0, "set": ["<b>=1"]}"#, "cannot set <code>&lt;b&gt;=1</code>"),
        (r#"{"operation": 0, "set": ["len(files)=1e7"]}"#, "too large"),
        (r#"{"operation": 0, "load": {"rate": -1}}"#, "No prediction"),
    ] {
        let answer = answer(&limited(), question);
        assert!(answer.contains(reason), "{answer}");
    }
}
