//! One table for each query: a post is written to two tables in one batch, so that finding it by its id
//! is one lookup and reading a user's latest posts is one scan.
//!
//! Run it with `cargo run --example timeline [DIR]`. Without `DIR` it uses a temporary directory.

use ringwood::{
    Batch, Db, Partitioner, Result, TableOptions, TypedTable,
    key::{Desc, TimeUuid, Uuid, VarString, time_uuid},
};
use serde::{Deserialize, Serialize};
use std::{
    env,
    error::Error,
    io::{self, Write},
};

#[derive(Serialize, Deserialize)]
struct Post {
    author: String,
    text: String,
}

struct Blog {
    db: Db,
    /// Answers "which post has this id?"
    posts: TypedTable<TimeUuid, Post>,
    /// Answers "what has this user posted lately?"
    timelines: TypedTable<(VarString, Desc<TimeUuid>), String>,
}

impl Blog {
    fn new(db: Db) -> Result<Self> {
        let hashed = TableOptions::new().partitioner(Partitioner::Murmur3);
        Ok(Self {
            posts: db.typed_table("posts", hashed.clone())?,
            // Hashing only the user spreads users round the ring, and keeps each one's posts in order.
            timelines: db.typed_table("timelines", hashed.partition_parts(1))?,
            db,
        })
    }

    /// One batch, so that neither a reader nor a crash can find the post in only one of the tables.
    fn publish(&self, author: &str, text: &str) -> Result<Uuid> {
        let (id, post) = (time_uuid(), Post { author: author.to_owned(), text: text.to_owned() });
        let mut batch = Batch::new();
        batch.typed(&self.posts).put(id, &post);
        batch.typed(&self.timelines).put((author, id), &post.text);
        self.db.write(batch)?;
        Ok(id)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let temporary = tempfile::tempdir()?;
    let blog = Blog::new(Db::open(env::args_os().nth(1).unwrap_or_else(|| temporary.path().into()))?)?;

    blog.publish("ada", "Met Mr Babbage.")?;
    let moth = blog.publish("grace", "Found a moth in relay 70.")?;
    blog.publish("ada", "Translating Menabrea.")?;
    let latest = blog.publish("ada", "The notes are now longer than the paper.")?;

    let mut out = io::stdout().lock();
    writeln!(out, "Ada's two latest posts:")?;
    for row in blog.timelines.prefix(("ada",)).take(2) {
        let ((_, id), text) = row?;
        writeln!(out, "  {id}  {text}")?;
    }

    writeln!(out, "Her posts before {latest}, oldest first:")?;
    for row in blog.timelines.range(("ada",), ..latest).rev() {
        let ((_, id), text) = row?;
        writeln!(out, "  {id}  {text}")?;
    }

    if let Some(Post { author, text }) = blog.posts.get(moth)? {
        writeln!(out, "Post {moth} is by {author}: {text}")?;
    }
    Ok(blog.db.close()?)
}
