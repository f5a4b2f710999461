//! What Neovim and its children hold.

use std::fs;

use crate::prelude::*;

#[derive(Debug)]
pub struct Footprint {
    pub backend_kib: usize,
    pub neovim_kib: usize,
    pub lua_kib: usize,
    /// Not ours to bound.
    _cli_kib: usize,
    pub open_files: usize,
    pub autocommands: usize,
    pub loaded_buffers: usize,
    /// Those of the transcripts' Markdown.
    pub extmarks: usize,
}

impl Footprint {
    pub fn of(nvim: &mut Nvim) -> Self {
        nvim.lua("notes, connections = {}, {} collectgarbage() collectgarbage()");
        let (backend, neovim, clis) = (nvim.backend().pid, nvim.process.id(), nvim.clis());
        let mut count = |code: &str| nvim.eval(code).parse().unwrap();
        Footprint {
            backend_kib: anonymous_kib(backend),
            neovim_kib: anonymous_kib(neovim),
            lua_kib: count("math.floor(collectgarbage('count'))"),
            _cli_kib: clis.iter().map(|it| anonymous_kib(it.pid)).sum(),
            open_files: fs::read_dir(format!("/proc/{backend}/fd")).unwrap().count(),
            autocommands: count("#vim.api.nvim_get_autocmds({})"),
            loaded_buffers: count("#vim.fn.getbufinfo({ bufloaded = 1 })"),
            extmarks: count(
                "vim.iter(vim.api.nvim_list_bufs()):fold(0, function(sum, buf)
                  local namespace = vim.api.nvim_get_namespaces()['copilot-ask.markdown']
                  return sum + #vim.api.nvim_buf_get_extmarks(buf, namespace, 0, -1, {})
                end)",
            ),
        }
    }
}

fn anonymous_kib(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}
