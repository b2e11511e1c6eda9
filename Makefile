# Each target does its own set-up, under .dev/.

VENV := $(CURDIR)/.dev/venv
export PATH := $(VENV)/bin:$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/.dev

NEWEST_PYTHONS := 3.13 3.14 3.12 3
OLDEST_PYTHONS := 3.11 3.10 3.9
LINK := .dev/ansible_collections/hpcops/reaper
ROOTS := .dev/roots/trixie .dev/roots/sid
PACKAGES := slurmctld slurmd slurm-client munge openssh-server openssh-client iproute2 nftables sudo tmux procps perl \
	gcc libc6-dev git mpich libmpich-dev python3 chromium mmdebstrap faketime
ROOT_PACKAGES := slurmctld slurmd slurm-client munge openssh-server openssh-client sudo tmux procps util-linux mount python3
TRIXIE_PACKAGES := $(ROOT_PACKAGES) systemd dbus dbus-user-session libpam-systemd libpam-slurm-adopt busybox-static \
	openmpi-bin slurmdbd mariadb-server-core mariadb-client-core redis-server pdsh screen

.PHONY: test quick lint demo lab bench soak scorecard docs docsite changelog released packages roots clean
# build-root builds one only if it lacks a package.
.PHONY: $(ROOTS) .dev/roots/scorecard

# Three on two cores, because a scene waits for Slurm about a third of its time.
test:
	@$(MAKE) --no-print-directory --jobs=3 --output-sync lint $(ROOTS) .dev/oldest/done
	pytest --numprocesses=3 --dist=worksteal $(ARGS)

quick: lint
	pytest --numprocesses=2 tests/unit $(ARGS)

lint: .dev/venv/done $(LINK)
	ruff check .
	ruff format --check .
	mypy
	ansible-lint --offline --nocolor </dev/null 2>&1
	antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck . </dev/null 2>&1
	antsibull-changelog lint
	antsibull-changelog lint-changelog-yaml changelogs/changelog.yaml

demo: .dev/demo/done $(LINK)
	@.dev/demo/bin/python tools/demo.py

lab: .dev/venv/done packages
	@python -m tests.lab

bench: .dev/venv/done packages
	@python -m tests.benchmarks $(ARGS)

soak: .dev/venv/done packages
	@python -m tests.soak $(ARGS)

scorecard: .dev/venv/done .dev/programs/done .dev/apptainer/done .dev/roots/scorecard
	@python -m tests.scorecard $(ARGS)

docs: .dev/venv/done
	python -m tools.reference

docsite: .dev/venv/done
	python -m tools.docsite .dev/docsite </dev/null 2>&1
	@echo "Open .dev/docsite/html/index.html"

changelog: .dev/venv/done $(LINK)
	python -m tools.changelog </dev/null 2>&1

# Keeps a copy of a released commit, for the tests of versions and of compatibility.
COMMIT := HEAD
released:
	git archive --output=tests/released/$$(git rev-parse --short=7 $(COMMIT)).tar.gz $(COMMIT) -- ':!tests'

packages:
	@tools/install-packages $(PACKAGES)

# Side by side, since most of the time goes to downloads.
roots:
	@$(MAKE) --no-print-directory --silent --jobs=2 $(ROOTS)

clean:
	rm -rf .dev .ansible .hypothesis .mypy_cache .pytest_cache .ruff_cache

.dev/venv/done: tests/requirements.txt
	tools/make-venv $(@D) $(NEWEST_PYTHONS)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

# Without such a Python, the tests on ansible-core 2.15 are skipped.
.dev/oldest/done: | .dev/venv/done
	if tools/make-venv $(@D) $(OLDEST_PYTHONS); then \
		$(@D)/bin/pip install --quiet 'ansible-core==2.15.*' jmespath ClusterShell && touch $@; fi

.dev/demo/done:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet ansible-core
	touch $@

.dev/programs/done: tests/scorecard/requirements.txt
	tools/make-venv $(@D) $(NEWEST_PYTHONS)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.dev/apptainer/done:
	@command -v micromamba >/dev/null || { echo "Install micromamba: Apptainer comes from conda-forge." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(CURDIR)/$(@D) --override-channels --channel conda-forge apptainer
	touch $@

.dev/roots/trixie: packages
	tools/build-root $@ trixie $(TRIXIE_PACKAGES) docker.io docker-cli podman crun uidmap promtool

.dev/roots/scorecard: packages
	tools/build-root $@ trixie $(TRIXIE_PACKAGES) mpich parallel postgresql-17

# Debian's unstable suite is sometimes broken. Its tests are then skipped, and say so.
.dev/roots/sid: packages
	-tools/build-root $@ sid $(ROOT_PACKAGES)

$(LINK):
	mkdir -p $(@D)
	ln -sfn ../../.. $@
