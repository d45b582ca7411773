//! Workers, connections and cores become resources at which Palladio queues.

use seffer_model::Concurrency::{AtMost, Parallel, Sequential};
use seffer_model::testing::*;
use seffer_model::{Behaviour, Model};
use serde_json::{Value, json};

use super::{Node, export, files, ids};

fn deployed(behaviours: Vec<Behaviour>, components: Value) -> Model {
    Model { components: serde_json::from_value(components).unwrap(), ..model(behaviours) }
}

fn with_limits(behaviours: Vec<Behaviour>) -> Model {
    let pool = json!({"callee": "Back", "connections": 3});
    let front = json!({"name": "Front", "replicas": 1, "workers": 8, "pools": [pool]});
    deployed(behaviours, json!([{"name": "Back", "replicas": 1, "workers": 2}, front]))
}

/// Follows every path through `node`, and checks that each sequence releases what it acquires.
fn assert_balanced(node: &Node) {
    let mut held = Vec::new();
    for step in &node.children {
        held.extend(step.get("passiveresource_AcquireAction"));
        if let Some(released) = step.get("passiveResource_ReleaseAction") {
            assert_eq!(held.pop(), Some(released));
        }
        assert_balanced(step);
    }
    assert_eq!(held, [""; 0]);
}

#[test]
fn a_worker_is_held_throughout_and_a_connection_during_its_call() {
    let project = export(&with_limits(vec![buy(&[], vec![work("1"), call("A", &[])])]));
    ids(&project);
    let files = Node::of(&project);
    assert_eq!(
        files.actions_of("Front"),
        [
            "acquire_worker",
            "work_before_a",
            "acquire_connection_to_Back",
            "a",
            "release_connection_to_Back",
            "reply",
            "release_worker"
        ]
    );
    let kind = "passiveResource_BasicComponent";
    assert_eq!(files.names(kind), ["workers", "workers", "connections_to_Back"]);
    assert_eq!(files.expressions(kind), ["2", "8", "3"]);
    assert_eq!(files.all("AssemblyPassiveResourceMeasuringPoint").len(), 3);
}

#[test]
fn every_path_has_one_release_for_each_acquire() {
    let ask = || call("A", &[]);
    let fail = || when("a.status != \"OK\"", vec![end("a.status", &[])]);
    for steps in [
        vec![ask(), fail(), call("B", &[])],
        vec![each(&["files"], vec![ask(), fail()]), call("B", &[])],
        vec![times("n", Sequential, vec![ask(), break_if("a.reply.found"), call("B", &[])])],
        vec![repeat(vec![ask(), fail()], "a.reply.found", None)],
        vec![times("n", Parallel, vec![ask(), fail()]), times("n", AtMost(2), vec![ask()])],
        vec![fork(vec![vec![ask()]], vec![vec![call("B", &[])]]), fail()],
        vec![ask(), when("a.reply.found", vec![call("Buy", &[])])],
    ] {
        let files = files(&with_limits(vec![buy(&[], steps)]));
        assert_balanced(&files);
        let front = files.named("BasicComponent", "Front").names("AcquireAction");
        assert_eq!(front.iter().filter(|name| **name == "acquire_worker").count(), 1);
        assert!(front.contains(&"acquire_connection_to_Back"));
    }
}

#[test]
fn helpers_and_re_entered_operations_take_no_worker() {
    let draw = bind("x", "one of 1 9");
    let files = files(&with_limits(vec![
        buy(&[], vec![draw, times("x", Parallel, vec![work("x")]), call("A", &[])]),
        behaviour("A", vec![call("Front:shop.Front/Notify", &[])]),
    ]));
    let seffs = files.all("ResourceDemandingSEFF");
    let takes_worker = |seff: &&Node| seff.names("AcquireAction").contains(&"acquire_worker");
    let (with, without): (Vec<_>, Vec<_>) = seffs.into_iter().partition(takes_worker);
    let ids = |seffs: &[&Node]| seffs.iter().map(|it| it.get("id").unwrap()).collect::<String>();
    assert_eq!(with.len(), 3);
    for word in ["hold", "iterations", "reentered"] {
        assert!(ids(&without).contains(word) && !ids(&with).contains(word), "{word}");
    }
    let back = files.named("BasicComponent", "Back");
    assert_eq!(back.names("OperationRequiredRole"), ["Front_of_Front_reentered"]);
}

#[test]
fn cores_are_replicas_of_the_processor() {
    let front = json!([{"name": "Front", "replicas": 3, "cores": 2, "workers": 5}]);
    let project = export(&deployed(vec![buy(&[], vec![work("0.01")])], front));
    let files = Node::of(&project);
    assert_eq!(files.values("numberOfReplicas"), ["6", "1024"]);
    assert_eq!(files.expressions("capacity_PassiveResource"), ["15"]);
    assert_eq!(files.all("ActiveResourceMeasuringPoint").len(), 1);
}

#[test]
fn replicas_that_share_a_queue_are_warned_of() {
    for (replicas, workers, warns) in [(3, Some(2), true), (1, Some(2), false), (3, None, false)] {
        let front = json!([{"name": "Front", "replicas": replicas, "workers": workers}]);
        let warnings = export(&deployed(vec![buy(&[], vec![])], front)).warnings;
        assert_eq!(warnings.iter().any(|text| text.contains("share one queue")), warns);
    }
}

#[test]
fn the_cores_that_a_process_may_use_bound_its_cpu_time() {
    for (cores, replicas, speed) in [(4.0, "4", "1.0"), (0.5, "1", "0.5"), (2.4, "2", "1.2")] {
        let front = json!([{"name": "Front", "replicas": 1, "available_cores": cores}]);
        let mut model = deployed(vec![buy(&[], vec![work("0.01")])], front);
        model.behaviours[0].cpu_share = Some(0.4);
        let files = files(&model);
        assert_eq!(files.values("numberOfReplicas")[0], replicas);
        assert_eq!(files.expressions("activeResourceSpecifications_ResourceContainer")[0], speed);
    }
}

#[test]
fn latency_passes_outside_a_worker_and_inside_a_connection() {
    let pool = json!({"callee": "Back", "connections": 3, "latency": 0.5});
    let front =
        json!([{"name": "Front", "replicas": 1, "workers": 8, "latency": 1.0, "pools": [pool]}]);
    let mut model = deployed(vec![buy(&[], vec![work("4"), call("A", &[]), work("2")])], front);
    let demands = |model: &Model| {
        files(model).named("BasicComponent", "Front").expressions("InternalAction").join(" ")
    };
    assert_eq!(
        files(&model).actions_of("Front")[..7],
        [
            "latency",
            "acquire_worker",
            "work_before_a",
            "acquire_connection_to_Back",
            "a",
            "latency_of_a",
            "release_connection_to_Back"
        ]
    );
    assert_eq!(demands(&model), "1.0 3.0 0.5 1.5");
    // The delay gives up the latency first, and the CPU demand only what is left of it.
    model.behaviours[1].cpu_share = Some(0.5);
    assert_eq!(demands(&model), "1.0 2.0 1.0 0.5 1.0 0.5");
    model.behaviours[1].cpu_share = Some(0.9);
    assert_eq!(demands(&model), "1.0 3.0 0.0 0.5 1.5 0.0");
}

#[test]
fn a_doubt_about_a_limit_is_passed_on() {
    let front = json!([{"name": "Front", "replicas": 1, "workers": 2, "doubts": ["few waited"]}]);
    let project = export(&deployed(vec![buy(&[], vec![])], front));
    assert_eq!(project.warnings.last().unwrap(), "Front: few waited");
    assert!(project.files.last().unwrap().text.contains("Front: few waited"));
}

#[test]
fn nothing_waits_for_cores_that_are_not_known() {
    let mut model = model(vec![buy(&[], vec![work("0.01")])]);
    model.behaviours[0].cpu_share = Some(1.0);
    let project = export(&model);
    assert_eq!(Node::of(&project).values("numberOfReplicas"), ["1024"; 2]);
    assert!(project.assumptions.iter().any(|text| text.contains("cores are not known")));
}
