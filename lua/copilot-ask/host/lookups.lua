-- Diagnostics and language server results, for the model's tools.
local capture = require("copilot-ask.host.capture")
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

local LSP_TIMEOUT_MS = 10000
local MAX_RESULTS = 200
local MAX_FILE_BYTES = require("copilot-ask.host.files").MAX_BYTES
local SEVERITIES = { "error", "warning", "info", "hint" }

---@alias copilot_ask.Item { path: string, line: integer, text: string }
---@alias copilot_ask.Found fun(items?: copilot_ask.Item[], problem?: string)

---@param buf? integer
---@return vim.Diagnostic[] diagnostics without our marks of denied edits, which are no faults of the code
function M.diagnostics(buf)
  local ours = api.nvim_create_namespace("copilot-ask.denied")
  return vim.tbl_filter(function(diagnostic)
    return diagnostic.namespace ~= ours
  end, vim.diagnostic.get(buf))
end

---@param items copilot_ask.Item[]
---@return copilot_ask.Item[]
local function noting_cut(items)
  if #items > MAX_RESULTS then
    items = vim.list_slice(items, 1, MAX_RESULTS)
    items[MAX_RESULTS].text = items[MAX_RESULTS].text .. "\n[There is more. Narrow the search.]"
  end
  return items
end

---@param diagnostic vim.Diagnostic
---@return copilot_ask.Item
function M.describe(diagnostic)
  local source = diagnostic.source and (" [%s]"):format(diagnostic.source) or ""
  local text = ("%s: %s%s"):format(SEVERITIES[diagnostic.severity], diagnostic.message, source)
  return { path = api.nvim_buf_get_name(diagnostic.bufnr), line = diagnostic.lnum + 1, text = text }
end

---@param need copilot_ask.Need.Lookup
---@param buf? integer
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return table? params
local function params_for(need, buf, encoding)
  local path = buf and api.nvim_buf_get_name(buf) or need.path or ""
  local document = { uri = vim.uri_from_fname(path) }
  if need.subject == "symbols" then
    return need.path and { textDocument = document } or { query = need.symbol or "" }
  end
  local number = math.max(need.line or 1, 1)
  local line = (buf and vim.fn.getbufline(buf, number) or vim.fn.readfile(path, "", number))[buf and 1 or number] or ""
  local symbol = need.symbol or ""
  local column = line:find("%f[%w_]" .. vim.pesc(symbol) .. "%f[^%w_]") or line:find(symbol, 1, true)
  -- Of `M.hello`, the last name is meant.
  column = column and column + (symbol:find("[%w_\128-\255]+[^%w_\128-\255]*$") or 1) - 1
  return column
    and {
      textDocument = document,
      position = { line = number - 1, character = vim.str_utfindex(line, encoding, column - 1, false) },
      context = { includeDeclaration = true },
    }
end

---@param need copilot_ask.Need.Lookup
---@param result table
---@param buf? integer
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return copilot_ask.Item[]
local function items_of(need, result, buf, encoding)
  local list = vim.list_slice(vim.islist(result) and result or { result }, 1, MAX_RESULTS + 1)
  local entries = need.subject == "symbols"
      and vim.lsp.util.symbols_to_items(list, buf or need.path and vim.fn.bufadd(need.path) or 0, encoding)
    or vim.lsp.util.locations_to_items(list, encoding)
  return vim.tbl_map(function(entry)
    return { path = entry.filename, line = entry.lnum, text = entry.text }
  end, entries)
end

---Only servers that are running are asked: opening a file could start one, which runs a program.
---@param need copilot_ask.Need.Lookup
---@param method string
---@param found copilot_ask.Found
local function ask_server(need, method, found)
  local buf = need.path and capture.loaded_buffer(need.path)
  local file = need.path and not buf and (vim.uv.fs_stat(need.path) or {})
  if file and not (file.type == "file" and file.size <= MAX_FILE_BYTES) then
    return found(nil, "that is not a file of up to 4 MiB.")
  end
  local filetype = need.path and vim.filetype.match({ filename = need.path })
  local client = vim.iter(vim.lsp.get_clients({ bufnr = buf, method = method })):find(function(it)
    return not filetype
      or buf
      or vim.iter(pairs(it.attached_buffers)):any(function(attached)
        return vim.bo[attached].filetype == filetype
      end)
  end)
  local params = client and params_for(need, buf, client.offset_encoding)
  if not params then
    return found(nil, client and "that symbol is not on that line." or "no running language server can answer that.")
  end
  local is_over = false
  local _, request = client:request(method, params, function(failure, result)
    if not is_over then
      is_over = true
      local ok, items = pcall(items_of, need, result or {}, buf, client.offset_encoding)
      found(ok and not failure and noting_cut(items) or nil, failure and failure.message or "its answer is malformed.")
    end
  end, buf or next(client.attached_buffers))
  later.defer(function()
    if not is_over then
      is_over = true
      pcall(client.cancel_request, client, request)
      found(nil, ("%s did not answer within %d seconds."):format(client.name, LSP_TIMEOUT_MS / 1000))
    end
  end, LSP_TIMEOUT_MS)
end

---@param need copilot_ask.Need.Lookup
---@param found copilot_ask.Found
function M.find(need, found)
  if need.subject == "new_diagnostics" then
    return require("copilot-ask.host.new_diagnostics").collect(found)
  elseif need.subject == "symbols" then
    return ask_server(need, need.path and "textDocument/documentSymbol" or "workspace/symbol", found)
  elseif need.subject ~= "diagnostics" then
    return ask_server(need, "textDocument/" .. need.subject, found)
  end
  local buf = need.path and capture.loaded_buffer(need.path)
  if need.path and not buf then
    return found(nil, "that file is not open, so the editor has no diagnostics for it.")
  end
  found(noting_cut(vim.tbl_map(M.describe, M.diagnostics(buf))))
end

return M
