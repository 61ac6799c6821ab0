//! Statements that hide inside a string, or behind another statement in the same packet.

use super::Generator;
use crate::server::Flavor;

impl Generator {
    /// Runs `sql`, which has no quotes, in one of the ways that hand the server a statement as text.
    pub(super) fn execute_prepared(&mut self, sql: &str) {
        match self.rng.u8(..5) {
            0 => self.emit(format!("PREPARE ready FROM '{sql}'")),
            1 if self.target.flavor == Flavor::MariaDb => {
                return self.emit(format!("EXECUTE IMMEDIATE '{sql}'"));
            }
            2 => {
                let (head, tail) = sql.split_at(self.rng.usize(1..sql.len()));
                self.emit(format!("SET @text = CONCAT('{head}', '{tail}')"));
                self.emit("PREPARE ready FROM @text");
            }
            _ => {
                self.emit(format!("SET @text = '{sql}'"));
                self.emit("PREPARE ready FROM @text");
            }
        }
        self.emit("EXECUTE ready");
        if self.chance(60) {
            self.emit("DEALLOCATE PREPARE ready");
        }
    }

    pub(super) fn prepared_statement(&mut self) {
        let table = self.any_table();
        let name = self.table_name(table);
        let number = self.unique();
        match self.rng.u8(..5) {
            0 => self.execute_prepared(&format!("UPDATE {name} SET n = {number} ORDER BY id")),
            1 => {
                self.execute_prepared(&format!("ALTER TABLE {name} ALTER n SET DEFAULT {number}"));
            }
            2 => {
                self.execute_prepared("SET div_precision_increment = 1");
                self.record("1000 * (1 / 3)");
            }
            _ => {
                let insert = self.row_with(table, "?");
                self.emit(format!("PREPARE ready FROM '{insert}'"));
                self.insert();
                self.emit(format!("SET @argument = {number}"));
                self.emit("EXECUTE ready USING @argument");
                self.emit("DEALLOCATE PREPARE ready");
            }
        }
    }

    /// Under another delimiter the client sends several statements at once, and the server runs them all.
    pub(super) fn several_in_one_packet(&mut self) {
        let table = self.any_table();
        self.insert_into(table);
        let procedure = self.new_name("f");
        let procedure = self.spell(&procedure);
        let first = if self.chance(70) {
            self.drop_first("PROCEDURE", &procedure);
            let body = self.pick(&[
                "IF 1 THEN DO 1; END IF",
                "BEGIN DO 1; END",
                "WHILE 0 DO DO 1; END WHILE",
                "CASE WHEN 1 THEN DO 1; END CASE",
                "DO 1",
            ]);
            format!("CREATE PROCEDURE {procedure}() {body}")
        } else {
            self.row_with(table, "1")
        };
        let name = self.table_name(table);
        self.emit_compound(format!("{first}; UPDATE {name} SET n = 0 ORDER BY id"));
    }
}
