//! Words that are common in routes. Storing one gives nothing away, so it needs no evidence.

use std::collections::HashSet;
use std::sync::LazyLock;

const STRUCTURE: &str = "api apis rest rpc grpc graphql http https json xml html csv pdf js css png \
    jpg svg ico txt php sql db ws www web app internal external public private static asset admin \
    oauth oauth2 oidc saml sso auth id url uri ui well known openid index favicon robots sitemap \
    swagger openapi kafka amq s3 k8s i18n 2fa latest default by to of in on or and for all my me self";
const PROBES: &str = "health healthz healthy healthcheck live livez liveness ready readyz readiness \
    startup ping metric actuator prometheus status stats info version debug";
const VERBS: &str = "accept activate add apply approve archive assign authenticate authorize batch \
    bulk calculate callback cancel capture charge check checkout clear close complete confirm \
    convert copy count create delete disable download edit enable execute export fetch filter find \
    generate get import list load login logout lookup merge move new open pay post preview process \
    publish put query read refresh register reject release remove render request reserve reset \
    resolve restore retry revoke run save search send set signin signout signup start stop submit \
    subscribe suggest sync track unsubscribe update upload validate verify view write";
const NOUNS: &str = "account activity address alert analytics article attachment audit availability \
    avatar balance basket billing booking bucket cache cart catalog category channel comment config \
    configuration contact content coupon currency customer dashboard data delivery detail device \
    discount doc document email event feed file folder follower group history home hook image \
    inventory invite invoice issue item job key location log media member message metadata \
    notification order org organization overview page password payment permission photo plan \
    preference price product profile project queue quote rate rating recommendation refund reply \
    report repo repository reservation resource response result review role schema secret service \
    session setting shipment shipping shop state stock store stream subscription summary tag task \
    team template tenant ticket token topic total transaction transfer user video webhook workflow";
const ADJECTIVES: &str = "active cancelled completed created current daily deleted failed featured \
    hourly monthly pending popular recent updated weekly yearly";

/// The segment after one of these words, or after its plural, is somebody's name or secret.
const PRIVATE: &str = "account author bot by channel client customer email employee hook invitation \
    invite key member org organization owner password patient people person profile reset secret \
    session share team tenant token u user username verify webhook workspace";
/// These words end in `s`, but are not the names of collections.
const NO_COLLECTIONS: &str = "analytics apis aws cms dns js metrics ops settings sms stats tls ws";

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let lists = [STRUCTURE, PROBES, VERBS, NOUNS, ADJECTIVES];
    lists.into_iter().flat_map(str::split_whitespace).collect()
});

/// Whether `word` is common, in any case, in the singular or the plural.
pub(super) fn has(word: &str) -> bool {
    singular_or_plural(word, |word| COMMON.contains(word))
}

/// Whether `segment` is a common noun, such as `profile` or `orders`.
pub(super) fn is_noun(segment: &str) -> bool {
    singular_or_plural(segment, |word| is_listed(NOUNS, word))
}

/// Whether `segment` ends in a word such as `user` or `tokens`.
pub(super) fn is_private(segment: &str) -> bool {
    singular_or_plural(last_word(segment), |word| is_listed(PRIVATE, word))
}

/// Whether `segment` ends in the plural of a noun.
pub(super) fn is_plural(segment: &str) -> bool {
    let word = last_word(segment).to_ascii_lowercase();
    word.ends_with('s')
        && !["ss", "us", "is"].iter().any(|ending| word.ends_with(ending))
        && !is_listed(NO_COLLECTIONS, &word)
}

fn last_word(segment: &str) -> &str {
    let part = segment.rsplit(|c: char| !c.is_ascii_alphanumeric()).next();
    part.and_then(|part| camel_case_pieces(part).last()).unwrap_or_default()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Whether `word` in lower case, or the singular that it is the plural of, passes `test`.
fn singular_or_plural(word: &str, test: impl Fn(&str) -> bool) -> bool {
    let word = word.to_ascii_lowercase();
    test(&word)
        || word.strip_suffix('s').is_some_and(&test)
        || word.strip_suffix("ses").is_some_and(|stem| test(&format!("{stem}s")))
        || word.strip_suffix("ies").is_some_and(|stem| test(&format!("{stem}y")))
}

/// Splits `getXMLFile2` into `get`, `XML`, `File` and `2`.
pub(super) fn camel_case_pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let begins_piece = |at: &usize| {
            let before = bytes[at - 1];
            let here = bytes[*at];
            let is_last_capital = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            before.is_ascii_digit() != here.is_ascii_digit()
                || here.is_ascii_uppercase() && (!before.is_ascii_uppercase() || is_last_capital)
        };
        let end = (1..bytes.len()).find(begins_piece).unwrap_or(bytes.len());
        let (piece, rest) = text.split_at(end);
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}
