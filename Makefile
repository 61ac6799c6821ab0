PREFIX ?= /usr/local
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/restow
TARGET := $(or $(CARGO_TARGET_DIR),target)
HOST = $(shell rustc -vV | sed -n 's/^host: //p')
DIST := target/dist/restow
DIST_MAX_BYTES := 12000000
SHARE = $(DESTDIR)$(PREFIX)/share

# Debian keeps mariadbd in /usr/sbin, which only root has on its path.
export PATH := $(PATH):/usr/sbin

# Where the tests and the benchmark find what examples/setup.sh fetches.
export RESTOW_MYSQL_HOME ?= $(CACHE)/mysql-8.4
export RESTOW_MARIADB_PLUGINS ?= $(CACHE)/mariadb-server/usr/lib/mysql/plugin
export RESTOW_MARIADB_11_HOME ?= $(CACHE)/mariadb-11.8
export RESTOW_GALERA_SCRIPTS ?= $(CACHE)/mariadb-server/usr/bin
export RESTOW_ZABBIX ?= $(CACHE)/zabbix-server-mysql/usr/share/zabbix-server-mysql
export RESTOW_DUMPS ?= $(realpath ../shared/dumps)
RESTOW ?= $(abspath $(TARGET))/release/restow

# Release 0.1.0, whose unfinished restores every later build must be able to resume.
V1_COMMIT := c8d76c2
V1_BUILD := $(CACHE)/restow-$(V1_COMMIT)
RESTOW_V1_BINARY ?= $(V1_BUILD)/restow

SETUP := examples/setup.sh '$(CACHE)'

.PHONY: build demo test soak bench check dist install

build:
	@$(SETUP) build
	cargo build --locked --release

demo:
	@$(SETUP) demo
	cargo build --locked --bin restow --example demo
	@$(TARGET)/debug/examples/demo $(TARGET)/debug/restow

# ARGS filters the tests: make test ARGS=resume
test:
	@$(SETUP) test
	cargo test --locked $(ARGS)

# The same tests, with the seeded ones at length: make soak ARGS=seeded_ runs only those.
soak: $(RESTOW_V1_BINARY)
	@$(SETUP) test
	RESTOW_SOAK=1 RESTOW_V1_BINARY='$(RESTOW_V1_BINARY)' \
		cargo test --locked --release $(ARGS) $(if $(filter --,$(ARGS)),,--) --include-ignored

# Only the binary is kept. It needs a clone whose history goes back to that commit.
$(V1_BUILD)/restow:
	@$(SETUP) build
	rm -rf '$(V1_BUILD)/source'
	mkdir -p '$(V1_BUILD)/source'
	git archive --output '$(V1_BUILD)/source/source.tar' $(V1_COMMIT)
	cd '$(V1_BUILD)/source' && tar -xf source.tar && cargo build --locked --release --bin restow --target-dir target
	mv '$(V1_BUILD)/source/target/release/restow' '$@'
	rm -rf '$(V1_BUILD)/source'

# make bench ARGS=--help lists the sections and options.
bench:
	@$(SETUP) test
	cargo build --locked --release --bin restow --example bench
	RESTOW='$(RESTOW)' $(TARGET)/release/examples/bench $(ARGS)

check:
	@$(SETUP) build
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo check --locked

# --target keeps crt-static away from build scripts and procedural macros, which cannot be linked that way.
dist:
	@$(SETUP) build
	RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --profile dist --target $(HOST) --bin restow
	install -D $(TARGET)/$(HOST)/dist/restow $(DIST)
	@size=$$(wc -c < $(DIST)); echo "$(DIST): $$size bytes, of at most $(DIST_MAX_BYTES)"; \
		test $$size -le $(DIST_MAX_BYTES)

# A file rule, so that `make dist && sudo make install` does not need cargo as root.
$(DIST): Cargo.toml Cargo.lock $(shell find src -type f)
	$(MAKE) dist

install: $(DIST)
	install -D $(DIST) '$(DESTDIR)$(PREFIX)/bin/restow'
	install -d '$(SHARE)/man/man1' '$(SHARE)/bash-completion/completions' \
		'$(SHARE)/zsh/site-functions' '$(SHARE)/fish/vendor_completions.d'
	$(DIST) generate man > '$(SHARE)/man/man1/restow.1'
	$(DIST) generate bash > '$(SHARE)/bash-completion/completions/restow'
	$(DIST) generate zsh > '$(SHARE)/zsh/site-functions/_restow'
	$(DIST) generate fish > '$(SHARE)/fish/vendor_completions.d/restow.fish'
