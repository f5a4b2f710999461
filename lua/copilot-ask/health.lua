local backend = require("copilot-ask.backend")
local config = require("copilot-ask.config")

local health = vim.health
local M = {}

---@param command string[]
---@return string? first_line
local function version_of(command)
  local ok, result = pcall(function()
    return vim.system(vim.list_extend(vim.deepcopy(command), { "--version" }), { text = true }):wait(20000)
  end)
  return ok and result and result.code == 0 and result.stdout:match("[^\n]+") or nil
end

---@param options copilot_ask.Options
---@param name string
local function check_agent(options, name)
  local predefined = require("copilot-ask.config.generated").agents[name]
  local own = options.agents[name] or {}
  local command = own.cmd or predefined and { predefined.program } or options.cli
  local title = predefined and predefined.title or own.cmd and "The agent " .. name or "Copilot CLI"
  if own.url then
    return health.info(("The agent %s runs elsewhere. `:CopilotAsk /connect` checks it."):format(name))
  end
  local found
  if name == "copilot" or name == "gemini" then
    local version = version_of(command)
    found = version and (predefined and title .. " " .. version or version)
  else
    -- Another agent may take `--version` for a prompt.
    found = vim.fn.executable(command[1]) == 1 and ("%s: `%s` is there"):format(title, command[1])
  end
  if found then
    return health.ok(found)
  end
  local fix = predefined and ("Install it with `%s`."):format(predefined.install)
    or own.cmd and "Install it, or correct its `cmd`."
    or "Install it with `npm install -g @github/copilot`, or set the `cli` option."
  health.error(("%s: `%s` does not run"):format(title, command[1]), fix)
end

---@param options copilot_ask.Options
local function check_programs(options)
  local path, problem = backend.find(options)
  local version = path and version_of({ path })
  problem = problem or path and backend.check_version(options, path, version)
  if not problem and vim.system({ path, "check", backend.version, backend.root }):wait(20000).code ~= 0 then
    problem = backend.stale(options)
  end
  if problem then
    health.error(problem)
  else
    health.ok(("Backend %s: %s"):format(backend.version, path))
  end

  -- The default agent, and those that the options or a chat use.
  local names = vim.tbl_extend("force", options.agents, { [options.agent] = true })
  for _, chat in pairs(require("copilot-ask.chat.chats").all) do
    names[chat.status.agent or options.agent] = true
  end
  for name in vim.spairs(names) do
    check_agent(options, name)
  end
end

function M.check()
  health.start("copilot-ask")
  if vim.fn.has("nvim-0.11") == 0 then
    return health.error("Neovim 0.11 or later is needed")
  end
  local options, problem = config.get()
  if problem then
    health.error(problem)
  else
    health.ok("Options are valid")
  end
  check_programs(options)
  if vim.fn.has("linux") == 1 and vim.fn.executable("bwrap") == 0 then
    health.warn("`bwrap` is missing, so commands ask first in auto mode too", "Install the package `bubblewrap`.")
  end

  local status = require("copilot-ask.chat.status").current()
  if status.connection == "connected" then
    health.ok(("Connected to session %s in %s mode"):format(status.session, status.mode))
  elseif status.error then
    health.error(status.error)
  elseif options.agent == "copilot" and (options.provider or vim.env.COPILOT_PROVIDER_BASE_URL) then
    health.info("Not connected yet. A provider is set, so no login is needed.")
  else
    health.info("Not connected yet. `:CopilotAsk /connect` checks the login.")
  end
  health.info("Log: " .. backend.log_file)
end

return M
