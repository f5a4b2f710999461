if vim.g.loaded_copilot_ask then
  return
end
vim.g.loaded_copilot_ask = true

-- A command can't tell `:'<,'>` from `:2,4` by its arguments, only by what was typed.
-- A plugin manager may load this file only after the first command was typed.
local typed = vim.v.vim_did_enter == 1 and vim.fn.histget(":") or ""
vim.api.nvim_create_autocmd("CmdlineLeave", {
  pattern = ":",
  callback = function()
    typed = vim.v.event.abort and "" or vim.fn.getcmdline()
  end,
})

vim.api.nvim_create_user_command("CopilotAsk", function(command)
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.notify("copilot-ask: Neovim 0.11 or later is needed.", vim.log.levels.ERROR)
  end
  local from_visual = typed:gsub("'<,'>", "*", 1):find("^[%s:%l]*%*[%s%l]*Cop") ~= nil
  typed = ""
  require("copilot-ask.chat.ask").from_command(command, from_visual)
end, {
  nargs = "*",
  range = true,
  bang = true,
  desc = "Ask GitHub Copilot",
  complete = function(lead, line, position)
    return require("copilot-ask.ui.completion").for_command_line(line:sub(1, position), lead)
  end,
})

-- A session file has only the names of a chat's buffers, so it restores none of them.
vim.api.nvim_create_autocmd("SessionLoadPost", {
  callback = function()
    for _, buf in ipairs(vim.api.nvim_list_bufs()) do
      local is_ours = vim.api.nvim_buf_is_valid(buf) and vim.api.nvim_buf_get_name(buf):find("^copilot%-ask://")
      if is_ours and not vim.b[buf].copilot_ask_is_live then
        vim.schedule(function()
          pcall(vim.api.nvim_buf_delete, buf, { force = true })
        end)
      end
    end
  end,
})

for _, mode in ipairs({ "n", "x" }) do
  local keys = "<Cmd>lua require('copilot-ask.inline').start()<CR>"
  vim.api.nvim_set_keymap(mode, "<Plug>(copilot-ask-edit)", keys, { noremap = true })
end

local maps = { [""] = "", ["-new"] = "!", ["-toggle"] = " /toggle", ["-stop"] = " /stop", ["-review"] = " /preview" }
for suffix, arguments in pairs(maps) do
  for _, mode in ipairs({ "n", "x" }) do
    local keys = "<Cmd>CopilotAsk" .. arguments .. "<CR>"
    vim.api.nvim_set_keymap(mode, "<Plug>(copilot-ask" .. suffix .. ")", keys, { noremap = true })
  end
end
