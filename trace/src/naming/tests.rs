use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

/// Users without a given name, so that only their number gives them away.
const UNLISTED: [&str; 13] = [
    "badger", "comet", "dingo", "ember", "falcon", "gecko", "heron", "jaguar", "koala", "lemur",
    "marmot", "otter", "zorro",
];

fn namer(first_number: u64) -> Namer {
    Namer::new(first_number, Vec::new(), false)
}

/// The distinct final names of `texts`, each of which comes `times` times.
fn names_with(
    mut namer: Namer,
    syntax: Syntax,
    texts: &[impl AsRef<str>],
    times: usize,
) -> Vec<String> {
    let raw = |text: &str| RawName { syntax, prefix: String::new(), text: text.into() };
    let all = texts.iter().cycle().take(times * texts.len()).zip(1..);
    let named: Vec<_> =
        all.map(|(text, request)| namer.name(&raw(text.as_ref()), "", request)).collect();
    let final_names = namer.final_names();
    let last = |Provisional { name, number }| {
        number.map_or(name, |number| final_names.names[&number].name.to_string())
    };
    BTreeSet::from_iter(named.into_iter().map(last)).into_iter().collect()
}

fn routes(paths: &[impl AsRef<str>], times: usize) -> Vec<String> {
    names_with(namer(1), Syntax::Path, paths, times)
}

#[test]
fn a_path_keeps_its_words_and_loses_its_values() {
    for (path, expected) in [
        ("/", "/"),
        ("/hangar/refuel/", "/hangar/refuel"),
        ("/api/v1beta2/users/alice/orders/7", "/api/v1beta2/users/*/orders/*"),
        ("/api/accounts/users/alice", "/api/accounts/users/*"),
        ("/users/search", "/users/search"),
        ("/user/alice", "/user/*"),
        ("/airports/heathrow/runway", "/airports/*/runway"),
        ("/services/T024BE7LD/B01ABCDEF12/xQwTzPxYnLmVbRsJ4HfGuCoW", "/services/*/*/*"),
        ("/bot123456:AAEkQwTzPxYnLmVbRsJdHfGuCoWiNaXeKtM/sendMessage", "/*/sendMessage"),
        ("/app;jsessionid=TigerSecret", "/app"),
        ("/mail/ann@example.org", "/mail/*"),
        ("/mail/ann%40example.org", "/mail/*"),
        ("/p/sku-17.json", "/p/sku-*.json"),
        ("/café/1f0e3dad-abcd-4f89-9a0c-0305e82c3301", "/*/*"),
    ] {
        assert_eq!(routes(&[path], 3), [expected]);
    }
}

#[test]
fn a_position_with_many_values_holds_no_words() {
    let mut paths = UNLISTED.map(|person| format!("/{person}")).to_vec();
    paths.extend(["/login".into(), "/zorro/sponsors".into()]);
    assert_eq!(routes(&paths, 9), ["/*", "/*/sponsors", "/login"]);
}

#[test]
fn a_few_users_are_values_however_often_they_come() {
    for (paths, expected) in [
        (&["/alice/stars"][..], &["/*/stars"][..]),
        (&["/wiki/john.smith", "/wiki/MaryJones", "/wiki/quillon"], &["/wiki/*"]),
        (&["/avatar/bob42.png"], &["/avatar/*"]),
        (&["/quillon/stars", "/maverick/stars", "/tinker/stars", "/zorro"], &["/*", "/*/stars"]),
        (&["/erin", "/hangar", "/runway", "/tower"], &["/*", "/hangar", "/runway", "/tower"]),
    ] {
        assert_eq!(routes(paths, 50), expected);
    }
}

#[test]
fn fixed_words_may_share_what_follows_them() {
    for ending in ["/list", "/status", "/17", "s/reviews"] {
        let paths = ["/hangar", "/runway", "/tower"].map(|word| format!("{word}{ending}"));
        assert_eq!(routes(&paths, 9).len(), 3, "{ending}");
    }
    let topics = ["flight.booking", "hotel.booking", "train.booking"];
    assert_eq!(names_with(namer(1), Syntax::Destination, &topics, 9), topics);
}

#[test]
fn a_few_values_are_words_only_if_they_repeat() {
    let paths = ["/hangar", "/runway", "/tower", "/terminal", "/lounge"];
    assert_eq!(routes(&paths, 1), ["/*"]);
    assert_eq!(routes(&paths, 2).len(), paths.len());
}

#[test]
fn a_word_among_values_that_are_no_words_is_a_value() {
    assert_eq!(routes(&["/quillon", "/xkqzvw", "/b0b_1x"], 9), ["/*"]);
    assert_eq!(routes(&["/hangar", "/17", "/18", "/19"], 9), ["/*", "/hangar"]);
}

#[test]
fn a_provisional_name_has_no_unproven_word() {
    let raw = RawName { syntax: Syntax::Path, prefix: "GET ".into(), text: "/alice/cart".into() };
    assert_eq!(
        namer(7).name(&raw, "", 1),
        Provisional { name: "GET /*/cart".into(), number: Some(7) }
    );
}

#[test]
fn destinations_and_hosts_lose_their_values() {
    let topics = ["orders.packed", "orders.shipped", "users.alice.inbox", "devices/17/state"];
    assert_eq!(
        names_with(namer(1), Syntax::Destination, &topics, 3),
        ["devices/*/state", "orders.packed", "orders.shipped", "users.*.inbox"]
    );
    let mut hosts = UNLISTED.map(|person| format!("{person}.blog.example")).to_vec();
    hosts.push("billing-eu.shop.example".into());
    assert_eq!(
        names_with(namer(1), Syntax::Host, &hosts, 3),
        ["*.blog.example", "billing-eu.shop.example"]
    );
}

#[test]
fn the_most_specific_template_settles_a_route() {
    let templates = ["/reports/{kind}", "/reports/fiscal", "/{user}/stars"];
    let namer = Namer::new(1, templates.map(|text| text.parse().unwrap()).into(), false);
    let paths = ["/reports/fiscal", "/reports/tax", "/alice/stars", "/reports/tax/1"];
    assert_eq!(
        names_with(namer, Syntax::Path, &paths, 1),
        ["/reports/*/*", "/reports/fiscal", "/reports/{kind}", "/{user}/stars"]
    );
    assert!("GET /cart".parse::<Template>().is_err());
}

#[test]
fn names_in_code_are_not_tokens() {
    for name in [
        "getUserByIdOrNull",
        "XMLHttpRequestHandler",
        "OrderServiceImplV2",
        "prepareOrderItemsAndShippingQuoteFromCart",
        "productcatalogservice",
        "svc_mgmt_cfg_update",
        "KafkaMessageListenerContainer",
        "GetDBUserByID",
        "RunActivity:SEND_SMS",
        "Bestellbestätigung",
    ] {
        assert_eq!(mask_ids(name), name);
    }
}

#[test]
fn random_tokens_hardly_ever_pass_for_words() {
    let mut rng = Pcg64::seed_from_u64(1);
    let base64 = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    for alphabet in [&base64[..26], &base64[26..52], &base64[..52], &base64[..62], base64] {
        let mut token = || {
            String::from_iter(
                (0..24).map(|_| char::from(alphabet[rng.random_range(0..alphabet.len())])),
            )
        };
        let tokens = Vec::from_iter((0..1000).map(|_| token()));
        let in_routes = tokens.iter().filter(|token| routes(&[token], 1)[0].len() > 12).count();
        let in_names = tokens.iter().filter(|token| mask_ids(token).len() > 12).count();
        assert!(
            in_routes <= 5 && in_names <= 5,
            "{in_routes} and {in_names} such as {}",
            tokens[0]
        );
    }
}

#[test]
fn its_memory_is_bounded() {
    let mut namer = namer(1);
    let raw = RawName { syntax: Syntax::Path, prefix: String::new(), text: "/hangar".into() };
    let numbered =
        (0..MAX_ENTRIES).filter_map(|scope| namer.name(&raw, &scope.to_string(), 1).number);
    assert_eq!(numbered.count(), MAX_ENTRIES / 3);
    assert!(namer.is_full() && namer.name(&raw, "0", 2).number == Some(1));
}
