-- Sets the extmarks of the transcript's rows. `src/editor/layout/` explains covers.
local groups = require("copilot-ask.ui.highlights")

local api = vim.api
local M = {}

M.namespace = api.nvim_create_namespace("copilot-ask.markdown")

---@param chunks copilot_ask.Chunk[]
---@return [string, integer[]?][]
local function virtual_text(chunks)
  local text = {}
  for index, chunk in ipairs(chunks) do
    local stack = {}
    for depth, style in ipairs(chunk[2]) do
      stack[depth] = groups[style]
    end
    text[index] = { chunk[1], stack[1] and stack or nil }
  end
  return text
end

---@param view copilot_ask.View
---@param row integer
---@param content copilot_ask.ShownRow
function M.row(view, row, content)
  ---@param column integer
  ---@param options vim.api.keyset.set_extmark
  local function mark(column, options)
    api.nvim_buf_set_extmark(view.buf, M.namespace, row, column, options)
  end
  local cover = content.cover
  view.covered[row] = (cover or content.is_taken_in) and content or nil
  if content.is_taken_in and not view.revealed[row] then
    return mark(0, { conceal_lines = "" })
  elseif cover and not view.revealed[row] then
    if cover.before[1] then
      mark(0, { virt_text = virtual_text(cover.before), virt_text_pos = "inline" })
    end
    for _, it in ipairs(cover.rows) do
      mark(it[1], { virt_text = virtual_text(it[2]), virt_text_win_col = 0 })
    end
    return
  end
  for _, it in ipairs(content.inserts or {}) do
    mark(it[1], { virt_text = virtual_text(it[2]), virt_text_pos = "inline" })
  end
  if not view.code then
    return
  end
  for index, span in ipairs(content.spans or {}) do
    mark(span[1], { end_col = span[2], hl_group = groups[span[3]], priority = math.min(100 + index, 4000) })
  end
  for _, it in ipairs(content.hidden or {}) do
    mark(it[1], { end_col = it[2], conceal = it[3], hl_group = groups[it[4]] })
  end
  local kind = content.role and content.role.kind
  if kind == "code" or kind == "fence" then
    mark(0, { line_hl_group = groups.CodeBlock, priority = 90 })
  end
end

---The rows whose own text the user needs to see: those selected, or the one that the cursor is inside.
---@param view copilot_ask.View
---@return integer first
---@return integer last
local function rows_in_use(view)
  local line, column = unpack(api.nvim_win_get_cursor(0))
  if api.nvim_get_current_buf() ~= view.buf then
    return 0, -1
  elseif require("copilot-ask.host.capture").in_visual_mode() then
    local other = vim.fn.line("v")
    return math.max(math.min(line, other), vim.fn.line("w0")) - 1,
      math.min(math.max(line, other), vim.fn.line("w$")) - 1
  end
  local is_inside = column > 0 and vim.fn.charcol(".") < vim.fn.charcol("$") - 1
  return line - 1, is_inside and line - 1 or -1
end

---Lifts the covers of those rows, and puts back all others.
---@param view copilot_ask.View
function M.reveal(view)
  local first, last = rows_in_use(view)
  local covered = view.covered
  while first <= last and (covered[first] or {}).is_taken_in do
    first = first - 1
  end
  while first <= last and (covered[last + 1] or {}).is_taken_in do
    last = last + 1
  end
  local before = view.revealed
  view.revealed = {}
  for row = first, last do
    view.revealed[row] = covered[row] and true
  end
  for row in pairs(vim.tbl_extend("force", before, view.revealed)) do
    if covered[row] and before[row] ~= view.revealed[row] then
      api.nvim_buf_clear_namespace(view.buf, M.namespace, row, row + 1)
      M.row(view, row, covered[row])
    end
  end
end

return M
