//! Records in a byte stream, which a transport may cut wherever it likes.
//!
//! ```text
//! length: u32 LE │ CRC-32 of this record and all before it: u32 LE │ the record
//! ```
//!
//! The running checksum also catches frames that are lost, repeated or out of order.

use crate::encoding::{decode_named, invalid_data};
use crc32fast::Hasher;
use futures_util::{AsyncRead, AsyncReadExt};
use serde::de::DeserializeOwned;
use std::io;

/// Room for the largest row, after the rows that share its frame.
const MAX_FRAME: usize = ringwood::limits::MAX_VALUE + (16 << 20);

#[derive(Debug, Default)]
pub struct FrameWriter(Hasher);

impl FrameWriter {
    pub fn frame(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let len = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        self.0.update(bytes);
        Ok([&len.to_le_bytes(), &self.0.clone().finalize().to_le_bytes(), bytes].concat())
    }
}

pub struct FrameReader<R> {
    source: R,
    checksum: Hasher,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, checksum: Hasher::new() }
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let len = self.word().await? as usize;
        if len > MAX_FRAME {
            return Err(invalid_data(format!("the snapshot is damaged: a frame claims {len} bytes")));
        }
        let (checksum, mut bytes) = (self.word().await?, vec![0; len]);
        self.fill(&mut bytes).await?;
        self.checksum.update(&bytes);
        if self.checksum.clone().finalize() != checksum {
            return Err(invalid_data("the snapshot is damaged: a checksum does not match"));
        }
        decode_named(&bytes, "the snapshot")
    }

    async fn word(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.fill(&mut bytes).await?;
        Ok(u32::from_le_bytes(bytes))
    }

    async fn fill(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        let cut_short =
            |cause: io::Error| io::Error::new(cause.kind(), format!("the snapshot is cut short: {cause}"));
        self.source.read_exact(bytes).await.map_err(cut_short)
    }
}
