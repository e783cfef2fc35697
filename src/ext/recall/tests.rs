//! Stems and the names of days.

use jiff::civil::date;

use super::days::named_days;
use super::stem::stem;

#[test]
fn forms_of_a_word_share_a_stem_and_other_words_do_not() {
    let families = [
        "allergy allergic allergies",
        "roof roofs roofer roofing",
        "vaccine vaccinated vaccination",
        "bake baking baked",
        "run running runs",
        "city cities",
        "class classes",
        "happy happiness",
        "cat cats",
        "category",
        "аллергия аллергию",
        "мама маме",
        "cafe café",
    ];
    let stems = families.map(|family| {
        family
            .split(' ')
            .map(stem)
            .collect::<std::collections::BTreeSet<_>>()
    });
    assert!(stems.iter().all(|own| own.len() == 1), "{stems:?}");
    assert_eq!(
        stems
            .iter()
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        families.len()
    );
}

#[test]
fn days_are_read_as_people_name_them() {
    let tuesday = date(2027, 1, 12);
    for (query, first, days) in [
        ("roof last tuesday", "2027-01-05", 1),
        ("roof last friday", "2027-01-08", 1),
        ("yesterday roof", "2027-01-11", 1),
        ("roof three days ago", "2027-01-09", 1),
        ("roof last week", "2027-01-04", 7),
        ("roof last month", "2026-12-01", 31),
        ("roof 2026-02-03", "2026-02-03", 1),
        ("roof 8th may", "2026-05-08", 1),
        ("roof may 8, 2023", "2023-05-08", 1),
        ("roof in march", "2026-03-01", 31),
        ("roof上周二", "2027-01-05", 1),
        ("roof上星期一", "2027-01-04", 1),
        ("day before yesterday roof", "2027-01-10", 1),
        ("roof last weekend", "2027-01-09", 2),
        ("roof 21st of december", "2026-12-21", 1),
    ] {
        let (named, rest) = named_days(query, tuesday);
        let (start, end) = named.unwrap();
        assert_eq!(
            (
                start.to_string().as_str(),
                (end - start).get_days(),
                rest.as_str()
            ),
            (first, days, "roof"),
            "{query}"
        );
    }
    for query in [
        "may i ask",
        "the last roof",
        "31 february",
        "30000 years ago",
        "x-x-x-x-x-",
    ] {
        assert!(named_days(query, tuesday).0.is_none(), "{query}");
    }
}
