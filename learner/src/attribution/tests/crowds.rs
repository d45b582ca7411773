//! Many executions at once, with little or no context.

use seffer_proto::{Fingerprint, FingerprintKey};

use super::*;
use crate::hash::Random;

/// A service whose clients each send their next request once the last has been answered.
struct Crowd {
    scenario: Scenario,
    random: Random,
    /// The mean own time before each call and each reply, in milliseconds.
    pause: f64,
}

/// An execution that is being made up.
struct Serving<'a> {
    crowd: &'a mut Crowd,
    id: CallId,
    now: u64,
}

impl Crowd {
    /// Lets `serve` answer 400 requests of this many `clients`.
    fn of(clients: usize, pause: f64, serve: impl Fn(&mut Serving)) -> Self {
        let mut crowd = Self { scenario: Scenario::default(), random: Random(1), pause };
        let mut next_requests = vec![0; clients];
        for _ in 0..400 {
            next_requests.sort_unstable();
            let start = next_requests[0] + crowd.about(0.1);
            let id = crowd.scenario.add("Proxy", "kv.Store/Get", start, start).id;
            let mut serving = Serving { crowd: &mut crowd, id, now: start };
            serve(&mut serving);
            next_requests[0] = serving.finish();
        }
        crowd
    }

    /// An exponentially distributed time in nanoseconds, with this mean in milliseconds.
    fn about(&mut self, milliseconds: f64) -> u64 {
        1 + (-libm::log(1.0 - self.random.uniform()) * milliseconds * MS as f64) as u64
    }

    fn span(&self) -> u64 {
        self.scenario.recording.calls.iter().map(|call| call.end).max().unwrap()
    }
}

impl Serving<'_> {
    fn own(&mut self) -> &mut Call {
        &mut self.crowd.scenario.recording.calls[self.id.0 as usize]
    }

    fn below(&mut self, limit: u64) -> u64 {
        (self.crowd.random.uniform() * limit as f64) as u64
    }

    fn ids(&mut self, most: u64) -> Vec<u64> {
        (0..self.below(most + 1)).map(|_| self.below(10_000)).collect()
    }

    fn call(&mut self, method: &str, request: &[u64]) -> &mut Call {
        self.call_and(method, request, |served| served.now += served.crowd.about(1.0) + MS / 2)
    }

    /// Makes a call of `Component/Method`, which `serve` answers.
    fn call_and(
        &mut self,
        method: &str,
        request: &[u64],
        serve: impl FnOnce(&mut Serving),
    ) -> &mut Call {
        let caller = self.own().operation.component.clone();
        let start = self.now + self.crowd.about(self.crowd.pause);
        let callee = method.split('/').next().unwrap();
        let id = self.crowd.scenario.add(callee, method, start, start).id;
        self.crowd.scenario.hidden.insert(id, self.id);
        let mut served = Serving { crowd: self.crowd, id, now: start };
        serve(&mut served);
        self.now = served.finish();
        let call = &mut self.crowd.scenario.recording.calls[id.0 as usize];
        call.caller = Some(caller);
        call.request = numbers(request);
        call
    }

    fn finish(mut self) -> u64 {
        let end = self.now + self.crowd.about(self.crowd.pause);
        self.own().end = end;
        end
    }
}

fn look_up_each(serving: &mut Serving) {
    let ids = serving.ids(6);
    serving.own().request = numbers(&ids);
    for id in ids {
        serving.call("Store/Get", &[id]);
    }
}

#[track_caller]
fn assert_attributed(crowd: &Crowd, least_right: f64, least_sure: f64) {
    let accuracy = crowd.scenario.accuracy();
    let Accuracy { right, sure, sure_and_wrong } = accuracy;
    assert!(right >= least_right && sure >= least_sure && sure_and_wrong <= 2, "{accuracy:?}");
}

#[test]
fn copied_values_decide_where_timing_says_little() {
    assert_attributed(&Crowd::of(32, 2.0, look_up_each), 0.995, 0.99);
}

#[test]
fn timing_decides_where_there_are_no_values() {
    let crowd = Crowd::of(6, 0.01, |serving| {
        for method in ["Search/Nearby", "Rooms/Check", "Profiles/Get"] {
            serving.call(method, &[]);
        }
    });
    assert_attributed(&crowd, 0.95, 0.99);
}

#[test]
fn what_an_execution_still_has_to_do_decides_on_calls_without_values() {
    let crowd = Crowd::of(4, 0.5, |serving| {
        let count = serving.below(5);
        serving.own().request = numbers(&[count]);
        for _ in 0..count {
            serving.call("Store/Tick", &[]);
        }
    });
    assert_attributed(&crowd, 0.5, 0.9);
}

#[test]
fn values_are_followed_from_one_reply_to_the_next_call_and_into_the_own_reply() {
    let crowd = Crowd::of(12, 1.0, |serving| {
        let hits = serving.ids(4);
        serving.call("Index/Query", &[]).reply = numbers(&hits);
        for &hit in &hits {
            serving.call("Docs/Get", &[hit]);
        }
        serving.own().reply = numbers(&hits);
    });
    assert_attributed(&crowd, 0.9, 0.95);
}

#[test]
fn several_entry_operations_and_tiers_are_told_apart() {
    let crowd = Crowd::of(8, 0.5, |serving| {
        if serving.below(3) == 0 {
            serving.own().operation.method = "kv.Store/List".into();
            return look_up_each(serving);
        }
        let id = serving.below(10_000);
        serving.own().request = numbers(&[id]);
        serving.call_and("Store/Load", &[id], |store| _ = store.call("Disk/Read", &[id]));
    });
    assert_attributed(&crowd, 0.99, 0.98);
}

#[test]
fn a_call_without_context_costs_the_others_nothing() {
    let crowd = Crowd::of(8, 0.5, |serving| {
        let parent = Some(serving.id);
        for _ in 0..serving.below(4) {
            let price = serving.below(1000);
            let lookup = serving.call("Catalog/Get", &[]);
            lookup.parent = parent;
            lookup.reply = numbers(&[price]);
            serving.call("Currency/Convert", &[price]);
        }
    });
    assert_attributed(&crowd, 0.99, 0.98);
}

#[test]
fn sampled_executions_keep_their_calls_among_those_of_dropped_ones() {
    let mut crowd = Crowd::of(4, 0.5, look_up_each);
    let calls = &mut crowd.scenario.recording.calls;
    let served = calls.iter().filter(|call| call.caller.is_none());
    let kept: Vec<_> = served.step_by(5).map(|call| (call.id, call.start..call.end)).collect();
    for call in calls {
        // A recorder keeps each call that a kept execution may have made.
        call.dropped = match call.caller {
            Some(_) => !kept.iter().any(|(_, time)| time.contains(&call.start)),
            None => !kept.iter().any(|(id, _)| *id == call.id),
        };
    }
    let accuracy = crowd.scenario.accuracy();
    assert!(accuracy.sure > 0.9 && accuracy.sure_and_wrong == 0, "{accuracy:?}");
}

#[test]
fn replicas_share_what_is_learned() {
    let mut crowd = Crowd::of(24, 1.0, look_up_each);
    let Scenario { recording, hidden } = &mut crowd.scenario;
    for call in &mut recording.calls {
        let replica = |id: CallId| Some(format!("replica {}", id.0 % 8).into());
        match hidden.get(&call.id) {
            Some(&parent) => call.caller_instance = replica(parent),
            None => call.instance = replica(call.id),
        }
    }
    assert_attributed(&crowd, 0.995, 0.99);
}

#[test]
fn an_irregular_timer_is_found_in_a_service_that_is_never_idle() {
    let mut crowd = Crowd::of(8, 0.5, look_up_each);
    let span = crowd.span();
    let mut now = 10 * MS;
    while now + 20 * MS < span {
        let flush = crowd.scenario.add("Store", "Store/Flush", now, now + MS);
        flush.caller = Some("Proxy".into());
        now += crowd.about(4.0);
    }
    assert_attributed(&crowd, 0.99, 0.95);
}

#[test]
fn a_call_that_is_too_rare_to_place_leaves_no_execution_sure_and_wrong() {
    let mut crowd = Crowd::of(8, 0.5, look_up_each);
    for at in [100 * MS, 200 * MS] {
        crowd.scenario.add("Store", "Store/Flush", at, at + MS).caller = Some("Proxy".into());
    }
    let accuracy = crowd.scenario.accuracy();
    assert!(accuracy.sure > 0.9 && accuracy.sure_and_wrong == 0, "{accuracy:?}");
}

#[test]
fn a_request_that_hangs_is_the_only_one_in_doubt() {
    let mut crowd = Crowd::of(1, 0.1, |serving| _ = serving.call("Store/Get", &[]));
    let span = crowd.span();
    crowd.scenario.add("Proxy", "kv.Store/Get", 0, span + MS);
    let Outcome { doubtful, children, .. } = crowd.scenario.attribute();
    assert!(doubtful[0] && !doubtful[1..].contains(&true));
    assert!(children[1..].chunks(2).all(|pair| pair == [1, 0]));
}

#[test]
fn a_request_that_hangs_for_longer_than_can_be_read_ahead_is_in_doubt_too() {
    let mut scenario = Scenario::default();
    scenario.incoming(0, 200_010);
    for at in (1..20_000).map(|nth| 10 * nth) {
        scenario.incoming(at, at + 5);
        scenario.outgoing(at + 1, at + 2);
    }
    // Without a schema, a call of over ten seconds might be a stream.
    for call in &mut scenario.recording.calls {
        call.start /= 100;
        call.end /= 100;
    }
    let Outcome { doubtful, children, .. } = scenario.attribute();
    assert!(doubtful[0] && !doubtful[1..].contains(&true));
    assert!(children[1..].chunks(2).all(|pair| pair == [1, 0]));
}

#[test]
fn it_is_not_sure_where_nothing_tells_executions_apart() {
    let crowd = Crowd::of(8, 2.0, |serving| {
        let secret = serving.below(10_000);
        serving.call("Store/Put", &[secret]);
    });
    let accuracy = crowd.scenario.accuracy();
    assert!(accuracy.right < 0.7 && accuracy.sure_and_wrong <= 2, "{accuracy:?}");
}

#[test]
fn the_result_depends_on_the_seed_but_not_on_the_key_of_the_fingerprints() {
    let attribute_with = |key: &[u8], seed| {
        let key = FingerprintKey::from_secret(key);
        let text = |fingerprint: Fingerprint| {
            let field = ("user".into(), Value::Fingerprinted { length: 1, fingerprint });
            Value::Message(Message::new(3, vec![field]))
        };
        let crowd = Crowd::of(8, 1.0, |serving| {
            let user = text(key.fingerprint(&[serving.below(4) as u8]));
            serving.call("Store/Get", &[]).request = user.clone();
            serving.own().request = user;
        });
        attribute(crowd.scenario.recording, seed)
    };
    assert_eq!(attribute_with(b"one", 1), attribute_with(b"other", 1));
    assert_ne!(attribute_with(b"one", 1), attribute_with(b"one", 2));
}
