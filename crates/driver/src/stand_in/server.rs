//! This module serves a stand-in over HTTP, and hands each request to the shared [`StandInState`].

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::StandInState;
use crate::relay::accept;

const MAX_BODY: usize = 256 << 10;

/// Serves the stand-in with this index. Its connections end with this future.
pub async fn serve(listener: TcpListener, state: Arc<StandInState>, index: usize) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, state) = (accept(&listener).await, state.clone());
        while connections.try_join_next().is_some() {}
        let service = service_fn(move |request| answer(state.clone(), index, request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

/// Answers one request. An error closes the connection without a response.
async fn answer(
    state: Arc<StandInState>,
    index: usize,
    request: http::Request<Incoming>,
) -> Result<http::Response<Full<Bytes>>, String> {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, MAX_BODY).collect().await.map_err(|it| it.to_string())?;
    let (status, body) = state.take(index, &head, &body.to_bytes()).await.ok_or("it was held")?;
    let response =
        http::Response::builder().status(status).header(CONTENT_TYPE, "application/json");
    response
        .body(body.map(|it| it.to_string()).unwrap_or_default().into())
        .map_err(|it| it.to_string())
}
