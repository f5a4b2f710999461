-- The backend process, and the notifications to and from it.
local M = {}

M.version = "0.1.0"
M.log_file = vim.fs.joinpath(vim.fn.stdpath("log"), "copilot-ask.log")

local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h:h:h")

---@class copilot_ask.Listener
---@field on_update fun(update: copilot_ask.Update)
---@field on_exit fun(failure?: string) `failure` is set if it would be no use to start it again

---@type integer?
local channel
---@type copilot_ask.Listener
local listener
---@type function[]
local inbox = {}

---@param options copilot_ask.Options
---@return string? path
---@return string? problem
function M.find(options)
  local name = vim.fn.has("win32") == 1 and "copilot-ask.exe" or "copilot-ask"
  local places = options.backend and { vim.fs.normalize(options.backend) }
    or { root .. "/bin/" .. name, root .. "/target/release/" .. name, name }
  for _, path in ipairs(places) do
    if vim.fn.executable(path) == 1 then
      return vim.fn.exepath(path)
    end
  end
  if options.backend then
    return nil, ("The backend %s is not an executable. Correct the `backend` option."):format(options.backend)
  end
  return nil, ("The backend is not built. Run `make build` in %s."):format(root)
end

---Neovim also delivers notifications while it forbids changes to text.
---@return boolean
local function is_locked()
  -- Buffer -1 does not exist, so this fails either way, and the lock is checked first.
  local _, failure = pcall(vim.api.nvim_buf_set_lines, -1, 0, 0, false, {})
  return not tostring(failure):find("Invalid buffer")
end

local function drain()
  while inbox[1] do
    if is_locked() then
      vim.defer_fn(drain, 20)
      return
    end
    local ok, failure = pcall(inbox[1])
    table.remove(inbox, 1)
    if not ok then
      require("copilot-ask.notify")("error", tostring(failure))
    end
  end
end

---Runs tasks in order, each to its end, once the editor allows it.
---@param task function
local function enqueue(task)
  table.insert(inbox, task)
  if #inbox == 1 then
    drain()
  end
end

---The backend calls this.
---@param update copilot_ask.Update
function M.receive(update)
  enqueue(function()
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
  local state = vim.fs.joinpath(vim.fn.stdpath("state"), "copilot-ask")
  local stderr = ""
  local started, job = pcall(vim.fn.jobstart, { path, "editor", M.version, state, M.log_file }, {
    rpc = true,
    -- Quitting would wait for it otherwise. It ends when its stdin closes.
    detach = true,
    on_stderr = function(_, lines)
      stderr = (stderr .. table.concat(lines, "\n")):sub(-2000)
    end,
    on_exit = function(_, code)
      if vim.v.exiting == vim.NIL then
        enqueue(function()
          channel = nil
          local failed = code > 0 and code < 128 and code ~= 101 -- not a signal, and not a panic
          listener.on_exit(failed and ("The backend exited with code %d. %s"):format(code, vim.trim(stderr)) or nil)
        end)
      end
    end,
  })
  if not started or job <= 0 then
    return ("The backend %s can't start. Run `make build` in %s."):format(path, root)
  end
  channel, listener = job, new_listener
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

return M
