export PATH := $(CURDIR)/.tools/bin:$(PATH)
ADD_PLUGIN = lua vim.opt.runtimepath:prepend(vim.env.PWD)

.PHONY: build run demo dist generate test test-agents test-wine test-faults test-install soak bench lint lint-cross

build:
	@scripts/setup build
	cargo build --locked --release

run:
	@scripts/setup build run
	cargo build --locked --release
	@# Added twice, since a plugin manager in the user's config may reset 'runtimepath'.
	nvim --cmd '$(ADD_PLUGIN)' -c '$(ADD_PLUGIN)' -c 'runtime plugin/copilot-ask.lua' -c 'helptags doc'

demo:
	@scripts/setup build run
	cargo build --locked --release --bins --examples
	target/release/examples/demo

dist:
	@scripts/setup build
	scripts/dist

# The Lua files that follow from the Rust: the types of the messages, and the defaults.
generate:
	@scripts/setup build
	GENERATE=1 cargo test --locked --lib generated_lua

# These lean on Neovim's API, and so run on the oldest that we support as well as on yours.
ON_OLDEST_NVIM = adding:: commands:: context:: denied:: highlight:: inline:: proposals:: references:: review:: stream:: windows:: \
  loss::so_does_the_editor loss::unsaved_work loss::a_change_on_disk read_mode::the_model_can_ask
RANDOM_FAULTS = soak:: contract::a_bridge_cut
# Many tests wait for a time limit, and leave their core free.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

test:
	@scripts/setup build run test
	cargo test --locked -- $(addprefix --skip ,$(RANDOM_FAULTS) other_agents::)
	TEST_NVIM="$(CURDIR)/.tools/oldest-nvim/bin/nvim" cargo test --locked --test e2e -- $(ON_OLDEST_NVIM)

# Claude Code, Codex and opencode. On Linux, loopback is their only network.
NO_NETWORK = $(if $(filter Linux,$(shell uname)),bwrap --unshare-net --dev-bind / /)
test-agents:
	@scripts/setup build run agents
	cargo test --locked --no-run
	$(NO_NETWORK) cargo test --frozen --test e2e -- --test-threads 2 other_agents::

# The unit tests, built for Windows.
test-wine:
	@scripts/setup build cross wine
	scripts/test-wine

# Long runs under random faults. They need Linux, for the figures of memory.
test-faults:
	@scripts/setup build run test
	cargo test --locked --test e2e -- $(RANDOM_FAULTS)

test-install:
	@scripts/setup build run
	cargo test --locked --test e2e -- --ignored --test-threads 1 --nocapture install::

# `make test-faults` runs 50 turns of it.
soak:
	@scripts/setup build run
	SOAK_TURNS=$(or $(TURNS),1000) SOAK_SEED=$(or $(SEED),1) cargo test --locked --test e2e -- --nocapture soak::

bench:
	@scripts/setup build run bench
	cargo bench --locked --bench stream -- $(SECTIONS)

lint:
	@scripts/setup build run lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	actionlint
	shellcheck scripts/* .ci/run
	biome lint --error-on-warnings tests
	ruff check --no-cache examples
	ruff format --no-cache --check --line-length 100 examples
	mypy --strict --cache-dir target/mypy --explicit-package-bases --ignore-missing-imports \
	  --allow-untyped-decorators examples/channel.py examples/pytest/conftest.py
	stylua --check $(LUA)
	selene --config .ci/selene.toml $(LUA)
	VIMRUNTIME=$$(nvim --clean --headless -c 'lua io.write(vim.env.VIMRUNTIME)' -c quit) \
	  lua-language-server --check . --checklevel Warning --logpath target/luals

# The override skips ring's C build, which would need each system's own compiler.
lint-cross:
	@scripts/setup build cross
	for target in aarch64-apple-darwin x86_64-pc-windows-msvc; do \
	  PATH="$(CURDIR)/.tools/cross/bin:$$PATH" CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc \
	    cargo clippy --locked --target $$target --target-dir target/cross \
	    --config "target.$$target.ring_core_0_17_14_.rustc-link-lib=[]" -- -D warnings || exit; \
	done

LUA = $(shell git ls-files --cached --others --exclude-standard '*.lua')
