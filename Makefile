# Each target first installs what it lacks, and says so.

TARGET := $(or $(CARGO_TARGET_DIR),target)
SANDBAR := $(TARGET)/release/sandbar
# Most tests wait on other processes, so there can be more of them than cores.
THREADS ?= 8
# Set these to compare with other builds than the ones on the PATH.
TMUX_BIN ?= $(shell command -v tmux)
ZELLIJ_BIN ?= $(shell command -v zellij)
# The vendors' API schemas are not part of this repository.
export SANDBAR_SPECS ?= ../shared/specs
WITHOUT_SCHEMAS := $(if $(wildcard $(SANDBAR_SPECS)),,--skip the_vendors_schema)
# A shallow clone lacks the release that the upgrade test builds.
WITHOUT_RELEASE = $(shell git cat-file -e 'f44fc27^{commit}' 2>/dev/null || echo --skip the_first_releases_running)

.PHONY: run test test-interop lint bench release needs test-needs

run: release
	@$(SANDBAR)

test: test-needs
	tests/reap.py cargo test --locked -- --test-threads=$(THREADS)

test-interop: test-needs
	for install in tests/interop/*/install; do $$install || exit; done
	tests/reap.py cargo test --locked --test it -- --ignored --test-threads=4 $(WITHOUT_SCHEMAS) $(WITHOUT_RELEASE)
	@[ -z "$(WITHOUT_SCHEMAS)" ] || echo "SKIPPED: every check against a vendor's schema, as $(SANDBAR_SPECS) is missing"
	@[ -z "$(WITHOUT_RELEASE)" ] || echo "SKIPPED: the upgrade from f44fc27, which needs git fetch --unshallow"

lint:
	scripts/lint

bench: release test-needs
	@scripts/need python3 python3 tmux tmux sshd openssh-server /usr/bin/time time vim.tiny vim-tiny less less
	python3 benches/panebench.py --sandbar $(SANDBAR) --tmux "$(or $(TMUX_BIN),$$(command -v tmux))" $(if $(ZELLIJ_BIN),--zellij "$(ZELLIJ_BIN)")
	python3 benches/echobench.py --sandbar $(SANDBAR)
	python3 benches/copybench.py --sandbar $(SANDBAR)
	python3 benches/gitbench.py --sandbar $(SANDBAR)
	python3 benches/setupbench.py --sandbar $(SANDBAR)
	tests/interop/kubernetes/install
	python3 benches/kubebench.py --sandbar $(SANDBAR)
	python3 benches/fleetbench.py --sandbar $(SANDBAR)
	SANDBAR_FAULTS=1000 tests/reap.py cargo test --locked --test it seeded_faults

release: needs
	cargo build --locked --release

needs:
	@scripts/need cc gcc $(if $(filter Linux,$(shell uname)),bwrap bubblewrap)

test-needs: needs
	@scripts/need bash bash nano nano tmux tmux busybox busybox python3 python3 curl curl perl perl git git git-lfs git-lfs \
		ssh openssh-client rsync rsync
