//! A folder of `.sql` files, such as migrations. They run in the natural order of their names, and
//! nothing says whether the folder is whole.

use super::directory::{Directory, DirectoryFormat, ListedFile};
use super::file_name::Role;
use super::{passed_over, tab};
use crate::error::Result;
use crate::input::contents::{Author, Input, Origin, Part, PassedOver, Risk};
use crate::input::store::Store;
use crate::options::Selection;

pub struct PlainFolder;

impl DirectoryFormat for PlainFolder {
    fn recognises(&self, directory: &Directory) -> Result<bool> {
        Ok(directory.files.iter().any(is_sql))
    }

    fn add_parts(
        &self,
        directory: Directory,
        _: &Selection,
        _: &mut Store,
        input: &mut Input,
    ) -> Result<()> {
        input
            .passed_over
            .extend(passed_over::with_other_endings(&directory, |_| false));
        for folder in &directory.folders {
            // These scripts may be no more than what the dumper of those tables wrote to its standard output.
            let risk = if tab::is_tab_folder(folder) {
                Risk::MissingData
            } else {
                Risk::PutAside
            };
            input
                .passed_over
                .extend(passed_over::in_folder(folder, risk));
        }
        for file in directory.files {
            if is_sql(&file) {
                let part = Part::new(Origin::Sql(file.path), Author::Unknown);
                input.parts.push(part);
            } else {
                input.passed_over.push(PassedOver {
                    path: file.path,
                    cause: "CSV is read only in a directory that is laid out as Dumpling's",
                    risk: Risk::MissingData,
                });
            }
        }
        Ok(())
    }
}

fn is_sql(file: &ListedFile) -> bool {
    file.role != Role::CsvRows
}
