//! Guesses from a field's name whether its value is a secret or personal data.
//!
//! The name is split into words, and runs of words are compared with lists of terms. The words
//! after a term then decide whether the field is the secret or only describes it.
//!
//! ```text
//! userPINCode      user [pin] code      secret: only a filler follows the term
//! password_length  [password] length    harmless: an attribute follows
//! max_phones       max [phones]         harmless: a quantifier precedes a plural
//! ```

use std::sync::OnceLock;

/// Terms that are sensitive wherever they stand in a name, as in `salary_cents` or `homePhone`.
static SENSITIVE: Terms = Terms::new(
    "access code, access key, access token, activation code, api key, api token, auth code,
     auth key, auth token, authorization code, backup code, bearer token, confirmation code,
     cookie, credential, csrf, device token, encryption key, id token, license key, login code,
     mfa code, one time code, otp, passcode, passphrase, passwd, password, pincode, private key,
     pwd, recovery code, refresh token, reset code, reset token, secret, security code,
     session id, session key, session token, signing key, sms code, totp, two factor code,
     unlock code, verification code,

     account balance, account no, account num, account number, acct no, acct num, acct number,
     bank account, bank card, card code, card expiration, card expiry, card no, card num,
     card number, cc num, cc number, credit card, credit score, cvc, cvv, debit card, exp month,
     exp year, expiration month, expiration year, expiry month, expiry year, iban, income,
     payment card, payment number, routing number, salary, sort code, wage,

     aadhaar, birth, birth time, birthdate, birthday, birthyear, driver licence, driver license,
     drivers licence, drivers license, driving licence, driving license, id card,
     identity number, insurance number, licence number, license number, medical record number,
     national id, national number, passport, personal number, security number, social security,
     ssn, tax id, tax number, taxpayer id,

     cell number, cellphone, contact number, homephone, imei, imsi, ip addr, ip address,
     mobile no, mobile number, mobilephone, msisdn, phone, phone no, phone number, telephone,
     userphone, workphone,

     geo point, geohash, geolocation, gps, lat lng, lat lon, lat long, latitude, longitude,
     post code, postal code, zip code",
);

/// Terms that are sensitive only at the end: `user_pin` and `lat_e7`, but not `pin_mode`.
static SENSITIVE_AT_END: Terms = Terms::new(
    "ccn, compensation, coord, coordinate, cpf, dob, fax, geo, ip, ipv, jwt, lat, lng, lon,
     mobile, mrn, pan, pin, pw, sid, tel, token, token id, user pass, zip",
);

/// Terms that are sensitive at the end of the name of a string. A bare `key` is not among them, as
/// it usually names an entry of a map or a cache.
static SENSITIVE_TEXT: Terms = Terms::new(
    "account key, app key, auth, authentication, authorisation, authorization, bearer, client key,
     header, master key, mnemonic, pass, priv key, seed phrase, shared key, signature, ssh key",
);

/// Terms that are sensitive only as the whole name of a field.
static SENSITIVE_ALONE: Terms = Terms::new("card, cc, location, long, pass, session");

/// Words that do not change the meaning of a term before them, as in `pin_code` or `lat_e7`.
static FILLERS: Terms = Terms::new(
    "amount, code, deg, degrees, digits, e, four, hash, last, list, micro, no, nr, num, number,
     rad, radians, val, value",
);

/// Words that turn a term before them into a harmless property, as in `password_length`.
static ATTRIBUTES: Terms = Terms::new(
    "age, at, attempts, count, counts, depth, duration, errors, expires, expiry, failures, index,
     interval, kind, len, length, lifetime, limit, offset, page, per, precision, quota, retries,
     size, status, time, timeout, tries, ttl, type, version",
);

/// Words that turn a following plural into a count, as in `max_phones`.
static QUANTIFIERS: Terms = Terms::new("count, max, maximum, min, minimum, n, num, number, total");

/// Words that turn a following `token` into a count or a position in a list.
static HARMLESS_TOKENS: Terms =
    Terms::new("continuation, max, next, num, page, pagination, per, resume");

/// Last words of a message's name that say nothing about its content.
static MESSAGE_SUFFIXES: Terms =
    Terms::new("data, details, info, reply, req, request, resp, response");

/// A term with at least this many letters is also found at the end of a word, as in `userpassword`.
const MIN_SUFFIX_LETTERS: usize = 6;

/// Whether a number in the field `field` of the type `message` is likely a secret or personal.
///
/// ```
/// use seffer_proto::sounds_secret;
///
/// assert!(sounds_secret("Login", "sessionId") && sounds_secret("Card", "number"));
/// assert!(!sounds_secret("Prompt", "max_tokens"));
/// ```
pub fn sounds_secret(message: &str, field: &str) -> bool {
    let is_alone = matches!(&words(field)[..], [word] if SENSITIVE_ALONE.has(word));
    let is_part_of_secret = ends_in_term(&words(message)) && !is_attribute(field);
    is_alone || is_part_of_secret || names_secret(field) || completes_secret(message, field)
}

/// Like [`sounds_secret`], for a string or bytes field. Such a field gets no fingerprint.
pub fn text_sounds_secret(message: &str, field: &str) -> bool {
    sounds_secret(message, field) || names_secret_text(field)
}

/// Like [`names_secret`], for a string or what holds strings. There `tokens` is no count.
pub(super) fn names_secret_text(name: &str) -> bool {
    let words = words(name);
    let mut rests = words_after_terms(&words, &SENSITIVE_TEXT);
    rests.any(|rest| rest.iter().all(|word| FILLERS.has(word)))
        || names_secret(name)
        || name.strip_suffix('s').is_some_and(names_secret)
}

/// Whether `name` is sensitive without regard to the message that it is in.
pub(super) fn names_secret(name: &str) -> bool {
    let words = words(name);
    ends_in_term(&words)
        || words_after_terms(&words, &SENSITIVE)
            .any(|rest| !rest.iter().any(|word| ATTRIBUTES.has(word)))
}

/// Whether two names are sensitive when they are joined, as `CardInfo` and `number` do.
pub(super) fn completes_secret(outer: &str, inner: &str) -> bool {
    let mut all = words(outer);
    all.pop_if(|last| MESSAGE_SUFFIXES.has(last));
    all.extend(words(inner));
    ends_in_term(&all)
}

/// Whether a field only describes or counts, so that it is harmless even inside a secret.
pub(super) fn is_attribute(name: &str) -> bool {
    let words = words(name);
    let is_count =
        matches!(&words[..], [first, .., last] if QUANTIFIERS.has(first) && last.ends_with('s'));
    is_count || words.iter().any(|word| ATTRIBUTES.has(word))
}

/// Whether the words end in a sensitive term, apart from fillers.
fn ends_in_term(words: &[String]) -> bool {
    let mut rests =
        words_after_terms(words, &SENSITIVE).chain(words_after_terms(words, &SENSITIVE_AT_END));
    rests.any(|rest| rest.iter().all(|word| FILLERS.has(word)))
}

/// For each occurrence of a term of `list`, the words that follow it.
fn words_after_terms<'a>(
    words: &'a [String],
    list: &'a Terms,
) -> impl Iterator<Item = &'a [String]> {
    let ends = (0..words.len()).filter(|&at| term_ends_at(&words[..at], &words[at], list));
    ends.map(|at| &words[at + 1..])
}

/// Whether a term of `list`, or its plural, ends at the word `last`.
fn term_ends_at(earlier: &[String], last: &str, list: &Terms) -> bool {
    // A filler may be attached, as in `passportno`. The filler `e` may not, or `late` would match.
    let fillers = FILLERS.iter().filter(|filler| filler.len() > 1);
    let stems: Vec<_> =
        fillers.filter_map(|filler| last.strip_suffix(filler)).chain([last]).collect();
    let is_counted = earlier.iter().any(|word| QUANTIFIERS.has(word));
    let singular = match last.strip_suffix("ies") {
        Some(stem) => Some(format!("{stem}y")),
        None => last.strip_suffix('s').map(str::to_owned),
    };
    list.iter().any(|term| {
        // The plural `tokens` is a count, unless it ends a longer term such as `access tokens`.
        if term == "token" {
            return stems.iter().any(|stem| is_secret_token(earlier, stem));
        }
        stems.iter().any(|stem| spells(earlier, stem, term))
            || !is_counted && singular.as_ref().is_some_and(|word| spells(earlier, word, term))
    })
}

fn is_secret_token(earlier: &[String], last: &str) -> bool {
    let qualifier = match (last.strip_suffix("token"), earlier.last()) {
        (None, _) => return false,
        (Some(""), Some(word)) => word,
        (Some(joined), _) => joined,
    };
    !HARMLESS_TOKENS.has(qualifier)
}

/// Whether the words end in the letters of `term`, however those are split into words.
fn spells(earlier: &[String], last: &str, term: &str) -> bool {
    let mut wanted = term.bytes().rev().filter(|letter| *letter != b' ').peekable();
    for word in std::iter::once(last).chain(earlier.iter().rev().map(String::as_str)) {
        for letter in word.bytes().rev() {
            match wanted.next() {
                Some(expected) if expected == letter => {}
                Some(_) => return false,
                None => return term.len() >= MIN_SUFFIX_LETTERS,
            }
        }
        if wanted.peek().is_none() {
            return true;
        }
    }
    false
}

/// A comma-separated list of terms, which is split when it is first used.
struct Terms {
    text: &'static str,
    split: OnceLock<Vec<&'static str>>,
}

impl Terms {
    const fn new(text: &'static str) -> Self {
        Self { text, split: OnceLock::new() }
    }

    fn iter(&self) -> impl Iterator<Item = &'static str> {
        self.split.get_or_init(|| self.text.split(',').map(str::trim).collect()).iter().copied()
    }

    fn has(&self, word: &str) -> bool {
        self.iter().any(|term| term == word)
    }
}

/// The lower-case words of a name in snake or camel case, without digits. `userPINCode` has three.
pub(super) fn words(name: &str) -> Vec<String> {
    let letters = Vec::from_iter(name.chars());
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let follows_word = at > 0 && letters[at - 1].is_lowercase();
        // A capital before a small letter begins a word, but not before the plural `s` of `PINs`.
        let begins_word = matches!(letters[at + 1..], [next, ref rest @ ..]
            if next.is_lowercase() && (next != 's' || rest.first().is_some_and(|c| c.is_lowercase())));
        if letter.is_uppercase() && (follows_word || begins_word) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::sounds_secret;

    fn assert_all(expected: bool, paths: &str) {
        let is_wrong = |path: &&str| {
            let (message, field) = path.split_once('.').unwrap_or(("Request", path));
            sounds_secret(message, field) != expected
        };
        assert_eq!(paths.split_whitespace().filter(is_wrong).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn secrets_are_known_in_any_spelling() {
        assert_all(
            true,
            "pin pin_code userPIN userPINCode PINs credit_card_cvv cvv2 otp_value token csrftoken
             refresh_token accessTokens ACCESS_TOKEN session sessionID sessionid session_ids
             card_number cardnumber creditcardnumber credit_card card_numbers pan card_number_last4
             phone phones phonenumber homePhone mobile_number msisdn passport_number passportno passwordhash
             salary salaries max_salary annual_salary_cents basesalary latitude lat lat_e7 lng long
             pickup_longitude latLng coordinates date_of_birth birth_year ssn tax_id iban zip_code
             CreditCard.number CardInfo.number GetSessionRequest.id Salary.gross LatLng.x
             pass pw user_pw userPass Payment.number PhoneNumber.extension VerifyPinRequest.value",
        );
    }

    #[test]
    fn counts_and_lookalikes_are_no_secrets() {
        assert_all(
            false,
            "key id user_id code count amount page_token next_page_token pinned spin passes first_pass pin_count
             password_length max_tokens maxTokens tokens token_count num_tokens prompt_tokens
             total_tokens token_limit token_budget tokens_per_second max_phones phone_count
             number_of_passports session_count sessions session_timeout access_token_ttl latency
             lat_ms late flat span company microphone long_poll_seconds location_id cards skip zip_level
             Secret.version AccessToken.expires_in GetSalaryRequest.page_size TokenRequest.top_k
             PhoneBook.entries Session.requests Usage.tokens",
        );
    }
}
