//! Looks at the files of a database without changing them.
