//! Recognises people's names without statistics, so that even a lone user's name is hidden.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::ANY;
use super::vocabulary::{self, camel_case_pieces};
use super::words::{MARKS, is_common};

/// Frequent given names, without those that are also words or products (`mark`, `cassandra`).
const GIVEN_NAMES: &str = "aaron abdul abdullah abigail adam adrian ahmad ahmed aisha akira alan \
    albert alberto alejandro alessandro alex alexander alexandra alexei alfred alice alicia \
    alison amanda amelia amir amit amy ana ananya andre andrea andreas andrei andrew andy angela \
    anil anita anja ann anna anne annie anthony anton antonio arjun arthur ashley barbara beatrice \
    ben benjamin bernard beth betty bob bobby boris brandon brenda brian bruce bruno camila carl \
    carla carlos carmen carol caroline catherine charles charlie chen chiara chloe chris christina \
    christine christopher claire clara claudia craig cynthia dan daniel daniela danielle dave david \
    deborah deepak denise dennis diana diane diego dmitri dmitry donald donna dorothy douglas dylan \
    eduardo edward elena elijah elizabeth ella ellen emily emma eric erica erik erin esther ethan \
    eugene eva eve evelyn farah fatima felix fernando fiona florian francesca francesco francisco \
    frank fred gabriel gabriela gary george gerald giovanni giulia giuseppe gloria greg gregory \
    hannah hans harold harry hassan heather heidi helen helena henry hiroshi hussein ian ibrahim \
    igor ines ingrid irene irina isaac isabel isabella ivan jacob jacqueline jake james jane janet \
    jason javier jean jeff jeffrey jennifer jenny jeremy jerry jessica jill jim jing joan joanna \
    joao joe johann johannes john jon jonas jonathan jorge joseph josh joshua joyce juan judith judy \
    julian julie justin karen karim karl kate katherine kathleen katie keith kelly ken kenji kenneth \
    kevin kim kimberly klaus kyle larry lars laura lauren lena leon liam linda lisa lorenzo louis \
    louise luca lucas lucia lucy luis lukas luke mallory manuel marco marcus margaret maria marie \
    mario markus marta martha martin mary mateo matt matteo matthew maya megan mehmet mei melissa \
    mia michael michelle miguel mike mikhail mohamed mohammad mohammed monica muhammad mustafa nadia \
    nancy natalia natalie natasha nathan neha neil nicholas nicolas nicole nikolai nina noah nora \
    olga oliver olivia omar oscar pablo pamela paolo patricia patrick paul paula pavel pedro peggy \
    peter petra philip pierre piotr pooja priya rachel rafael rahul raj rajesh ralph ravi raymond \
    rebecca ricardo richard rita robert roberto roger rohan ronald rosa rupert ruth ryan sabine \
    sally samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sergey sharon \
    simon sofia sophia sophie stefan stephanie stephen steve steven sunil susan sven svetlana sybil \
    takashi tanya tatiana teresa thomas tim timothy tina tobias todd tom tomas tony trent trudy \
    tyler ursula valentina vanessa vera victor vikram vincent vladimir walter wendy william \
    wolfgang xavier yuki yuri yusuf yvonne zachary zara zoe";

static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| GIVEN_NAMES.split_whitespace().collect());

/// Masks given names: `com.martin.Cart` becomes `com.*.Cart`, and `ann.smith` becomes `*`.
pub fn mask_people(word: &str) -> String {
    if let Some((first, last)) = word.split_once(MARKS)
        && is_given_name(first)
        && !last.contains(MARKS)
        && !is_common(last)
    {
        return ANY.into();
    }
    let masked = word.split_inclusive(MARKS).flat_map(|piece| {
        let part = piece.trim_end_matches(MARKS);
        [if is_given_name(part) { ANY } else { part }, &piece[part.len()..]]
    });
    masked.collect()
}

/// Whether the text `before` a word marks it as somebody's name or secret, as in `user:quillon`.
pub fn is_owner_in_key(before: &str, word: &str) -> bool {
    before.strip_suffix(':').is_some_and(vocabulary::is_private) && !is_common(word)
}

/// Whether `segment` contains a given name, as `ann42`, `ann.png` and `AnnSmith` do.
pub(super) fn has_given_name(segment: &str) -> bool {
    segment.split(MARKS).flat_map(camel_case_pieces).any(is_given_name)
}

fn is_given_name(part: &str) -> bool {
    KNOWN.contains(&*part.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase())
}
