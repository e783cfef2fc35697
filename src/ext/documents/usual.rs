//! The programs that are used with no config, if the box has them.

/// Stands for the file in a converter's arguments. Without it, the file comes last.
pub const FILE: &str = "{file}";

pub struct Program {
    kinds: &'static [&'static str],
    /// Debian's name for it.
    package: &'static str,
    pub words: &'static [&'static str],
    /// What its text is known to lack.
    pub omits: &'static str,
}

/// The first that is installed is taken. `xls2csv` and, for sheets, `odt2txt` are not among them: one
/// prints dates as numbers, and the other loses the rows.
const PROGRAMS: [Program; 7] = [
    Program {
        kinds: &["pdf"],
        package: "poppler-utils",
        words: &["pdftotext", "-layout", "-enc", "UTF-8", FILE, "-"],
        omits: "",
    },
    Program {
        kinds: &["docx", "odt"],
        package: "pandoc",
        words: &["pandoc", "--to=plain", "--wrap=none"],
        omits: "page headers and text boxes",
    },
    Program {
        kinds: &["docx"],
        package: "docx2txt",
        words: &["docx2txt", FILE, "-"],
        omits: "page headers, footnotes and the lines of tables",
    },
    Program {
        kinds: &["odt"],
        package: "odt2txt",
        words: &["odt2txt", "--encoding=UTF-8", "--width=-1"],
        omits: "page headers and the lines of tables",
    },
    Program {
        kinds: &["doc"],
        package: "catdoc",
        words: &["catdoc", "-w", "-d", "utf-8"],
        omits: "",
    },
    Program {
        kinds: &["xlsx", "xlsm"],
        package: "xlsx2csv",
        // By itself it prints 15:22 as 03:22 where a sheet has AM and PM.
        words: &["xlsx2csv", "--all", "--dateformat=%Y-%m-%d %H:%M:%S"],
        omits: "a part of some cells that mix fonts",
    },
    Program {
        kinds: &["xlsx", "xlsm", "xls", "ods"],
        package: "gnumeric",
        words: &[
            "ssconvert",
            "--export-type=Gnumeric_stf:stf_assistant",
            "--export-options=charset=UTF-8",
            FILE,
            "fd://1",
        ],
        omits: "the names of sheets, which follow one another",
    },
];

fn for_kind(kind: &str) -> impl Iterator<Item = &'static Program> {
    PROGRAMS
        .iter()
        .filter(move |program| program.kinds.contains(&kind))
}

/// A text file may have such a name too, as a bank's `.xls` often is CSV or HTML.
pub fn is_office_file(kind: &str, start: &[u8]) -> bool {
    let is_container = start.starts_with(b"PK\x03\x04") || start.starts_with(b"\xd0\xcf\x11\xe0");
    is_container && kind != "pdf" && for_kind(kind).next().is_some()
}

pub fn installed(kind: &str, can_start: impl Fn(&str) -> bool) -> Result<&'static Program, String> {
    for_kind(kind)
        .find(|program| can_start(program.words[0]))
        .ok_or_else(|| {
            let (programs, packages): (Vec<_>, Vec<_>) = for_kind(kind)
                .map(|program| (program.words[0], program.package))
                .unzip();
            format!(
                "this box has no {}; the owner can install it, from the package {}",
                programs.join(" or "),
                packages.join(" or ")
            )
        })
}
