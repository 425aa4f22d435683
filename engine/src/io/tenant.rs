/// Whose work something is, for sharing out what a runtime has too little of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Tenant {
    pub id: TenantId,
    pub disks: Disks,
}

/// Tells an open database from all others that its runtime has had. The default is the runtime's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TenantId(pub u64);

/// The devices that a database is on. If one is stuck, so are all the databases that share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Disks {
    pub data: u64,
    pub log: u64,
    /// The work also touches some other device, as a checkpoint's does. If that is stuck, these are not.
    pub is_elsewhere: bool,
}

impl Tenant {
    pub(super) fn working(self, is_elsewhere: bool) -> Self {
        Self { disks: Disks { is_elsewhere, ..self.disks }, ..self }
    }
}
