-- The backend process, and the notifications to and from it.
local later = require("copilot-ask.later")
local tasks = require("copilot-ask.backend.tasks")

local M = {}

M.version = "0.3.0"
M.state = vim.fs.joinpath(vim.fn.stdpath("state"), "copilot-ask")
M.log_file = vim.fs.joinpath(vim.fn.stdpath("log"), "copilot-ask.log")

M.root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h:h")
M.file_name = vim.fn.has("win32") == 1 and "copilot-ask.exe" or "copilot-ask"

-- The exit code of a backend that was built from other sources.
local STALE = 3
local START_LIMIT_MS = 20000
local SETTLE_LIMIT_MS = 500
local NO_CHAT = 0

---@class copilot_ask.Listener
---@field on_update fun(update: copilot_ask.EditorUpdate)
---@field on_exit fun(failure?: string) `failure` is set if it would be no use to start it again

---@type integer?
local channel
---@type copilot_ask.Listener
local listener
local has_spoken = false
---@type table<integer, function> by ticket
local callbacks = {}
local last_ticket = 0

---@param options copilot_ask.Options
---@return string? path
---@return string? problem
function M.find(options)
  local installed = M.root .. "/bin/" .. M.file_name
  local built = M.root .. "/target/release/" .. M.file_name
  local places = options.backend and { vim.fs.normalize(options.backend) }
    or vim.fn.getftime(built) > vim.fn.getftime(installed) and { built, installed, M.file_name }
    or { installed, built, M.file_name }
  for _, path in ipairs(places) do
    if vim.fn.executable(path) == 1 then
      return vim.fn.exepath(path)
    end
  end
  if options.backend then
    return nil, ("The backend %s is not an executable. Correct the `backend` option."):format(options.backend)
  end
  return nil, "The backend is not installed yet. Run `:CopilotAsk /install`."
end

---@param options copilot_ask.Options
---@return string
local function fix(options)
  return options.backend and "Update it, or remove the `backend` option and run `:CopilotAsk /install`."
    or "Run `:CopilotAsk /install`."
end

---@param options copilot_ask.Options
---@return string
function M.stale(options)
  return "The backend was built from older sources than the plugin. " .. fix(options)
end

---@param options copilot_ask.Options
---@param path string
---@param output? string of `--version`
---@return string? problem
function M.check_version(options, path, output)
  local version = (output or ""):match("^copilot%-ask (%S+)")
  if version ~= M.version then
    local what = version and "version " .. version or "not the backend"
    return ("%s is %s, but the plugin is %s. %s"):format(path, what, M.version, fix(options))
  end
end

---The backend calls this.
---@param update copilot_ask.EditorUpdate
function M.receive(update)
  has_spoken = true
  local reply = update.chat == NO_CHAT and update.replies[1]
  -- It changes no text, and the command line may be waiting for it.
  if reply then
    local callback = callbacks[reply.ticket]
    callbacks[reply.ticket] = nil
    return callback(reply.result)
  end
  tasks.add(function()
    listener.on_update(update)
  end)
end

---@param options copilot_ask.Options
---@param new_listener copilot_ask.Listener
---@return string? problem
function M.start(options, new_listener)
  if channel then
    return nil
  end
  local path, problem = M.find(options)
  if not path then
    return problem
  end
  local stderr = ""
  local has_exited = false
  local is_checked = false
  local failure
  local mismatch
  -- Each side checks the other. The user gets one message, once both have.
  local function report_exit()
    if has_exited and is_checked and vim.v.exiting == vim.NIL then
      tasks.add(function()
        channel = nil
        listener.on_exit(mismatch or failure)
      end)
    end
  end
  local started, job = pcall(vim.fn.jobstart, { path, "editor", M.version, M.root, M.state, M.log_file }, {
    rpc = true,
    -- Quitting would wait for it otherwise. It ends when its stdin closes.
    detach = true,
    on_stderr = function(_, lines)
      stderr = (stderr .. table.concat(lines, "\n")):sub(-2000)
    end,
    on_exit = function(_, code)
      has_exited = true
      local failed = code > 0 and code < 128 and code ~= 101 -- not a signal, nor a debug build's panic
      failure = code == STALE and M.stale(options)
        or failed and ("The backend exited with code %d. %s"):format(code, vim.trim(stderr))
        or nil
      report_exit()
    end,
  })
  if not started or job <= 0 then
    return ("The backend %s can't start. %s"):format(path, fix(options))
  end
  channel = job
  listener = new_listener
  has_spoken = false
  -- Stray bytes can make Neovim wait for ever for the rest of a message.
  later.defer(function()
    if channel == job and not has_spoken then
      mismatch = ("The backend %s sent nothing readable. %s"):format(path, fix(options))
      vim.fn.jobstop(job)
    end
  end, START_LIMIT_MS)
  local on_version = later.wrap(function(result)
    is_checked = true
    mismatch = M.check_version(options, path, result.stdout) or mismatch
    if mismatch then
      vim.fn.jobstop(job)
    end
    report_exit()
  end)
  -- Starting a process takes a part of a frame, which the first command can't spare twice.
  later.defer(function()
    if not pcall(vim.system, { path, "--version" }, { timeout = START_LIMIT_MS }, on_version) then
      on_version({})
    end
  end, 10)
end

---If the backend has just died this does nothing, and `on_exit` follows.
---@param method string
---@param chat integer
---@param arguments? table
function M.notify(method, chat, arguments)
  if channel then
    pcall(vim.rpcnotify, channel, method, chat, arguments or vim.NIL)
  end
end

---For what is about no chat.
---@param method string
---@param arguments table
---@param callback fun(result: any)
function M.request(method, arguments, callback)
  last_ticket = last_ticket + 1
  callbacks[last_ticket] = callback
  M.notify(method, NO_CHAT, vim.tbl_extend("error", arguments, { ticket = last_ticket }))
end

---Holds the next keys until the backend has acted on this one, which takes a few milliseconds. A macro or
---a script that applies a block and then saves would go astray otherwise. Past the limit it goes on.
---@param is_done fun(): boolean
function M.settle(is_done)
  vim.wait(SETTLE_LIMIT_MS, is_done, 1)
end

return M
