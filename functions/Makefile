# For `sam build`, which makes build-LOGICALID once for each function: the first builds every binary, the rest copy.
ifeq ($(wildcard ../Cargo.lock),)
$(error run `sam build` from the root of the repository, or pass --build-in-source)
endif

# CreateRole gives settle-fn-create-role.
binary = settle-fn$(shell echo $* | sed 's/[[:upper:]]/-&/g' | tr '[:upper:]' '[:lower:]')

build-%Function:
	functions=$$(../infra/packaging/build-functions.sh) && cp "$$functions/$(binary)" "$(ARTIFACTS_DIR)/bootstrap"
	@head -c 4 "$(ARTIFACTS_DIR)/bootstrap" | grep -q ELF || \
		{ echo "$(binary) is not a Linux binary: set CARGO_BUILD_TARGET to a Linux target" >&2; exit 1; }
