//! What the forms of a word have in common. English is cut by its endings; other languages by length.

/// Each is taken off once at most, in this order.
const ENDINGS: [&[&str]; 3] = [
    &["ies", "es", "s"],
    &["ingly", "edly", "ing", "ied", "ed", "ly"],
    &[
        "ization", "ation", "ator", "ical", "ness", "ment", "ance", "ence", "able", "ate", "ion",
        "ity", "ive", "ize", "ise", "ous", "ful", "ist", "ic", "al", "er", "or", "at",
    ],
];

/// Forms that no ending relates.
const IRREGULAR: &str = "buy bought,bring brought,build built,catch caught,child children,choose chose chosen,come came,\
    die dying,draw drew drawn,drink drank,drive drove driven,eat ate eaten,fall fell,feel felt,find found,fly flew flown,foot feet,\
    forget forgot forgotten,give gave given,grow grew grown,hear heard,hold held,keep kept,know knew known,leave left,lend lent,lose lost,\
    make made,meet met,pay paid,people person,ride rode,run ran,see saw seen,sell sold,send sent,sing sang,sleep slept,speak spoke spoken,\
    spend spent,swim swam,take took taken,teach taught,tooth teeth,try tried tries,use used using,wear wore,wife wives,win won,woman women,write wrote written";

/// The start of `word`, which is in lower case, that its other forms start with too.
pub fn stem(word: &str) -> &str {
    if !word.is_ascii() {
        let letters = word.chars().count();
        let kept = letters.saturating_sub(2).max(3);
        return word
            .char_indices()
            .nth(kept)
            .map_or(word, |(end, _)| word.split_at(end).0);
    }
    let mut stem = word;
    for (endings, least) in ENDINGS.into_iter().zip([3, 3, 4]) {
        let cut = endings
            .iter()
            .find_map(|ending| stem.strip_suffix(ending).filter(|rest| rest.len() >= least));
        let is_double_s = |rest: &&str| rest.ends_with('s') && rest.len() + 1 == stem.len();
        stem = cut.filter(|rest| !is_double_s(rest)).unwrap_or(stem);
    }
    let is_loose = match stem.as_bytes() {
        [_, _, _, .., b'e' | b'y' | b'i'] => true,
        [_, _, .., before, last] => {
            before == last && last.is_ascii_alphabetic() && !b"lsz".contains(last)
        }
        _ => false,
    };
    stem.split_at(stem.len() - usize::from(is_loose)).0
}

/// The stems of `word` and of its irregular forms.
pub fn stems(word: &str) -> Vec<String> {
    let own = stem(word);
    let family = IRREGULAR
        .split(',')
        .find(|family| family.split(' ').any(|form| stem(form) == own));
    family
        .unwrap_or(word)
        .split(' ')
        .map(|form| stem(form).to_owned())
        .collect()
}
