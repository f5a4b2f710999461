export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: build run demo test lint

build:
	@scripts/setup build
	cargo build --locked --release

run:
	@scripts/setup build run
	cargo build --locked --release
	nvim --cmd 'lua vim.opt.runtimepath:prepend(vim.fn.getcwd())' \
	  -c 'lua vim.opt.runtimepath:prepend(vim.fn.getcwd())' -c 'runtime plugin/copilot-ask.lua' -c 'helptags doc'

demo:
	@scripts/setup build run
	cargo build --locked --release --bins --examples
	target/release/examples/demo

test:
	@scripts/setup build run
	cargo test --locked

lint:
	@scripts/setup build run lint
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	stylua --check $(LUA)
	selene --config .ci/selene.toml $(LUA)
	VIMRUNTIME=$$(nvim --clean --headless -c 'lua io.write(vim.env.VIMRUNTIME)' -c quit) \
	  lua-language-server --check . --checklevel Warning --logpath target/luals

LUA = $(shell git ls-files --cached --others --exclude-standard '*.lua')
