//! The files avoid what makes Eclipse, SimuLizar, Slingshot or SimuCom fail.

use seffer_model::Concurrency::{AtMost, Parallel, Sequential};
use seffer_model::testing::*;
use seffer_model::{Model, Step};
use serde_json::json;

use super::{Node, export, files, ids};
use crate::{OwnTime, palladio};

#[test]
fn a_project_is_named_after_its_folder_and_has_a_launch() {
    let project = palladio(&shop(vec![]), OwnTime::Delay, "web#shop").unwrap();
    let names: Vec<_> = project.files.iter().map(|file| &*file.name).collect();
    assert_eq!(names[7..], ["web_shop.launch", ".project"]);
    assert!(project.files[8].text.contains("<name>web_shop</name>"));

    let files = Node::of(&project);
    let launch = files.all("launchConfiguration")[0];
    assert_eq!(launch.get("type"), Some("de.upb.pcm.interpreter.SimuLizarLaunching"));
    for (key, file) in [
        ("allocationFile", "seffer.allocation"),
        ("usageFile", "seffer.usagemodel"),
        ("monitorRepositoryFile", "seffer.monitorrepository"),
    ] {
        let setting = launch.children.iter().find(|it| it.get("key") == Some(key)).unwrap();
        assert_eq!(setting.get("value").unwrap(), format!("platform:/resource/web_shop/{file}"));
        assert!(names.contains(&file));
    }
}

#[test]
fn nothing_that_a_recursion_re_enters_is_monitored() {
    let deeper = when("n > 0", vec![call("Buy", &[("n", "n - 1")])]);
    let project = export(&model(vec![buy(&[("n", "3")], vec![deeper])]));
    ids(&project);
    let files = Node::of(&project);
    let points = files.all("measuringPoints");
    let classes: Vec<_> = points.iter().map(|point| point.class()).collect();
    assert_eq!(classes, ["UsageScenarioMeasuringPoint", "AssemblyOperationMeasuringPoint"]);
    let monitored = files.all("measuringPoint");
    for (position, (link, class)) in monitored.iter().zip(classes).enumerate() {
        let target = format!("seffer.measuringpoint#//@measuringPoints.{position}");
        assert_eq!((link.get("href").unwrap(), link.class()), (&*target, class));
    }
    assert_eq!(monitored.len(), 2);

    let (_, assembly) = points[1].all("assembly")[0].get("href").unwrap().split_once('#').unwrap();
    let called = files.values("providingAssemblyContext_AssemblyConnector");
    assert!(!called.is_empty() && !called.contains(&assembly), "{called:?}");
}

#[test]
fn delays_share_more_replicas_than_there_are_open_requests() {
    for (rate, replicas) in [(1.0, "1024"), (500.0, "32768")] {
        let mut model = model(vec![buy(&[], vec![work("2")])]);
        (model.behaviours[0].outside_rate, model.behaviours[0].mean_seconds) = (rate, 2.0);
        let files = files(&model);
        assert_eq!(files.values("numberOfReplicas"), [replicas; 2]);
        for policy in files.all("schedulingPolicy") {
            assert!(policy.get("href").unwrap().ends_with("#ProcessorSharing"));
        }
    }
}

/// Counts the loops that have neither a guard of their own nor a fixed count.
fn unguarded_loops(node: &Node) -> usize {
    let inner = node.children.iter().map(unguarded_loops).sum::<usize>();
    let is_fixed = || {
        let count = node.children.last().and_then(|count| count.get("specification"));
        count.is_some_and(|count| count.parse().is_ok_and(|count: u32| count > 0))
    };
    match node.class() {
        "LoopAction" if is_fixed() => inner,
        "LoopAction" | "CollectionIteratorAction" => inner + 1,
        "BranchAction" if node.name() == "if_any" => node.children[0]
            .all("branchBehaviour_BranchTransition")[0]
            .children
            .iter()
            .flat_map(|step| &step.children)
            .map(unguarded_loops)
            .sum(),
        _ => inner,
    }
}

#[test]
fn every_loop_that_may_have_no_iterations_is_guarded() {
    let body = || vec![call("A", &[])];
    let loops: [(Step, &str); 5] = [
        (each(&["files"], body()), "files.NUMBER_OF_ELEMENTS > 0"),
        (times("n", Sequential, body()), "n.VALUE > 0"),
        (times("ratio", Sequential, body()), "ratio.VALUE >= 0.5"),
        (times("ceil(n / 25)", Sequential, body()), "n.VALUE > 0"),
        (times("n times 0 1 2", Sequential, body()), "_control.iterations.NUMBER_OF_ELEMENTS > 0"),
    ];
    for (step, guard) in loops {
        let files = files(&model(vec![buy(&[], vec![step])]));
        assert_eq!(files.expressions("branchCondition_GuardedBranchTransition"), [guard, "true"]);
        assert_eq!(unguarded_loops(&files), 0);
    }
    let steps = vec![
        times("one of 0 3", Sequential, body()),
        times("n", AtMost(2), body()),
        repeat(body(), "a.reply.found", None),
        when("any(parts[].found)", vec![each_of(&["parts", "distinct parts[].id"], body())]),
    ];
    let files = files(&model(vec![buy(&[], steps)]));
    assert!(files.all("LoopAction").len() > 8);
    assert_eq!(unguarded_loops(&files), 0);
}

fn web_shop() -> Model {
    let query = "shop db:shop_db/SELECT \"name\", price FROM items WHERE sku = ?";
    let mut lookup = call(query, &[]);
    let seffer_model::Action::Call(site) = &mut lookup.action else { unreachable!() };
    site.name = "price".into();
    let steps = vec![
        work("1"),
        when("user == \"a/b\"", vec![each_with(&["files"], Parallel, vec![lookup])]),
        call("2nd-cache:2nd-cache/HGET", &[]),
    ];
    model(vec![entry("web:web/GET /users/*/feed", &[("n", "one of 1 2")], steps)])
}

#[test]
fn all_names_are_java_identifiers() {
    let files = files(&web_shop());
    for name in files.values("entityName") {
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        assert!(is_word && name.starts_with(|c: char| !c.is_ascii_digit()), "{name}");
    }
    let [repository, system, scenario] =
        ["repository:Repository", "system:System", "usageScenario_UsageModel"]
            .map(|tag| files.names(tag)[0]);
    assert_ne!(repository.to_lowercase(), system.to_lowercase());
    assert!(scenario.starts_with(char::is_uppercase));
}

#[test]
fn routes_and_statements_are_signatures_of_their_components() {
    assert_eq!(
        Vec::from_iter(export(&web_shop()).operations.into_values()),
        [
            "_2nd_cache.HGET",
            "shop_db.SELECT_name_price_FROM_items_WHERE_sku",
            "web.GET_users_any_feed"
        ]
    );
}

#[test]
fn the_usage_model_keeps_no_variables() {
    let request = [("len(files)", "one of 1 3"), ("len(types)", "len(files)")];
    let files = files(&model(vec![buy(&request, vec![each(&["types"], vec![work("1")])])]));
    let usage = files.all("usagemodel:UsageModel")[0];
    assert!(usage.all("outputParameterUsages_EntryLevelSystemCall").is_empty());
    assert_eq!(usage.expressions("EntryLevelSystemCall"), ["IntPMF[(1;0.5)(3;0.5)]"]);
    assert_eq!(files.actions_of("Workload"), ["Buy"]);
    let offered = files.all("system:System")[0].names("OperationProvidedRole");
    assert_eq!(offered, ["Front_of_Front", "Workload_of_Workload"]);
}

#[test]
fn a_request_in_which_nothing_follows_from_a_draw_needs_no_workload_component() {
    let mut model = model(vec![buy(&[("ratio", "one of 1 3")], vec![work("ratio")])]);
    model.schema.messages.values_mut().for_each(|message| message.attributes = true);
    let files = files(&model);
    assert_eq!(files.names("BasicComponent"), ["Front"]);
    assert_eq!(files.expressions("EntryLevelSystemCall"), ["IntPMF[(1;0.5)(3;0.5)]", "0"]);
}

#[test]
fn the_size_of_a_wide_message_is_a_flat_sum() {
    let names: Vec<_> = (1..=500).map(|number| format!("f{number}")).collect();
    let copied: Vec<_> = names.iter().map(|name| (&**name, &**name)).collect();
    let mut model = model(vec![buy(&[], vec![call("A", &copied)])]);
    let field = |(number, name)| json!({"name": name, "number": number, "shape": {"int": "int32"}, "label": "single"});
    let fields: Vec<_> = (1..).zip(&names).map(field).collect();
    let order = serde_json::from_value(json!({"fields": fields})).unwrap();
    model.schema.messages.insert("shop.Order".into(), order);

    let files = files(&model);
    let size = files.values("specification").into_iter().max_by_key(|it| it.len()).unwrap();
    assert!(size.contains("f1.VALUE") && size.contains("f500.VALUE"));
    let depths = size.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some(*depth)
    });
    assert!(depths.max().unwrap() <= 10);
}

#[test]
fn each_two_hosts_that_talk_have_a_link_of_their_own() {
    let files = files(&model(vec![
        buy(&[], vec![call("A", &[]), call("B", &[]), call("Db:db.Db/Read", &[])]),
        behaviour("A", vec![call("B", &[]), call("Db:db.Db/Read", &[])]),
    ]));
    let links = files.names("linkingResources__ResourceEnvironment");
    assert_eq!(links, ["link_Back_Db", "link_Back_Front", "link_Db_Front"]);
    let ends = files.values("connectedResourceContainers_LinkingResource");
    assert_eq!(ends[0], "container_component_Back container_component_Db");
}
