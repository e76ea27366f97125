//! Reads a reply's body, within limits: as a message, or as the evidence of a refusal.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio_util::bytes::Bytes;

use super::error::causes;
use super::{HttpError, Refusal};
use crate::rpc::Id;
use crate::rpc::json::{self, Object};
use crate::upstream::MAX_FRAME_BYTES;

/// Holds a JSON-RPC error or the telling part of a web page.
const REFUSAL_BYTES: usize = 64 * 1024;
/// An error's body is only evidence, and not worth a long wait.
const REFUSAL_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn read_json_answer(mut response: Response, id: &Id) -> Result<Bytes, HttpError> {
    if !has_type(&response, "application/json") {
        return Err(refusal(response).await);
    }
    let mut body = Vec::new();
    read_body(&mut response, &mut body, MAX_FRAME_BYTES).await?;
    if answers(&body, id) { Ok(one_line(body)) } else { Err(refusal_with(&response, &body)) }
}

pub(super) async fn refusal(mut response: Response) -> HttpError {
    let mut body = Vec::new();
    let _ = tokio::time::timeout(REFUSAL_WAIT, read_body(&mut response, &mut body, REFUSAL_BYTES)).await;
    refusal_with(&response, &body)
}

pub(super) fn has_type(response: &Response, media_type: &str) -> bool {
    let declared = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    declared.is_some_and(|declared| declared.to_ascii_lowercase().starts_with(media_type))
}

pub(super) fn answers(frame: &[u8], id: &Id) -> bool {
    let message = str::from_utf8(frame).ok().filter(|text| json::is_valid(text)).and_then(Object::parse);
    message.is_some_and(|message| {
        message.get("method").is_none() && message.get("id").and_then(Id::parse).as_ref() == Some(id)
    })
}

/// In JSON a line break can only be white space, and a frame must fit on one line of stdio.
pub(super) fn one_line(mut frame: Vec<u8>) -> Bytes {
    frame.truncate(frame.trim_ascii_end().len());
    if let Some(first) = memchr::memchr2(b'\n', b'\r', &frame) {
        frame[first..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    }
    frame.into()
}

async fn read_body(response: &mut Response, body: &mut Vec<u8>, max_bytes: usize) -> Result<(), HttpError> {
    while let Some(chunk) = response.chunk().await.map_err(|error| HttpError::Cut(causes(error)))? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(HttpError::TooLong);
        }
    }
    Ok(())
}

fn refusal_with(response: &Response, body: &[u8]) -> HttpError {
    HttpError::Refused(Box::new(Refusal {
        status: response.status(),
        url: response.url().clone(),
        headers: response.headers().clone(),
        body: String::from_utf8_lossy(&body[..body.len().min(REFUSAL_BYTES)]).into_owned(),
    }))
}
