-- The reviews on screen, and the user's decisions in them. Nothing is applied before the last one.
local backend = require("copilot-ask.backend")
local config = require("copilot-ask.config")
local disk = require("copilot-ask.host.disk")
local documents = require("copilot-ask.host.documents")
local files = require("copilot-ask.host.files")
local notify = require("copilot-ask.ui.notify")
local overlay = require("copilot-ask.ui.review.overlay")
local windows = require("copilot-ask.ui.windows")

local api = vim.api
local M = {}

---@class copilot_ask.Review
---@field files copilot_ask.ReviewFile[] empty until it is shown
---@field chat? copilot_ask.Chat
---@field purpose? copilot_ask.ReviewPurpose
---@field on_decided? fun(accepted: boolean)
---@field on_written? fun(files: copilot_ask.FileWrite[])
---@field is_written? boolean
---@field scrolled_at? number when the key that opened it was last pressed, if that may have been to scroll
---@field actions? function[] keys that wait until the hunks are at their rows again

---@class copilot_ask.ReviewFile: copilot_ask.ShownFile
---@field buf integer
---@field accepted table<integer, boolean> by the hunk's index; none for one that is undecided
---@field placed_in? string the text that the hunks' rows are for
---@field stamp? string of the file on disk, when its buffer last followed that
---@field is_placing? boolean the backend is working their rows out
---@field checked? { buf: integer, tick: integer, text: string } the buffer's text when it was last read
---@field drawn? table<integer, copilot_ask.DrawnHunk> by the hunk's index
---@field is_edited? boolean the user has changed the proposal
---@field draft? integer the buffer in which they do that

---@type copilot_ask.Review[] of two in one buffer the earlier one shows, and each inline edit
local shown = {}
---The one that the user has gone to.
---@type copilot_ask.Review?
local entered

---@param review copilot_ask.Review
---@return boolean
local function is_inline(review)
  return review.chat ~= nil and review.chat.inline ~= nil
end

---@param review copilot_ask.Review
---@return boolean
local function has_keys(review)
  return review == entered or is_inline(review)
end

---@type fun()
local redraw

---Whether the hunks are at their rows. If not, the backend is asked to move them.
---@param review copilot_ask.Review
---@param file copilot_ask.ReviewFile
---@return boolean
local function is_placed(review, file)
  local tick = api.nvim_buf_get_changedtick(file.buf)
  if not (file.checked and file.checked.buf == file.buf and file.checked.tick == tick) then
    file.checked = { buf = file.buf, tick = tick, text = files.text(file.buf) }
  end
  local text = file.checked.text
  local proposed = file.proposed
  if text ~= file.placed_in and not file.is_placing then
    file.is_placing = true
    local arguments = { proposed = proposed, text = text }
    require("copilot-ask.chat.chats").request(
      assert(review.chat, "not shown"),
      "place_hunks",
      arguments,
      function(hunks)
        file.is_placing = false
        if file.proposed == proposed then
          file.hunks = hunks
          file.placed_in = text
        end
        redraw()
        M.run_actions(review)
      end
    )
  end
  return text == file.placed_in
end

---@param review copilot_ask.Review
---@return copilot_ask.HunkWords
local function words_for(review)
  local keys = require("copilot-ask.ui.review.keys").quickest()
  ---@param parts (string|false)[]
  local function hint(parts)
    return has_keys(review) and ".  " .. require("copilot-ask.ui.keys").hint(parts) or ". :CopilotAsk /preview"
  end
  local is_done = review.purpose == "diff"
  return {
    name = is_done and "Change" or review.purpose == "undo" and "Undo" or "Proposed change",
    is_done = is_done,
    hint = hint({
      keys.accept,
      is_done and "keep" or "accept",
      keys.reject,
      is_done and "revert" or "reject",
      is_inline(review) and keys.reject_more,
      "refine",
      keys.help,
      "keys",
    }),
    is_one_change = is_inline(review),
    conflict_hint = hint(is_done and { keys.accept, "keep" } or { keys.reject, "reject" }),
  }
end

---Only buffers in a window get hunks and keys, so that a review of many files costs no more than one.
function redraw()
  local visible = {}
  for _, window in ipairs(api.nvim_list_wins()) do
    visible[api.nvim_win_get_buf(window)] = true
  end
  local drawn = {}
  local with_keys = {}
  for _, review in ipairs(shown) do
    local words = words_for(review)
    for _, file in ipairs(review.files) do
      if not api.nvim_buf_is_loaded(file.buf) then
        file.buf = require("copilot-ask.host.capture").loaded_buffer(file.path) or file.buf
      end
      if drawn[file.buf] and not is_inline(review) then
        overlay.erase(file)
      elseif visible[file.buf] and is_placed(review, file) then
        overlay.draw(file, words, redraw)
      end
      drawn[file.buf] = drawn[file.buf] or not is_inline(review)
      with_keys[file.buf] = with_keys[file.buf] or visible[file.buf] and has_keys(review) or nil
    end
  end
  require("copilot-ask.ui.review.keys").lend_to(with_keys)
end

---@param review copilot_ask.Review
function M.run_actions(review)
  ---@param file copilot_ask.ReviewFile
  local function is_ready(file)
    local stamp = disk.stamp(file.path)
    if stamp ~= file.stamp or not api.nvim_buf_is_loaded(file.buf) then
      file.stamp = stamp
      file.buf = documents.load(file.buf, file.path) or file.buf
    end
    return not api.nvim_buf_is_loaded(file.buf) or is_placed(review, file)
  end
  while review.actions and review.actions[1] and vim.iter(review.files):all(is_ready) do
    table.remove(review.actions, 1)()
  end
end

---For a key, which must not act on hunks that the text has moved away from.
---@param action fun(review: copilot_ask.Review, ...)
---@return fun(review: copilot_ask.Review, ...)
local function once_placed(action)
  return function(review, ...)
    local arguments = { ... }
    review.actions = review.actions or {}
    table.insert(review.actions, function()
      action(review, unpack(arguments))
    end)
    M.run_actions(review)
    backend.settle(function()
      return not (review.actions and review.actions[1])
    end)
  end
end

---@param file copilot_ask.ShownFile
---@return copilot_ask.ReviewFile
function M.new_file(file)
  local own = { buf = file.buffer, accepted = {}, placed_in = file.proposed.base, stamp = disk.stamp(file.path) }
  return vim.tbl_extend("error", file, own)
end

local function watch()
  if not shown[1] then
    require("copilot-ask.ui.review.colours").forget()
  end
  overlay.on_other_rows(shown[1] and redraw)
  local group = api.nvim_create_augroup("copilot-ask.review", {})
  if shown[1] then
    local events = { "TextChanged", "InsertLeave", "BufWinEnter", "WinResized", "FileChangedShellPost" }
    api.nvim_create_autocmd(events, {
      group = group,
      callback = function(event)
        if event.event == "WinResized" or not windows.role(event.buf) then
          redraw()
        end
      end,
    })
  end
  redraw()
end

---@param review copilot_ask.Review
function M.hide(review)
  if entered == review then
    entered = nil
  end
  review.actions = nil
  shown = vim.tbl_filter(function(other)
    return other ~= review
  end, shown)
  for _, file in ipairs(review.files) do
    overlay.erase(file)
  end
  watch()
end

---Draws the diff, and takes no focus. Only an inline edit has keys before the user goes to it.
---@param review copilot_ask.Review
function M.show(review)
  table.insert(shown, review)
  watch()
end

---@param buf integer
---@param row integer
function M.go_to(buf, row)
  windows.go_to(buf, row)
  redraw()
end

---@alias copilot_ask.Stop { file: copilot_ask.ReviewFile, index: integer, hunk: copilot_ask.PlacedHunk }

---@param review copilot_ask.Review
---@return copilot_ask.Stop[] undecided
---@return integer nearest to the cursor, or 0 if this buffer has none
---@return number distance of that
local function undecided(review)
  local stops = {}
  local nearest = 0
  local least = math.huge
  local row = vim.fn.line(".") - 1
  for _, file in ipairs(review.files) do
    for index, hunk in ipairs(file.hunks) do
      if file.accepted[index] == nil then
        table.insert(stops, { file = file, index = index, hunk = hunk })
        local distance = math.max(hunk.first - row, row - math.max(hunk.first, hunk.after - 1), 0)
        if file.buf == api.nvim_get_current_buf() and distance < least then
          nearest = #stops
          least = distance
        end
      end
    end
  end
  return stops, nearest, least
end

---@param review copilot_ask.Review
---@param direction 1|-1
local function step(review, direction)
  local stops, nearest = undecided(review)
  local row = vim.fn.line(".") - 1
  local here = stops[nearest] and stops[nearest].hunk
  local is_ahead = here
    and (direction > 0 and here.first > row and row < vim.fn.line("$") - 1 or direction < 0 and here.first < row)
  local stop = stops[is_ahead and nearest or (nearest + direction - 1) % math.max(1, #stops) + 1]
  if stop then
    M.go_to(stop.file.buf, stop.hunk.first)
  end
end

---@param review copilot_ask.Review
---@param reach "hunk"|"file"|"all"
---@param accepted boolean
local function decide(review, reach, accepted)
  -- Half of a rewritten selection is seldom valid code.
  reach = is_inline(review) and "all" or reach
  -- Its hunks would revert the changes, and to close it keeps the rest of those.
  if review.purpose == "diff" then
    accepted = not accepted and reach ~= "all"
  end
  local stops, nearest = undecided(review)
  local chosen = {}
  local rest = {}
  for index, stop in ipairs(stops) do
    local is_chosen = reach == "all"
      or index == nearest
      or reach == "file" and stop.file.buf == api.nvim_get_current_buf()
    if is_chosen and accepted and stop.hunk.is_conflict then
      local text = "There is a conflict in %s: its text changed during the review. Undo that, or reject the hunk."
      return notify("error", text:format(files.name(stop.file.path)))
    end
    table.insert(is_chosen and chosen or rest, stop)
  end
  for _, stop in ipairs(chosen) do
    stop.file.accepted[stop.index] = accepted
  end
  if rest[1] then
    local next_stop = rest[reach == "hunk" and nearest or 1] or rest[1]
    return M.go_to(next_stop.file.buf, next_stop.hunk.first)
  end
  M.hide(review)
  review.on_decided((accepted or reach ~= "all") and vim.iter(review.files):any(function(file)
    return vim.tbl_contains(file.accepted, true)
  end))
end

---Opens the proposed text of the current file beside it. The review follows what is typed there.
---@param review copilot_ask.Review
local function edit(review)
  local stops, nearest = undecided(review)
  local file = (stops[nearest] or stops[1] or { file = review.files[1] }).file
  local operation = file.proposed.operation
  if operation == "delete" then
    return notify("error", "A file that is deleted has no text to change.")
  end
  local base = files.text(file.buf)
  require("copilot-ask.ui.review.draft").open(file, function(proposal)
    file.proposed = { base = base, proposal = proposal, operation = operation }
    file.is_edited = true
    file.placed_in = nil
    file.contested = {}
    file.warnings = {}
    file.accepted = operation == "rename" and { file.accepted[1] } or {}
    redraw()
  end)
end

M.step = once_placed(step)
M.decide = once_placed(decide)
M.edit = once_placed(edit)

---Takes the user to the first open hunk, and lends the review's keys to its buffers.
---@param review copilot_ask.Review
function M.enter(review)
  M.hide(review)
  entered = review
  table.insert(shown, 1, review)
  watch()
  once_placed(function()
    local stop = undecided(review)[1]
    M.go_to(stop and stop.file.buf or review.files[1].buf, stop and stop.hunk.first or 0)
  end)(review)
end

---The one that a key acts on: the nearest to the cursor, or else the one that the user has gone to.
---@return copilot_ask.Review?
function M.entered()
  local best = entered
  local least = math.huge
  for _, review in ipairs(vim.tbl_filter(has_keys, shown)) do
    local _, _, distance = undecided(review)
    if distance < least then
      best = review
      least = distance
    end
  end
  return best
end

function M.discard_preview()
  for _, review in ipairs(shown) do
    if review.purpose == "preview" then
      M.hide(review)
      review.on_decided(false)
    end
  end
end

---@param review copilot_ask.Review
---@return boolean
function M.is_at_cursor(review)
  return select(3, undecided(review)) <= 1
end

---@param review copilot_ask.Review
function M.preview(review)
  M.discard_preview()
  M.enter(review)
  local keys = config.get().keys
  notify("info", ("%s applies, %s discards."):format(keys.apply or "/apply", keys.hide or "/discard"))
end

---@param review copilot_ask.Review
function M.close(review)
  if review.files[1] then
    M.hide(review)
  end
  for _, file in ipairs(review.files) do
    if file.draft and file.is_edited and not review.is_written then
      -- What the user typed there was not applied, and is not lost.
      pcall(api.nvim_set_option_value, "buflisted", true, { buf = file.draft })
    elseif file.draft then
      pcall(api.nvim_buf_delete, file.draft, { force = true })
    end
  end
end

return M
