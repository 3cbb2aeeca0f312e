# `make demo` and `make test` set up whatever a Debian or Ubuntu machine with Rust still lacks.

PROFILE ?= release
RANKS ?= 2
QUALITY ?= --size 800x450 --spp 512 --clamp 4 --guiding off
TARGET = $(abspath $(or $(CARGO_TARGET_DIR),target))
RAYTRACE = $(TARGET)/$(PROFILE:dev=debug)/raytrace
VENV = $(CURDIR)/.tools/python
DIST ?= dist

# Lets Open MPI 4 and 5 run as root and with more ranks than cores, as containers need.
export OMPI_ALLOW_RUN_AS_ROOT = 1
export OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = 1
export OMPI_MCA_rmaps_base_oversubscribe = 1
export PRTE_MCA_rmaps_default_mapping_policy = :oversubscribe

# The packages $(2), unless the command $(1) succeeds.
unless = $(shell { $(1); } >/dev/null 2>&1 || echo $(2))
MISSING = $(strip \
	$(call unless,command -v c++,g++) \
	$(call unless,command -v mpirun,openmpi-bin) \
	$(foreach tool,$(TOOLS),$(call unless,command -v $(tool),$(tool))) \
	$(EXTRA))
APT = $(call unless,test "$$(id -u)" = 0,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -q

.PHONY: demo test test-python test-viewer test-browser wheel dist build packages venv

demo: build
	mpirun -n $(RANKS) $(RAYTRACE) scenes/showcase.toml $(QUALITY) -o demo.png

test: TOOLS += ffmpeg
test: packages
	cargo test --locked
	$(MAKE) test-python test-viewer

# Lays the module out as `pip install --target` would. `--tests` keeps the features of `cargo test`,
# and so its build of the library.
test-python: STAGE = $(TARGET)/debug/python
test-python: venv
	$(VENV)/bin/pip install --quiet --requirement python/tests/requirements.txt
	cargo build --locked --lib --bins --tests
	rm -rf $(STAGE) && mkdir -p $(STAGE)/bin && cp -r python/raytrace $(STAGE)
	ln -s $(TARGET)/debug/libraytrace_python.so $(STAGE)/raytrace/_native.abi3.so
	ln -s $(TARGET)/debug/raytrace $(STAGE)/bin
	PYTHONPATH=$(STAGE) $(VENV)/bin/pytest --quiet -p no:cacheprovider python/tests

# The viewer's server, and its page in Chromium. `--tests` is there for the same reason.
test-viewer: PYTEST = --ignore tests/viewer/test_browser.py tests/viewer
test-viewer: REQUIREMENTS = pytest
test-browser: PYTEST = tests/viewer/test_browser.py
test-browser: REQUIREMENTS = pytest playwright
test-browser: TOOLS += $(if $(CHROMIUM),,chromium)
test-viewer test-browser: venv
	$(VENV)/bin/pip install --quiet $(REQUIREMENTS)
	cargo build --locked --lib --bins --tests
	RAYTRACE=$(TARGET)/debug/raytrace $(VENV)/bin/pytest --quiet -p no:cacheprovider $(PYTEST)

# Its own target folder, since another linker would have Cargo build everything anew in the usual one.
wheel: LINKER = CARGO_TARGET_$(shell rustc --print host-tuple | tr a-z- A-Z_)_LINKER
wheel: venv
	$(VENV)/bin/pip install --quiet --requirement python/packaging/requirements.txt
	rm -f $(DIST)/raytrace-*.whl
	env PATH="$(VENV)/bin:$$PATH" CARGO_TARGET_DIR=$(TARGET)/wheel $(LINKER)=$(CURDIR)/python/packaging/link-for-old-glibc \
		pip wheel --verbose --no-deps --no-build-isolation --wheel-dir $(DIST) \
		--config-settings profile=$(PROFILE) --config-settings compatibility=manylinux_2_17 .

dist: wheel
	python/packaging/make-archive $(VENV)/bin/pip $(DIST)/raytrace-*.whl

venv: EXTRA += $(call unless,python3 -c "import ensurepip",python3-venv)
venv: packages
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)

build: packages
	cargo build --locked --profile $(PROFILE)

# TOOLS names further commands to install, each from the package of its name; EXTRA, packages.
packages:
	$(if $(MISSING),$(APT) update && $(APT) install -y --no-install-recommends $(MISSING))
