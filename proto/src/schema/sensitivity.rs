//! Decides what is recorded of a field that has no schema, from its name and the names around it.
//! The rules are those that [`privacy`](super::privacy) applies to a schema.

use super::secrets::{
    is_attribute, names_secret, names_secret_text, sounds_secret, text_sounds_secret, words,
};

/// The last words of names that identify something.
const ID_WORDS: [&str; 3] = ["id", "ids", "pk"];
/// A status code has fewer digits than this, and a one-time password seldom does.
const MIN_PASSWORD_DIGITS: usize = 5;
const MIN_CARD_DIGITS: usize = 12;

/// What must not be recorded of a field's values. The default hides nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sensitivity {
    /// Whether its numbers are dropped.
    pub hides_numbers: bool,
    /// Whether its strings get no fingerprints.
    pub hides_text: bool,
    /// Whether it holds ids. Such a number is recorded like its decimal text, so that it equals its
    /// copies in paths, SQL statements and the keys of a cache.
    pub is_id: bool,
    /// Whether it is called a `code`, which may be a status or a one-time password.
    pub is_code: bool,
    /// Whether the fields within it are hidden too.
    hides_inner_numbers: bool,
    hides_inner_text: bool,
}

impl Sensitivity {
    /// Hides all that can be hidden, for a field that has not been examined.
    pub const SECRET: Self = Self {
        hides_numbers: true,
        hides_text: true,
        is_id: false,
        is_code: false,
        hides_inner_numbers: true,
        hides_inner_text: true,
    };

    /// The sensitivity of the field `name` within a field `outer` that has this sensitivity.
    #[must_use]
    pub fn of_field(self, outer: &str, name: &str) -> Self {
        let is_inherited = self.hides_inner_numbers && !is_attribute(name);
        let last_word = words(name).pop().unwrap_or_default();
        Self {
            hides_numbers: is_inherited || sounds_secret(outer, name),
            hides_text: self.hides_inner_text || text_sounds_secret(outer, name),
            is_id: ID_WORDS.contains(&&*last_word),
            is_code: last_word == "code",
            hides_inner_numbers: self.hides_inner_numbers || names_secret(name),
            hides_inner_text: self.hides_inner_text || names_secret_text(name),
        }
    }

    /// Whether a value without a type, as a query has it, may be stored as the number that it spells.
    pub fn allows_quantities(self) -> bool {
        !(self.hides_numbers || self.hides_text || self.is_id || self.is_code)
    }

    /// Whether a whole number identifies something, and so is recorded like its decimal text. Apart
    /// from ids, that goes for a long code, and for a number as long as a card's. Times since 1970 are as
    /// long, but begin with 1.
    pub fn is_identifier(self, digits: &str) -> bool {
        self.is_id
            || self.is_code && digits.len() >= MIN_PASSWORD_DIGITS
            || digits.len() >= MIN_CARD_DIGITS && !digits.starts_with('1')
    }

    /// The sensitivity of the elements of a list `name` that has this sensitivity. A single number
    /// `tokens` is a count, but a list `tokens` holds the tokens themselves.
    #[must_use]
    pub fn of_elements(self, name: &str) -> Self {
        let hides_numbers = self.hides_numbers || names_secret(name.trim_end_matches('s'));
        Self { hides_numbers, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(path: &str) -> Sensitivity {
        let mut sensitivity = Sensitivity::default();
        let mut outer = "";
        for name in path.split('.') {
            sensitivity = sensitivity.of_field(outer, name);
            outer = name;
        }
        sensitivity
    }

    #[test]
    fn the_names_around_a_field_count() {
        for path in ["pin", "card.number", "salary.gross.units", "session.id"] {
            assert!(of(path).hides_numbers && of(path).hides_text, "{path}");
        }
        for path in ["limit", "card.size", "secret.version", "tokens"] {
            assert!(!of(path).hides_numbers, "{path}");
        }
        assert!(of("credentials.user.name").hides_text && !of("user.name").hides_text);
        assert!(of("tokens").of_elements("tokens").hides_numbers);
    }

    #[test]
    fn ids_are_known_by_their_last_word() {
        let names = ["id", "userId", "order_ids", "ID", "paid", "id_count"];
        assert_eq!(names.map(|name| of(name).is_id), [true, true, true, true, false, false]);
    }
}
