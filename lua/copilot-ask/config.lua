-- Options: their defaults, and a check that names each mistake by its path.
local M = {}

---@class copilot_ask.Options
---@field cli string[]
---@field backend? string
---@field model? string
---@field provider? table
---@field prompts? table<string, string>
local defaults = {
  agent = "copilot",
  ---@type table<string, table>
  agents = {},
  mode = "passive",
  attach_buffer = true,
  max_bytes = 192 * 1024, -- even dense text of this size fits a context of 128,000 tokens
  secrets = {},
  rules = { allow = {}, deny = {} },
  channels = {},
  ---@type table<string, copilot_ask.Tool>
  tools = {},
  timeouts = { request = 60, stall = 30 },
  highlight = "builtin",
  window = { layout = "side", width = 0.4, height = 0.4, prompt_height = 5 },
  ---@type table<string, string|false>
  keys = {
    send = "<CR>",
    send_anywhere = "<C-s>",
    stop = "<C-c>",
    hide = "q",
    next_turn = "]]",
    previous_turn = "[[",
    yank = "gy",
    preview = "gd",
    apply = "<C-y>",
    accept = "ga",
    accept_more = "gA",
    reject = "gr",
    reject_more = "gR",
    change = "ge",
    next_hunk = "]c",
    previous_hunk = "[c",
    older_prompt = "<C-p>",
    newer_prompt = "<C-n>",
    help = "g?",
  },
}

---@alias copilot_ask.Check fun(value: any): boolean, string

---@param kind type
---@return copilot_ask.Check
local function of_type(kind)
  return function(value)
    return type(value) == kind, "a " .. kind
  end
end

---@param ... string
---@return copilot_ask.Check
local function one_of(...)
  local choices = { ... }
  return function(value)
    return vim.list_contains(choices, value), '"' .. table.concat(choices, '" or "') .. '"'
  end
end

---@param most number
---@param whole? boolean
---@return copilot_ask.Check
local function up_to(most, whole)
  return function(value)
    local fits = type(value) == "number" and value > 0 and value <= most and not (whole and value % 1 ~= 0)
    return fits, ("a %snumber above 0, up to %d"):format(whole and "whole " or "", most)
  end
end

---@param value any
---@return boolean
local function holds_strings(value)
  return type(value) == "table"
    and vim.iter(pairs(value)):all(function(_, item)
      return type(item) == "string"
    end)
end

---@param items string
---@return copilot_ask.Check
local function list_of(items)
  return function(value)
    return holds_strings(value) and vim.islist(value), "a list of " .. items
  end
end

---@param name any
---@param tool any
---@return boolean
local function is_tool(name, tool)
  return type(name) == "string"
    and name:find("^%a[%w_]*$") ~= nil
    and type(tool) == "table"
    and type(tool.description) == "string"
    and type(tool.run) == "function"
    and type(tool.parameters or {}) == "table"
    and pcall(vim.json.encode, tool.parameters or {})
    and holds_strings(tool.required or {})
end

local text = of_type("string")

local agent = {
  cmd = list_of('strings, like { "gemini", "--acp" }'),
  url = text,
  token = text,
  workspace = text,
  unmanaged = of_type("boolean"),
}

---@type copilot_ask.Check
local function headers(value)
  return holds_strings(value) and value[1] == nil, "a table of names and values"
end

local channel =
  { name = text, endpoint = text, timeoutSec = up_to(86400), headers = headers, approvals = of_type("boolean") }

local schema = {
  agent = text,
  agents = setmetatable({}, {
    __index = function(_, name)
      return type(name) == "string" and name ~= "copilot" and name:find("^%a[%w_-]*$") and agent or nil
    end,
  }),
  cli = function(value)
    return holds_strings(value) and vim.islist(value) and #value > 0, 'a list of strings, like { "copilot" }'
  end,
  backend = text,
  mode = one_of("passive", "read", "agent"),
  model = text,
  provider = {
    base_url = text,
    type = one_of("openai", "azure", "anthropic"),
    api_key = text,
    api_key_command = text,
    bearer_token = text,
    wire_api = one_of("completions", "responses"),
    transport = one_of("http", "websockets"),
    azure_api_version = text,
    headers = headers,
    model_id = text,
    wire_model = text,
    max_prompt_tokens = up_to(1e9, true),
    max_output_tokens = up_to(1e9, true),
  },
  attach_buffer = of_type("boolean"),
  max_bytes = up_to(2 ^ 24, true),
  secrets = list_of("glob patterns"),
  rules = { allow = list_of('rules, like "shell(git status)"'), deny = list_of('rules, like "shell(rm *)"') },
  channels = setmetatable({}, {
    __index = function(_, index)
      return type(index) == "number" and channel or nil
    end,
  }),
  tools = function(value)
    local fits = type(value) == "table" and vim.iter(pairs(value)):all(is_tool)
    return fits, "a table of { description, parameters, required, run }, by names of letters, digits and _"
  end,
  prompts = function(value)
    local named = holds_strings(value)
      and vim.iter(pairs(value)):all(function(name)
        return type(name) == "string" and name:find("^%a[%w_-]*$") ~= nil
      end)
    return named, "a table of texts, by names of letters, digits, - and _"
  end,
  timeouts = { request = up_to(86400), stall = up_to(86400) },
  highlight = one_of("builtin", "treesitter"),
  window = {
    layout = one_of("side", "bottom", "float", "tab"),
    width = up_to(1000),
    height = up_to(1000),
    prompt_height = up_to(100, true),
  },
  keys = vim.tbl_map(function()
    return function(value)
      return value == false or type(value) == "string" and value ~= "", "a key or false"
    end
  end, defaults.keys),
}

---@param given any
---@param checks table
---@param path string
---@param problems string[] receives one for each mistake; values are left out, as some are keys
---@return table? valid
local function keep_valid(given, checks, path, problems)
  if type(given) ~= "table" then
    table.insert(problems, ("`%s` must be a table"):format(path == "" and "options" or path))
    return nil
  end
  local valid = {}
  for key, value in pairs(given) do
    local check, name = checks[key], (path == "" and "" or path .. ".") .. tostring(key)
    if type(check) == "table" then
      valid[key] = keep_valid(value, check, name, problems)
    elseif not check then
      table.insert(problems, ("`%s` is not an option"):format(name))
    else
      local ok, expected = check(value)
      if ok then
        valid[key] = value
      else
        table.insert(problems, ("`%s` must be %s"):format(name, expected))
      end
    end
  end
  return valid
end

---@type any
local from_setup

---@param options copilot_ask.Options
---@return string[]
function M.agent_names(options)
  local names = vim.tbl_keys(vim.tbl_extend("force", { copilot = true, gemini = true }, options.agents))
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
    { cli = { vim.env.COPILOT_CLI_PATH or "copilot" } },
    keep_valid(vim.g.copilot_ask or {}, schema, "", problems) or {},
    keep_valid(from_setup or {}, schema, "", problems) or {}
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
    if (it.url == nil) == ((it.cmd or {})[1] == nil) then
      table.insert(problems, ("`agents.%s` needs either a `cmd` or a `url`"):format(name))
    end
  end
  if not vim.list_contains(M.agent_names(options), options.agent) then
    table.insert(problems, ("`agent` must be one of: %s"):format(table.concat(M.agent_names(options), ", ")))
  end
  -- An empty table would reach the backend as a list.
  options.prompts = next(options.prompts or {}) and options.prompts or nil
  table.sort(problems)
  return options, problems[1] and table.concat(problems, "; ") .. ". See :help copilot-ask-options."
end

---The options as the backend reads them.
---@param chat copilot_ask.Chat
---@return table
function M.settings(chat)
  local options = M.get()
  -- The `model` option is about the agent that the `agent` option names.
  options.model = chat.agent == options.agent and options.model or nil
  options.agent, options.mode = chat.agent, chat.mode or options.mode
  options.agents = next(options.agents) and options.agents or vim.empty_dict()
  for _, server in ipairs({ options.provider or {}, unpack(options.channels) }) do
    server.headers = next(server.headers or {}) and server.headers or nil
  end
  return vim.tbl_extend("force", options, { tools = require("copilot-ask.tools").describe(options.tools) })
end

---@param options any
function M.setup(options)
  from_setup = options
  local _, problem = M.get()
  if problem then
    require("copilot-ask.notify")("error", problem)
  end
end

return M
