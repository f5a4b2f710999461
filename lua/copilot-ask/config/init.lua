-- Options: their defaults, and what the user has set over them.
local from_backend = require("copilot-ask.config.generated")
local schema = require("copilot-ask.config.schema")

local M = {}

---@class copilot_ask.Options
---@field cli string[]
---@field all_keys table<string, string[]>
---@field backend? string
---@field model? string
---@field provider? table
---@field instructions? string
---@field prompts? table<string, string|function|{ description?: string, prompt: string|function }>
local defaults = {
  agent = from_backend.agent,
  ---@type table<string, table>
  agents = {},
  mode = from_backend.mode,
  attach_buffer = true,
  max_bytes = from_backend.max_bytes,
  secrets = {},
  rules = { allow = {}, deny = {} },
  channels = {},
  ---@type table<string, copilot_ask.Tool>
  tools = {},
  timeouts = from_backend.timeouts,
  highlight = "builtin",
  window = { layout = "side", width = 0.4, height = 0.4, prompt_height = 3, border = "rounded" },
  ---@type table<string, any> given as a key, a list or false; read as the first key or false
  keys = {
    send = "<CR>",
    send_anywhere = "<C-s>",
    steer = "<M-s>",
    stop = "<C-c>",
    hide = "q",
    next_turn = "]]",
    previous_turn = "[[",
    yank = "gy",
    preview = "gd",
    preview_all = "gD",
    apply = "<C-y>",
    accept = "ga",
    accept_more = "gA",
    remember = "gs",
    reject = { "gr", "gX" },
    reject_more = "gR",
    change = "ge",
    next_hunk = "]c",
    previous_hunk = "[c",
    older_prompt = "<C-p>",
    newer_prompt = "<C-n>",
    open = "gf",
    help = "g?",
  },
}

local checks = vim.tbl_extend("error", schema.options, {
  keys = vim.tbl_map(function()
    return schema.key
  end, defaults.keys),
})

---@type any
local from_setup

---@param options copilot_ask.Options
---@return string[]
function M.agent_names(options)
  local names =
    vim.tbl_keys(vim.tbl_extend("force", { [from_backend.agent] = true }, from_backend.agents, options.agents))
  table.sort(names)
  return names
end

---@param name string
---@return string[]? command nil for an agent that signs in over its connection
function M.login_command(name)
  return name == "copilot" and vim.list_extend(vim.deepcopy(M.get().cli), { "login" }) or nil
end

---@return copilot_ask.Options options with the default in place of each mistake
---@return string? problem
function M.get()
  local problems = {}
  local options = vim.tbl_deep_extend(
    "force",
    defaults,
    { cli = { vim.env.COPILOT_CLI_PATH or from_backend.cli } },
    schema.keep_valid(vim.g.copilot_ask or {}, checks, "", problems) or {},
    schema.keep_valid(from_setup or {}, checks, "", problems) or {}
  )
  if options.provider and not options.provider.base_url then
    table.insert(problems, "`provider.base_url` is missing")
  end
  for index, it in pairs(options.channels) do
    if not (it.name and it.endpoint) then
      table.insert(problems, ("`channels.%d` needs a `name` and an `endpoint`"):format(index))
    end
  end
  for name, it in pairs(options.agents) do
    local has_command = (it.cmd or {})[1] ~= nil
    if it.url and has_command or not (it.url or has_command or from_backend.agents[name]) then
      table.insert(problems, ("`agents.%s` needs either a `cmd` or a `url`"):format(name))
    end
  end
  if not vim.list_contains(M.agent_names(options), options.agent) then
    table.insert(problems, ("`agent` must be one of: %s"):format(table.concat(M.agent_names(options), ", ")))
  end
  options.all_keys = vim.tbl_map(function(key)
    return type(key) == "table" and key or { key or nil }
  end, options.keys)
  options.keys = vim.tbl_map(function(keys)
    return keys[1] or false
  end, options.all_keys)
  table.sort(problems)
  return options, problems[1] and table.concat(problems, "; ") .. ". See :help copilot-ask-options."
end

---The options as the backend reads them.
---@param chat copilot_ask.Chat
---@return copilot_ask.Settings
function M.settings(chat)
  local options = M.get()
  for _, server in ipairs({ options.provider or {}, unpack(options.channels) }) do
    server.headers = next(server.headers or {}) and server.headers or nil
  end
  -- A function is called for each prompt, and its text goes with that.
  local texts = vim.tbl_map(function(it)
    local prompt = type(it) == "table" and it.prompt or it
    return type(prompt) == "string" and prompt or nil
  end, options.prompts or {})
  -- An empty table would reach the backend as a list.
  return {
    agent = chat.agent,
    agents = next(options.agents) and options.agents or nil,
    channels = options.channels,
    cli = options.cli,
    max_bytes = options.max_bytes,
    mode = chat.mode or options.mode,
    -- The `model` option is about the agent that the `agent` option names.
    model = chat.agent == options.agent and options.model or nil,
    instructions = options.instructions,
    prompts = next(texts) and texts or nil,
    provider = options.provider,
    rules = options.rules,
    secrets = options.secrets,
    timeouts = options.timeouts,
    tools = require("copilot-ask.host.tools").describe(options.tools),
  }
end

---@param options any
function M.setup(options)
  from_setup = options
  local _, problem = M.get()
  if problem then
    require("copilot-ask.ui.notify")("error", problem)
  end
end

return M
