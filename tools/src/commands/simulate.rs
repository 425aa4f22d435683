//! `ringwood simulate`

/// Run the engine through seeded faults in the simulator
#[derive(clap::Args)]
pub struct Simulate {}

impl Simulate {
    pub fn run(self) -> anyhow::Result<super::Answer> {
        anyhow::bail!("there is no trial to run yet")
    }
}
