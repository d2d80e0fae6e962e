# Everything is built with one profile and for the whole workspace, so the AWS SDK is compiled once.
CARGO_FLAGS := --release --workspace --locked
CARGO_TARGET_DIR ?= $(CURDIR)/target
export CARGO_TARGET_DIR
BIN := $(CARGO_TARGET_DIR)/release

TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/settle/tools
export PATH := $(TOOLS)/bin:$(TOOLS)/node_modules/.bin:$(PATH)
export SAM_CLI_TELEMETRY := 0
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build demo test lint tools soak

build:
	cargo build $(CARGO_FLAGS) --bins

demo: build
	PATH="$(BIN):$$PATH" examples/demo.sh

# The end-to-end tests mostly wait, so more of them run at once than there are cores.
test: lint build
	cargo test $(CARGO_FLAGS) --no-fail-fast -- --test-threads=8

lint: tools
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --all-targets -- -D warnings
	cfn-lint infra/template.yaml infra/iam-events.yaml
	asl-validator --json-definition "$$(sed 's/$${Partition}/aws/' infra/state-machine.asl.json)"
	ruff format --check .
	ruff check .
	mypy

tools:
	@tests/tools/install.sh "$(TOOLS)"

soak: build
	"$(BIN)/settle-soak" --seeds 100000
