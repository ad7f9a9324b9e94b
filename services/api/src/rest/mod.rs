//! The HTTP API. Each route reads JSON into a gRPC request, calls that method's handler, and writes the reply as JSON.
//!
//! A route's `operation_id` names its gRPC method. The gate and the metrics see only that method, so they treat both
//! kinds of call alike. The doc comments of the routes and of their types become the OpenAPI document.

mod batches;
mod circuits;
mod events;
mod filters;
mod jobs;
mod openapi;
mod problem;
mod proofs;
mod reading;
mod specs;
mod usage;
mod verify;
mod witnesses;
mod writing;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use tonic::Code;
use tonic::body::Body;
use tower::ServiceBuilder;
use tower_http::cors::{AllowHeaders, AllowMethods, CorsLayer};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::problem::Problem;
use crate::methods::{HttpRoute, METHODS, Method};
use crate::{Api, Failure};

type Reply = Result<Response, Problem>;

const PREFLIGHT_CACHE_TIME: Duration = Duration::from_secs(600);

fn routes() -> (Router, OpenApi) {
    OpenApiRouter::new()
        .routes(routes!(jobs::submit, jobs::list))
        .routes(routes!(jobs::get, jobs::delete))
        .routes(routes!(jobs::cancel))
        .routes(routes!(usage::present))
        .routes(routes!(usage::daily))
        .routes(routes!(proofs::prove))
        .routes(routes!(proofs::download))
        .routes(routes!(events::ended_jobs))
        .routes(routes!(events::one_job))
        .routes(routes!(batches::submit))
        .routes(routes!(batches::get))
        .routes(routes!(batches::cancel))
        .routes(routes!(batches::delete))
        .routes(routes!(verify::one))
        .routes(routes!(verify::batch))
        .routes(routes!(verify::stream))
        .routes(routes!(circuits::list))
        .routes(routes!(circuits::register, circuits::get, circuits::delete))
        .routes(routes!(circuits::download))
        .routes(routes!(circuits::upload))
        .routes(routes!(witnesses::create, witnesses::send, witnesses::get, witnesses::delete))
        .split_for_parts()
}

pub(crate) fn router(api: &Arc<Api>) -> Router {
    let (router, mut document) = routes();
    let methods = Arc::new(Methods::of(&mut document));
    // Most servers are never asked for the document, and one inside a command lives for a moment.
    let document = Arc::new(LazyLock::new(move || Bytes::from(openapi::finish(document))));
    let gated = api.clone();
    let layers = ServiceBuilder::new()
        .map_response(problem::replace_grpc_errors)
        .map_request(move |request| methods.mark(request))
        .layer_fn(move |inner| gated.guard(inner))
        .map_response(|response: Response| response.map(Body::new));
    let refusal =
        |status, code, message| async move { Problem::from(Failure::new(status, code, message)) };
    let router = router
        .route(
            "/v1/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], Bytes::clone(&document))),
        )
        .fallback(move || {
            refusal(
                Code::NotFound,
                "ROUTE_NOT_FOUND",
                "there is no such route; /v1/openapi.json lists them",
            )
        })
        .method_not_allowed_fallback(move || {
            refusal(
                Code::Unimplemented,
                "METHOD_NOT_ALLOWED",
                "this path takes only the methods in the Allow header",
            )
        })
        .layer(layers);
    if api.web_access.origins.is_empty() {
        return router;
    }
    let cors = CorsLayer::new()
        .allow_origin(api.web_access.origins.clone())
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .allow_private_network(true)
        .expose_headers([LOCATION, RETRY_AFTER])
        .max_age(PREFLIGHT_CACHE_TIME);
    router.layer(cors)
}

/// The gRPC method of each route, by the route's path and HTTP method.
struct Methods(HashMap<String, HashMap<http::Method, &'static Method>>);

fn named(name: &str) -> &'static Method {
    METHODS.values().find(|method| method.name == name).expect("an operation's id is a gRPC method")
}

impl Methods {
    fn of(document: &mut OpenApi) -> Self {
        let mut methods = HashMap::<_, HashMap<_, _>>::new();
        for (path, verb, operation) in openapi::operations(document) {
            let method = named(operation.operation_id.as_deref().unwrap_or_default());
            methods.entry(path.into()).or_default().insert(verb, method);
        }
        Self(methods)
    }

    fn mark(&self, mut request: Request) -> http::Request<Body> {
        let verb = match request.method() {
            &http::Method::HEAD => &http::Method::GET,
            verb => verb,
        };
        let path = request.extensions().get::<MatchedPath>();
        let method = path.and_then(|path| self.0.get(path.as_str())?.get(verb).copied());
        // One route serves two methods. Its only parameter is `format`.
        let has_query = request.uri().query().is_some_and(|query| !query.is_empty());
        let method = method.map(|method| match &method.name[..] {
            "DownloadProof" if has_query => named("ExportProof"),
            _ => method,
        });
        request.extensions_mut().insert(HttpRoute(method));
        request.map(Body::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_grpc_method_has_a_route() {
        let Methods(by_path) = Methods::of(&mut routes().1);
        let mut routed: Vec<_> =
            by_path.values().flat_map(HashMap::values).map(|it| &it.name).collect();
        routed.push(&named("ExportProof").name);
        let mut all: Vec<_> = METHODS.values().map(|method| &method.name).collect();
        routed.sort();
        all.sort();
        assert_eq!(routed, all);
    }
}
