-- Answers the backend's needs. It decides what may be sent and what is written.
local capture = require("copilot-ask.host.capture")
local files = require("copilot-ask.host.files")
local lookups = require("copilot-ask.host.lookups")

local api = vim.api
local M = {}

---@alias copilot_ask.Supplier fun(need: any, draft: copilot_ask.Unsent, max_bytes: integer): any, string?

---One for each run of lines about the same file, so that a secret's can be left out.
---@param items copilot_ask.Item[]
---@param max_bytes integer
---@return copilot_ask.FileLines[]?
---@return string? problem
local function by_file(items, max_bytes)
  local excerpts = {}
  local bytes = 0
  for index, item in ipairs(items) do
    local path = item.path
    local line = path == "" and item.text or ("%s:%d: %s"):format(vim.fn.fnamemodify(path, ":."), item.line, item.text)
    bytes = bytes + #line
    if bytes > max_bytes then
      return nil, ("it is over the limit of %d bytes. Narrow it, or raise `max_bytes`."):format(max_bytes)
    elseif index > 1 and items[index - 1].path == path then
      excerpts[#excerpts].text = excerpts[#excerpts].text .. "\n" .. line
    else
      table.insert(excerpts, { path = path, text = line })
    end
  end
  return excerpts
end

---@type table<string, copilot_ask.Supplier>
local suppliers = {}

function suppliers.file(need, _, max_bytes)
  max_bytes = need.is_attachment and max_bytes or files.MAX_BYTES
  local loaded = capture.loaded_buffer(need.path)
  -- A tool must not find a file that a command has deleted.
  loaded = (need.is_attachment or not (loaded and files.is_gone(loaded))) and loaded or nil
  local buf = loaded
  local problem
  if buf then
    files.reload(buf)
  else
    buf, problem = files.read(need.path)
  end
  if not buf then
    return nil, problem
  end
  local count = api.nvim_buf_line_count(buf)
  local excerpt
  local first, last = unpack(need.lines or { 1, count })
  if first < 1 or first > last or first > count then
    problem = ("the file has lines 1-%d."):format(count)
  else
    excerpt = capture.lines(buf, first, math.min(last, count), max_bytes)
    problem = ("it is over the limit of %d bytes. Name fewer lines, or raise `max_bytes`."):format(max_bytes)
  end
  if excerpt and need.is_attachment and need.lines then
    excerpt.anchor = require("copilot-ask.host.anchors").drop(buf, excerpt, 0, "lines")
  end
  if not loaded then
    api.nvim_buf_delete(buf, { force = true })
  end
  if excerpt and not loaded then
    excerpt.language = vim.filetype.match({ filename = need.path }) or ""
  end
  return excerpt, problem
end

function suppliers.buffer(_, draft, max_bytes)
  if not (draft.source and api.nvim_buf_is_loaded(draft.source.buf)) then
    return nil, "there is no buffer beside the chat."
  end
  return capture.buffer(draft.source.buf, draft.source.cursor, max_bytes)
end

function suppliers.buffers(_, _, max_bytes)
  local excerpts = {}
  local bytes = 0
  for _, info in ipairs(vim.fn.getbufinfo({ buflisted = 1 })) do
    -- The backend refuses the prompt well before this many bytes.
    if vim.bo[info.bufnr].buftype == "" and (info.name ~= "" or info.changed == 1) and bytes < 4 * max_bytes then
      -- After `nvim a b`, only the first is loaded.
      local buf, problem = info.bufnr, nil ---@type integer?, string?
      if info.loaded == 0 then
        buf, problem = files.read(info.name)
      end
      if buf then
        local excerpt = capture.buffer(buf, { math.max(1, info.lnum), 0 }, max_bytes)
        table.insert(excerpts, excerpt)
        bytes = bytes + #excerpt.text
        if info.loaded == 0 then
          excerpt.path = info.name
          excerpt.language = vim.filetype.match({ filename = info.name }) or ""
          api.nvim_buf_delete(buf, { force = true })
        end
      elseif vim.fn.isdirectory(info.name) == 0 and vim.uv.fs_stat(info.name) then
        return nil, ("%s: %s"):format(files.name(info.name), problem)
      end
    end
  end
  return excerpts[1] and excerpts, "no file is open."
end

function suppliers.selection(_, draft, max_bytes)
  local buf = draft.source and draft.source.buf
  local selection
  local problem
  if buf and api.nvim_buf_is_loaded(buf) and api.nvim_buf_get_mark(buf, "<")[1] > 0 then
    api.nvim_buf_call(buf, function()
      selection, problem = capture.selection(nil, max_bytes)
    end)
  end
  return selection, problem or "nothing was selected in this buffer."
end

function suppliers.diagnostics(_, draft, max_bytes)
  local items = {}
  local ranges = {}
  for _, selection in ipairs(draft.selections) do
    table.insert(ranges, { buf = selection.anchor.buf, first = selection.first, last = selection.last })
  end
  ranges[1] = ranges[1] or draft.source and { buf = draft.source.buf, first = 1, last = math.huge }
  for _, range in ipairs(ranges) do
    local diagnostics = api.nvim_buf_is_valid(range.buf) and lookups.diagnostics(range.buf) or {}
    table.sort(diagnostics, function(a, b)
      return a.lnum < b.lnum
    end)
    for _, it in ipairs(diagnostics) do
      if it.lnum < range.last and it.end_lnum + 1 >= range.first then
        table.insert(items, lookups.describe(it))
      end
    end
  end
  return by_file(items, max_bytes)
end

function suppliers.quickfix(_, _, max_bytes)
  local size = vim.fn.getqflist({ size = 0 }).size
  if size == 0 or size > 10000 then
    return nil, size == 0 and "the quickfix list is empty." or "the list has over 10,000 entries. Narrow it."
  end
  local items = vim.tbl_map(function(item)
    return { path = item.bufnr > 0 and api.nvim_buf_get_name(item.bufnr) or "", line = item.lnum, text = item.text }
  end, vim.fn.getqflist())
  return by_file(items, max_bytes)
end

function suppliers.terminal(_, _, max_bytes)
  local newest
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    -- One that is on screen comes before one that was used later.
    local rank = info.lastused + (vim.fn.bufwinid(info.bufnr) ~= -1 and 2 ^ 40 or 0)
    if vim.bo[info.bufnr].buftype == "terminal" and (not newest or rank >= newest.rank) then
      newest = { rank = rank, buf = info.bufnr, count = info.linecount }
    end
  end
  if not newest then
    return nil, "no terminal is open."
  end
  local excerpt = capture.buffer(newest.buf, { newest.count, 0 }, max_bytes)
  return vim.tbl_extend("force", excerpt, { path = "", language = "", text = (excerpt.text:gsub("\n+$", "")) })
end

function suppliers.unsaved()
  local paths = {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1, bufmodified = 1 })) do
    paths[#paths + 1] = capture.is_ordinary_file(info.bufnr) and info.name or nil
  end
  return paths
end

function suppliers.unsaved_text(need)
  local buf = capture.loaded_buffer(need.path)
  return buf and capture.buffer(buf, { 1, 0 }, files.MAX_BYTES), "its buffer was closed."
end

function suppliers.saved()
  return require("copilot-ask.host.saves").unchanged()
end

function suppliers.open(need)
  return require("copilot-ask.host.documents").open(need)
end

---@param need copilot_ask.Need
---@param chat copilot_ask.Chat
---@param draft copilot_ask.Unsent
---@param callback fun(result: any, problem?: string)
local function supply(need, chat, draft, callback)
  if need.review then
    -- From now on the chat closes it, should the backend not get to that.
    chat.reviews[need.review] = chat.reviews[need.review] or { files = {} }
  end
  if suppliers[need.kind] then
    callback(suppliers[need.kind](need, draft, require("copilot-ask.config").get().max_bytes))
  elseif need.review then
    require("copilot-ask.host.reviews")[need.kind](need, chat, callback)
  elseif need.kind == "tool" then
    require("copilot-ask.host.tools").run(need --[[@as copilot_ask.Need.Tool]], callback)
  else
    lookups.find(need --[[@as copilot_ask.Need.Lookup]], function(items, problem)
      if items then
        return callback(by_file(items, files.MAX_BYTES))
      end
      callback(nil, problem)
    end)
  end
end

---@param chat copilot_ask.Chat
---@param wanted copilot_ask.Wanted
function M.answer(chat, wanted)
  ---@param result any
  ---@param problem? string
  local function callback(result, problem)
    local supplied = { id = wanted.id, result = result, problem = result == nil and problem or nil }
    if wanted.id then
      require("copilot-ask.backend").notify("supply", chat.id, supplied)
    end
  end
  -- A tool's need has no draft, nor has that of a prompt which was withdrawn.
  local draft = chat.outbox[wanted.ticket] or (chat.requests[wanted.ticket] or {}).draft
  local ok, failure = pcall(supply, wanted.need, chat, draft or { text = "", selections = {} }, callback)
  if not ok then
    callback(nil, tostring(failure):match("[^\n]*"))
  end
end

return M
