local later = require("copilot-ask.later")

local levels = { info = vim.log.levels.INFO, warning = vim.log.levels.WARN, error = vim.log.levels.ERROR }
local groups = { warning = "WarningMsg", error = "ErrorMsg" }

---Neovim's own `vim.notify` would follow a long message with "Press ENTER", which takes the
---user's next key. The whole text goes to `:messages`, and its start stays on screen.
---@param level copilot_ask.Level
---@param text string
local function show_without_prompt(level, text)
  local more = vim.o.more
  local messagesopt = vim.o.messagesopt
  vim.o.more = false
  vim.o.messagesopt = "wait:0," .. messagesopt:match("history:%d+")
  vim.notify(text, levels[level])
  vim.o.more = more
  vim.o.messagesopt = messagesopt

  local start = vim.fn.strtrans(vim.fn.strcharpart(text:match("[^\n]*"), 0, vim.v.echospace))
  while start ~= "" and vim.fn.strdisplaywidth(start) >= vim.v.echospace do
    start = vim.fn.slice(start, 0, -1)
  end
  if vim.o.showmode and vim.fn.mode() == "i" then
    -- "-- INSERT --" would be written over it at once.
    vim.o.showmode = false
    vim.api.nvim_create_autocmd({ "InsertCharPre", "InsertLeavePre", "ModeChanged" }, {
      group = vim.api.nvim_create_augroup("copilot-ask.notify", {}),
      callback = function(event)
        vim.o.showmode = true
        vim.api.nvim_clear_autocmds({ group = event.group })
      end,
    })
  end
  vim.cmd.redraw()
  vim.api.nvim_echo({ { start .. (start == text and "" or "…"), groups[level] } }, false, {})
end

---Scheduled, since an error message inside a command would come with a traceback.
---@param level copilot_ask.Level
---@param text string
return function(level, text)
  text = "copilot-ask: " .. text:gsub("%z", "^@")
  later.schedule(function()
    if debug.getinfo(vim.notify, "S").source:find("^@?vim/") then
      show_without_prompt(level, text)
    else
      vim.notify(text, levels[level])
    end
  end)
end
