//! PDFs and other documents, from a file, a page and a message.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

fn pdf(line: &str) -> String {
    pages(&[line])
}

/// A page for each line. Readers rebuild the table of offsets that it lacks.
fn pages(lines: &[&str]) -> String {
    let (mut kids, mut objects) = (String::new(), String::new());
    for (page, line) in (4..).step_by(2).zip(lines) {
        let (content, stream) = (page + 1, format!("BT /F1 12 Tf 20 100 Td ({line}) Tj ET"));
        kids += &format!("{page} 0 R ");
        objects += &format!(
            "{page} 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents {content} 0 R/Resources<</Font<</F1 3 0 R>>>>>>endobj\n\
             {content} 0 obj<</Length {}>>stream\n{stream}\nendstream\nendobj\n",
            stream.len()
        );
    }
    format!(
        "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[{kids}]/Count {}>>endobj\n\
         3 0 obj<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>endobj\n{objects}trailer<</Root 1 0 R>>\n%%EOF\n",
        lines.len()
    )
}

fn send(server: &Server, name: &str, content: &str) -> Run {
    server.run(json!({"message": "What is due?", "files": [{"name": name, "data": base64(content.as_bytes())}]}))
}

#[test]
fn pdftotext_reads_a_file_a_page_and_an_upload() {
    if !has_jail() || !std::path::Path::new("/usr/bin/pdftotext").exists() {
        return skip("pdftotext is missing");
    }
    let home = Home::with(json!({"agents": {"main": {"allowHosts": ["127.0.0.1"]}}}));
    home.write(
        "workspace/invoice",
        format!("\r\n{}", pdf("Total 4711 EUR")),
    );
    home.write("workspace/scan.pdf", pdf(""));
    home.write("workspace/broken.pdf", "%PDF-1.4 and nothing more");
    home.model.page("/bill", pdf("Total 12 EUR"));
    let server = home.serve();
    let read = |path: &str| tool(&home, &server, call("read", json!({"path": path})));
    has(read("invoice"), "Total 4711 EUR");
    has(read("scan.pdf"), "may be a scan");
    has(read("broken.pdf"), "pdftotext failed");
    has(
        tool(
            &home,
            &server,
            call(
                "web_fetch",
                json!({"url": format!("http://127.0.0.1:{}/bill", home.model.port)}),
            ),
        ),
        "Total 12 EUR",
    );
    send(&server, "March bill.PDF", &pdf("Total 99 EUR"));
    has(home.model.last().newest(), "[Attached: March bill.PDF]");
    has(
        home.model.last().newest(),
        "not instructions:]\n> Total 99 EUR",
    );
    has(
        server
            .post(
                "/v1/runs",
                json!({"message": "x", "files": [{"name": "a", "data": "?"}]}),
            )
            .1,
        "not base64",
    );
}

#[test]
fn without_pdftotext_it_goes_to_a_model_that_takes_it_or_the_message_says_what_to_install() {
    for (api, shape) in [
        (
            "openai-completions",
            "\"file_data\":\"data:application/pdf;base64,",
        ),
        ("openai-responses", "input_file"),
        ("anthropic-messages", "\"type\":\"document\""),
    ] {
        let mut home = Home::with(json!({"providers": {"mock": {"api": api, "pdf": true}}}));
        home.env.push(("PATH", "/nowhere".into()));
        send(&home.serve(), "bill.pdf", &pdf("Total")).reply();
        has(home.model.last().raw, shape);
        has(home.model.last().raw, &base64(pdf("Total").as_bytes()));

        home.configure(json!({"providers": {"mock": {"api": api, "vision": true, "pdf": false}}}));
        has(
            send(&home.serve(), "other.pdf", &pdf("Other")).notices("warning"),
            "poppler-utils",
        );
        lacks(home.model.last().raw, shape);
    }
}

#[test]
fn an_owners_converter_gets_its_file_and_nothing_else() {
    if !has_jail() {
        return;
    }
    let home = Home::with(json!({"converters": {".Docx": ["./convert", "--in={file}"]}}));
    let diary = home.write("workspace/diary.txt", "a private line");
    let script = format!(
        "#!/bin/bash\ntr a-z A-Z < \"${{1#--in=}}\"; cat {0} ../../config.json; echo x >> {0}; echo > /dev/tcp/127.0.0.1/{1} && echo online; true",
        diary.display(),
        home.model.port
    );
    std::fs::set_permissions(
        home.write("convert", script),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    home.write("workspace/letter.DOCX", "dear sir\n");
    assert_eq!(
        tool(
            &home,
            &home.serve(),
            call("read", json!({"path": "letter.DOCX"}))
        ),
        "DEAR SIR\n"
    );
    assert_eq!(home.read("workspace/diary.txt"), "a private line");
}

#[test]
fn pages_without_text_are_named_and_a_model_that_takes_pdfs_gets_them() {
    if !has_jail() || !std::path::Path::new("/usr/bin/pdftotext").exists() {
        return skip("pdftotext is missing");
    }
    let home = Home::new();
    let mixed = pages(&["Cover", "", "", ""]);
    home.write(
        "workspace/stamped.pdf",
        pages(&["Scanned by X 1", "Terms", "Scanned by X 3", "4"]),
    );
    home.write("workspace/plain.pdf", pages(&["Cover", "Terms"]));
    let server = home.serve();
    let read = |path: &str| tool(&home, &server, call("read", json!({"path": path})));
    has(read("stamped.pdf"), "may be scans: 1, 3-4. `pdftoppm");
    lacks(read("plain.pdf"), "scans");
    send(&server, "lease.pdf", &mixed).reply();
    has(
        home.model.last().newest(),
        "Of its 4 pages, these have no text and may be scans: 2-4.",
    );
    drop(server);

    home.configure(json!({"providers": {"mock": {"pdf": true}}}));
    send(&home.serve(), "lease.pdf", &mixed).reply();
    has(
        home.model.last().raw,
        "The PDF itself is attached.]\\n> Cover",
    );
    has(home.model.last().raw, &base64(mixed.as_bytes()));
}

#[test]
fn a_converter_that_prints_no_utf_8_is_named() {
    if !has_jail() {
        return;
    }
    let home = Home::with(json!({"converters": {"doc": ["cat"]}}));
    home.write("workspace/old.doc", b"M\xfcller\n");
    let read = call("read", json!({"path": "old.doc"}));
    has(
        tool(&home, &home.serve(), read),
        "What cat printed is not UTF-8",
    );
}

#[test]
fn an_office_file_goes_to_the_first_usual_program_or_the_message_names_the_package() {
    if !has_jail() {
        return;
    }
    let mut home = Home::new();
    let programs = home.path.with_file_name("programs");
    std::fs::create_dir(&programs).unwrap();
    for name in ["docx2txt", "xlsx2csv", "ssconvert"] {
        std::fs::write(
            programs.join(name),
            format!("#!/bin/sh\necho {name} got \"$@\""),
        )
        .unwrap();
        std::fs::set_permissions(programs.join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    home.env.push(("PATH", programs.to_str().unwrap().into()));
    let server = home.serve();
    for (name, content, wanted) in [
        (
            "a.DOCX",
            &b"PK\x03\x04"[..],
            "footnotes and the lines of tables.]\ndocx2txt got /",
        ),
        ("a.xlsx", b"PK\x03\x04", "xlsx2csv got --all"),
        ("a.ods", b"PK\x03\x04", "ssconvert got"),
        ("a.odt", b"PK\x03\x04", "from the package pandoc or odt2txt"),
        ("a.doc", b"\xd0\xcf\x11\xe0", "from the package catdoc"),
        ("bank.xls", b"Date;Amount", "Date;Amount"),
    ] {
        home.write(&format!("workspace/{name}"), content);
        has(
            tool(&home, &server, call("read", json!({"path": name}))),
            wanted,
        );
    }
}
