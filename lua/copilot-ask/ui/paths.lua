-- Paths to complete: the entries of the folder that is typed, and then fuzzy matches from the whole workspace.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")

local M = {}

-- One folder is read for each completion, and for no longer than this.
local BUDGET_NS = 8e6
local MAX_PATHS = 200

---@param path string
---@param wants_folders boolean
---@return string[]
local function folder_entries(path, wants_folders)
  local folder, start = path:match("^(.-)([^/]*)$")
  local place = folder:find("^[/~]") and vim.fs.normalize(folder) or chats.workspace() .. "/" .. folder
  local found = {}
  local deadline = vim.uv.hrtime() + BUDGET_NS
  local handle = vim.uv.fs_opendir(place, nil, 256) ---@diagnostic disable-line: param-type-mismatch
  if not handle then
    return found
  end
  local entries = vim.uv.fs_readdir(handle)
  while entries do
    for _, entry in ipairs(entries) do
      local is_listed = (start ~= "" or entry.name ~= ".git") and not entry.name:find("%c")
      if vim.startswith(entry.name, start) and is_listed and (entry.type == "directory" or not wants_folders) then
        table.insert(found, folder .. entry.name .. (entry.type == "directory" and "/" or ""))
      end
    end
    entries = #found < MAX_PATHS and vim.uv.hrtime() < deadline and vim.uv.fs_readdir(handle) or nil
  end
  vim.uv.fs_closedir(handle)
  table.sort(found)
  return found
end

---@param pattern string
---@param wants_folders boolean
---@param limit integer
---@param callback fun(paths: string[]) the best first, relative to the workspace
---@return string? problem
function M.find(pattern, wants_folders, limit, callback)
  local problem = chats.start_backend()
  if not problem then
    local search = { workspace = chats.workspace(), pattern = pattern, wants_folders = wants_folders, limit = limit }
    backend.request("find_files", { search = search }, callback)
  end
  return problem
end

---@param prefix string as in "#file:"
---@param typed string
---@param wants_folders boolean
---@return copilot_ask.Candidate[]
---@return copilot_ask.Search?
function M.complete(prefix, typed, wants_folders)
  local path = typed:gsub("\\ ", " ")
  local items = {}
  local seen = {}
  ---@param found string[]
  local function add(found)
    for _, name in ipairs(found) do
      items[#items + 1] = not seen[name] and { word = prefix .. name:gsub(" ", "\\ ") } or nil
      seen[name] = true
    end
  end
  add(folder_entries(path, wants_folders))
  -- Whoever has just typed a folder wants to see what is in it.
  if path == "" or path:find("^[/~]") or path:find("^%.%.") or items[1] and path:find("/") then
    return items
  end
  return items,
    function(callback)
      local problem = M.find(path, wants_folders, MAX_PATHS, function(found)
        add(found)
        callback(items)
      end)
      if problem then
        callback(items)
      end
    end
end

return M
