-- Completion of commands, their arguments and references: on the command line, as omnifunc, and for blink.cmp.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")
local commands = require("copilot-ask.commands")
local later = require("copilot-ask.later")
local paths = require("copilot-ask.ui.paths")

local M = {}

-- Matches that take longer open the menu by themselves.
local QUICK_MS = 8

local REFERENCES = {
  { word = "#buffer", menu = "The current buffer" },
  { word = "#buffers", menu = "Every open file" },
  { word = "#diagnostics", menu = "Diagnostics of the selection or buffer" },
  { word = "#file:", menu = "A file, some of its lines, or an image" },
  { word = "#folder:", menu = "The files of a folder" },
  { word = "#gitdiff", menu = "Unstaged changes and untracked files" },
  { word = "#gitdiff:staged", menu = "Staged changes" },
  { word = "#quickfix", menu = "The quickfix list" },
  { word = "#secret:", menu = "A secret file, on purpose" },
  { word = "#selection", menu = "The last Visual selection" },
  { word = "#symbol:", menu = "The definition of a function or class" },
  { word = "#terminal", menu = "The terminal's output" },
}

M.REFERENCES = REFERENCES

---@alias copilot_ask.Candidate { word: string, menu?: string }
---Looks for more in the background, and calls back with all of them.
---@alias copilot_ask.Search fun(callback: fun(items: copilot_ask.Candidate[]))

---Those that start with the word, or else those that have its letters in order.
---@param items (copilot_ask.Candidate|string)[]
---@param word string
---@return copilot_ask.Candidate[]
local function matching(items, word)
  items = vim.tbl_map(function(item)
    return type(item) == "string" and { word = item } or item
  end, items)
  local starting = vim.tbl_filter(function(item)
    return vim.startswith(item.word, word)
  end, items)
  return (starting[1] or word == "") and starting or vim.fn.matchfuzzy(items, word, { key = "word" })
end

---@param word string
---@return copilot_ask.Search
local function revisions(word)
  return function(callback)
    local format = "--format=#gitdiff:%(refname:short)"
    local git = { "git", "-C", chats.workspace(), "for-each-ref", "--count=200", "--sort=-creatordate", format }
    local on_exit = later.wrap(function(result)
      callback(matching(vim.split("#gitdiff:staged\n" .. (result.stdout or ""), "\n", { trimempty = true }), word))
    end)
    if not pcall(vim.system, git, { text = true }, on_exit) then
      on_exit({})
    end
  end
end

---@param command copilot_ask.Command
---@param word string
---@return copilot_ask.Candidate[]
---@return copilot_ask.Search?
local function arguments(command, word)
  local choices = command.choices
  if choices == "path" then
    return {}, paths.complete("", word, false)
  elseif type(choices) ~= "function" then
    return matching(choices --[=[@as string[]?]=] or {}, word)
  end
  return {}, function(callback)
    choices(chats.current or chats.new(), function(items)
      callback(matching(items, word))
    end)
  end
end

---@param before string the prompt up to the cursor
---@return string word the part being completed
---@return copilot_ask.Candidate[]
---@return copilot_ask.Search?
function M.candidates(before)
  local word = before:sub(-1000):gsub("\\ ", "\0"):match("%S*$"):gsub("%z", "\\ ")
  word = word:match("[(%[,](#.*)") or word
  local reference, path = word:match("^(#%l+:)(.*)")
  local command = commands.all()[before:match("^/(%S+) +[^\n]*$") or ""]
  if reference == "#file:" or reference == "#secret:" or reference == "#folder:" then
    return word, {}, paths.complete(reference, path, reference == "#folder:")
  elseif vim.startswith(word, "#") then
    return word, matching(REFERENCES, word), reference == "#gitdiff:" and revisions(word) or nil
  elseif command and (command.choices == "path" or before:find("^%S+ +%S*$")) then
    return word, arguments(command, word)
  end
  local items = {}
  if word == before and vim.startswith(word, "/") then
    for name, it in vim.spairs(commands.with_prompts()) do
      table.insert(items, { word = "/" .. name, menu = it.description })
    end
  end
  return word, matching(items, word)
end

---@param line string
---@param lead string the part that Neovim replaces
---@return string[]
function M.for_command_line(line, lead)
  local word, items, search = M.candidates(line:match("Cop%a*!?%s+(.*)") or "")
  if search then
    -- The command line can't be given its matches later.
    local is_done = false
    search(function(all)
      items = all
      is_done = true
    end)
    backend.settle(function()
      return is_done
    end)
  end
  return vim.tbl_map(function(item)
    return lead:sub(1, math.max(0, #lead - #word)) .. item.word
  end, items)
end

---@return string
function M.before_cursor()
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, line - 1, column, {}), "\n")
end

---@type copilot_ask.Candidate[] from the omnifunc's first call, for its second
local found = {}

---@param find_start 0|1
---@return integer|table
function M.omnifunc(find_start)
  if find_start == 0 then
    return found
  end
  local before = M.before_cursor()
  local word, items, search = M.candidates(before)
  local start = vim.fn.col(".") - 1 - #word
  local is_late = false
  local all
  if search then
    search(function(result)
      all = result
      later.schedule(function()
        if is_late and vim.fn.mode() == "i" and M.before_cursor() == before then
          vim.fn.complete(start + 1, result)
        end
      end)
    end)
    vim.wait(QUICK_MS, function()
      return all ~= nil
    end, 1)
  end
  found = all or items
  is_late = search ~= nil and not all and not items[1]
  return is_late and -3 or start
end

return M
