//! CORS.

use reqwest::{Method, Response};

use super::{Team, alice_and_bob};
use crate::mcp::client::serve_http;
use crate::support::{Project, http_client, mentions};

const APP: &str = "https://app.example.com";
const LOCAL: &str = "http://localhost:6274";

async fn preflight(address: &str, origin: &str) -> Response {
    let request = http_client().request(Method::OPTIONS, format!("http://{address}/mcp"));
    let request = request.header("origin", origin).header("access-control-request-method", "POST");
    request
        .header("access-control-request-headers", "authorization,mcp-param-region")
        .send()
        .await
        .unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(format!("access-control-{name}")).map(|value| value.to_str().unwrap())
}

#[tokio::test]
async fn an_allowed_origin_may_send_a_token_and_read_a_challenge() {
    let team = Team::start(Project::with(&["fixture"]), &alice_and_bob(), &["--allow-origin", APP]);
    for origin in [APP, LOCAL] {
        let allowed = preflight(&team.address, origin).await;
        assert_eq!(
            (allowed.status().as_u16(), header(&allowed, "allow-origin")),
            (204, Some(origin))
        );
        assert_eq!(header(&allowed, "allow-headers"), Some("authorization,mcp-param-region"));
        assert_eq!(header(&allowed, "allow-credentials"), None);
    }
    let challenge = team.get("/mcp").header("origin", APP).send().await.unwrap();
    assert_eq!((challenge.status().as_u16(), header(&challenge, "allow-origin")), (401, Some(APP)));
    mentions(header(&challenge, "expose-headers").unwrap(), "www-authenticate");
    for origin in ["https://app.example.com.evil.example", "http://app.example.com", "null"] {
        let refused = preflight(&team.address, origin).await;
        assert_eq!((refused.status().as_u16(), header(&refused, "allow-origin")), (403, None));
    }
}

#[tokio::test]
async fn with_no_token_a_local_page_must_be_named() {
    let project = Project::with(&["fixture"]);
    for (flags, allowed) in [(&[][..], None), (&["--allow-origin", LOCAL], Some(LOCAL))] {
        let (_server, address) = serve_http(&project, flags);
        assert_eq!(header(&preflight(&address, LOCAL).await, "allow-origin"), allowed);
    }
}
