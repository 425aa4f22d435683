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
}
