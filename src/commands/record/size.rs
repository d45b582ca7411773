//! Sizes as they are written on the command line.

/// Below this, a trace would hold little but its header.
const SMALLEST: u64 = 4_000;

/// The bytes in a text such as `500MB` or `1.5 GiB`.
pub(super) fn parse(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let bytes = number.trim().parse::<f64>().ok().zip(factor(unit.trim()));
    match bytes.map(|(number, factor)| (number * factor) as u64) {
        Some(bytes) if bytes >= SMALLEST => Ok(bytes),
        Some(_) => Err("a trace needs at least 4kB".into()),
        None => Err("write a size such as 500MB or 2GiB".into()),
    }
}

fn factor(unit: &str) -> Option<f64> {
    let unit = unit.to_ascii_lowercase();
    let prefix = unit.strip_suffix('b').unwrap_or(&unit);
    let (letter, base) = prefix.strip_suffix('i').map_or((prefix, 1000.), |letter| (letter, 1024.));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == letter)?;
    Some(f64::powi(base, power as i32))
}

#[test]
fn units_are_decimal_or_binary() {
    let sizes = ["5000", "5k", "1.5 MB", "2GiB"].map(|text| parse(text).unwrap());
    assert_eq!(sizes, [5_000, 5_000, 1_500_000, 2 << 30]);
    assert!(["", "MB", "-5MB", "5 parsecs", "12"].iter().all(|text| parse(text).is_err()));
}
