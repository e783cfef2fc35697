//! Text without its accents, so that a word is found however it was typed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Each plain form, and the small letters that it stands for.
const LETTERS: &str = "a àáâãäåāăąǎạảấầẩẫậắằẳẵặ,ae æ,c çćĉċč,d ðďđ,e èéêëēĕėęěẹẻẽếềểễệ,g ĝğġģ,h ĥħ,\
    i ìíîïĩīĭįıǐỉị,j ĵ,k ķ,l ĺļľŀł,n ñńņň,o òóôõöøōŏőơǒọỏốồổỗộớờởỡợ,oe œ,r ŕŗř,s śŝşšș,ss ß,t ţťŧț,th þ,\
    u ùúûüũūŭůűųưǔǖǘǚǜụủứừửữự,w ŵ,y ýÿŷỳỵỷỹ,z źżž,α ά,ε έ,η ή,ι ίϊΐ,ο ό,υ ύϋΰ,ω ώ,е ё";

static PLAIN: LazyLock<BTreeMap<char, String>> = LazyLock::new(|| {
    let mut all = BTreeMap::from([('İ', "I".into()), ('ẞ', "SS".into())]);
    for (plain, letters) in LETTERS.split(',').filter_map(|pair| pair.split_once(' ')) {
        for letter in letters.chars() {
            all.insert(letter, plain.to_owned());
            if let [capital] = letter.to_uppercase().collect::<Vec<_>>()[..] {
                all.insert(capital, plain.to_uppercase());
            }
        }
    }
    all
});

fn plain(letter: char) -> Option<&'static str> {
    match letter {
        '\u{300}'..='\u{36f}' => Some(""),
        '\u{c0}'..='\u{3ce}' | 'ё' | 'Ё' | '\u{1e9e}'..='\u{1ef9}' => {
            PLAIN.get(&letter).map(String::as_str)
        }
        _ => None,
    }
}

pub fn without(text: &str) -> String {
    let (mut folded, mut copied) = (String::with_capacity(text.len()), 0);
    for (at, letter) in text.char_indices() {
        if let Some(plain) = plain(letter) {
            folded.extend([text.get(copied..at).unwrap_or(""), plain]);
            copied = at + letter.len_utf8();
        }
    }
    folded + text.get(copied..).unwrap_or("")
}

/// Most text has none, and is not copied.
pub fn without_in(text: &[u8]) -> Cow<'_, [u8]> {
    let may_be_one =
        |pair: &[u8]| matches!(pair, [0xc3..=0xcf | 0xe1, _] | [0xd0, 0x81] | [0xd1, 0x91]);
    if text.is_ascii() || !text.windows(2).any(may_be_one) {
        return text.into();
    }
    without(&String::from_utf8_lossy(text)).into_bytes().into()
}

/// The place in `text` that is at `folded` once its accents are gone.
pub fn place_in(text: &str, folded: usize) -> usize {
    let mut passed = 0;
    let found = text.char_indices().find(|(_, letter)| {
        passed += plain(*letter).map_or(letter.len_utf8(), str::len);
        passed > folded
    });
    found.map_or(text.len(), |(at, _)| at)
}
