use crate::testing::*;
use crate::*;

#[test]
fn the_outline_puts_callers_first_and_evidence_in_the_margin() {
    insta::assert_snapshot!(upload().show(Detail::Outline), @r#"
    shop.Front/Buy                                         10 executions, all explained
      for each files[], types[]
        if types[] == "TEXT"
          a = Back/A(len(data) = len(files[]))
          let size = len(a.reply.data)
        else
          let size = len(files[])
        if size > 100                                      between 90 and 120
          Back/B(len(data) = size)
      (mean response time 0 µs)

    shop.Back/A                                            10 executions, reply not fully explained
      work 1 s
      return OK(found = chance(0.25), len(data) = len(data) / 2)

    shop.Back/B                                            10 executions, all explained
      work 2 s
    "#);
}

#[test]
fn all_detail_includes_constants() {
    assert!(upload().show(Detail::All).contains("Back/B(n = 7, len(data) = size)"));
}

#[test]
fn operations_are_found_by_any_clear_name() {
    let model = upload();
    for name in ["shop.Front/Buy", "/shop.Front/Buy", "Front/Buy", "Front:shop.Front/Buy"] {
        assert_eq!(model.find(name).unwrap().operation, operation("Buy"));
    }
    let error = model.find("shop.Front/By").unwrap_err().to_string();
    assert_eq!(error, "no operation `shop.Front/By`; did you mean `shop.Front/Buy`?");
}

#[test]
fn a_time_has_its_spread_and_what_it_leaves_out() {
    let mut model = shop(vec![work("one of 0.001 0.002 0.006")]);
    model.behaviours[2].warm_up = Some(WarmUp { executions: 5, seconds: 0.04 });
    model.behaviours[2].stalls = Some(Stalls { share: 0.01, seconds: 0.15, overhead: 0.5 });
    insta::assert_snapshot!(model.show_behaviour(&model.behaviours[2], Detail::Outline), @r"
    shop.Front/Buy                                         10 executions, all explained
      work 3 ms                                            90% within 1 ms to 6 ms
      (warm-up, left out: the first 5 executions took 40 ms longer each)
      (stalls: 1% of executions lost 150 ms, or 50% on top of own time)
    ");
}
