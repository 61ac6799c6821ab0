//! A folder of `.sql` files, such as migrations. They run in the natural order of their names, and
//! nothing says whether the folder is whole.

use super::directory::{Directory, DirectoryFormat, ListedFile};
use super::file_name::Role;
use crate::error::Result;
use crate::input::contents::{Author, Input, Origin, Part};
use crate::input::store::Store;

pub struct PlainFolder;

impl DirectoryFormat for PlainFolder {
    fn recognises(&self, directory: &Directory) -> bool {
        directory.files.iter().any(is_sql)
    }

    fn add_parts(&self, directory: Directory, _: &mut Store, input: &mut Input) -> Result<()> {
        for file in directory.files {
            if is_sql(&file) {
                let part = Part::new(Origin::Sql(file.path), Author::Unknown);
                input.parts.push(part);
            }
        }
        Ok(())
    }
}

fn is_sql(file: &ListedFile) -> bool {
    file.role != Role::CsvRows
}
