//! Amounts of bytes, as people write and read them.

const UNITS: [(&str, u64); 4] = [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

pub(crate) fn display(bytes: u64) -> String {
    match UNITS.into_iter().find(|&(_, size)| bytes >= size) {
        Some((unit, size)) if bytes.is_multiple_of(size) => format!("{} {unit}", bytes / size),
        Some((unit, size)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} bytes"),
    }
}

/// Reads a number of bytes, or a size such as `500M`, `500MB` or `4GiB`. Every unit is a power of 1,024.
pub(crate) fn parse(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let is_unit =
        |name: &str| [name, &name[..1], &name.replace('i', "")].iter().any(|it| it.eq_ignore_ascii_case(unit));
    let scale = match unit {
        "" | "B" | "b" => Some(1),
        _ => UNITS.into_iter().find(|(name, _)| is_unit(name)).map(|(_, size)| size),
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number > 0.0 && number.is_finite() => Ok((number * scale as f64) as u64),
        _ => Err("expected a size above 0, such as 500MiB or 8GiB".into()),
    }
}
