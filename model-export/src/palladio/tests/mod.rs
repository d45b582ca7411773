mod agreement;
mod document;
mod kinds;
mod lists;
mod readability;
mod resources;
mod simulator;
mod tools;

use std::collections::BTreeSet;

use seffer_model::testing::*;
use seffer_model::{Model, RequestClass, Step, WarmUp};
use seffer_proto::Schema;

use super::*;
use document::Node;

fn export(model: &Model) -> Project {
    palladio(model, OwnTime::Delay, "shop").unwrap()
}

/// Exports a model, and reads the files back.
fn files(model: &Model) -> Node {
    Node::of(&export(model))
}

/// Collects the values of an attribute from the elements with this tag, or from all elements.
fn values(project: &Project, tag: Option<&str>, attribute: &str) -> Vec<String> {
    let files = Node::of(project);
    let elements = tag.map_or_else(|| files.descendants(), |tag| files.all(tag));
    elements.iter().filter_map(|it| it.get(attribute)).map(str::to_owned).collect()
}

/// Collects the ids, and checks that they are unique and that links between files resolve.
fn ids(project: &Project) -> BTreeSet<String> {
    let all = values(project, None, "id");
    let ids = BTreeSet::from_iter(all.clone());
    assert_eq!(ids.len(), all.len());
    for link in values(project, None, "href").iter().filter(|link| link.starts_with("seffer.")) {
        let (_, target) = link.split_once('#').unwrap();
        assert!(target.starts_with('/') || ids.contains(target), "{link}");
    }
    ids
}

fn upload(more: Vec<Step>, threshold: &str) -> Model {
    let store = branch(threshold, vec![call("Large", &[])], vec![call("Small", &[])]);
    let steps = more.into_iter().chain([each(&["files"], vec![work("1"), store])]);
    model(vec![buy(&[("len(files)", "2")], steps.collect())])
}

#[test]
fn an_argument_from_an_element_reads_the_inner_variable() {
    let save = send("Save", "len(parts[].data)");
    let model = model(vec![buy(&[], vec![each(&["parts"], vec![save])])]);
    let tag = Some("specification_VariableCharacterisation");
    let arguments = values(&export(&model), tag, "specification");
    assert!(arguments.contains(&"parts.INNER.data.NUMBER_OF_ELEMENTS".to_owned()), "{arguments:?}");
}

#[test]
fn own_time_is_split_by_its_measured_share_of_cpu() {
    let mut model = model(vec![buy(&[], vec![work("4")])]);
    model.behaviours[0].cpu_share = Some(0.25);
    let project = export(&model);
    let tag = Some("specification_ParametericResourceDemand");
    assert_eq!(values(&project, tag, "specification"), ["1.0", "3.0"]);
    assert!(project.assumptions[0].starts_with("where CPU time was read"));
}

#[test]
fn a_changed_model_keeps_its_ids() {
    let before = ids(&export(&upload(vec![], "len(files[]) > 5")));
    let more = vec![call("Audit:aaa.Audit/Check", &[]), call("First", &[])];
    let after = ids(&export(&upload(more, "len(files[]) > 900 or found")));
    assert_eq!(Vec::from_iter(before.difference(&after)), [""; 0]);
    assert!(after.len() > before.len());
}

#[test]
fn odd_and_colliding_names_stay_apart_and_stay_text() {
    let callees = ["a b:x.S/M", "a_b:y.S/M", "a-b:x.S/M_2", "<\"&\u{1}>:x.Only/M", "Workload:/"];
    let steps =
        callees.map(|callee| fork(vec![vec![call(callee, &[("user", "\"]]>&\"")])]], vec![]));
    let project = export(&model(vec![buy(&[("n", "one of 1 2")], steps.into())]));
    let safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    assert!(ids(&project).iter().all(|id| id.chars().all(safe)));
    let components = values(&project, Some("components__Repository"), "entityName");
    let expected = ["unnamed", "Front", "Workload", "a_b_2", "a_b_3", "a_b", "Workload_2"];
    assert_eq!(components, expected);
    let interfaces = values(&project, Some("interfaces__Repository"), "entityName");
    assert_eq!(interfaces, ["unnamed", "Front", "Only", "x_S", "y_S", "Workload"]);
}

#[test]
fn a_proxy_and_its_backend_share_an_interface() {
    let project = export(&model(vec![
        entry("Proxy:kv.KV/Range", &[], vec![call("Store:kv.KV/Range", &[])]),
        behaviour("Store:kv.KV/Compact", vec![]),
    ]));
    let names = |tag| values(&project, Some(tag), "entityName");
    assert_eq!(names("components__Repository"), ["Proxy", "Store"]);
    assert_eq!(names("interfaces__Repository"), ["KV"]);
    assert_eq!(names("signatures__OperationInterface"), ["Compact", "Range"]);
    assert_eq!(values(&project, None, "describedService__SEFF").len(), 4);
    assert!(project.assumptions.last().unwrap().ends_with("do nothing (Proxy)"));
}

#[test]
fn the_scenario_has_the_recorded_rate_and_mix() {
    let mut rare = entry("Front:shop.Front/Ask", &[], vec![]);
    let mut common = buy(&[], vec![]);
    rare.outside_rate = 2.0;
    common.outside_rate = 6.0;
    common.requests = [0.25, 0.75].map(|share| RequestClass::new(share, payload(&[]))).into();
    let project = export(&model(vec![rare, common]));
    assert_eq!(values(&project, None, "branchProbability"), ["0.25", "0.1875", "0.5625"]);
    let arrivals = values(&project, Some("interArrivalTime_OpenWorkload"), "specification");
    assert_eq!(arrivals, ["Exp(8.0)"]);
}

#[test]
fn own_time_is_a_delay_or_a_demand_on_the_processor() {
    let resources = |own_time| {
        let project = palladio(&upload(vec![], "found"), own_time, "shop");
        let tag = Some("requiredResource_ParametricResourceDemand");
        let links = values(&project.unwrap(), tag, "href").into_iter();
        links.map(|link| link.rsplit('#').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(resources(OwnTime::Delay), ["_nvHX4KkREdyEA_b89s7q9w"; 3]);
    assert_eq!(resources(OwnTime::Cpu), ["_oro4gG3fEdy4YaaT-RYrLQ"; 3]);
}

#[test]
fn a_simple_behaviour_needs_no_internal_calls() {
    let project = export(&upload(vec![], "len(files[]) > 5 and len(files[]) < 9"));
    assert_eq!(values(&project, None, "parameter_CollectionIteratorAction").len(), 1);
    assert!(project.files.iter().all(|file| !file.text.contains("_internal")));
}

#[test]
fn a_method_without_a_schema_is_known_by_its_sizes() {
    let forward = call("A", &[("other", "encoded_size() + 1")]);
    let mut model = model(vec![behaviour("Buy", vec![forward])]);
    model.schema = Schema::default();
    let project = export(&model);
    assert_eq!(values(&project, None, "parameterName"), ["request"; 2]);
    assert!(project.assumptions.iter().any(|text| text.starts_with("no call from outside")));
}

#[test]
fn an_assumption_is_listed_once_with_its_places() {
    let poll = || repeat(vec![call("A", &[])], "a.reply.found", None);
    let project =
        export(&model(vec![buy(&[], vec![poll(), poll()]), behaviour("B", vec![poll()])]));
    let about_repeats: Vec<_> =
        project.assumptions.iter().filter(|a| a.contains("repeat")).collect();
    assert_eq!(about_repeats.len(), 1);
    assert!(about_repeats[0].ends_with("(shop.Back/B and shop.Front/Buy)"));
}

#[test]
fn what_cannot_be_exported_is_refused_with_its_cause() {
    let error = |model: &Model| palladio(model, OwnTime::Delay, "shop").unwrap_err().to_string();
    assert!(error(&model(vec![])).contains("no behaviours"));
    assert!(error(&upload(vec![], "missing")).starts_with("shop.Front/Buy, step branch-large"));
    let deep = format!("{}n{} > 1", "floor(".repeat(40), " / 3)".repeat(40));
    assert!(error(&upload(vec![], &deep)).contains("name a part of it"));
}

#[test]
fn a_warm_up_and_correlations_are_listed_where_they_are_lost() {
    let listed = |model: &Model| {
        let assumptions = export(model).assumptions;
        ["the warm-up", "correlations within a class"]
            .map(|words| assumptions.iter().any(|text| text.contains(words)))
    };
    let mut model = model(vec![buy(&[("n", "one of 1 2")], vec![work("1")])]);
    assert_eq!(listed(&model), [false; 2]);
    model.behaviours[0].warm_up = Some(WarmUp { executions: 5, seconds: 0.5 });
    model.behaviours[0].requests[0].request.fields.extend(payload(&[("id", "one of 1 2")]).fields);
    assert_eq!(listed(&model), [true; 2]);
}

#[test]
fn what_aggregates_assume_is_listed() {
    let project = export(&upload(vec![], "any(parts[].found) or count_distinct(ids[]) > 2"));
    assert!(ids(&project).iter().any(|id| id.contains("aggregate")));
    for words in ["1 - (1 - p)^n", "exact up to 8 values"] {
        let is_listed = |text: &String| text.contains(words) && text.ends_with("(shop.Front/Buy)");
        assert!(project.assumptions.iter().any(is_listed), "{:?}", project.assumptions);
    }
}
