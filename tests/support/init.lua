-- The tests' init.lua: loads the plugin, and records what it tells the user.
-- selene: allow(global_usage)
local G = _G

if not vim.env.INSTALLED then
  vim.opt.runtimepath:prepend(vim.env.PLUGIN)
  vim.g.copilot_ask = { backend = vim.env.BACKEND }
end

G.turns, G.notes, G.connections, G.builtin_notify = 0, {}, {}, vim.notify

-- `copilot login` copies its code.
local nowhere = { ["+"] = function() end, ["*"] = function() end }
vim.g.clipboard = { copy = nowhere, paste = nowhere }

function G.wake()
  vim.rpcnotify(1, "wake")
end

-- Neovim serves the tests' requests while a key waits for the backend. On a busy machine that
-- may take longer than the plugin's limit, and no test should depend on speed.
G.waits = 0
local wait = vim.wait
function vim.wait(ms, ...)
  local is_for_backend = debug.getinfo(2, "S").source:find("copilot%-ask/backend/init%.lua$")
  G.waits = G.waits + 1
  local is_done, code = wait(is_for_backend and not G.keeps_limits and 60000 or ms, ...)
  G.waits = G.waits - 1
  G.wake()
  return is_done, code
end

function vim.notify(text)
  table.insert(G.notes, text)
  G.wake()
end

function vim.ui.select(items, options, callback)
  G.picker = { items = items, labels = vim.tbl_map(options.format_item or tostring, items), callback = callback }
  G.wake()
end

function G.pick(text)
  local picker = G.picker
  G.picker = nil
  for index, label in ipairs(picker.labels) do
    if label:find(text, 1, true) then
      picker.callback(picker.items[index], index)
      return table.concat(picker.labels, "\n")
    end
  end
  error(text .. " is not among " .. G.show(picker.labels))
end

function G.status()
  return require("copilot-ask").status()
end

function G.pending()
  return require("copilot-ask").pending()
end

function G.show(value)
  return type(value) == "string" and value or vim.inspect(value, { newline = " ", indent = "" })
end

-- The buffer of the given chat, or of the newest.
function G.buffer(role, id)
  return vim.iter(vim.api.nvim_list_bufs()):rfind(function(buf)
    return vim.api.nvim_buf_get_name(buf):find(("^copilot%%-ask://%s/%s$"):format(role, id or "%d+"))
  end)
end

function G.text(role, id)
  local buf = G.buffer(role, id)
  return buf and table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n") or ""
end

function G.window(role)
  return vim.fn.win_findbuf(G.buffer(role) or -1)[1]
end

function G.quickfix()
  return vim.tbl_map(function(item)
    return ("%s:%d %s"):format(vim.fn.fnamemodify(vim.fn.bufname(item.bufnr), ":."), item.lnum, item.text)
  end, vim.fn.getqflist())
end

-- Every test ends by checking that this is empty.
function G.errors()
  local all = vim.fn.execute("messages") .. "\n" .. table.concat(G.notes, "\n")
  return (all:find("%.lua:%d") or all:find("E%d+:")) and all or ""
end

vim.api.nvim_create_autocmd("User", {
  pattern = "CopilotAsk*",
  callback = function(event)
    if event.match == "CopilotAskTurnEnd" then
      G.turns, G.text_at_turn_end = G.turns + 1, G.text("chat", event.data.chat)
    elseif G.connections[#G.connections] ~= G.status().connection then
      table.insert(G.connections, G.status().connection)
    end
    G.wake()
  end,
})
