#!/bin/sh
# Gets what a make target needs and this machine lacks. It installs no system service.
# Usage: setup.sh CACHE_DIRECTORY build|demo|test
set -eu
cache=$1
level=$2

have() { command -v "$1" >/dev/null 2>&1; }
note() { echo "setup: $*" >&2; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

updated=
update_once() {
    [ -n "$updated" ] || as_root apt-get update -qq
    updated=yes
}

missing=
# want COMMAND PACKAGE...
want() {
    have "$1" && return
    shift
    missing="$missing $*"
}

download() { apt-get download -qq "$1"; }

# Unpacks a package into the cache. Installing it would start a service.
unpack() {
    [ -d "$cache/$1" ] && return
    note "unpacking $1 into $cache"
    mkdir -p "$cache"
    work=$(mktemp -d "$cache/unpack.XXXXXX")
    if have apt-get && (cd "$work" && { download "$1" || { update_once && download "$1"; }; }); then
        dpkg -x "$work"/*.deb "$work/files"
        mv "$work/files" "$cache/$1"
    else
        note "could not get $1: what needs it will be skipped"
    fi
    rm -rf "$work"
}

want cc gcc libc6-dev
if [ "$level" != build ]; then
    want mariadbd mariadb-server-core
    want mariadb-dump mariadb-client
fi
if [ "$level" = test ]; then
    want mydumper mydumper
    want zstd zstd
    want xz xz-utils
    want bzip2 bzip2
    want lz4 lz4
    want zip zip
    want openssl openssl
    want rsync rsync
    want ss iproute2
    want lsof lsof
    [ -e /usr/lib/galera/libgalera_smm.so ] || missing="$missing galera-4"
    [ -x /usr/bin/time ] || missing="$missing time"
fi

if [ -n "$missing" ]; then
    have apt-get || { note "please install the equivalent of these Debian packages:$missing"; exit 1; }
    note "installing$missing"
    update_once
    # shellcheck disable=SC2086 # one word per package
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

[ "$level" = test ] || exit 0

[ -d "${RESTOW_ZABBIX:-}" ] || unpack zabbix-server-mysql
[ -d "${RESTOW_MARIADB_PLUGINS:-}" ] || unpack mariadb-server

if [ ! -d "${RESTOW_MARIADB_11_HOME:-}" ] || [ "$RESTOW_MARIADB_11_HOME" = "$cache/mariadb-11.8" ]; then
    if [ ! -e "$cache/mariadb-11.8/complete" ] || [ ! -e "$cache/mariadb-11.8/usr/lib/mysql/plugin/auth_parsec.so" ]; then
        note "unpacking MariaDB 11.8 into $cache"
        "$(dirname "$0")/setup-mariadb-11.8.sh" "$cache/mariadb-11.8" || note "could not get MariaDB 11.8: its tests will be skipped"
    fi
fi

mysql_home=${RESTOW_MYSQL_HOME:-$cache/mysql-8.4}
if [ ! -x "$mysql_home/bin/mysqld" ]; then
    if [ "$mysql_home" != "$cache/mysql-8.4" ]; then
        note "RESTOW_MYSQL_HOME is $mysql_home, which has no bin/mysqld"
        exit 1
    elif have micromamba; then
        note "installing MySQL 8.4 into $mysql_home"
        micromamba create -q -y -p "$mysql_home" -c conda-forge mysql-server=8.4 mysql-client=8.4
    else
        note "no micromamba, so no MySQL 8.4: only MariaDB is used. RESTOW_MYSQL_HOME can name a MySQL installation"
    fi
fi
