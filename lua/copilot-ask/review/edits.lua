-- Works out what a proposed edit makes of a text. A text that doesn't fit is a conflict, never a guess.
local files = require("copilot-ask.files")

local M = {}

---@alias copilot_ask.Rewrite fun(lines: string[]): string[]?, string? the new lines, or else why not

local CHANGED = "the text that it would change is no longer there"
local AMBIGUOUS = "the text that it would change is there more than once"

---@param lines string[]
---@param old string
---@param new string
---@return string[]?
---@return string? problem
local function replace(lines, old, new)
  local text = table.concat(lines, "\n") .. "\n"
  -- A buffer shows carriage returns only if the file's line endings are mixed.
  if not text:find("\r\n") then
    old, new = old:gsub("\r\n", "\n"), new:gsub("\r\n", "\n")
  end
  local first, last = text:find(old, 1, true)
  if not first or text:find(old, first + 1, true) then
    return nil, first and AMBIGUOUS or CHANGED
  end
  text = text:sub(1, first - 1) .. new .. text:sub(last + 1)
  return text == "" and {} or vim.split(text:gsub("\n$", ""), "\n", { plain = true })
end

---@param lines string[]
---@param wanted string[]
---@param from integer
---@return integer?
local function find_lines(lines, wanted, from)
  for start = from, #lines - #wanted + 1 do
    local matched = 0
    while matched < #wanted and lines[start + matched] == wanted[matched + 1] do
      matched = matched + 1
    end
    if matched == #wanted then
      return start
    end
  end
end

---@param lines string[]
---@param hunks copilot_ask.Hunk[]
---@return string[]?
---@return string? problem
local function patch(lines, hunks)
  local result, copied, trimmed = {}, 0, vim.tbl_map(vim.trim, lines)
  for _, hunk in ipairs(hunks) do
    local from = copied + 1
    for _, heading in ipairs(hunk.after) do
      from = find_lines(trimmed, { heading }, from) or #lines + 2
    end
    if hunk.at_end or #hunk.old + #hunk.after == 0 then
      from = math.max(from, #lines - #hunk.old + 1)
    elseif #hunk.old == 0 then
      from = from + 1
    end
    local start = find_lines(lines, hunk.old, from)
    if not start or #hunk.after == 0 and find_lines(lines, hunk.old, start + 1) then
      return nil, start and AMBIGUOUS or CHANGED
    end
    vim.list_extend(vim.list_extend(result, lines, copied + 1, start - 1), hunk.new)
    copied = start + #hunk.old - 1
  end
  return vim.list_extend(result, lines, copied + 1)
end

---@param lines string[]
---@param edit copilot_ask.Edit
---@return string[]?
---@return string? problem
function M.apply(lines, edit)
  if edit.kind == "replace" then
    return replace(lines, edit.old, edit.new)
  elseif edit.kind == "patch" then
    return patch(lines, edit.hunks)
  elseif edit.kind == "delete" then
    return {}
  elseif edit.kind ~= "create" then
    return nil, edit.reason
  elseif #lines > 1 or (lines[1] or "") ~= "" then
    return nil, "the file that it would create exists"
  end
  return edit.text == "" and {} or vim.split(edit.text:gsub("\r?\n$", ""), "\r?\n")
end

---@param file copilot_ask.FileEdit
---@return copilot_ask.Change
function M.change(file)
  local edit, plainly = file.edit, { expand_env = false }
  local path = vim.fs.normalize(file.path, plainly)
  local to = file.move_to and vim.fs.normalize(file.move_to, plainly)
  return {
    path = path,
    operation = (edit.kind == "create" or edit.kind == "delete") and edit.kind or to and to ~= path and "rename" or nil,
    to = to ~= path and to or nil,
    format = edit.text
      and { fileformat = edit.text:find("\r\n") and "dos" or "unix", endofline = edit.text:sub(-1) == "\n" },
    rewrite = function(lines)
      -- Only the first change to a file sees it as it is on disk.
      local buf = vim.fn.bufadd(path)
      local is_gone = files.is_gone(buf) and vim.deep_equal(lines, files.lines(buf))
      if is_gone and edit.kind ~= "create" then
        return nil, "there is no such file"
      end
      -- The buffer of an empty file has one line.
      local is_empty = vim.deep_equal(lines, { "" }) and vim.fn.getfsize(path) == 0
      return M.apply((is_gone or is_empty) and {} or lines, edit)
    end,
  }
end

---@param lines string[]
---@param text string whole lines
---@return integer? row nil unless they occur exactly once
function M.only_row_of(lines, text)
  local wanted = vim.split(text, "\n", { plain = true })
  local start = find_lines(lines, wanted, 1)
  return start and not find_lines(lines, wanted, start + 1) and start - 1 or nil
end

---@alias copilot_ask.Place { row: integer, column: integer, whole_lines?: boolean }

---Replaces `old`, which must start at this very place.
---@param lines string[]
---@param place copilot_ask.Place
---@param old string
---@param new string
---@return string[]? lines
---@return string? put what took its place
function M.replace_at(lines, place, old, new)
  local last = place.row + select(2, old:gsub("\n", "")) + 1
  local text = table.concat(vim.list_slice(lines, place.row + 1, last), "\n")
  local before, after = text:sub(1, place.column), text:sub(place.column + #old + 1)
  if text ~= before .. old .. after or place.whole_lines and before .. after ~= "" then
    return nil
  end
  -- A selection that starts after the indentation is often answered with it.
  if not before:find("%S") and old:find("^%S") and vim.startswith(new, before) then
    new = new:sub(#before + 1)
  end
  local middle = vim.split(before .. new .. after, "\n", { plain = true })
  return vim.list_extend(vim.list_extend(vim.list_slice(lines, 1, place.row), middle), lines, last + 1), new
end

return M
