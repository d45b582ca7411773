//! What `seffer fit` says of a curve: its error on the largest values, and the short curve beside
//! a long one.

use crate::common::{Folder, Run};

/// Fits 300 rows in which `time` follows `law(size, level)`, give or take 3%.
fn fit(law: impl Fn(f64, u32) -> f64, flags: &str) -> Run {
    let mut table = String::from("size,level,time\n");
    for row in 0..300_u32 {
        let size = f64::from(row / 30 * 100 + 100);
        let level = row % 30;
        let noise = 0.97 + f64::from(row * row * 7919 % 601) / 1e4;
        table += &format!("{size},{level},{:.3}\n", law(size, level) * noise);
    }
    let folder = Folder::new();
    folder.write("t.csv", table);
    folder.run_line(&format!("fit t.csv --target time --effort 0 {flags}"))
}

#[test]
fn the_error_on_the_largest_values_is_reported() {
    let law = |size: f64, _| 300.0 + 0.01 * size * size;
    let text = fit(law, "").succeeds();
    let text = text.prints("on 60 rows with size above 800, by the curve fitted without them");
    assert!(!text.stdout.contains("so measure"), "{}", text.stdout);
    let found = fit(law, "--json").json();
    let beyond = &found["beyond"][0];
    assert_eq!((beyond["input"].as_str(), beyond["above"].as_f64()), (Some("size"), Some(800.0)));
    assert!((0.01..0.03).contains(&beyond["error"]["mean"].as_f64().unwrap()), "{found}");
    assert!(found["short"].is_null());
}

#[test]
fn a_curve_that_did_not_foresee_the_largest_values_comes_with_advice() {
    let law = |size: f64, _| if size > 800.0 { 5.0 * size } else { size };
    fit(law, "").succeeds().prints("so measure a larger size rather than predict it");
}

#[test]
fn a_long_curve_is_shown_with_its_short_one() {
    let law = |size: f64, level: u32| size * f64::from(1 + (level / 2 * 7) % 5);
    let found = fit(law, "--json").json();
    let short = &found["short"];
    assert!(short["nodes"].as_u64().unwrap() < found["nodes"].as_u64().unwrap(), "{found}");
    assert!(short["error"]["mean"].as_f64() > found["error"]["mean"].as_f64(), "{found}");
    let line = format!("\nshort      {}\n", short["formula"].as_str().unwrap());
    fit(law, "").succeeds().prints(&line).prints("by the short curve fitted without them");
}
