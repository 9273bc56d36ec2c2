//! `fetch_url` on pages that are not in UTF-8.

use serde_json::json;

use super::{open, samples};
use crate::support::Server;

const GBK: (&[u8], &str) = (b"\xce\xf7\xba\xfe", "西湖");
const SHIFT_JIS: (&[u8], &str) = (b"\x93\x8c\x8b\x9e", "東京");
const UTF_8: (&[u8], &str) = ("西湖".as_bytes(), "西湖");
/// Long enough for its charset to be guessed.
const WINDOWS_1251: (&[u8], &str) = (
    b"\xcc\xee\xf1\xea\xe2\xe0 \xf1\xf2\xee\xeb\xe8\xf6\xe0 \xd0\xee\xf1\xf1\xe8\xe8",
    "Москва столица России",
);

#[tokio::test]
async fn a_page_is_read_in_the_charset_that_it_names() {
    let late = format!("<style>{}</style><meta charset=gbk>", "a{}".repeat(2000));
    let pages = [
        ("text/html", r#"<meta charset="gbk">"#, GBK),
        ("text/html", "<META CHARSET=Shift_JIS>", SHIFT_JIS),
        ("text/html", "<meta content='text/html; charset=gb2312' http-equiv=Content-Type>", GBK),
        ("text/html", &late, GBK),
        ("text/html", "<!-- <meta charset=big5> --><meta charset=gbk>", GBK),
        ("text/html", "<script>'<meta charset=big5>'</script><meta charset=gbk>", GBK),
        ("text/html", "<meta name=description content='charset=big5'>", UTF_8),
        ("text/html", "<meta charset=utf-16>", UTF_8),
        ("text/html; charset=unheard-of", "<meta charset=gbk>", GBK),
        ("text/html; charset=\"shift_jis\";", "<meta charset=gbk>", SHIFT_JIS),
        ("text/html; charset=gbk", "\u{feff}<meta charset=gbk>", UTF_8),
        ("application/xhtml+xml", "<?xml version='1.0' encoding='Shift_JIS'?>", SHIFT_JIS),
        ("application/rss+xml", r#"<?xml version="1.0" encoding="GBK"?><rss>"#, GBK),
        ("text/plain", "<meta charset=gbk>", UTF_8),
        ("text/html", "<p>", WINDOWS_1251),
    ];
    let replies = pages.map(|(kind, start, (bytes, _))| {
        ([("content-type", kind)], [start.as_bytes(), bytes].concat())
    });
    let server = Server::start(move |request| {
        replies[request.uri.path()[1..].parse::<usize>().unwrap()].clone()
    });
    let project = samples(&["fetch"], &server.url);
    let toolbox = open(&project).await;
    for (index, (kind, start, (_, expected))) in pages.into_iter().enumerate() {
        let url = format!("{}/{index}", server.url);
        let page = toolbox.call("fetch_url", json!({"url": url})).await.unwrap().text();
        assert!(page.ends_with(expected), "{kind} {start}: {page}");
    }
}
