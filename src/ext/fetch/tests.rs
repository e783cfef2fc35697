//! A page's text means what the page does.

use super::html::to_text;
use crate::support::*;

fn text_of(page: &str) -> String {
    to_text(page, &|link| format!("http://h/{link}"))
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let got = cases
        .iter()
        .map(|(page, expected)| (page, text_of(page), expected));
    let wrong: Vec<_> = got.filter(|(_, got, expected)| got != *expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn numbers_keep_their_meaning() {
    check(&[
        ("$19<sup>99</sup>", "$19^99"),
        (
            "10<SUP>-3</SUP> m<sup>2</sup>, 2<sup>n + 1</sup>",
            "10^-3 m^2, 2^(n + 1)",
        ),
        ("H<sub>2</sub>O, 101<sub>2</sub>", "H_(2)O, 101_2"),
        (
            "2<sup>3</sup>4, 2<sup>3<sup>4</sup></sup>",
            "2^3 4, 2^(3^4)",
        ),
        (
            "in 1990<sup><a href=#n>[3]</a></sup>.<sup> </sup>",
            "in 1990^[3].",
        ),
        ("<del>50</del><ins>30</ins>", "~~50~~ 30"),
        ("<s>50</s>30 <strike>9</strike><s></s>", "~~50~~30 ~~9~~"),
        (
            "<span style='text-decoration: line-through'>50</span> 30",
            "~~50~~ 30",
        ),
        ("19<span style='vertical-align:super'>99</span>", "19^99"),
        (
            "<span>19</span><span>99</span> 5<small>50</small>",
            "19 99 5 50",
        ),
        ("<b>1</b>000 <span>W</span><span>ord</span>", "1000 Word"),
        ("<span>Size</span><span>4</span>", "Size 4"),
        (
            "<i style='display:inline-block'>a</i><i style='display:inline-block'>b</i>",
            "a b",
        ),
        ("<p style='display:flex'><b>a</b><b>b</b>", "a b"),
        (
            "<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>",
            "(1)/(x^2)",
        ),
        (
            "1&frac12; &minus;5 &le; &#8364;3 &#x80;4 &#150; &pound5",
            "1½ −5 ≤ €3 €4 – £5",
        ),
        (
            "&Eacute;&scaron;&#0; co&shy;op R&D &what; &amp;lt;",
            "Éš\u{fffd} coop R&D &what; &lt;",
        ),
    ]);
}

#[test]
fn lists_keep_their_numbers_and_nesting() {
    check(&[
        (
            "<ol start=4><li>a<li value=9>b<li><li><p>c</ol>",
            "4. a\n9. b\n11. c",
        ),
        (
            "<ol><li>a<ul><li>b<li>c</ul>d<li>e</ol>f",
            "1. a\n   - b\n   - c\n   d\n2. e\nf",
        ),
        (
            "<ol reversed><li>a<ol><li>x</ol><li>b</ol>",
            "2. a\n   1. x\n1. b",
        ),
        (
            "<ol type=A start=26><li>a<li>b</ol><ol type=i start=4><li>c",
            "Z. a\nAA. b\niv. c",
        ),
        ("<ol><li hidden>a<li>b</ol>", "1. b"),
        (
            "<dl><dt>Cost<dd>5<dd>6<dt>Size<dd><dl><dt>W<dd>7</dl></dl>",
            "Cost\n: 5\n: 6\nSize\n: W\n  : 7",
        ),
        (
            "<li><input type=checkbox checked>a<li><input type=checkbox>b",
            "- [x] a\n- [ ] b",
        ),
        ("<select><option>1<option selected>2</select>", "1; [x] 2;"),
    ]);
}

#[test]
fn values_keep_their_columns() {
    check(&[
        (
            "<table><tr><th><th>A<th>B<tr><td>x<td><td>2<tr><td>y<td>1<td></table>z",
            "| | A | B |\n| x | | 2 |\n| y | 1 | |\nz",
        ),
        ("<table><tr><td colspan=2>Sum<td>3", "| Sum | ← | 3 |"),
        (
            "<table><tr><td rowspan=2>a<td>b<td rowspan=2>c<tr><td>d<tr><td>e",
            "| a | b | c |\n| ↑ | d | ↑ |\n| e |",
        ),
        (
            "<table><tr><td><p>1</p></td>\n<td><div>2<br>3</div><td>a|b",
            "| 1 | 2; 3 | a\\|b |",
        ),
        (
            "<table><caption>T<tr><td> <tr><td><img alt=Yes><td><h3>Pro</h3>",
            "T\n| ![Yes] | Pro |",
        ),
        ("<div><table><tr><td>a</div><td>b</table>", "| a | b |"),
        (
            "<table><tr><td>a<td><table><tr><td>1<td>2</table></table>",
            "| a |\n| 1 | 2 |",
        ),
    ]);
}

#[test]
fn what_a_reader_sees_is_kept_and_no_more() {
    check(&[
        ("<h1>A</h1>b<h3>C</h3><h2></h2>d", "# A\nb\n\n### C\n\nd"),
        ("a<pre>\n  x\n\n  <b>y</b></pre>b", "a\n  x\n\n  y\nb"),
        (
            "<blockquote><p>a<p>b</blockquote><q>c</q>",
            "> a\n> b\n\"c\"",
        ),
        (
            "a<div hidden><div>b</div>c</div>d<p style='DISPLAY: none !important'>e<p>f",
            "ad\nf",
        ),
        (
            "<body hidden><img hidden alt=x>a<input type=hidden value=b><img alt=''>",
            "a",
        ),
        (
            "<nav><nav>a</nav>b</nav><svg><svg/><text>c</text></svg><footer>9 to 5",
            "9 to 5",
        ),
        ("<!-->a<script>'</scripts>'</script ><!-- <p> -->b", "ab"),
        (
            "<a data-href=no title = 'a>b' href=x/>y</a>",
            "y (http://h/x/)",
        ),
        (
            "<base href='d/e'><a href='?a&copy=1'>y</a> <a href=f>z</a>",
            "y (http://h/?a&copy=1) z (http://h/d/f)",
        ),
        (
            "<p>a<svg><title>b</title></svg><template><p>c</template>d",
            "ad",
        ),
        ("<ruby>蟹<rp>(<rt>kani<rp>)</ruby>", "蟹(kani)"),
    ]);
    assert_eq!(
        text_of(&("<font>".repeat(999) + "<ol><li>a<li>b")),
        "1. a\n2. b"
    );
}

#[test]
fn no_markup_makes_the_text_outgrow_the_page() {
    let pieces: Vec<_> =
        "<table>,<tr>,<td>,<td colspan=999 rowspan=0>,</table>,<ol reversed>,<li>,\
        <ol type=i start=3888>,</ol>,<blockquote>,<dd>,<sup>,</sup>,<s>,<q>,<pre>,<msqrt>,<h6>,<p>,\
        <a href=x>,</a>,<,',(,),^,蟹,1,|, ,&"
            .split(',')
            .collect();
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let few: Vec<_> = (0..2 + seed % 12)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let page: String = (0..2000).map(|_| few[random.usize(..few.len())]).collect();
        assert!(text_of(&page).len() <= 4 * page.len() + 8192, "seed {seed}");
    }
    let spans = format!("<table>{}", "<tr><td colspan=200>a".repeat(100));
    has(text_of(&spans), "spanned cells were left out");
}
