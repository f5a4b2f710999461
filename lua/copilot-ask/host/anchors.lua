-- Marks a selection, so that the backend can find it again after its buffer has changed.
local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.anchors")
local MAX_SEARCHED_BYTES = 2 ^ 21
local MAX_AROUND_BYTES = 1000
-- Anchors are stored with the chat, and their marks mean nothing to another Neovim.
local this_neovim = ("%d-%d"):format(vim.uv.os_getpid(), os.time())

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
---@param shape copilot_ask.Shape
---@return copilot_ask.Anchor
function M.drop(buf, excerpt, column, shape)
  local anchor = { neovim = this_neovim, buf = buf, mark = set_mark(buf, excerpt.first - 1, column), shape = shape }
  if api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= MAX_SEARCHED_BYTES then
    local lines = api.nvim_buf_get_lines(buf, 0, -1, true)
    local whole = table.concat(lines, "\n", excerpt.first, excerpt.last)
    local text = "\n" .. table.concat(lines, "\n") .. "\n"
    local wanted = "\n" .. whole .. "\n"
    local has_twin = text:find(wanted, text:find(wanted, 1, true) + 1, true)
    if not has_twin and #whole - #excerpt.text < MAX_AROUND_BYTES then
      anchor.around = { whole:sub(1, column), whole:sub(column + #excerpt.text + 1) }
    end
  end
  return anchor
end

---@param anchor? copilot_ask.Anchor
---@return integer? buf if it is still loaded
function M.buffer(anchor)
  return anchor and anchor.neovim == this_neovim and api.nvim_buf_is_loaded(anchor.buf) and anchor.buf or nil
end

---@param anchor? copilot_ask.Anchor
---@return [integer, integer]? row_and_column unless the mark is lost
function M.position(anchor)
  local buf = M.buffer(anchor)
  local mark = anchor and buf and api.nvim_buf_get_extmark_by_id(buf, namespace, anchor.mark, { details = true })
  return mark and mark[1] and not (mark[3] or {}).invalid and { mark[1], mark[2] } or nil
end

---@param anchor copilot_ask.Anchor
---@param row integer
---@param column integer
function M.move(anchor, row, column)
  if M.buffer(anchor) then
    set_mark(anchor.buf, row, column, anchor.mark)
  end
end

---@param anchor copilot_ask.Anchor
function M.lift(anchor)
  if M.buffer(anchor) then
    api.nvim_buf_del_extmark(anchor.buf, namespace, anchor.mark)
  end
end

return M
