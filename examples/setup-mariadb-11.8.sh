#!/bin/sh
# Unpacks MariaDB 11.8 from Debian 13 into a folder, with the libraries that it needs, the C library included.
# Nothing is installed. Afterwards its programs are in FOLDER/usr/bin and FOLDER/usr/sbin.
# Usage: setup-mariadb-11.8.sh FOLDER
set -eu
home=$(realpath -m "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# shellcheck disable=SC2016 # apt fills in the field
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1)
mkdir -p "$work/lists/partial" "$work/archives/partial" "$work/no-sources"
touch "$work/nothing-installed"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" > "$work/trixie.list"

# An apt that knows only Debian 13, and believes that no package is installed.
trixie_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$work/trixie.list" -o Dir::Etc::SourceParts="$work/no-sources" \
        -o Dir::State="$work" -o Dir::State::status="$work/nothing-installed" -o Dir::Cache="$work" \
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "$@"
}
trixie_apt update
trixie_apt install -y --download-only --no-install-recommends mariadb-server-core mariadb-client
# Only for its authentication plugins, so without what it depends on.
(cd "$work/archives" && trixie_apt download mariadb-server)

rm -rf "$home"
mkdir -p "$home"
for package in "$work"/archives/*.deb; do
    dpkg -x "$package" "$home"
done

# Each program makes way for a script that starts it with its own loader and libraries.
loader=$(find "$home/usr/lib" -mindepth 2 -name 'ld-linux*' -type f | head -n 1)
for program in bin/mariadb bin/mariadb-dump bin/my_print_defaults bin/resolveip sbin/mariadbd; do
    path=$home/usr/$program
    mv "$path" "$path.real"
    cat > "$path" <<SCRIPT
#!/bin/sh
exec '$loader' --library-path '$(dirname "$loader")' '$path.real' "\$@"
SCRIPT
    chmod +x "$path"
done
touch "$home/complete"
