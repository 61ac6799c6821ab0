//! What is restored, into which server, by which route, and how fast restow must be at it.

use std::time::Duration;

use crate::proxy::{Owner, Rules};
use crate::server::Flavor::{self, MariaDb, MySql};
use crate::{sakila, zabbix};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Small,
    Many,
    Big,
    /// A fifth of `Big`, dumped with extended INSERTs or with one row to each.
    Medium {
        extended: bool,
    },
    Wide,
    Search,
    Export,
    Zabbix,
    Sakila,
}

impl Workload {
    /// Whether the script is restored as it is written, and not as the server's dumper writes it again.
    pub fn keeps_its_layout(self) -> bool {
        matches!(self, Workload::Export | Workload::Zabbix)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// The same, with `local_infile` on. MySQL ships with it off.
    LocalInfile,
    SlowOwner,
    FastOwner,
    Link,
    SlowSessions,
    /// To the first of three nodes.
    Galera,
}

impl Route {
    pub fn rules(self) -> Option<Rules> {
        match self {
            Route::Direct | Route::LocalInfile | Route::Galera => None,
            Route::SlowSessions => Some(Rules::default().bytes_per_second(2_000_000)),
            Route::SlowOwner => Some(Rules::default().owner(Owner::new(90, 10))),
            Route::FastOwner => Some(Rules::default().owner(Owner::new(100, 1))),
            Route::Link => Some(Rules::default().round_trip(Duration::from_millis(20))),
        }
    }
}

pub struct Case {
    pub name: &'static str,
    pub title: &'static str,
    pub workload: Workload,
    pub flavor: Flavor,
    pub route: Route,
    /// How many times faster restow must be than the client, and than tuned myloader.
    pub floors: [Option<f64>; 2],
}

impl Case {
    /// Says so if it cannot.
    pub fn can_run(&self) -> bool {
        let can = self.flavor.is_installed()
            && (self.workload != Workload::Zabbix || zabbix::folder().is_some())
            && (self.workload != Workload::Sakila || sakila::folder().is_some());
        if !can {
            eprintln!(
                "skipping {}: its server or its scripts are missing",
                self.name
            );
        }
        can
    }
}

macro_rules! cases {
    ($($name:literal $title:literal $workload:expr, $flavor:ident $route:ident $floors:expr;)*) => {
        [$(Case { name: $name, title: $title, workload: $workload, flavor: $flavor, route: Route::$route, floors: $floors }),*]
    };
}

pub static CASES: [Case; 14] = cases! {
    "small-slow"   "small, slow owner model"  Workload::Small,  MariaDb SlowOwner [Some(9.0), Some(0.95)];
    "small-fast"   "small, fast owner model"  Workload::Small,  MariaDb FastOwner [Some(22.0), Some(1.3)];
    "small-link"   "small, 20 ms round trip"  Workload::Small,  MariaDb Link      [Some(40.0), Some(1.5)];
    "many-mariadb" "many, local MariaDB"      Workload::Many,   MariaDb Direct    [Some(2.0), Some(1.3)];
    "many-mysql"   "many, local MySQL"        Workload::Many,   MySql   Direct    [Some(1.6), Some(1.0)];
    "big-mariadb"  "big, local MariaDB"       Workload::Big,    MariaDb Direct    [Some(2.2), Some(1.0)];
    "big-mysql"    "big, local MySQL"         Workload::Big,    MySql   Direct    [Some(3.0), Some(1.3)];
    "big-infile"   "big, MySQL, local_infile on" Workload::Big, MySql   LocalInfile [Some(3.0), Some(1.3)];
    "wide"         "wide, 2 MB/s a session"   Workload::Wide,   MariaDb SlowSessions [Some(11.0), Some(0.9)];
    "search-mariadb" "search, local MariaDB"  Workload::Search, MariaDb Direct    [Some(1.8), Some(1.0)];
    "search-mysql"   "search, local MySQL"    Workload::Search, MySql   Direct    [Some(1.8), Some(1.0)];
    "export-mariadb" "export, local MariaDB"  Workload::Export, MariaDb Direct    [Some(2.5), None];
    "export-mysql"   "export, local MySQL"    Workload::Export, MySql   Direct    [Some(2.5), None];
    "zabbix"       "Zabbix, 20 ms round trip" Workload::Zabbix, MariaDb Link      [Some(50.0), None];
};

pub static MEDIUM: [Case; 2] = cases! {
    "extended" "extended INSERTs" Workload::Medium { extended: true },  MariaDb Direct [None, None];
    "one-row"  "one-row INSERTs"  Workload::Medium { extended: false }, MariaDb Direct [None, None];
};

pub static SAKILA: [Case; 2] = cases! {
    "sakila-mariadb" "Sakila, local MariaDB" Workload::Sakila, MariaDb Direct [None, None];
    "sakila-mysql"   "Sakila, local MySQL"   Workload::Sakila, MySql   Direct [None, None];
};

pub static GALERA: [Case; 1] = cases! {
    "galera" "small, on Galera" Workload::Small, MariaDb Galera [None, None];
};

pub fn named(name: &str) -> &'static Case {
    CASES
        .iter()
        .find(|case| case.name == name)
        .expect("a known case")
}
