//! Scripts that repeat one pattern many times. Each tempts a planner to look back over all earlier repeats,
//! which would make its time grow with the square of the script's length.

use std::io::{Result, Write};

pub struct Shape {
    /// Part of the script's file name.
    pub name: &'static str,
    pub title: &'static str,
    /// Writes the script with this many repeats.
    pub write: fn(&mut dyn Write, usize) -> Result<()>,
}

pub const SHAPES: [Shape; 5] = [
    Shape {
        name: "variables",
        title: "a new variable and its use",
        write: variables,
    },
    Shape {
        name: "separated-variables",
        title: "the same, with a plain statement between",
        write: separated_variables,
    },
    Shape {
        name: "views",
        title: "a view on the last view",
        write: view_chain,
    },
    Shape {
        name: "swaps",
        title: "a table swapped in by RENAME",
        write: table_swaps,
    },
    Shape {
        name: "hub",
        title: "a child of one table, dropped and made again",
        write: hub_with_children,
    },
];

fn variables(out: &mut dyn Write, repeats: usize) -> Result<()> {
    writeln!(out, "CREATE TABLE t (id int PRIMARY KEY, v int);")?;
    for n in 0..repeats {
        variable_and_use(out, n)?;
    }
    Ok(())
}

fn separated_variables(out: &mut dyn Write, repeats: usize) -> Result<()> {
    writeln!(out, "CREATE TABLE t (id int PRIMARY KEY, v int);")?;
    writeln!(out, "CREATE TABLE plain (id int PRIMARY KEY);")?;
    for n in 0..repeats {
        variable_and_use(out, n)?;
        writeln!(out, "INSERT INTO plain VALUES ({n});")?;
    }
    Ok(())
}

fn variable_and_use(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "SET @v{n} = {n};")?;
    writeln!(out, "INSERT INTO t VALUES ({n}, @v{n});")
}

/// No server nests views this deep, but `plan` must get to the end to let the server say so.
fn view_chain(out: &mut dyn Write, repeats: usize) -> Result<()> {
    writeln!(out, "CREATE TABLE t (id int PRIMARY KEY);")?;
    writeln!(out, "CREATE VIEW v0 AS SELECT id FROM t;")?;
    for n in 1..repeats {
        writeln!(out, "CREATE VIEW v{n} AS SELECT id FROM v{};", n - 1)?;
    }
    Ok(())
}

fn table_swaps(out: &mut dyn Write, repeats: usize) -> Result<()> {
    writeln!(out, "CREATE TABLE live (id int PRIMARY KEY);")?;
    for n in 0..repeats {
        writeln!(out, "CREATE TABLE new{n} (id int PRIMARY KEY);")?;
        writeln!(out, "INSERT INTO new{n} VALUES ({n});")?;
        writeln!(out, "RENAME TABLE live TO old{n}, new{n} TO live;")?;
        writeln!(out, "DROP TABLE old{n};")?;
    }
    Ok(())
}

fn hub_with_children(out: &mut dyn Write, children: usize) -> Result<()> {
    writeln!(out, "CREATE TABLE hub (id int PRIMARY KEY);")?;
    for n in 0..children {
        create_child(out, n)?;
    }
    for n in 0..children {
        writeln!(out, "DROP TABLE child{n};")?;
        create_child(out, n)?;
    }
    Ok(())
}

fn create_child(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(
        out,
        "CREATE TABLE child{n} (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES hub (id));"
    )
}
