-- Paths to complete or to pick, which the backend finds.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")

local M = {}

local MAX_PATHS = 200

---@param search { pattern: string, wants_folders: boolean, limit: integer, completes?: boolean }
---@param callback fun(paths: string[]) the best first, relative to the workspace
---@return string? problem
function M.find(search, callback)
  local problem = chats.start_backend()
  if not problem then
    local whole = vim.tbl_extend("error", search, { workspace = chats.workspace() })
    backend.request("find_files", { search = whole }, callback)
  end
  return problem
end

---@param prefix string as in "#file:"
---@param typed string
---@param wants_folders boolean
---@return copilot_ask.Search
function M.complete(prefix, typed, wants_folders)
  local pattern = typed:gsub("\\ ", " ")
  local search = { pattern = pattern, wants_folders = wants_folders, limit = MAX_PATHS, completes = true }
  return function(callback)
    local problem = M.find(search, function(found)
      callback(vim.tbl_map(function(name)
        return { word = prefix .. name:gsub(" ", "\\ ") }
      end, found))
    end)
    if problem then
      callback({})
    end
  end
end

return M
