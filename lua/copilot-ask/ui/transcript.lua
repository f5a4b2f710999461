-- Writes the backend's frames into a chat's buffer. No parser or highlighter runs on the buffer.
local code = require("copilot-ask.ui.code")
local config = require("copilot-ask.config")
local later = require("copilot-ask.later")
local paint = require("copilot-ask.ui.paint")
local spinner = require("copilot-ask.ui.spinner")

local api = vim.api
local M = {}

local namespace = paint.namespace

local HUGE_LINE_BYTES = 8000
local RENDERED = { linebreak = false, breakindent = false, showbreak = "NONE", conceallevel = 2, concealcursor = "nc" }

---@class copilot_ask.View
---@field buf integer
---@field roles table<integer, copilot_ask.Role> by row
---@field code? copilot_ask.Code absent when Tree-sitter highlights the buffer
---@field covered table<integer, copilot_ask.ShownRow> by row: those that have a cover, or are under one
---@field revealed table<integer, true> by row: those of them that show their own text for now
---@field fit? table what the backend was last told of the window
---@field activity? integer the row that stands for an answer
---@field spinner? table its timer
---@field is_whole? boolean it has every row
---@field wanted? [integer, integer] where the cursor goes once it has
---@field has_huge_line? boolean
---@field footer? integer the first row of what is true only for now

---@param window integer
---@param first integer
---@param last? integer without it, the fold is only deleted
local function fold(window, first, last)
  api.nvim_win_call(window, function()
    if vim.wo.foldmethod == "manual" then
      local view = vim.fn.winsaveview()
      -- Rewriting a fold's last row shrinks the fold, so it is made anew.
      if vim.fn.foldlevel(first + 1) > 0 then
        vim.cmd(("keepjumps %dnormal! zD"):format(first + 1))
      end
      if last then
        vim.cmd.fold({ range = { first + 1, last + 1 } })
      end
      vim.fn.winrestview(view)
    end
  end)
end

---A view follows the answer while its cursor is near the end of the last line, and not selecting.
---@param window integer
---@param line_count integer
---@return boolean
local function follows(window, line_count)
  local line, column = unpack(api.nvim_win_get_cursor(window))
  return line == line_count
    and vim.fn.col("$", window) - column <= api.nvim_win_get_width(window)
    and not (window == api.nvim_get_current_win() and api.nvim_get_mode().mode:find("^[vV\22]"))
end

---`zb` loses the end when a line that is taller than the window comes to be at its top.
---@param window integer
---@param line_count integer
local function show_end(window, line_count)
  api.nvim_win_call(window, function()
    local function excess(first, last)
      return api.nvim_win_text_height(window, { start_row = first - 1, end_row = last - 1 }).all - vim.fn.winheight(0)
    end
    local top = line_count
    if excess(top, top) <= 0 then
      vim.cmd("normal! zb")
      top = vim.fn.winsaveview().topline
    end
    if excess(top, top) > 0 then
      local skipcol = excess(top, line_count) * api.nvim_win_get_width(window)
      vim.fn.winrestview({ topline = top, skipcol = skipcol, lnum = line_count, col = math.max(vim.fn.col("$") - 2, 0) })
    end
  end)
end

---A huge line makes every redraw slow while any of it is on screen. So once the text goes on below
---it, a view that follows starts a fresh page.
---@param window integer
---@param buf integer
---@param line_count integer
local function scroll_past_huge_line(window, buf, line_count)
  api.nvim_win_call(window, function()
    local top = vim.fn.winsaveview().topline
    if
      top < line_count and api.nvim_buf_get_offset(buf, top) - api.nvim_buf_get_offset(buf, top - 1) > HUGE_LINE_BYTES
    then
      vim.fn.winrestview({ topline = top + 1, skipcol = 0 })
    end
  end)
end

---Notes in each window whether the transcript goes on below it.
---@param chat copilot_ask.Chat
---@param followers? integer[] windows that are known to show the end
function M.note_more(chat, followers)
  for _, window in ipairs(chat.view and vim.fn.win_findbuf(chat.view.buf) or {}) do
    local last = vim.fn.line("$", window)
    while (chat.view.covered[last - 1] or {}).is_taken_in do
      last = last - 1
    end
    local has_more = not vim.list_contains(followers or {}, window) and vim.fn.line("w$", window) < last or nil
    if vim.w[window].copilot_ask_has_more ~= has_more then
      vim.w[window].copilot_ask_has_more = has_more
      require("copilot-ask.ui.titles").refresh_transcript(chat)
    end
  end
end

---Has each window follow the answer.
---@param chat copilot_ask.Chat
function M.follow(chat)
  for _, window in ipairs(chat.view and vim.fn.win_findbuf(chat.view.buf) or {}) do
    api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(chat.view.buf), vim.v.maxcol - 1 })
  end
end

---At once, or else as soon as the transcript has that row.
---@param chat copilot_ask.Chat
---@param row integer
---@param column integer
function M.go_to(chat, row, column)
  local view = assert(chat.view, "no transcript")
  view.wanted = { row, column }
  local window = vim.fn.bufwinid(view.buf)
  if view.is_whole and window ~= -1 then
    view.wanted = nil
    api.nvim_win_set_cursor(window, { math.min(row + 1, api.nvim_buf_line_count(view.buf)), column })
    vim.fn.win_execute(window, "normal! zvzz")
  end
end

---Tells the backend how wide the rows may be.
---@param chat copilot_ask.Chat
function M.fit(chat)
  local view = chat.view
  local window = view and vim.fn.bufwinid(view.buf) or -1
  if view and window ~= -1 and chat.is_open then
    local fit = {
      width = view.code and api.nvim_win_get_width(window) - vim.fn.getwininfo(window)[1].textoff or nil,
      allow_key = config.get().keys.accept or nil,
    }
    if not vim.deep_equal(fit, view.fit) then
      view.fit = fit
      require("copilot-ask.backend").notify("fit", chat.id, next(fit) and fit or vim.empty_dict())
    end
  end
end

---@param chat copilot_ask.Chat
---@param frame copilot_ask.Frame
function M.draw(chat, frame)
  local view = chat.view
  local count = view and api.nvim_buf_line_count(view.buf) or 0
  -- After a wipe, frames for the old buffer may still come before the redraw.
  if not view or frame.first > count then
    return
  end
  local buf = view.buf
  local first = frame.first
  local after = frame.first + #frame.rows
  local windows = vim.fn.win_findbuf(buf)
  local followers = vim.tbl_filter(function(window)
    return follows(window, count) and not view.wanted
  end, windows)

  local lines = {}
  for index, content in ipairs(frame.rows) do
    lines[index] = content.text
    view.has_huge_line = view.has_huge_line or #content.text > HUGE_LINE_BYTES
  end
  ---@param from integer
  ---@param to integer
  ---@param replacement string[]
  local function replace(from, to, replacement)
    if from < to then
      api.nvim_buf_clear_namespace(buf, namespace, from, to)
    end
    if view.code then
      code.forget(view.code, from, to)
    end
    for row = from, to - 1 do
      for _, window in ipairs((view.roles[row] or {}).kind == "fold_end" and windows or {}) do
        fold(window, row)
      end
      view.roles[row] = nil
      view.covered[row] = nil
    end
    api.nvim_buf_set_lines(buf, from, to, true, replacement)
  end
  vim.bo[buf].modifiable = true
  if count > frame.total then
    replace(frame.total, count, {})
  end
  replace(first, math.min(after, count, frame.total), lines)
  vim.bo[buf].modifiable = false
  view.footer = frame.footer

  local has_shrunk = count > frame.total
  local activity
  for index, content in ipairs(frame.rows) do
    local row = first + index - 1
    local role = content.role
    view.roles[row] = role
    paint.row(view, row, content)
    has_shrunk = has_shrunk or role ~= nil and role.kind == "fold_end"
    activity = role and role.kind == "activity" and row or activity
    for _, window in ipairs(role and role.kind == "fold_end" and windows or {}) do
      fold(window, assert(role).first, row)
    end
  end
  if activity then
    spinner.start(chat, activity)
  elseif view.activity and (view.roles[view.activity] or {}).kind ~= "activity" then
    spinner.stop(view)
  end
  count = api.nvim_buf_line_count(buf)
  for _, window in ipairs(followers) do
    api.nvim_win_set_cursor(window, { count, vim.v.maxcol - 1 })
    -- A request that is answered, or output that folds, would leave the window empty. And Neovim doesn't
    -- scroll for a row that grows above the cursor, or within a line that is taller than the window.
    if has_shrunk or after < count or vim.fn.line("w$", window) < count or vim.fn.line("w0", window) == count then
      show_end(window, count)
    end
    if view.has_huge_line then
      scroll_past_huge_line(window, buf, count)
    end
  end
  if view.code then
    view.code.open_block = frame.open_block
    view.code.paused = count < frame.total
    code.paint(view.code)
  end
  view.is_whole = count == frame.total
  if view.wanted then
    M.go_to(chat, unpack(view.wanted))
    followers = {}
  end
  M.note_more(chat, followers)
end

---Replaces the footer, for when there is no backend to draw one. Its next redraw removes the note.
---@param chat copilot_ask.Chat
---@param text string
---@param style? string
function M.show_problem(chat, text, style)
  if chat.view then
    local first = math.min(chat.view.footer or math.huge, api.nvim_buf_line_count(chat.view.buf))
    local rows = { { text = "" } }
    for line in vim.gsplit(text, "\n", { trimempty = true }) do
      table.insert(rows, { text = line, spans = { { 0, #line, style or "Error" } } })
    end
    M.draw(chat, { first = first, rows = rows, total = first + #rows, footer = first })
  end
end

---@param chat copilot_ask.Chat
---@param buf integer
function M.attach(chat, buf)
  local roles = {}
  local use_treesitter = config.get().highlight == "treesitter"
  local view = { buf = buf, roles = roles, covered = {}, revealed = {} }
  view.code = not use_treesitter and code.attach(buf, roles) or nil
  chat.view = view
  api.nvim_create_autocmd({ "CursorMoved", "ModeChanged", "WinLeave" }, {
    buffer = buf,
    callback = later.wrap(function()
      if chat.view == view then
        paint.reveal(view)
      end
    end),
  })
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  -- The last line may be a paragraph that wraps many times.
  vim.keymap.set("n", "G", 'v:count ? "G" : "G$"', { buffer = buf, expr = true, replace_keycodes = false })
  vim.bo[buf].undolevels = -1
  vim.bo[buf].tabstop = 4
  vim.bo[buf].modifiable = false
  vim.bo[buf].filetype = use_treesitter and "markdown" or "copilot-ask"
  if use_treesitter then
    vim.treesitter.start(buf, "markdown")
  end
end

---@param chat copilot_ask.Chat
function M.detach(chat)
  if chat.view and chat.view.code then
    code.detach(chat.view.code)
  end
  chat.view = nil
end

---Folds belong to a window, so each new one needs them made. It starts at the end.
---@param chat copilot_ask.Chat
---@param window integer the current window
function M.enter_window(chat, window)
  local view = chat.view
  if not view then
    return
  end
  -- The backend breaks the lines, and Neovim would count hidden text in.
  for name, value in pairs(view.code and RENDERED or {}) do
    api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
  vim.cmd("normal! zE")
  for row, role in pairs(view.roles) do
    if role.kind == "fold_end" then
      fold(window, role.first, row)
    end
  end
  api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(view.buf), vim.v.maxcol - 1 })
  show_end(window, api.nvim_buf_line_count(view.buf))
  if view.code then
    code.paint(view.code)
  end
end

---@param chat copilot_ask.Chat
---@param window integer
---@param step 1|-1
function M.jump_to_turn(chat, window, step)
  local view = assert(chat.view, "no transcript")
  local left = vim.v.count1
  local last = api.nvim_buf_line_count(view.buf) - 1
  local target
  for row = api.nvim_win_get_cursor(window)[1] - 1 + step, step > 0 and last or 0, step do
    if left > 0 and view.roles[row] and view.roles[row].kind == "header" then
      target = row
      left = left - 1
    end
  end
  api.nvim_win_call(window, function()
    if target then
      vim.cmd(("normal! %dGzt"):format(target + 1))
    elseif step > 0 then
      vim.cmd("normal! G$")
    end
  end)
end

return M
