//! Giving back the descriptors and buffers that no database has used lately.

use crate::io::Lane;
use std::time::Duration;

/// A file is closed once it has gone unused for between one and two of these.
const INTERVAL: Duration = Duration::from_secs(1);

/// A task. It sleeps while no file is open.
pub(super) async fn run(lane: &Lane) {
    let files = lane.open_files();
    loop {
        files.changed.rung().await;
        files.close_unused();
        loop {
            lane.sleep_until(lane.now() + INTERVAL).await;
            if !files.close_unused() {
                break;
            }
        }
        lane.buffers().free_spares();
    }
}
