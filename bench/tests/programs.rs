//! The first of the random programs. The example `programs` runs all that the targets are set for.

use seffer_bench::programs::{Program, Score, State};
use seffer_model::Detail;

const REQUESTS: usize = 300;

fn score(seed: u64, state: State) -> Score {
    let program = Program::generate(seed, state);
    program.score(&program.learn(REQUESTS, seed).unwrap())
}

#[test]
fn nine_in_ten_are_recovered_and_the_marks_tell_which() {
    let scores: Vec<Score> = (0..20).map(|seed| score(seed, State::None)).collect();
    let right: Vec<_> = scores.iter().filter(|score| score.is_right()).collect();
    assert!(right.len() >= 18, "{scores:#?}");
    assert!(right.iter().filter(|score| score.is_marked).count() <= 2, "{scores:#?}");
    assert!(scores.iter().all(|score| score.is_marked || !score.misses_in_range()), "{scores:#?}");
}

#[test]
fn hidden_state_keeps_the_totals() {
    for seed in 1..5 {
        let score = score(seed, State::Hidden);
        assert!(score.error_of_totals <= 0.1, "{seed}: {score:?}");
    }
}

#[test]
fn check_passes_a_program_and_fails_it_once_changed() {
    for seed in 1..6 {
        let program = Program::generate(seed, State::None);
        let model = program.learn(REQUESTS, seed).unwrap();
        assert_eq!(program.check(&model, REQUESTS, !seed).unwrap(), [""; 0], "{seed}");
        let changed = program.changed(seed).unwrap();
        let changes = changed.program.check(&model, REQUESTS, !seed).unwrap();
        assert!(!changes.is_empty(), "{seed}: {}", changed.place);
    }
}

#[test]
fn a_request_with_a_map_is_drawn_from_its_ranges() {
    let program = Program::generate(11, State::None);
    assert!(program.model().show(Detail::Outline).contains("for each labels[]"));
    let model = program.drive(2, 1).unwrap();
    assert!(model.behaviours.iter().any(|behaviour| behaviour.executions == 2));
}
