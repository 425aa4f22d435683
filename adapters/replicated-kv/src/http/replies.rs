//! How failures are told.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use std::fmt::Display;

pub type Reply<T> = axum::response::Result<T>;

pub fn refusal(status: StatusCode, cause: impl Display) -> Response {
    (status, format!("{cause}\n")).into_response()
}

pub fn bad_request(cause: impl Display) -> Response {
    refusal(StatusCode::BAD_REQUEST, cause)
}

pub fn unavailable(cause: impl Display) -> Response {
    refusal(StatusCode::SERVICE_UNAVAILABLE, cause)
}
