//! Arithmetic, which a small model can write down but not work out.

use super::limits::GUIDED_SUM_BYTES;

/// It starts as a number does, so that the model cannot answer in words.
pub fn pattern(most: Option<usize>) -> String {
    let count = most.map_or("*".into(), |most| {
        format!("{{0,{}}}", most.min(GUIDED_SUM_BYTES))
    });
    format!("^[0-9(-][0-9.()+*/^% -]{count}$")
}

/// A difference that is under this share of its terms is a float's error.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The value of `written`, to four decimals or four digits. `None` unless all of it is a sum with a value.
pub fn value(written: &str) -> Option<String> {
    let mut parser = Parser(Some(written.trim()).filter(|signs| signs.len() <= GUIDED_SUM_BYTES)?);
    // Past this, a float has no exact whole numbers.
    let value = parser
        .sum()
        .filter(|value| parser.0.is_empty() && value.abs() < 9e15)?;
    let decimals = (3.0 - value.abs().log10().floor()).clamp(4.0, 20.0) as usize;
    let digits = format!("{:.decimals$}", value + 0.0);
    Some(
        digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
    )
}

/// What is left to read.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn take(&mut self, sign: &str) -> bool {
        let rest = self.0.strip_prefix(sign);
        self.0 = rest.unwrap_or(self.0).trim_start();
        rest.is_some()
    }

    fn sum(&mut self) -> Option<f64> {
        let (mut total, starts_as_percentage) = self.term()?;
        while self.0.starts_with(['+', '-']) {
            let sign = if self.take("+") {
                1.0
            } else {
                self.take("-").then_some(-1.0)?
            };
            let (mut term, is_percentage) = self.term()?;
            // As on a calculator, 80 + 15% is 92.
            if is_percentage && !starts_as_percentage {
                term *= total;
            }
            total += sign * term;
            if total.abs() < term.abs() * ROUNDING {
                total = 0.0;
            }
        }
        Some(total)
    }

    /// A product, and whether it is only a percentage.
    fn term(&mut self) -> Option<(f64, bool)> {
        let before = self.0;
        let value = self.product()?;
        let number = before.strip_suffix(self.0)?.trim_end().strip_suffix('%');
        Some((
            value,
            number.is_some_and(|number| number.trim().parse::<f64>().is_ok()),
        ))
    }

    fn product(&mut self) -> Option<f64> {
        let mut total = self.power()?;
        loop {
            if self.take("*") {
                total *= self.power()?;
            } else if self.take("/") {
                total /= self.power()?;
            } else {
                return Some(total);
            }
        }
    }

    fn power(&mut self) -> Option<f64> {
        if self.take("-") {
            return Some(-self.power()?);
        }
        let base = self.operand()?;
        if self.take("^") || self.take("**") {
            return Some(base.powf(self.power()?));
        }
        Some(base)
    }

    fn operand(&mut self) -> Option<f64> {
        if self.take("(") {
            let inner = self.sum()?;
            return self.take(")").then_some(inner);
        }
        let end = self.0.find(|c: char| !c.is_ascii_digit() && c != '.');
        let (number, rest) = self.0.split_at(end.unwrap_or(self.0.len()));
        self.0 = rest;
        let number: f64 = number.parse().ok()?;
        Some(if self.take("%") {
            number / 100.0
        } else {
            number
        })
    }
}
