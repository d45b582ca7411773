use crate::testing::*;
use crate::*;

#[test]
fn a_little_chance_is_enumerated() {
    let steps = vec![call("A", &[]), when("not a.reply.found", vec![call("B", &[])])];
    let prediction = ask(&shop(steps), &[]).unwrap();
    assert_eq!((prediction.samples, prediction.seconds), (None, 2.5));
    assert_eq!(load(&prediction, "B").calls, 0.75);
}

#[test]
fn much_chance_is_sampled_and_certain_counts_stay_exact() {
    let prediction = ask(&upload(), &["len(files)=200"]).unwrap();
    assert!(prediction.samples.is_some());
    assert_eq!(load(&prediction, "A").calls, 200.0);
    assert!((load(&prediction, "B").calls - 100.0).abs() < 1.0);
}

#[test]
fn lists_side_by_side_are_set_together() {
    let calls = |settings: &[&str]| load(&ask(&upload(), settings).unwrap(), "A").calls;
    assert_eq!(calls(&["len(types)=7"]), 7.0);
    assert_eq!(calls(&["len(files)=9", "len(types)=4"]), 4.0);
    assert_eq!(calls(&["types[]=IMAGE"]), 0.0);
    assert_eq!(calls(&[]), 2.0);
}

#[test]
fn a_flag_shares_its_chance_with_the_flag_that_it_copies() {
    let steps = vec![when("found", vec![call("A", &[])]), when("has(gift)", vec![call("B", &[])])];
    let mut model = shop(steps);
    let mut request = payload(&[("found", "chance 0.5"), ("has(gift)", "found")]);
    request.fields[0].value.evidence.rows = 10;
    model.behaviours[2].requests.push(RequestClass::new(1.0, request));
    let calls = |settings: &[&str]| {
        let prediction = ask(&model, settings).unwrap();
        ["A", "B"].map(|method| load(&prediction, method).calls)
    };
    assert_eq!(calls(&["has(gift)=0.25"]), [0.25, 0.25]);
    assert_eq!(calls(&["found=false", "has(gift)=0.25"]), [0.0, 0.25]);
    assert_eq!(calls(&["has(gift)=0.25", "found=false"]), [0.0, 0.25]);
}

#[test]
fn going_beyond_the_evidence_is_warned_of() {
    let warnings = |setting| ask(&upload(), &[setting]).unwrap().warnings;
    assert!(warnings("len(files[])=400").is_empty());
    assert!(
        warnings("len(files[])=4000")[0]
            .starts_with("size = 2000 lies outside the recorded 1 to 500")
    );
    assert!(warnings("len(files[])=200")[0].contains("between 90 and 120"));
}

#[test]
fn a_bad_setting_names_its_cause() {
    for (setting, cause) in [
        ("len(file)=3", "did you mean `files`?"),
        ("files=3", "a list has a `len()`"),
        ("len(files)=-1", "a whole number"),
        ("types[]=TXT", "did you mean TEXT?"),
        ("n=many", "must be a number"),
        ("n=1.5", "int32, cannot hold"),
        ("n=3e9", "int32, cannot hold"),
        ("n", "expected a field and a value"),
        ("len(files)=1e12", "ask about a smaller one"),
    ] {
        let error = ask(&upload(), &[setting]).unwrap_err().to_string();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}

#[test]
fn a_repeat_without_a_cap_is_sampled() {
    for (until, iterations) in [("a.reply.found", 4.0), ("not a.reply.found", 4.0 / 3.0)] {
        let prediction = ask(&shop(vec![repeat(vec![call("A", &[])], until, None)]), &[]).unwrap();
        assert!((load(&prediction, "A").calls / iterations - 1.0).abs() < 0.05);
    }
}

#[test]
fn an_endless_repeat_is_refused() {
    assert_eq!(ask(&shop(vec![repeat(vec![], "false", None)]), &[]), Err(PredictError::TooLarge));
    let model = shop(vec![call("A", &[])]);
    let mut question = Question::new(model.find("Front/Buy").unwrap().operation.clone());
    question.max_steps = 1;
    assert_eq!(model.predict(&question), Err(PredictError::TooLarge));
}

fn cached() -> Model {
    let on_miss =
        vec![times("len(a.reply.parts) + 1", Concurrency::Sequential, vec![call("B", &[])])];
    shop(vec![call("A", &[]), branch("a.reply.found or a.status != \"OK\"", vec![], on_miss)])
}

#[test]
fn replies_and_statuses_can_be_set() {
    let calls = |settings: &[&str]| load(&ask(&cached(), settings).unwrap(), "B").calls;
    assert_eq!(calls(&["a.reply.found=false", "len(a.reply.parts)=49"]), 50.0);
    assert_eq!(calls(&["a.reply.found=0.9"]), 0.1);
    assert_eq!(calls(&["a.status=NOT_FOUND"]), 0.0);
    for (setting, cause) in [
        ("c.reply.found=true", "no call is named `c`"),
        ("a.reply.fond=true", "did you mean `found`?"),
        ("a.reply.found=2", "the value must be"),
        ("a.status=GONE", "a gRPC code"),
        ("chance(b)=0.5", "set the reply that its guard reads"),
        ("chance(b)=50", "from 0 to 1"),
    ] {
        let error = ask(&cached(), &[setting]).unwrap_err().to_string();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}

#[test]
fn the_chance_of_either_arm_of_an_unexplained_branch_can_be_set() {
    let model = shop(vec![branch("chance 0.5", vec![call("A", &[])], vec![call("B", &[])])]);
    for setting in ["chance(a)=0.75", "chance(b)=0.25"] {
        assert_eq!(load(&ask(&model, &[setting]).unwrap(), "A").calls, 0.75);
    }
}

#[test]
fn the_recorded_workload_can_be_scaled() {
    let scaled = |text| {
        let mut question = Question::new(operation("Buy"));
        question.settings.push(Setting::scale(text)?);
        upload().predict(&question).map(|prediction| load(&prediction, "B").calls)
    };
    assert_eq!([scaled("len(files[])=1"), scaled("len(files[])=10")], [Ok(1.0), Ok(2.0)]);
    assert_eq!(scaled("len(types)=2"), Ok(2.0));
    for (text, cause) in
        [("n=2", "no recorded values"), ("types[]=2", "only a number"), ("n=-1", "a factor")]
    {
        assert!(scaled(text).unwrap_err().to_string().contains(cause), "{text}");
    }
}

#[test]
fn percentiles_follow_branches_and_the_spread_of_times() {
    let slow = when("chance 0.05", vec![work("100")]);
    let prediction = ask(&shop(vec![work("one of 1 1 1 3"), slow]), &[]).unwrap();
    assert_eq!(prediction.seconds, 6.5);
    assert_eq!(
        [prediction.percentiles[&50].seconds, prediction.percentiles[&90].seconds],
        [1.0, 3.0]
    );
    assert!(prediction.percentiles[&99].seconds > 100.0);
}

#[test]
fn a_fan_out_waits_for_its_slowest_iteration() {
    let fan_out = times("3", Concurrency::Parallel, vec![work("one of 1 3")]);
    let seconds = ask(&shop(vec![fan_out]), &[]).unwrap().seconds;
    assert!((seconds - 2.75).abs() < 0.05, "{seconds}");
}

#[test]
fn a_rate_gives_cores_where_cpu_time_was_read() {
    let mut model = cached();
    let demands = |model: &Model| model.demands(&operation("Buy"), &ask(model, &[]).unwrap(), 10.0);
    let back = demands(&model)["Back"];
    assert_eq!((back.load.calls, back.busy, back.cores), (17.5, 25.0, None));
    model.behaviours[0].cpu_share = Some(0.5);
    model.behaviours[1].cpu_share = Some(0.2);
    assert_eq!(demands(&model)["Back"].cores, Some(8.0));
    assert_eq!(demands(&model)["Front"].load.calls, 10.0);
}

#[test]
fn stalls_count_in_the_mean_and_the_tail() {
    let stall = format!("one of 100{}", " 0".repeat(49));
    let prediction = ask(&shop(vec![work("1"), work(&stall)]), &[]).unwrap();
    assert_eq!((prediction.seconds, prediction.stall_seconds), (3.0, 2.0));
    assert_eq!([90, 99].map(|percent| prediction.percentiles[&percent].seconds), [1.0, 101.0]);
}

#[test]
fn a_call_is_found_in_any_spelling() {
    let mut get = call("A", &[]);
    let Action::Call(site) = &mut get.action else { unreachable!() };
    site.name = "get_cart".into();
    let each = times("len(get_cart.reply.parts)", Concurrency::Sequential, vec![call("B", &[])]);
    let model = shop(vec![when("chance 0.1", vec![get, each])]);
    let prediction = ask(&model, &["len(getCart.reply.parts)=50", "chance(GetCart)=0.5"]).unwrap();
    assert_eq!(load(&prediction, "B").calls, 25.0);
}

#[test]
fn a_rare_class_of_large_requests_gets_its_exact_share() {
    let body = vec![call("A", &[]), when("a.reply.found", vec![call("B", &[])])];
    let mut model = shop(vec![times("n", Concurrency::Sequential, body)]);
    let class = |(share, n)| RequestClass::new(share, payload(&[("n", n)]));
    model.behaviours[2].requests = [(0.98, "1"), (0.0, "1e9"), (0.02, "1000")].map(class).into();
    let prediction = ask(&model, &[]).unwrap();
    assert_eq!(load(&prediction, "A").calls, 20.98);
    assert!(
        prediction.percentiles[&90].seconds == 3.0 && prediction.percentiles[&99].seconds > 1000.0
    );
}

#[test]
fn a_status_that_was_never_seen_gets_a_warning() {
    let model = shop(vec![call("A", &[])]);
    assert_eq!(ask(&model, &["a.status=OK"]).unwrap().warnings, [""; 0]);
    let warnings = ask(&model, &["a.status=NOT_FOUND"]).unwrap().warnings;
    assert!(warnings[0].contains("never ended with NOT_FOUND"), "{warnings:?}");
}

#[test]
fn aggregates_follow_the_length_of_a_list() {
    let request = [("len(ids)", "2"), ("ids[]", "one of 1 1 1 1 1 1 1 1 2 40")];
    let repeated = |count, method| times(count, Concurrency::Sequential, vec![call(method, &[])]);
    let steps = vec![
        when("max(ids[]) > 30", vec![call("A", &[])]),
        repeated("count_distinct(ids[])", "B"),
        repeated("last(ids[] where ids[] < 40)", "C"),
    ];
    let model = model(vec![buy(&request, steps)]);
    let mut scaled = Question::new(operation("Buy"));
    scaled.settings.push(Setting::scale("len(ids)=5").unwrap());
    for (prediction, len) in [(model.predict(&scaled), 10), (ask(&model, &["len(ids)=200"]), 200)] {
        let prediction = prediction.unwrap();
        let occurs = 1.0 - 0.9f64.powi(len);
        for (method, wanted) in [("A", occurs), ("B", 1.0 + 2.0 * occurs), ("C", 10.0 / 9.0)] {
            let calls = load(&prediction, method).calls;
            assert!((calls / wanted - 1.0).abs() < 0.04, "{len}, {method}: {calls}, not {wanted}");
        }
    }
}

#[test]
fn evidence_on_elements_and_on_aggregates_is_warned_of() {
    let warnings = |guard: &str, input: &str, settings: &[&str]| {
        let mut step = when(guard, vec![call("A", &[])]);
        let evidence = &mut step.action.formulas_mut().remove(0).evidence;
        let input: Expr = input.parse().unwrap();
        evidence.ranges.push(FeatureRange { input: input.clone(), min: 10.0, max: 50.0 });
        evidence.thresholds.push(Threshold { input, below: 28.0, above: 33.0 });
        ask(&shop(vec![step]), &[&["len(ids)=3"], settings].concat()).unwrap().warnings.join("\n")
    };
    for (guard, input) in [("count(ids[] > 30) > 0", "ids[]"), ("max(ids[]) > 30", "max(ids[])")] {
        assert_eq!(warnings(guard, input, &["ids[]=20"]), "");
        let in_gap = warnings(guard, input, &["ids[]=29"]);
        assert!(in_gap.starts_with(&format!("{input} = 29 could be on either side")), "{in_gap}");
        let outside = warnings(guard, input, &["ids[]=90"]);
        assert!(outside.contains(&format!("{input} = 90 lies outside")), "{outside}");
    }
}

#[test]
fn a_misplaced_aggregate_is_refused() {
    let error = ask(&shop(vec![]), &["n=max(3)"]).unwrap_err().to_string();
    assert!(error.contains("must be a number"), "{error}");
    let error = |model: Model| Model::from_json(&model.to_json()).unwrap_err().to_string();
    assert!(error(shop(vec![work("max(n)")])).contains("runs over no list"));
    assert!(error(model(vec![buy(&[("n", "sum(ids[])")], vec![])])).contains("an aggregate"));
    let stored = shop(vec![when("first(types[] where ids[] > n) == kind", vec![])]);
    assert_eq!(Model::from_json(&stored.to_json()).unwrap(), stored);
}

#[test]
fn evidence_in_a_filter_and_in_a_limit_is_warned_of() {
    let mut filtered = bind_list("some", &["ids", "where ids[] > 30"]);
    let evidence = &mut filtered.action.formulas_mut().remove(0).evidence;
    let input: Expr = "ids[]".parse().unwrap();
    evidence.ranges.push(FeatureRange { input: input.clone(), min: 10.0, max: 50.0 });
    evidence.thresholds.push(Threshold { input, below: 28.0, above: 33.0 });
    let mut limited =
        parts(&["some"], up_to("some[]", "100", false), Concurrency::Sequential, vec![]);
    let gap = Threshold { input: "sum(some[])".parse().unwrap(), below: 96.0, above: 108.0 };
    limited.action.formulas_mut()[1].evidence.thresholds.push(gap);
    let model = shop(vec![filtered, limited]);
    let warnings = |value| ask(&model, &["len(ids)=5", value]).unwrap().warnings.join("\n");
    assert_eq!(warnings("ids[]=40"), "");
    assert!(warnings("ids[]=29").starts_with("ids[] = 29 could be on either side"));
    assert!(warnings("ids[]=90").starts_with("ids[] = 90 lies outside"));
    assert!(warnings("ids[]=35").starts_with("a batch's sum(some[]) = 105 could be on either"));
}

#[test]
fn an_unexplained_filter_is_warned_of_and_can_be_set() {
    let mut filtered = each_of(&["ids", "where chance 0.5"], vec![call("B", &[])]);
    filtered.action.formulas_mut()[0].evidence.rows = 100;
    let model = shop(vec![filtered]);
    let recorded = ask(&model, &["len(ids)=4"]).unwrap();
    assert_eq!((load(&recorded, "B").calls, recorded.warnings.len()), (2.0, 1));
    assert_eq!(load(&ask(&model, &["len(ids)=4", "chance(b)=0.25"]).unwrap(), "B").calls, 1.0);
}

#[test]
fn a_doubt_is_followed_through_a_list_of_replies() {
    let asked = keeping(each(&["ids"], vec![call("A", &[])]), "all", "a");
    let hits = bind_list("hits", &["all", "where all[].found"]);
    let mut model = shop(vec![asked, hits, each(&["hits"], vec![call("B", &[])])]);
    model.behaviours[0].steps[1].action.formulas_mut()[1].evidence.rows = 100;
    let warnings = ask(&model, &["len(ids)=4"]).unwrap().warnings;
    assert!(warnings[0].contains("`found` in its reply is not known exactly"), "{warnings:?}");
    let set = ask(&model, &["len(ids)=4", "a.reply.found=true"]).unwrap();
    assert_eq!((load(&set, "B").calls, set.warnings.len()), (4.0, 0));
}
