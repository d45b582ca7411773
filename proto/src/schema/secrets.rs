//! Tells by its name whether a number is a secret or personal.

use std::sync::OnceLock;

/// Sensitive wherever they stand in a name, as in `salary_cents` or `homePhone`.
static DISTINCT: Terms = Terms::new(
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
     payment card, routing number, salary, sort code, wage,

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

/// Sensitive only at the end of a name: `user_pin` and `lat_e7`, but not `pin_mode` or `lat_ms`.
static AMBIGUOUS: Terms = Terms::new(
    "ccn, compensation, coord, coordinate, cpf, dob, fax, geo, ip, ipv, jwt, lat, lng, lon,
     mobile, mrn, pan, pin, sid, tel, token, token id, zip",
);

/// Sensitive only as the whole name of a number.
static ALONE: Terms = Terms::new("card, cc, location, long, session");

/// Words that leave the meaning of the word before them, as in `pin_code`. `e` is that of `lat_e7`.
static FILLERS: Terms = Terms::new(
    "amount, code, deg, degrees, digits, e, four, hash, last, list, micro, no, nr, num, number,
     rad, radians, val, value",
);

/// A name that goes on with one of these says something about the secret, as `password_length` does.
static ATTRIBUTES: Terms = Terms::new(
    "age, at, attempts, count, counts, depth, duration, errors, expires, expiry, failures, index,
     interval, kind, len, length, lifetime, limit, offset, page, per, precision, quota, retries,
     size, status, time, timeout, tries, ttl, type, version",
);

/// Before a plural, these make it a count, as in `max_phones`.
static QUANTIFIERS: Terms = Terms::new("count, max, maximum, min, minimum, n, num, number, total");

/// Before `token`, these make it a position in a list or a count.
static HARMLESS_TOKENS: Terms =
    Terms::new("continuation, max, next, num, page, pagination, per, resume");

/// Ends of a message's name that say nothing of its content.
static MESSAGE_SUFFIXES: Terms =
    Terms::new("data, details, info, reply, req, request, resp, response");

/// A term of so many letters is also found at the end of a word, as in `userpassword`.
const MIN_JOINED: usize = 6;

/// Whether a number in the field `field` of the type `message` is likely a secret or personal.
///
/// ```
/// use seffer_proto::sounds_secret;
///
/// assert!(sounds_secret("Login", "sessionId") && sounds_secret("Card", "number"));
/// assert!(!sounds_secret("Prompt", "max_tokens"));
/// ```
pub fn sounds_secret(message: &str, field: &str) -> bool {
    let (message_words, field_words) = (words(message), words(field));
    let is_alone = matches!(&field_words[..], [word] if ALONE.has(word));
    let is_of_secret = ends_in_term(&message_words) && !is_attribute(field);
    is_alone || is_of_secret || names_secret(field) || completes_secret(message, field)
}

/// Whether `name` alone speaks of something sensitive.
pub(super) fn names_secret(name: &str) -> bool {
    let words = words(name);
    ends_in_term(&words)
        || matches(&words, &DISTINCT).any(|rest| !rest.iter().any(|word| ATTRIBUTES.has(word)))
}

/// Whether two names make a sensitive one together, as `CardInfo` and `number` do.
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

fn ends_in_term(words: &[String]) -> bool {
    let mut rests = matches(words, &DISTINCT).chain(matches(words, &AMBIGUOUS));
    rests.any(|rest| rest.iter().all(|word| FILLERS.has(word)))
}

/// For each word with which a term of `list` ends, the words after it.
fn matches<'a>(words: &'a [String], list: &'a Terms) -> impl Iterator<Item = &'a [String]> {
    let ends = (0..words.len()).filter(|&at| ends_with_term(&words[..at], &words[at], list));
    ends.map(|at| &words[at + 1..])
}

fn ends_with_term(earlier: &[String], last: &str, list: &Terms) -> bool {
    // A filler may be joined on, as in `passportno`. `late` is no such case.
    let fillers = FILLERS.iter().filter(|filler| filler.len() > 1);
    let stems =
        Vec::from_iter(fillers.filter_map(|filler| last.strip_suffix(filler)).chain([last]));
    let is_counted = earlier.iter().any(|word| QUANTIFIERS.has(word));
    let singular = match last.strip_suffix("ies") {
        Some(stem) => Some(format!("{stem}y")),
        None => last.strip_suffix('s').map(str::to_owned),
    };
    list.iter().any(|&term| {
        // `tokens` is a count, unless a longer term says otherwise.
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
                None => return term.len() >= MIN_JOINED,
            }
        }
        if wanted.peek().is_none() {
            return true;
        }
    }
    false
}

/// A list with commas between its terms.
struct Terms {
    text: &'static str,
    split: OnceLock<Vec<&'static str>>,
}

impl Terms {
    const fn new(text: &'static str) -> Self {
        Self { text, split: OnceLock::new() }
    }

    fn iter(&self) -> std::slice::Iter<'_, &'static str> {
        self.split.get_or_init(|| self.text.split(',').map(str::trim).collect()).iter()
    }

    fn has(&self, word: &str) -> bool {
        self.iter().any(|term| *term == word)
    }
}

/// The lower-case words of a name in snake or camel case, without digits. `userPINCode` has three.
fn words(name: &str) -> Vec<String> {
    let letters = Vec::from_iter(name.chars());
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let follows_word = at > 0 && letters[at - 1].is_lowercase();
        // The `s` of `PINs` begins no word.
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
        assert_eq!(Vec::from_iter(paths.split_whitespace().filter(is_wrong)), [""; 0]);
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
             PhoneNumber.extension VerifyPinRequest.value",
        );
    }

    #[test]
    fn counts_and_lookalikes_are_no_secrets() {
        assert_all(
            false,
            "key id user_id code count amount page_token next_page_token pinned spin pin_count
             password_length max_tokens maxTokens tokens token_count num_tokens prompt_tokens
             total_tokens token_limit token_budget tokens_per_second max_phones phone_count
             number_of_passports session_count sessions session_timeout access_token_ttl latency
             lat_ms late flat span company microphone long_poll_seconds location_id cards skip zip_level
             Secret.version AccessToken.expires_in GetSalaryRequest.page_size TokenRequest.top_k
             PhoneBook.entries Session.requests Usage.tokens",
        );
    }
}
