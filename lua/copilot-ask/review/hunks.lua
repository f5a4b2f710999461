-- Hunks: the differences between two texts, and where they belong in a third.
local M = {}

local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

---Rows `first` up to `after` become `lines`.
---@class copilot_ask.Replacement
---@field first integer
---@field after integer
---@field lines string[]
---@field accepted? boolean nil until the user decides
---@field operation? "create"|"delete"|"rename" it stands for this, on the whole file

---@param lines string[]
---@return string
local function join(lines)
  return lines[1] and table.concat(lines, "\n") .. "\n" or ""
end

---@param old string[]
---@param new string[]
---@return copilot_ask.Replacement[]
function M.between(old, new)
  return vim.tbl_map(function(hunk)
    local first = hunk[2] == 0 and hunk[1] or hunk[1] - 1
    return { first = first, after = first + hunk[2], lines = vim.list_slice(new, hunk[3], hunk[3] + hunk[4] - 1) }
  end, diff(join(old), join(new), { result_type = "indices" }) --[[@as integer[][] ]])
end

---@param old string[]
---@param new string[]
---@return string
function M.unified(old, new)
  return diff(join(old), join(new), { ctxlen = 2 }) --[[@as string]]
end

---@param hunk copilot_ask.Replacement
---@param other copilot_ask.Replacement
---@param base string[]
---@return boolean
local function collide(hunk, other, base)
  if other.first > hunk.after or other.after < hunk.first then
    return false
  elseif hunk.first == hunk.after or other.first < hunk.after and other.after > hunk.first then
    return true
  end
  -- They only touch, but of two lines that read the same, the diff may have picked the wrong one.
  local edge = base[other.after <= hunk.first and hunk.first + 1 or hunk.after]
  return vim.list_contains(other.lines, edge)
    or vim.list_contains(vim.list_slice(base, other.first + 1, other.after), edge)
end

---Moves hunks made for `base` to their rows in `text`. One whose text has changed is a conflict.
---@param hunks copilot_ask.Replacement[]
---@param base string[]
---@param text string[]
---@return (copilot_ask.Replacement|{ is_conflict: boolean })[]
function M.follow(hunks, base, text)
  local others = M.between(base, text)
  return vim.tbl_map(function(hunk)
    if hunk.operation then
      return vim.tbl_extend("force", hunk, { is_conflict = hunk.operation ~= "rename" and #others > 0 })
    end
    local shift, is_conflict = 0, false
    for _, other in ipairs(others) do
      is_conflict = is_conflict or collide(hunk, other, base)
      shift = shift + (other.after <= hunk.first and #other.lines - (other.after - other.first) or 0)
    end
    return vim.tbl_extend(
      "force",
      hunk,
      { first = hunk.first + shift, after = hunk.after + shift, is_conflict = is_conflict }
    )
  end, hunks)
end

---@param hunks copilot_ask.Replacement[] in order
---@param text string[]
---@return string[]
function M.apply(hunks, text)
  local result, copied = {}, 0
  for _, hunk in ipairs(hunks) do
    vim.list_extend(vim.list_extend(result, text, copied + 1, hunk.first), hunk.lines)
    copied = hunk.after
  end
  return vim.list_extend(result, text, copied + 1)
end

---@param hunks table[] as `follow` gives them
---@return boolean
function M.conflict(hunks)
  return vim.iter(hunks):any(function(hunk)
    return hunk.is_conflict
  end)
end

return M
