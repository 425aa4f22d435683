//! GlueSQL's suites, and what they leave out: two sessions at once.

use super::session::Session;
use crate::fixture::{Fixture, Home};
use gluesql_core::prelude::{Glue, Payload, Value};

fn connect(fixture: Fixture) -> Glue<Session> {
    Glue::new(Session::new(fixture).unwrap())
}

/// Each suite defines macros of the same names, and so needs a module of its own.
macro_rules! suites {
    ($($name:ident: $generate:ident,)*) => {$(
        mod $name {
            use super::Subject;
            use gluesql_test_suite::*;

            $generate!(test, Subject);
        }
    )*};
}

macro_rules! all_suites {
    ($name:ident, $home:expr) => {
        mod $name {
            use super::*;

            struct Subject(Glue<Session>);

            impl gluesql_test_suite::Tester<Session> for Subject {
                fn new(_case: &str) -> Self {
                    Self(connect(Fixture::new($home)))
                }

                fn get_glue(&mut self) -> &mut Glue<Session> {
                    &mut self.0
                }
            }

            suites! {
                store: generate_store_tests,
                alter_table: generate_alter_table_tests,
                alter_table_index: generate_alter_table_index_tests,
                index: generate_index_tests,
                metadata_index: generate_metadata_index_tests,
                metadata_table: generate_metadata_table_tests,
                transaction: generate_transaction_tests,
                transaction_alter_table: generate_transaction_alter_table_tests,
                transaction_index: generate_transaction_index_tests,
            }
        }
    };
}

all_suites!(in_memtables, Home::Memtables);
all_suites!(in_runs, Home::Runs);

#[test]
fn of_two_sessions_that_each_count_on_the_others_row_only_one_commits() {
    let fixture = Fixture::new(Home::Memtables);
    let (mut first, mut second) = (connect(fixture.clone()), connect(fixture));
    first.execute("CREATE TABLE OnCall (id INT PRIMARY KEY); INSERT INTO OnCall VALUES (1), (2)").unwrap();

    let leave =
        |id| format!("BEGIN; DELETE FROM OnCall WHERE id = {id} AND (SELECT COUNT(*) FROM OnCall) > 1");
    assert_eq!(first.execute(leave(1)).unwrap()[1], Payload::Delete(1));
    assert_eq!(second.execute(leave(2)).unwrap()[1], Payload::Delete(1));
    first.execute("COMMIT").unwrap();
    let conflict = second.execute("COMMIT").unwrap_err().to_string();
    assert!(conflict.contains("another write has changed"), "{conflict}");

    let left = Payload::Select { labels: vec!["id".into()], rows: vec![vec![Value::I64(2)]] };
    assert_eq!(second.execute("SELECT id FROM OnCall").unwrap(), [left]);
}
