# For `sam build`, which makes build-LOGICALID once for each function: the first builds every binary, the rest copy.
# To cross-compile, set CARGO_BUILD_TARGET, and CARGO_BUILD="cargo zigbuild" where there is no linker for it.
CARGO_BUILD ?= cargo build
# See build.rs.
export SETTLE_SMALL_FUNCTIONS ?= 1

ifeq ($(wildcard ../Cargo.lock),)
$(error run `sam build` from the root of the repository, or pass --build-in-source)
endif

target_dir = $(shell cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
# CreateRole gives settle-fn-create-role.
binary = settle-fn$(shell echo $* | sed 's/[[:upper:]]/-&/g' | tr '[:upper:]' '[:lower:]')

# The whole workspace, since a smaller selection has other features and would compile the AWS SDK a second time.
build-%Function:
	$(CARGO_BUILD) --release --workspace --locked
	cp "$(target_dir)/$(CARGO_BUILD_TARGET)/release/$(binary)" "$(ARTIFACTS_DIR)/bootstrap"
	@head -c 4 "$(ARTIFACTS_DIR)/bootstrap" | grep -q ELF || \
		{ echo "$(binary) is not a Linux binary: set CARGO_BUILD_TARGET to a Linux target" >&2; exit 1; }
