-- Runs the tools of the `tools` option.
local M = {}

---@class copilot_ask.Tool
---@field description string
---@field parameters? table<string, table> a JSON schema for each
---@field required? string[]
---@field run fun(arguments: table, done: fun(result: any)): any

---@param tools table<string, copilot_ask.Tool>
---@return table[] specs as the backend reads them
function M.describe(tools)
  local specs = {}
  for name, tool in vim.spairs(tools) do
    local properties = next(tool.parameters or {}) and tool.parameters or vim.empty_dict()
    local parameters = { type = "object", properties = properties, required = tool.required }
    table.insert(specs, { name = name, description = tool.description, parameters = parameters })
  end
  return specs
end

---@param need copilot_ask.Need
---@param callback fun(excerpts?: { text: string }[], problem?: string)
function M.run(need, callback)
  local tool = require("copilot-ask.config").get().tools[need.name]
  if not tool then
    return callback(nil, "the user has removed this tool.")
  end
  -- Scheduled, since `done` may be called where the API is out of reach.
  local done = vim.schedule_wrap(function(result)
    local ok, text = pcall(type(result) == "table" and vim.json.encode or tostring, result == nil and "" or result)
    callback(ok and { { text = text } } or nil, text)
  end)
  local result = tool.run(vim.json.decode(need.arguments, { luanil = { object = true } }), done)
  if debug.getinfo(tool.run, "u").nparams < 2 then
    done(result)
  end
end

return M
