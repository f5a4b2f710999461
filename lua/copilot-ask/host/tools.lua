-- Runs the tools of the `tools` option.
local later = require("copilot-ask.later")

local M = {}

---@class copilot_ask.Tool
---@field description string
---@field parameters? table<string, table> a JSON schema for each
---@field required? string[]
---@field run fun(arguments: table, done: fun(result: any)): any

---@param tools table<string, copilot_ask.Tool>
---@return copilot_ask.ToolSpec[]
function M.describe(tools)
  local specs = {}
  for name, tool in vim.spairs(tools) do
    local properties = next(tool.parameters or {}) and tool.parameters or vim.empty_dict()
    local parameters = { type = "object", properties = properties, required = tool.required }
    table.insert(specs, { name = name, description = tool.description, parameters = parameters })
  end
  return specs
end

---@param need copilot_ask.Need.Tool
---@param callback fun(output?: string, problem?: string)
function M.run(need, callback)
  local options = require("copilot-ask.config").get()
  local tool = options.tools[need.name]
  local timer
  if not tool then
    return callback(nil, "the user has removed this tool.")
  end
  -- Scheduled, since `done` may be called where the API is out of reach.
  local done = later.wrap(function(result)
    if timer and not timer:is_closing() then
      timer:close()
    end
    local ok, text = pcall(type(result) == "table" and vim.json.encode or tostring, result == nil and "" or result)
    callback(ok and text or nil, text)
  end)
  local result = tool.run(vim.json.decode(need.arguments, { luanil = { object = true } }), done)
  local signature = debug.getinfo(tool.run, "u")
  if signature.nparams < 2 and not (signature.isvararg and result == nil) then
    return done(result)
  end
  -- It is timed here, so that the time before Neovim could start it doesn't count.
  timer = later.defer(function()
    callback(nil, ("it took over %gs."):format(options.timeouts.request))
  end, math.ceil(options.timeouts.request * 1000))
end

return M
