//! Counts the join tasks of format 1, which did nothing and still took a number.
//!
//! Tasks that only read a resource, or only added rows to it, ran side by side. If two or more had, a
//! join stood before the next task that used the resource in another way.

use std::collections::HashMap;

use super::bounds::Bounds;
use crate::script::objects::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Definition(ObjectId),
    Rows(ObjectId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Adds rows in any order.
    Append,
    Write,
}

/// The tasks that have used a resource side by side since the last join or write.
#[derive(Default)]
struct Group {
    readers: Bounds,
    appenders: Bounds,
}

#[derive(Default)]
pub struct Joins {
    groups: HashMap<Resource, Group>,
}

impl Joins {
    /// Notes that a task used the resource, and gives the number of joins before it: none or one.
    pub fn access(&mut self, resource: Resource, access: Access) -> Bounds {
        let group = self.groups.entry(resource).or_default();
        let Group { readers, appenders } = std::mem::take(group);
        let ended = match access {
            Access::Read => {
                group.readers = readers + Bounds::ONE;
                appenders
            }
            Access::Append => {
                group.appenders = appenders + Bounds::ONE;
                readers
            }
            Access::Write => Bounds {
                fewest: readers.fewest.max(appenders.fewest),
                most: readers.most.max(appenders.most),
            },
        };
        Bounds {
            fewest: u64::from(ended.fewest > 1),
            most: u64::from(ended.most > 1),
        }
    }

    /// Notes that a task may have used the resource so, or in a way that ended its group.
    pub fn may_access(&mut self, resource: Resource, access: Access) {
        let group = self.groups.entry(resource).or_default();
        group.readers.fewest = 0;
        group.appenders.fewest = 0;
        match access {
            Access::Read => group.readers.most += 1,
            Access::Append => group.appenders.most += 1,
            Access::Write => {}
        }
    }
}
