-- The reviews on screen, and the user's decisions in them. Nothing is applied before the last one.
local config = require("copilot-ask.config")
local files = require("copilot-ask.files")
local hunks = require("copilot-ask.review.hunks")
local notify = require("copilot-ask.notify")
local overlay = require("copilot-ask.review.overlay")
local plan = require("copilot-ask.review.plan")
local windows = require("copilot-ask.windows")

local api = vim.api
local M = {}

---@class copilot_ask.Review
---@field files copilot_ask.FilePlan[]
---@field on_decided fun(accepted: boolean)

---@type copilot_ask.Review[] where two have the same buffer, the earlier one shows
local shown = {}
---The one that the user has gone to. No other has keys.
---@type { review: copilot_ask.Review, give_back: function }?
local entered

local function redraw()
  local keys, drawn = config.get().keys, {}
  for _, review in ipairs(shown) do
    local hint = ". :CopilotAsk /preview"
    if entered and entered.review == review then
      hint = require("copilot-ask.keys").hint({ keys.accept, "accept", keys.reject, "reject", keys.help, "keys" })
      hint = ".  " .. hint
    end
    for _, file in ipairs(review.files) do
      file.buf = not api.nvim_buf_is_loaded(file.buf) and require("copilot-ask.capture").loaded_buffer(file.path)
        or file.buf
      if not drawn[file.buf] and api.nvim_buf_is_loaded(file.buf) then
        drawn[file.buf] = true
        overlay.erase(file.buf)
        overlay.draw(file, hint)
      end
    end
  end
end

local function watch()
  local group = api.nvim_create_augroup("copilot-ask.review", {})
  if shown[1] then
    api.nvim_create_autocmd({ "TextChanged", "InsertLeave", "BufWinEnter", "WinResized", "FileChangedShellPost" }, {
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

local function leave()
  if entered then
    entered.give_back()
    entered = nil
  end
end

---@param review copilot_ask.Review
function M.hide(review)
  if entered and entered.review == review then
    leave()
  end
  shown = vim.tbl_filter(function(other)
    return other ~= review
  end, shown)
  for _, file in ipairs(review.files) do
    overlay.erase(file.buf)
  end
  watch()
end

---Draws the diff, and takes neither focus nor keys.
---@param review copilot_ask.Review
function M.show(review)
  table.insert(shown, review)
  watch()
end

---@param buf integer
---@param row integer
function M.go_to(buf, row)
  windows.hide_floats()
  vim.cmd.stopinsert()
  local window = vim.fn.bufwinid(buf) ~= -1 and vim.fn.bufwinid(buf) or windows.file_window()
  api.nvim_set_current_win(window or api.nvim_open_win(buf, false, { split = "left", win = -1 }))
  vim.cmd("normal! m'")
  vim.cmd.buffer({ count = buf, mods = { hide = true } })
  api.nvim_win_set_cursor(0, { math.min(row + 1, api.nvim_buf_line_count(buf)), 0 })
  vim.cmd("normal! zvzz")
  redraw()
end

---@alias copilot_ask.Stop { file: copilot_ask.FilePlan, hunk: copilot_ask.Replacement, placed: table }

---@param review copilot_ask.Review
---@return copilot_ask.Stop[] undecided
---@return integer nearest to the cursor, or 0 if this buffer has none
local function undecided(review)
  local stops, nearest, least, row = {}, 0, math.huge, vim.fn.line(".") - 1
  for _, file in ipairs(review.files) do
    for index, placed in ipairs(hunks.follow(file.hunks, file.base, plan.current_text(file) or file.base)) do
      if placed.accepted == nil then
        table.insert(stops, { file = file, hunk = file.hunks[index], placed = placed })
        local distance = math.max(placed.first - row, row - math.max(placed.first, placed.after - 1), 0)
        if file.buf == api.nvim_get_current_buf() and distance < least then
          nearest, least = #stops, distance
        end
      end
    end
  end
  return stops, nearest
end

---@param review copilot_ask.Review
---@param step 1|-1
function M.step(review, step)
  local stops, nearest = undecided(review)
  local row, here = vim.fn.line(".") - 1, stops[nearest] and stops[nearest].placed
  local is_ahead = here
    and (step > 0 and here.first > row and row < vim.fn.line("$") - 1 or step < 0 and here.first < row)
  local stop = stops[is_ahead and nearest or (nearest + step - 1) % math.max(1, #stops) + 1]
  if stop then
    M.go_to(stop.file.buf, stop.placed.first)
  end
end

---@param review copilot_ask.Review
---@param reach "hunk"|"file"|"all"
---@param accepted boolean
function M.decide(review, reach, accepted)
  local stops, nearest = undecided(review)
  local chosen, rest = {}, {}
  for index, stop in ipairs(stops) do
    local is_chosen = reach == "all"
      or index == nearest
      or reach == "file" and stop.file.buf == api.nvim_get_current_buf()
    if is_chosen and accepted and stop.placed.is_conflict then
      local text = "There is a conflict in %s: its text changed during the review. Undo that, or reject the hunk."
      return notify("error", text:format(files.name(stop.file.path)))
    end
    table.insert(is_chosen and chosen or rest, stop)
  end
  for _, stop in ipairs(chosen) do
    stop.hunk.accepted = accepted
  end
  if rest[1] then
    local next_stop = rest[reach == "hunk" and nearest or 1] or rest[1]
    return M.go_to(next_stop.file.buf, next_stop.placed.first)
  end
  M.hide(review)
  review.on_decided((accepted or reach ~= "all") and vim.iter(review.files):any(function(file)
    return #plan.kept(file, file.base) > 0
  end))
end

---Opens the proposed text of the current file beside it. The review follows what is typed there.
---@param review copilot_ask.Review
function M.edit(review)
  local stops, nearest = undecided(review)
  local file = (stops[nearest] or stops[1] or { file = review.files[1] }).file
  local text = files.lines(file.buf)
  local kept = vim.tbl_filter(function(hunk)
    return not hunk.is_conflict
  end, plan.kept(file, text))
  if (kept[1] or {}).operation == "delete" then
    return notify("error", "A file that is deleted has no text to change.")
  elseif file.draft then
    pcall(api.nvim_buf_delete, file.draft, { force = true })
  end
  local draft, cursor = api.nvim_create_buf(false, true), vim.fn.line(".")
  file.draft = draft
  api.nvim_buf_set_name(draft, ("copilot-ask://proposal/%d/%s"):format(draft, vim.fs.basename(file.path)))
  api.nvim_buf_set_lines(draft, 0, -1, true, hunks.apply(kept, text))
  vim.bo[draft].buftype, vim.bo[draft].modified, vim.bo[draft].filetype = "acwrite", false, vim.bo[file.buf].filetype
  api.nvim_open_win(draft, true, { split = "below" })
  api.nvim_win_set_cursor(0, { math.min(cursor, api.nvim_buf_line_count(draft)), 0 })
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufWriteCmd" }, {
    buffer = draft,
    callback = function()
      if vim.bo[draft].modified then
        local first = file.hunks[1] or {}
        file.base, file.is_edited, vim.bo[draft].modified = text, true, false
        plan.aim(file, files.lines(draft))
        if first.operation == "rename" then
          file.hunks[1].accepted = first.accepted
        end
        redraw()
      end
    end,
  })
  notify("info", "Change the proposal here. :q goes back to the review.")
end

---Takes the user to the first open hunk, and lends the review's keys to its buffers.
---@param review copilot_ask.Review
function M.enter(review)
  M.hide(review)
  leave()
  local stop = undecided(review)[1]
  local bufs = vim.tbl_map(function(file)
    return file.buf
  end, review.files)
  entered = { review = review, give_back = require("copilot-ask.review.keys").lend(review, bufs) }
  table.insert(shown, 1, review)
  watch()
  M.go_to(stop and stop.file.buf or bufs[1], stop and stop.placed.first or 0)
end

---@return copilot_ask.Review?
function M.entered()
  return entered and entered.review
end

---Applies what was kept, and ends the review.
---@param planned copilot_ask.FilePlan[]
---@param save boolean
---@return copilot_ask.Applied[]?
---@return string? problem
function M.apply(planned, save)
  local results, problem = plan.apply(planned, save)
  for _, file in ipairs(results and planned or {}) do
    if file.draft then
      pcall(api.nvim_buf_delete, file.draft, { force = true })
    end
  end
  plan.release(planned)
  require("copilot-ask.denied").refresh()
  return results, problem
end

return M
