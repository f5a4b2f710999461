-- Keeps track of where each selection is while its buffer changes.
local edits = require("copilot-ask.edits")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.anchors")
-- Anchors are stored with the chat, and mean nothing to another Neovim.
local this_neovim = ("%d-%d"):format(vim.uv.os_getpid(), os.time())

---@class copilot_ask.Anchor
---@field neovim string
---@field buf integer
---@field mark integer
---@field shape "lines"|"characters"|"block"

---@type table<string, string> what we last put in place of each selection
local applied = {}

---@param buf integer
---@param row integer
---@param column integer
---@param shape "lines"|"characters"|"block"
---@return copilot_ask.Anchor
function M.drop(buf, row, column, shape)
  local mark = api.nvim_buf_set_extmark(buf, namespace, row, column, { strict = false, invalidate = false })
  return { neovim = this_neovim, buf = buf, mark = mark, shape = shape }
end

---@param anchor? copilot_ask.Anchor
---@return { row: integer, column: integer, whole_lines: boolean }?
local function find(anchor)
  if anchor and anchor.neovim == this_neovim and api.nvim_buf_is_loaded(anchor.buf) then
    local row, column = unpack(api.nvim_buf_get_extmark_by_id(anchor.buf, namespace, anchor.mark, {}))
    return row and { row = row, column = column, whole_lines = anchor.shape == "lines" }
  end
end

---The change that puts `code` in place of a selection, or of what we put there before.
---@param selection copilot_ask.Selection
---@param code string
---@return copilot_ask.Change
function M.change(selection, code)
  local anchor = selection.anchor
  if not anchor or not find(anchor) then
    return {
      path = selection.path,
      rewrite = function(lines)
        return edits.replace(lines, selection.text, code)
      end,
    }
  end
  local key = anchor.buf .. ":" .. anchor.mark
  local place ---@type any where the last rewrite found it
  return {
    buf = anchor.buf,
    rewrite = function(lines)
      place = find(anchor)
      if not place or anchor.shape == "block" then
        return nil, place and "a block selection can't be replaced; yank the code instead" or "the selection is gone"
      end
      local ours = applied[key] and edits.replace_at(lines, place, applied[key], code)
      if ours then
        return ours
      end
      return edits.replace_at(lines, place, selection.text, code)
    end,
    on_applied = function()
      applied[key] = code
      api.nvim_buf_set_extmark(anchor.buf, namespace, place.row, place.column, { id = anchor.mark, strict = false })
    end,
  }
end

return M
