//! The parts of the OpenAPI document that all routes share.

use http::Method;
use utoipa::OpenApi as _;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder};

use super::problem::ProblemJson;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "proofmill",
        description = "Makes and checks zero-knowledge proofs. The service sees each witness that it is given."
    ),
    components(schemas(ProblemJson)),
    security((), ("api_key" = []))
)]
struct Shared;

/// Each operation, with its path and its HTTP method.
pub(super) fn operations(
    document: &mut OpenApi,
) -> impl Iterator<Item = (&str, Method, &mut Operation)> {
    document.paths.paths.iter_mut().flat_map(|(path, item)| {
        [
            (Method::GET, &mut item.get),
            (Method::POST, &mut item.post),
            (Method::PUT, &mut item.put),
            (Method::DELETE, &mut item.delete),
        ]
        .into_iter()
        .filter_map(move |(verb, operation)| Some((&path[..], verb, operation.as_mut()?)))
    })
}

/// Adds the errors and the API key to the routes' own descriptions, and returns the document's text.
pub(super) fn finish(routes: OpenApi) -> String {
    let mut document = Shared::openapi().merge_from(routes);
    let key = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("api_key", key);
    for (_, _, operation) in operations(&mut document) {
        for (statuses, description) in [
            ("4XX", "The request was refused. After a 429, try again when Retry-After says."),
            ("5XX", "The service has a fault. After a 503, try again when Retry-After says."),
        ] {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new()
                .description(description)
                .content("application/problem+json", problem);
            operation.responses.responses.insert(statuses.into(), response.into());
        }
    }
    document.to_json().expect("the document has only string keys")
}
