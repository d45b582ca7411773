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

#[test]
fn list_expressions_read_like_queries() {
    let sequential = Concurrency::Sequential;
    let store = || vec![call("B", &[("len(parts)", "len(batch)")])];
    let best =
        ["parts", "where parts[].found", "distinct parts[].id", "descending parts[].n", "first 4"];
    let mut limited =
        parts(&["best"], up_to("len(best[].data)", "1000", false), sequential, store());
    let gap =
        Threshold { input: "sum(len(best[].data))".parse().unwrap(), below: 990.0, above: 1020.0 };
    limited.action.formulas_mut()[1].evidence.thresholds.push(gap);
    let by_shard = Partition::Groups { key: formula("parts[].id % 4") };
    let steps = vec![
        bind_list("best", &best),
        bind_list("unread", &["ids", "first 1"]),
        limited,
        parts(&["parts"], up_to("parts[].n", "n", true), sequential, store()),
        parts(&["parts", "where chance 0.5"], by_shard, Concurrency::Parallel, store()),
        each_of(&["parts", "distinct parts[].id"], vec![call("B", &[("n", "i")])]),
    ];
    let model = shop(steps);
    insta::assert_snapshot!(model.show_behaviour(&model.behaviours[2], Detail::Outline), @r"
    shop.Front/Buy                                         10 executions, calls not fully explained
      let best = parts where parts[].found, distinct by parts[].id, sorted by parts[].n descending, first 4
      for each batch from best, while the total of len(best[].data) stays within 1000  between 990 and 1020
        Back/B(len(parts) = len(batch))
      for each batch from parts, until the total of parts[].n reaches n
        Back/B(len(parts) = len(batch))
      for each batch by parts[].id % 4 from parts where chance(0.5), all at once  unexplained, 0 cases
        Back/B(len(parts) = len(batch))
      for each distinct parts[].id, counting i from 0
        Back/B(n = i)
      (mean response time 0 µs)
    ");
}

#[test]
fn loops_show_their_updates_breaks_replies_and_streams() {
    let body = vec![
        break_if("spent > n"),
        call("A", &[]),
        update("spent", "spent + step"),
        update("step", "2 * step"),
        update("unread", "unread + 1"),
    ];
    let read = each(&["a.reply.messages"], vec![call("B", &[])]);
    let steps = vec![
        bind("spent", "0"),
        bind("step", "1"),
        bind("unread", "0"),
        keeping(each(&["ids"], body), "all", "a"),
        fork(vec![vec![call("A", &[("n", "count(all[].found)")])], vec![read]], vec![]),
    ];
    let model = shop(steps);
    model.validate().unwrap();
    insta::assert_snapshot!(model.show_behaviour(&model.behaviours[2], Detail::Outline), @r"
    shop.Front/Buy                                         10 executions, all explained
      let spent = 0
      let step = 1
      for each ids[]
        if spent > n
          break
        a = Back/A()
        spent = spent + step
        step = 2 * step
      let all = the replies to a
      a = Back/A(n = count(all[].found))
      while its messages arrive
        for each a.reply.messages[]
          Back/B()
      (mean response time 0 µs)
    ");
}

#[test]
fn the_brief_text_has_what_drives_something_and_where_the_time_goes() {
    let steps = vec![
        work("1"),
        call("List", &[("id", "id"), ("n", "n")]),
        keeping(
            each(&["list.reply.ids"], vec![call("Get", &[("id", "list.reply.ids[]")])]),
            "rows",
            "get",
        ),
        call("Db:Db/SELECT 1", &[("delta", "sum(rows[].delta)")]),
        call("Put", &[("len(ids)", "len(list.reply.ids)")]),
    ];
    let list = vec![work("n / 2"), reply(&[("len(ids)", "n"), ("ratio", "ratio")])];
    let front = Behaviour { executions: 10, ..buy(&[("n", "2")], steps) };
    let model = model(vec![front, Behaviour::new(operation("List"), list)]);
    insta::assert_snapshot!(model.show(Detail::Brief), @r"
    shop.Front/Buy                                         10 executions, all explained
      work 1 s
      list = Back/List(n = n)                              1 s
      for each list.reply.ids[]
        Back/Get()                                         2 s
      Db/SELECT 1                                          1 s
      Back/Put(len(ids) = len(list.reply.ids))             1 s
      (6 s: Back 67%, Db 17%, own 16%)

    shop.Back/List                                         0 executions, too few to rely on
      work n / 2 s
      return OK(len(ids) = n)
    shop.Back/Get                                          0 executions, too few to rely on
    Db/SELECT 1                                            0 executions, too few to rely on
    shop.Back/Put                                          0 executions, too few to rely on
    ");
}

#[test]
fn a_limit_gives_the_greatest_rate() {
    let mut model = model(vec![buy(&[], vec![call("A", &[])])]);
    model.components.push(Component { workers: Some(4), ..Component::new("Back") });
    let capacity = "at most 4 a second; Back is the bottleneck (4 workers)\n";
    assert!(model.show(Detail::Brief).ends_with(&format!("\nFront/Buy: {capacity}")));
    assert!(model.show_behaviour(&model.behaviours[1], Detail::Brief).ends_with(capacity));
}

#[test]
fn an_unexplained_part_matters_if_calls_or_time_depend_on_it() {
    let steps = vec![call("A", &[]), when("a.reply.found", vec![work("a.reply.n")])];
    let mut answer =
        reply(&[("found", "chance 0.5"), ("n", "one of 1 2"), ("delta", "one of 1 2")]);
    for formula in answer.action.formulas_mut() {
        formula.evidence.rows = 20;
    }
    let parts = model(vec![buy(&[], steps), Behaviour::new(operation("A"), vec![answer])])
        .unexplained_parts();
    let verdicts = parts
        .iter()
        .map(|it| (it.target.clone().unwrap().to_string(), it.matters, it.advice.is_empty()));
    let expected = [("found", true, false), ("n", true, false), ("delta", false, true)];
    assert_eq!(Vec::from_iter(verdicts), expected.map(|(name, a, b)| (name.to_owned(), a, b)));
}

#[test]
fn an_unexplained_step_has_the_name_that_sets_it() {
    let inner = times("one of 1 2", Concurrency::Sequential, vec![call("A", &[])]);
    let body = vec![inner, when("chance 0.5", vec![call("B", &[])])];
    let text = shop(vec![times("one of 2 3", Concurrency::Sequential, body)]).show(Detail::Brief);
    let targets = text.lines().filter_map(|line| Some(line.split_once("set as ")?.1));
    assert_eq!(Vec::from_iter(targets), ["repeat(b)", "repeat(a)", "chance(b)"]);
}

#[test]
fn a_message_that_is_filled_in_is_not_said_to_be_there() {
    let arguments = [("has(gift)", "true"), ("gift.n", "n")];
    let callee = behaviour("A", vec![work("gift.n")]);
    let text = model(vec![buy(&[], vec![call("A", &arguments)]), callee]).show(Detail::Brief);
    assert!(text.contains("Back/A(gift.n = n)"), "{text}");
}
