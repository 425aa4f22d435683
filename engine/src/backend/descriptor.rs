use crate::io::File;

pub(super) fn descriptor(file: &File) -> &std::fs::File {
    file.handle.downcast_ref().expect("this platform opened the file")
}
