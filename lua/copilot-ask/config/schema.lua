-- What each option may be. A mistake is named by its path.
local M = {}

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

---@param name any
---@param given any
---@return boolean
local function is_prompt(name, given)
  local it = type(given) == "table" and given or { prompt = given }
  return type(name) == "string"
    and name:find("^%a[%w_-]*$") ~= nil
    and (type(it.prompt) == "string" or type(it.prompt) == "function")
    and type(it.description or "") == "string"
end

local text = of_type("string")

local agent = {
  cmd = list_of('strings, like { "my-agent", "--acp" }'),
  url = text,
  token = text,
  workspace = text,
  unmanaged = of_type("boolean"),
}

---@type copilot_ask.Check
local function headers(value)
  return holds_strings(value) and value[1] == nil, "a table of names and values"
end

---@type copilot_ask.Check
function M.key(value)
  local keys = type(value) == "table" and value or { value or nil }
  return holds_strings(keys) and vim.islist(keys) and not vim.list_contains(keys, ""), "a key, a list of keys or false"
end

local channel =
  { name = text, endpoint = text, timeoutSec = up_to(86400), headers = headers, approvals = of_type("boolean") }

M.options = {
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
  mode = one_of("passive", "read", "agent", "auto"),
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
  instructions = text,
  prompts = function(value)
    local fits = type(value) == "table" and vim.iter(pairs(value)):all(is_prompt)
    return fits, "a table of texts, functions or { description, prompt }, by names of letters, digits, - and _"
  end,
  timeouts = { request = up_to(86400), stall = up_to(86400) },
  highlight = one_of("builtin", "treesitter"),
  window = {
    layout = one_of("side", "left", "bottom", "float", "tab"),
    width = up_to(1000),
    height = up_to(1000),
    prompt_height = up_to(100, true),
    border = one_of("rounded", "single", "double", "bold", "solid", "none"),
  },
}

---@param given any
---@param checks table
---@param path string
---@param problems string[] receives one for each mistake; values are left out, as some are keys
---@return table? valid
function M.keep_valid(given, checks, path, problems)
  if type(given) ~= "table" then
    table.insert(problems, ("`%s` must be a table"):format(path == "" and "options" or path))
    return nil
  end
  local valid = {}
  for key, value in pairs(given) do
    local check = checks[key]
    local name = (path == "" and "" or path .. ".") .. tostring(key)
    if type(check) == "table" then
      valid[key] = M.keep_valid(value, check, name, problems)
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

return M
