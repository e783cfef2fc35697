//! The lines of a file that give a name its value, such as `Vet: 0163`, `Rent 875` or `Mum - 14 March`.

use peacrab::base::MONTHS;

use super::limits::GUIDED_SUM_BYTES;
use super::words;

pub struct Row<'a> {
    pub line: &'a str,
    pub name: &'a str,
    pub value: &'a str,
}

pub fn all(text: &str) -> impl Iterator<Item = Row<'_>> {
    text.lines().filter_map(|line| {
        let line = line.trim().trim_start_matches(['-', '*', ' ']);
        let signs = [":", "：", " - ", ",", "="].into_iter();
        let sign = signs.filter_map(|sign| line.find(sign));
        let (name, value) = line.split_at(sign.chain(line.find(char::is_numeric)).min()?);
        let name = name.split(['(', '（']).next().unwrap_or(name);
        let has_words = |text: &str| !words::stems(text).is_empty();
        (has_words(name) && has_words(value)).then_some(Row { line, name, value })
    })
}

/// The one row that has more of its name in `question` than any other, and at least half of it.
pub fn named_in<'a>(text: &'a str, question: &str) -> Option<Row<'a>> {
    let asked = words::stems(question);
    let shared = |row: &Row| words::stems(row.name).intersection(&asked).count();
    let most = all(text).map(|row| shared(&row)).max()?;
    let mut best = all(text).filter(|row| shared(row) == most);
    let row = best.next().filter(|_| best.next().is_none())?;
    let fewest = if row.name.contains(words::is_unspaced) {
        2
    } else {
        1
    };
    (most >= fewest && 2 * most >= words::stems(row.name).len()).then_some(row)
}

/// The sum, as it is written, of the amounts in a table whose lines all end in one, but for its heading.
pub fn total(text: &str) -> Option<String> {
    let mut lines = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .peekable();
    lines.next_if(|heading| amount(heading).is_none());
    let amounts: Vec<_> = lines.map(amount).collect::<Option<_>>()?;
    Some(amounts.join(" + ")).filter(|sum| amounts.len() > 1 && sum.len() <= GUIDED_SUM_BYTES)
}

/// The number that a line ends in, which may have a short unit. After a digit, a comma or a dash may be part
/// of it, so then there is none.
fn amount(line: &str) -> Option<&str> {
    let end = line.rfind(|c: char| c.is_ascii_digit())? + 1;
    let (line, unit) = line.split_at(end);
    let unit = unit.trim().to_lowercase();
    let is_date = unit.len() > 2 && MONTHS.iter().any(|month| month.starts_with(&unit));
    let before = line.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_whole = !before
        .trim_end_matches([',', '-', ':'])
        .ends_with(char::is_numeric);
    let is_amount = is_whole && !is_date && !unit.contains(' ') && !before.trim().is_empty();
    line.strip_prefix(before)
        .filter(|number| is_amount && number.parse::<f64>().is_ok())
}
