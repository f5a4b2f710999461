-- Finds a selection again after its buffer has changed.
local edits = require("copilot-ask.review.edits")
local masks = require("copilot-ask.review.masks")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.anchors")
local MAX_SEARCHED_BYTES = 2 ^ 21
-- Anchors are stored with the chat, and their marks mean nothing to another Neovim.
local this_neovim = ("%d-%d"):format(vim.uv.os_getpid(), os.time())

---@class copilot_ask.Anchor
---@field neovim? string
---@field buf? integer
---@field mark? integer
---@field shape "lines"|"characters"|"block"
---@field around? [string, string] the rest of its first and last line; set if those lines have no twin

---@type table<string, string> what we last put in place of each selection
local applied = {}

---@param buf integer
---@param row integer
---@param column integer
---@param id? integer
---@return integer
local function set_mark(buf, row, column, id)
  return api.nvim_buf_set_extmark(buf, namespace, row, column, { id = id, strict = false, invalidate = true })
end

---@param buf integer
---@param excerpt copilot_ask.Excerpt
---@param column integer where its text starts in its first line
---@param shape "lines"|"characters"|"block"
---@return copilot_ask.Anchor
function M.drop(buf, excerpt, column, shape)
  local anchor = { neovim = this_neovim, buf = buf, mark = set_mark(buf, excerpt.first - 1, column), shape = shape }
  if api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_SEARCHED_BYTES then
    local lines = api.nvim_buf_get_lines(buf, 0, -1, true)
    local whole = table.concat(lines, "\n", excerpt.first, excerpt.last)
    local before, after = whole:sub(1, column), whole:sub(column + #excerpt.text + 1)
    anchor.around = #before + #after < 1000 and edits.only_row_of(lines, whole) and { before, after } or nil
  end
  return anchor
end

---@param anchor copilot_ask.Anchor
---@return boolean
local function has_buffer(anchor)
  return anchor.neovim == this_neovim and api.nvim_buf_is_loaded(anchor.buf)
end

---At the mark, or else at the only lines that read the same: a reload or a formatter loses marks.
---@param anchor copilot_ask.Anchor
---@param lines string[]
---@param text string
---@return copilot_ask.Place[]
local function places(anchor, lines, text)
  local found = {}
  local mark = has_buffer(anchor)
    and api.nvim_buf_get_extmark_by_id(anchor.buf, namespace, anchor.mark, { details = true })
  if mark and mark[1] and not (mark[3] or {}).invalid then
    table.insert(found, { row = mark[1], column = mark[2], whole_lines = anchor.shape == "lines" })
  end
  local row = anchor.around and edits.only_row_of(lines, anchor.around[1] .. text .. anchor.around[2])
  if row then
    table.insert(found, { row = row, column = #anchor.around[1] })
  end
  return found
end

---The change that puts `code` in place of a selection, or of what we put there before.
---@param selection copilot_ask.Selection
---@param code string
---@return copilot_ask.Change
function M.change(selection, code)
  local anchor = selection.anchor or { shape = "lines", around = { "", "" } }
  local key = table.concat({ selection.path, anchor.buf or 0, anchor.mark or selection.text }, ":")
  local change = { buf = has_buffer(anchor) and anchor.buf or nil, path = selection.path }
  function change.rewrite(lines)
    local new = masks.restore(code, selection)
    if anchor.shape == "block" then
      return nil, "a block selection can't be replaced; yank the code instead"
    elseif not new then
      return nil, "it is unclear which secret value each ****** stands for; yank the code instead"
    end
    for _, old in ipairs({ applied[key] or selection.text, selection.text }) do
      for _, place in ipairs(places(anchor, lines, old)) do
        local result, put = edits.replace_at(lines, place, old, new)
        if result then
          function change.on_applied()
            applied[key] = put
            if has_buffer(anchor) then
              set_mark(anchor.buf, place.row, place.column, anchor.mark)
            end
          end
          return result
        end
      end
    end
    return nil, "the selection has changed since it was sent"
  end
  return change
end

return M
