//! An element's size goes with its kind, as it does in the model.

use seffer_model::testing::*;
use seffer_model::{Behaviour, Step};

use super::agreement::assert_agreement;
use super::{Node, export, files, ids};

const RECORDS: &[(&str, &str)] = &[
    ("len(parts)", "one of 2 3"),
    ("parts[].kind", r#"one of "TEXT" "IMAGE" "ODD""#),
    (
        "len(parts[].data)",
        r#"(if parts[].kind == "IMAGE" then 900 else if parts[].kind == "ODD" then 200 else 30) times 0.9 1.1"#,
    ),
];
const IMAGES: &str = r#"where parts[].kind == "IMAGE""#;

fn hand_on(method: &str, list: &str) -> Step {
    let [len, kind, data] = ["len(*)", "*[].kind", "len(*[].data)"].map(|it| it.replace('*', list));
    call(method, &[("len(parts)", &len), ("parts[].kind", &kind), ("len(parts[].data)", &data)])
}

fn uses_of_kinds() -> [Vec<Step>; 3] {
    [
        vec![
            hand_on("A", "parts"),
            bind_list("images", &["parts", IMAGES]),
            hand_on("B", "images"),
        ],
        vec![each_of(&["parts", IMAGES], vec![send("A", "len(parts[].data)")])],
        vec![work(&format!("sum(len(parts[].data) {IMAGES})"))],
    ]
}

#[track_caller]
fn agrees(behaviours: Vec<Behaviour>) {
    ids(&export(&model(behaviours.clone())));
    assert_agreement(behaviours, 500, 0.15);
}

#[test]
fn a_filter_on_the_kind_passes_the_sizes_of_that_kind() {
    for steps in uses_of_kinds() {
        agrees(vec![buy(RECORDS, steps)]);
    }
}

#[test]
fn they_stay_together_when_the_list_is_handed_on() {
    for steps in uses_of_kinds() {
        agrees(vec![
            buy(RECORDS, vec![hand_on("Proxy", "parts")]),
            behaviour("Proxy", vec![hand_on("Inner", "parts")]),
            behaviour("Inner", steps),
        ]);
    }
}

#[test]
fn the_system_operation_needs_only_the_usual_variables() {
    let [_, steps, _] = uses_of_kinds();
    let project =
        export(&model(vec![buy(RECORDS, steps), entry("Front:shop.Front/Ask", &[], vec![])]));
    assert!(project.assumptions.iter().any(|text| text.contains("`if_KIND`")));
    let files = Node::of(&project);
    let offered = files.all("system:System")[0].names("OperationProvidedRole");
    assert_eq!(offered, ["Front_of_Front_facade", "Workload_of_Workload"]);
    let facade = files.named("BasicComponent", "Front_facade");
    assert_eq!(facade.names("ExternalCallAction"), ["forward"; 2]);
    assert!(facade.values("referenceName").contains(&"if_IMAGE"));
    assert!(facade.values("specification").iter().all(|stoex| !stoex.contains("if_")));
}

#[test]
fn a_size_that_is_read_without_its_kind_needs_nothing_more() {
    let steps = vec![each(&["parts"], vec![send("A", "len(parts[].data)")]), hand_on("B", "parts")];
    let files = files(&model(vec![buy(RECORDS, steps)]));
    assert_eq!(files.names("BasicComponent"), ["Back", "Front", "Workload"]);
    assert!(!files.values("referenceName").contains(&"if_IMAGE"));
}
