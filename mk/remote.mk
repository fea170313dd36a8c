# clw.tile over two PoCL-Remote servers. Version 6.0, because the handshake of 7.1 hangs.

POCL_REMOTE ?= $(TOOLS)/pocl-remote

.PHONY: test-remote

$(POCL_REMOTE)/bin/pocld:
	@scripts/install_conda_tool "$(abspath $(POCL_REMOTE))" pocl-remote=6.0 pocl-cpu=6.0

# pocld opens one port on every interface, so it runs in a network namespace that has only the loopback.
test-remote: all $(POCL_REMOTE)/bin/pocld ## Run tiled jobs over two PoCL-Remote servers, and kill one
	@POCL_REMOTE="$(abspath $(POCL_REMOTE))" unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - \
	  $(RUN_SPECS) -- spec/remote/servers.lua
