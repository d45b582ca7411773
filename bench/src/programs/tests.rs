//! Tests on the first few random programs. `seffer-bench programs` runs many more.

use std::sync::OnceLock;

use seffer_model::{
    Action, Behaviour, Call, Concurrency, Detail, ListExpr, Loop, Model, Partition, Parts, Sort,
};
use seffer_proto::OperationId;

use super::domain::{Domain, field, list};
use super::generator::schema::SchemaBuilder;
use super::steps::{formula, path, payload, reply, set, work};
use super::{Kind, Program, Score, State};

const REQUESTS: usize = 300;
const PROGRAMS: usize = 20;

/// A program without hidden state, and its model. Each is learned once for all tests.
fn learned(seed: u64) -> &'static (Program, Model) {
    static LEARNED: [OnceLock<(Program, Model)>; PROGRAMS] = [const { OnceLock::new() }; PROGRAMS];
    LEARNED[seed as usize].get_or_init(|| {
        let program = Program::generate(seed, State::None);
        let model = program.learn(REQUESTS, seed).unwrap();
        (program, model)
    })
}

#[test]
fn nine_in_ten_are_recovered_and_the_marks_tell_which() {
    let programs = (0..PROGRAMS as u64).map(learned);
    let scores: Vec<Score> = programs.map(|(program, model)| program.score(model)).collect();
    let right: Vec<_> = scores.iter().filter(|score| score.is_right()).collect();
    assert!(right.len() >= 18, "{scores:#?}");
    assert!(right.iter().filter(|score| score.is_marked).count() <= 2, "{scores:#?}");
    assert!(scores.iter().all(|score| score.is_marked || !score.misses_in_range()), "{scores:#?}");
}

#[test]
fn a_hundred_requests_recover_most_of_a_program() {
    let program = Program::generate(3, State::None);
    assert!(program.score(&program.learn(100, 1).unwrap()).exact > 0.5);
}

#[test]
fn hidden_state_keeps_the_totals() {
    for seed in 1..5 {
        let program = Program::generate(seed, State::Hidden);
        let score = program.score(&program.learn(REQUESTS, seed).unwrap());
        assert!(score.error_of_totals <= 0.1, "{seed}: {score:?}");
    }
}

#[test]
fn check_passes_a_program_and_fails_it_once_mutated() {
    for seed in 1..6 {
        let (program, model) = learned(seed);
        assert_eq!(program.check(model, REQUESTS, !seed).unwrap(), [""; 0], "{seed}");
        let mutant = program.mutate(seed).unwrap();
        let changes = mutant.program.check(model, REQUESTS, !seed).unwrap();
        assert!(!changes.is_empty(), "{seed}: {}", mutant.place);
    }
}

#[test]
fn a_request_with_a_map_is_drawn_from_its_ranges() {
    let program = Program::generate(11, State::None);
    assert!(program.model().show(Detail::Outline).contains("for each labels[]"));
    let model = program.drive(2, 2).unwrap();
    assert!(model.behaviours.iter().any(|behaviour| behaviour.executions == 2));
}

#[test]
fn programs_with_lists_are_valid_and_use_every_construct() {
    let mut shown = String::new();
    for seed in 0..200 {
        let state = if seed % 2 == 0 { State::None } else { State::Hidden };
        let program = Program::of_kind(Kind::Lists, seed, state);
        program.model().validate().unwrap_or_else(|error| panic!("{seed}: {error}"));
        assert_eq!(program.runs(0, 5).take(3).count(), 3, "{seed}");
        assert!(program.mutate(seed).is_some(), "{seed}");
        shown += &program.model().show(Detail::Outline);
    }
    let words = ["where", "distinct", "sorted by", "first", "stays within", "reaches", "break"];
    for word in words.into_iter().chain(["each group", "chosen", "results", ".reply.messages"]) {
        assert!(shown.contains(word), "{word}");
    }
}

/// What `check` finds if a service loops over the first of `lists`, and its model over the second.
fn changes(lists: [ListExpr; 2], partition: Option<Partition>) -> Vec<String> {
    let element = vec![field("id", Domain::Id), field("score", Domain::Number(5))];
    let request = vec![field("items", list(12, Domain::Message(element)))];
    let [recorded, modelled] = lists.map(|of| {
        let (domain, id) = match partition.clone() {
            Some(partition) => {
                let parts = Parts { name: "group".into(), of, partition };
                (seffer_model::Domain::Parts(parts), "first(group[].id)")
            }
            None => (seffer_model::Domain::Elements(of), "items[].id"),
        };
        let [entry, callee] =
            ["Run", "Put"].map(|it| OperationId::new(it, format!("made.{it}/{it}")));
        let mut schema = SchemaBuilder::default();
        schema.add(&entry, &request, &[]);
        schema.add(&callee, &[field("id", Domain::Id)], &[]);
        let call = Action::Call(Call::new("put", callee.clone(), payload(vec![set("id", id)])));
        let each = Loop::new("i", domain, Concurrency::Sequential, vec![work(50), call.into()]);
        let behaviours = [(callee, work(500)), (entry, each.into())].map(|(operation, step)| {
            let steps = vec![step, reply(Vec::new())];
            Behaviour { executions: REQUESTS as u64, ..Behaviour::new(operation, steps) }
        });
        Model::new(schema.build(), behaviours.into())
    });
    Program { model: recorded, entry: 1, request }.check(&modelled, REQUESTS, 1).unwrap()
}

fn best(key: &str, first: Option<&str>) -> ListExpr {
    let sort = Some(Sort { key: formula(key), descending: true });
    ListExpr { sort, first: first.map(formula), ..ListExpr::all(vec![path("items")]) }
}

#[test]
fn check_lets_a_service_break_ties_in_any_way() {
    let modelled = || best("items[].score", Some("3"));
    let tied = "items[].score * 1000 + items[].id % 1000";
    assert_eq!(changes([best(tied, Some("3")), modelled()], None), [""; 0]);
    assert_ne!(changes([best(tied, Some("4")), modelled()], None), [""; 0]);
    assert_ne!(changes([best("-items[].score", Some("3")), modelled()], None), [""; 0]);
}

#[test]
fn check_lets_a_service_take_groups_in_any_order() {
    let by_score = Some(Partition::Groups { key: formula("items[].score") });
    let lists = [best("items[].score", None), ListExpr::all(vec![path("items")])];
    assert_eq!(changes(lists, by_score), [""; 0]);
}

#[test]
fn check_passes_programs_with_lists_against_themselves() {
    for seed in 0..40 {
        let state = if seed % 2 == 0 { State::None } else { State::Hidden };
        let program = Program::of_kind(Kind::Lists, seed, state);
        let mut model = program.model().clone();
        model.behaviours.iter_mut().for_each(|behaviour| behaviour.executions = 60);
        assert_eq!(program.check(&model, 60, seed).unwrap(), [""; 0], "{seed}");
    }
}
