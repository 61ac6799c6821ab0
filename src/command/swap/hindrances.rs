//! Words and remedies for what cannot be swapped.

use crate::command::dump::Dump;
use crate::command::load::is_unlogged;
use crate::command::preflight::abridged;
use crate::error::{Exit, Problem};
use crate::journal::marker::Marker;
use crate::options::Options;
use crate::plan::analyze::staging::{Hindrance, Staging};
use crate::script::Script;
use crate::script::segment::{OtherKind, SegmentId};
use crate::target::Capabilities;

const WITHOUT_SWAP: &str = "or restore without --swap";

pub fn refusals(
    dump: &Dump,
    staging: &Staging,
    server: &Capabilities,
    options: &Options,
) -> Vec<Problem> {
    let script = &dump.script;
    let mut found = Vec::new();
    let mut told = Vec::new();
    for &(segment, hindrance) in &staging.hindrances {
        // The rows of one table may be thousands of statements.
        if told.last() != Some(&hindrance) {
            told.push(hindrance);
            found.push((segment, explain(hindrance, segment, script)));
        }
    }
    for (&id, made) in &staging.made {
        let name = &script.objects[id].name;
        if Marker::named(name).is_some() {
            let what = format!("makes {name}, which is restow's own table");
            let hint = format!("leave it out with --exclude {name}");
            found.push((made.created_by, (what, hint)));
        }
    }
    if let Some(segment) = first_unreplicated(script, server, options) {
        let what = "is kept from the replicas, which could then not follow the switch".into();
        let hint = "pass --skip-replication-state to replicate all, or --skip-binlog for nothing";
        found.push((segment, (what, hint.into())));
    }

    let mut problems = Vec::new();
    for (segment, (what, hint)) in found {
        let problem = Problem::new(Exit::Usage, format!("--swap: this statement {what}"));
        problems.push(problem.at(dump.locate(segment)).hint(hint));
    }
    abridged(problems, "statements that cannot be swapped")
}

/// What the statement does, and the remedy.
fn explain(hindrance: Hindrance, segment: SegmentId, script: &Script) -> (String, String) {
    let name = |id| &script.objects[id];
    let take_out = format!("take it out of the dump, {WITHOUT_SWAP}");
    match hindrance {
        Hindrance::UnknownEffects(reason) => (format!("has unknown effects: {reason}"), take_out),
        Hindrance::UnknownSettings => (
            "computes a setting, which the switch would have to know".into(),
            format!("write its value out, {WITHOUT_SWAP}"),
        ),
        Hindrance::UsesFound(id) => (
            format!("depends on {}, which the dump does not create", name(id)),
            format!("add its definition and rows to the dump, {WITHOUT_SWAP}"),
        ),
        Hindrance::KeepsFound(id) => (
            format!("would keep the target's {} as it is", name(id)),
            "pass --if-exists replace, or leave it out with --exclude".into(),
        ),
        Hindrance::ChecksAgainstFound(id) => (
            format!("checks its rows against the target's {}", name(id)),
            format!("pass --init-command 'SET foreign_key_checks=0', {WITHOUT_SWAP}"),
        ),
        Hindrance::DropsAbsent(id) => (
            format!("drops {}, which does not exist", name(id)),
            "give it IF EXISTS".into(),
        ),
        Hindrance::SystemDatabase(id) => (
            format!("writes to {}, which is the server's own", name(id)),
            format!("leave that out with --exclude '{}.*'", name(id)),
        ),
        Hindrance::ChangesServer => (
            "changes accounts, global settings or the server itself".into(),
            match script.segments[segment].kind.other_kind() {
                Some(OtherKind::Replication) => {
                    "pass --skip-replication-state to leave it out".into()
                }
                _ => take_out,
            },
        ),
        Hindrance::SeesShadow => (
            "reads DATABASE() or information_schema, and would see the shadow's name".into(),
            take_out,
        ),
        Hindrance::DropsDatabaseLate(id) => (
            format!(
                "drops the database {}, other than to begin it anew",
                name(id)
            ),
            take_out,
        ),
        Hindrance::PassesRowsOn(id) | Hindrance::NamesItsParts(id) => (
            format!("uses {}, whose engine keeps its rows elsewhere", name(id)),
            format!("leave that table out with --exclude, {WITHOUT_SWAP}"),
        ),
    }
}

/// A statement that stays out of the binary log or the cluster, unless the whole restore stays out of the log.
fn first_unreplicated(
    script: &Script,
    server: &Capabilities,
    options: &Options,
) -> Option<SegmentId> {
    let is_logged = server.text("log_bin") == "ON"
        && !server.is_off("sql_log_bin")
        && !is_unlogged(script, server, options);
    for (id, segment) in script.segments.iter_enumerated() {
        let session = script.session(segment);
        let is_left_out = (is_logged && !session.is_on("sql_log_bin", server))
            || (server.is_galera() && !session.is_on("wsrep_on", server));
        if is_left_out && segment.kind.object().is_some() {
            return Some(id);
        }
    }
    None
}
