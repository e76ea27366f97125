//! Our own standard input and output. Tokio's go through a thread, which costs two wake-ups a message.

use tokio::io::{AsyncRead, AsyncWrite};

/// A terminal or a file is still read on a thread, which a runtime must not wait for when it shuts down.
pub fn own_input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Some(pipe) = unix::copy(std::io::stdin()).and_then(|fd| unix::pipe::Receiver::from_owned_fd(fd).ok()) {
        return Box::new(pipe);
    } else if let Some(socket) = unix::socket(std::io::stdin()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdin())
}

pub fn own_output() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    if let Some(pipe) = unix::copy(std::io::stdout()).and_then(|fd| unix::pipe::Sender::from_owned_fd(fd).ok()) {
        return Box::new(pipe);
    } else if let Some(socket) = unix::socket(std::io::stdout()) {
        return Box::new(socket);
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
mod unix {
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::UnixStream;

    pub use tokio::net::unix::pipe;

    pub fn copy(stream: impl AsFd) -> Option<OwnedFd> {
        stream.as_fd().try_clone_to_owned().ok()
    }

    /// Node gives its children sockets where others give pipes.
    pub fn socket(stream: impl AsFd) -> Option<tokio::net::UnixStream> {
        let socket = UnixStream::from(copy(stream)?);
        socket.local_addr().and_then(|_| socket.set_nonblocking(true)).ok()?;
        tokio::net::UnixStream::from_std(socket).ok()
    }
}
