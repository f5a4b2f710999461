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
  local is_source = view.covered[row] ~= nil
  for _, it in ipairs(not is_source and content.inserts or {}) do
    mark(it[1], { virt_text = virtual_text(it[2]), virt_text_pos = "inline" })
  end
  if not view.code then
    return
  end
  for index, span in ipairs(content.spans or {}) do
    mark(span[1], { end_col = span[2], hl_group = groups[span[3]], priority = math.min(100 + index, 4000) })
  end
  for _, it in ipairs(not is_source and content.hidden or {}) do
    mark(it[1], { end_col = it[2], conceal = it[3], hl_group = groups[it[4]] })
  end
  local kind = content.role and content.role.kind
  if kind == "code" or kind == "fence" then
    mark(0, { line_hl_group = groups.CodeBlock, priority = 90 })
  end
end

---@param covered table<integer, copilot_ask.ShownRow>
---@param row integer
---@return integer first
---@return integer last of the rows that share its cover
local function group_of(covered, row)
  local first, last = row, row
  while (covered[first] or {}).is_taken_in do
    first = first - 1
  end
  while (covered[last + 1] or {}).is_taken_in do
    last = last + 1
  end
  return first, last
end

---A click on a cover lands on whatever source is under it, so this moves the cursor to the word that it showed.
---@param view copilot_ask.View
local function follow_click(view)
  local mouse = vim.fn.getmousepos()
  local line, column = unpack(api.nvim_win_get_cursor(0))
  local is_click = mouse.winid == api.nvim_get_current_win() and mouse.line == line and mouse.column - column <= 2
  if not (is_click and mouse.column > column and view.covered[line - 1] and not view.revealed[line - 1]) then
    return
  end
  local word = ""
  for _, step in ipairs({ -1, 1 }) do
    local at = mouse.screencol + math.max(step, 0)
    while vim.fn.screenstring(mouse.screenrow, at):find("^[%w_./-]") do
      local sign = vim.fn.screenstring(mouse.screenrow, at)
      word = step < 0 and sign .. word or word .. sign
      at = at + step
    end
  end
  word = word:gsub("%.+$", "")
  local first, last = group_of(view.covered, line - 1)
  for row = first, word ~= "" and last or -1 do
    local start = view.covered[row].text:find(word, 1, true)
    if start then
      return api.nvim_win_set_cursor(0, { row + 1, start - 1 })
    end
  end
end

---The rows whose source the user needs to see: those selected or searched for, and the one that the cursor is in.
---@param view copilot_ask.View
---@return integer[]
local function rows_in_use(view)
  if api.nvim_get_current_buf() ~= view.buf then
    return {}
  end
  follow_click(view)
  local line, column = unpack(api.nvim_win_get_cursor(0))
  local is_selecting = require("copilot-ask.host.capture").in_visual_mode()
  local other = is_selecting and vim.fn.line("v") or line
  local own = view.covered[line - 1] or {}
  local is_following = line == vim.fn.line("$") and vim.fn.charcol(".") >= vim.fn.charcol("$") - 1
  local is_inside = is_selecting or (column > 0 or own.is_taken_in) and not is_following
  local rows = {}
  for row = math.max(vim.fn.line("w0") - 1, 1), math.max(vim.fn.line("w$"), line) do
    local text = (view.covered[row - 1] or {}).text
    local is_found = text and vim.v.hlsearch == 1 and select(2, pcall(vim.fn.matchstr, text, vim.fn.getreg("/"))) ~= ""
    if text and (is_found or is_inside and math.min(line, other) <= row and row <= math.max(line, other)) then
      table.insert(rows, row - 1)
    end
  end
  return rows
end

---Lifts the covers of those rows, and puts back all others.
---@param view copilot_ask.View
function M.reveal(view)
  local covered = view.covered
  local wanted = {}
  for _, used in ipairs(rows_in_use(view)) do
    local first, last = group_of(covered, used)
    for row = first, last do
      wanted[row] = true
    end
  end
  local before = view.revealed
  view.revealed = wanted
  for row in pairs(vim.tbl_extend("force", before, wanted)) do
    if covered[row] and before[row] ~= wanted[row] then
      api.nvim_buf_clear_namespace(view.buf, M.namespace, row, row + 1)
      M.row(view, row, covered[row])
    end
  end
end

return M
