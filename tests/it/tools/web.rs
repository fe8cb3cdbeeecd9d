//! `read` of a URL. Every site is a server of the test's own, on loopback.

use super::*;

fn html(body: impl Into<Vec<u8>>) -> Step {
    raw(200, body).header("content-type", "text/html; charset=iso-8859-1")
}

fn redirects(to: &str) -> Step {
    raw(302, "").header("location", to)
}

fn reads(site: &Model, path: &str) -> Step {
    calls("read", json!({"path": format!("{}{path}", site.origin())}))
}

fn allowing(site: &Model) -> Scratch {
    let scratch = Scratch::new();
    scratch.config(format!("[permissions]\nallow = ['read(**)', 'net({})']", site.origin().replace("http://", "")));
    scratch
}

#[test]
fn a_page_comes_as_markdown_in_pages() {
    let site = Model::script([])
        .serves("/a", html(b"<head><style>p{}</style></head><h1>Caf\xe9</h1><script>x()</script><a href='/b'>on</a>"))
        .serves("/long", html("<p>row</p>".repeat(1500)))
        .serves("/data", raw(200, "{\"a\": \"<b>\"}").header("content-type", "application/json"));
    let rest = calls("read", json!({"path": format!("{}/long", site.origin()), "offset": 2999}));
    let [page, first, rest, data] =
        results(&allowing(&site), "auto", [reads(&site, "/a"), reads(&site, "/long"), rest, reads(&site, "/data")]);
    assert_eq!(page, "# Café\n\n[on](/b)");
    assert_has(&first, "of 2999. Read on with offset=");
    assert_eq!(rest, "row\n[Showing lines 2999-2999 of 2999.]");
    assert_eq!(data, "{\"a\": \"<b>\"}");
}

#[test]
fn a_bad_page_is_an_error_that_names_the_cause() {
    let cases = [
        ("/absent", raw(404, "no such thing"), "404 Not Found. no such thing"),
        ("/binary", raw(200, *b"\0\0\0"), "neither text"),
        ("/huge", raw(200, vec![b'x'; 11 << 20]), "larger than 10 MiB"),
        ("/deep", html("<div>".repeat(2000)), "nested too deeply"),
        ("/nested", html("<blockquote><b>".repeat(70) + "inside"), "inside"),
        ("/loop", redirects("/loop"), "redirects too often"),
        ("/file", redirects("ftp://127.0.0.1:0/a"), "not an http or https URL"),
    ];
    let site = cases.iter().fold(Model::script([]), |site, (path, page, _)| site.serves(path, page.clone()));
    let failures = results(&allowing(&site), "auto", cases.each_ref().map(|(path, ..)| reads(&site, path)));
    failures.iter().zip(&cases).for_each(|(result, (.., expected))| assert_has(result, expected));
}

#[test]
fn a_read_rule_allows_no_host_and_each_redirect_is_judged() {
    let other = Model::script([]).serves("/", html("elsewhere"));
    let site = Model::script([]).serves("/away", redirects(&other.origin()));
    let blocked = results(&allowing(&site), "auto", [reads(&other, "/"), reads(&site, "/away")]);
    blocked.iter().for_each(|result| assert_has(result, "Blocked"));
    assert_eq!((site.visits().len(), other.connections()), (1, 0));

    let [followed] = results(&Scratch::new(), "full", [reads(&site, "/away")]);
    assert_eq!(followed, format!("[Redirected to {}/]\nelsewhere", other.origin()));
}
