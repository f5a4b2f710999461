-- Completion of slash commands and references: on the command line, as omnifunc, and for blink.cmp.
local commands = require("copilot-ask.commands")

local M = {}

-- One folder is read for each completion, and for no longer than this.
local BUDGET_NS = 8e6
local MAX_PATHS = 200

local REFERENCES = {
  { word = "#buffer", menu = "The current buffer" },
  { word = "#buffers", menu = "Every open file" },
  { word = "#diagnostics", menu = "Diagnostics of the selection or buffer" },
  { word = "#file:", menu = "A file, some of its lines, or an image" },
  { word = "#gitdiff", menu = "Unstaged changes" },
  { word = "#gitdiff:staged", menu = "Staged changes" },
  { word = "#quickfix", menu = "The quickfix list" },
  { word = "#secret:", menu = "A secret file, on purpose" },
  { word = "#selection", menu = "The last Visual selection" },
  { word = "#terminal", menu = "The terminal's output" },
}

---@alias copilot_ask.Candidate { word: string, menu?: string }

---@return string
local function workspace()
  return require("copilot-ask.chat.chats").workspace()
end

---@param word string
---@return string? reference as in "#file:"
---@return string path
local function split_path(word)
  local reference, path = word:match("^(#%l+:)(.*)")
  return (reference == "#file:" or reference == "#secret:") and reference or nil, ((path or ""):gsub("\\ ", " "))
end

---@param reference string
---@param path string
---@return copilot_ask.Candidate[]
local function folder_entries(reference, path)
  local folder, start = path:match("^(.-)([^/]*)$")
  local place = folder:find("^[/~]") and vim.fs.normalize(folder) or workspace() .. "/" .. folder
  local items = {}
  local deadline = vim.uv.hrtime() + BUDGET_NS
  local handle = vim.uv.fs_opendir(place, nil, 256) ---@diagnostic disable-line: param-type-mismatch
  if not handle then
    return items
  end
  local entries = vim.uv.fs_readdir(handle)
  while entries do
    for _, entry in ipairs(entries) do
      if vim.startswith(entry.name, start) and (start ~= "" or entry.name ~= ".git") and not entry.name:find("%c") then
        local ending = entry.type == "directory" and "/" or ""
        table.insert(items, { word = reference .. (folder .. entry.name):gsub(" ", "\\ ") .. ending })
      end
    end
    entries = #items < MAX_PATHS and vim.uv.hrtime() < deadline and vim.uv.fs_readdir(handle) or nil
  end
  vim.uv.fs_closedir(handle)
  table.sort(items, function(a, b)
    return a.word < b.word
  end)
  return items
end

---@param before string the prompt up to the cursor
---@return string word the part being completed
---@return copilot_ask.Candidate[]
function M.candidates(before)
  local word = before:sub(-1000):gsub("\\ ", "\0"):match("[^%s(]*$"):gsub("%z", "\\ ")
  local reference, path = split_path(word)
  if reference then
    return word, folder_entries(reference, path)
  end
  local items = vim.startswith(word, "#") and REFERENCES or {}
  if word == before and vim.startswith(word, "/") then
    for name, command in vim.spairs(commands.with_prompts()) do
      table.insert(items, { word = "/" .. name, menu = command.description })
    end
  end
  return word, vim.tbl_filter(function(item)
    return vim.startswith(item.word, word)
  end, items)
end

---Has git look, in the background, for paths that hold the typed text anywhere.
---@param word string
---@param callback fun(items: copilot_ask.Candidate[])
---@return function? cancel
function M.search(word, callback)
  local reference, text = split_path(word)
  if not reference or #text < 2 or text:find("^[/~]") or vim.fn.executable("git") == 0 then
    return nil
  end
  local output = ""
  local pattern = ":(icase)*" .. text:gsub("[*?%[\\]", "\\%0") .. "*"
  local command =
    { "git", "-c", "core.fsmonitor=false", "-C", workspace(), "ls-files", "-zco", "--exclude-standard", "--", pattern }
  local git = vim.system(
    command,
    {
      stdout = function(_, data)
        output = #output < 2 ^ 16 and output .. (data or "") or output
      end,
    },
    vim.schedule_wrap(function()
      callback(vim
        .iter(output:gmatch("(%Z+)%z"))
        :take(MAX_PATHS)
        :map(function(path)
          return { word = reference .. path:gsub(" ", "\\ ") }
        end)
        :totable())
    end)
  )
  return function()
    git:kill("sigterm")
  end
end

---@param line string
---@param lead string the part that Neovim replaces
---@return string[]
function M.for_command_line(line, lead)
  local word, items = M.candidates(line:match("Cop%a*!?%s+(.*)") or "")
  return vim.tbl_map(function(item)
    return lead:sub(1, math.max(0, #lead - #word)) .. item.word
  end, items)
end

---@return string
function M.before_cursor()
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, line - 1, column, {}), "\n")
end

---@param find_start 0|1
---@param base string
---@return integer|table
function M.omnifunc(find_start, base)
  local before = M.before_cursor()
  if find_start == 0 then
    return (select(2, M.candidates(before .. base)))
  end
  local word, items = M.candidates(before)
  local start = vim.fn.col(".") - 1 - #word
  if items[1] then
    return start
  end
  M.search(word, function(found)
    if vim.fn.mode() == "i" and M.before_cursor() == before then
      vim.fn.complete(start + 1, found)
    end
  end)
  return -3
end

return M
