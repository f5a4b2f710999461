-- Puts the backend into the plugin's `bin/`: the binary of a release, or else one built here.
local backend = require("copilot-ask.backend")
local jobs = require("copilot-ask.backend.install.jobs")
local release = require("copilot-ask.backend.install.release")

local M = {}

---@type { on_progress: fun(text: string), on_done: fun(problem?: string) }[] those who wait
local watchers = {}

---@param text string
local function report(text)
  for _, watcher in ipairs(watchers) do
    watcher.on_progress(text)
  end
end

---Not the one that was loaded: the plugin may have been updated since.
---@return string
function M.version()
  return table
    .concat(vim.fn.readfile(backend.root .. "/lua/copilot-ask/backend/init.lua"), "\n")
    :match('M%.version = "(.-)"')
end

---@async
---@param path string
---@return boolean fits it runs here, and was built from the plugin's sources
local function fits(path)
  return jobs.run({ path, "check", M.version(), backend.root }, { timeout = 20000 }).code == 0
end

---@async
---@param path string where the binary should go
---@param why string it could not be downloaded
local function build(path, why)
  if not vim.uv.fs_stat(backend.root .. "/Cargo.toml") then
    error("This copy of the plugin has no sources. Unpack the archive for this system.", 0)
  elseif vim.fn.executable("cargo") == 0 then
    error(why .. ", and building it needs Rust 1.94 or later, from https://rustup.rs.", 0)
  end
  report("building")
  local command = { "cargo", "build", "--locked", "--release", "--message-format=json-render-diagnostics" }
  local env = { CARGO_TERM_PROGRESS_WHEN = "always", CARGO_TERM_PROGRESS_WIDTH = "80", CARGO_TERM_COLOR = "never" }
  local result = jobs.run(command, { cwd = backend.root, env = env }, function(text)
    local built, all = text:match(".*%] (%d+)/(%d+)")
    if built then
      report(("building %s/%s"):format(built, all))
    end
  end)
  if result.code ~= 0 and result.stderr:find("openssl%-sys v[^\n]*`") then
    error("Building it needs OpenSSL's headers and pkg-config: `apt-get install libssl-dev pkg-config`.", 0)
  elseif result.code ~= 0 then
    error("cargo failed: " .. (result.stderr:match("error[:%[].*") or result.stderr):sub(1, 1500), 0)
  end
  -- The user's settings may move cargo's output anywhere.
  local executable = vim.json.decode(result.stdout:match('.*"executable":(".-")[,}]'))
  assert(vim.uv.fs_copyfile(executable, path))
end

---@async
---@param unfinished string
local function install(unfinished)
  local folder = vim.fs.dirname(unfinished)
  if fits(backend.find(require("copilot-ask.config").get()) or unfinished) then
    return
  elseif not (pcall(vim.fn.mkdir, folder, "p") and vim.fn.filewritable(folder) == 2) then
    error(("%s is read-only. Build the backend elsewhere, and set the `backend` option."):format(folder), 0)
  end
  local why = release.download(M.version(), unfinished, report)
  vim.uv.fs_chmod(unfinished, tonumber("755", 8))
  if why or not fits(unfinished) then
    build(unfinished, why or "The release's binary doesn't run here, or is not of these sources")
  end
  local path = vim.fs.joinpath(folder, backend.file_name)
  -- Windows lets a program that runs be renamed, but neither replaced nor deleted.
  if not vim.uv.fs_rename(unfinished, path) then
    assert(vim.uv.fs_rename(path, ("%s/old-%d-%s"):format(folder, os.time(), backend.file_name)))
    assert(vim.uv.fs_rename(unfinished, path))
  end
  for name in vim.fs.dir(folder) do
    if vim.startswith(name, "old-") then
      os.remove(vim.fs.joinpath(folder, name))
    end
  end
end

---Returns at once. If it is running already, the callbacks join in.
---@param on_progress fun(text: string)
---@param on_done fun(problem?: string)
function M.start(on_progress, on_done)
  table.insert(watchers, { on_progress = on_progress, on_done = on_done })
  if #watchers > 1 then
    return
  end
  -- Another Neovim may be installing too.
  local unfinished = ("%s/bin/unfinished-%d-%s"):format(backend.root, vim.uv.os_getpid(), backend.file_name)
  local on_quit = vim.api.nvim_create_autocmd("VimLeavePre", {
    callback = function()
      jobs.stop()
      os.remove(unfinished)
    end,
  })
  coroutine.wrap(function()
    local ok, failure = pcall(install, unfinished)
    os.remove(unfinished)
    pcall(vim.cmd.helptags, { vim.fn.fnameescape(backend.root .. "/doc") })
    vim.api.nvim_del_autocmd(on_quit)
    local waiting = watchers
    watchers = {}
    for _, watcher in ipairs(waiting) do
      watcher.on_done(not ok and "The backend was not installed. " .. vim.trim(tostring(failure)) or nil)
    end
  end)()
end

return M
