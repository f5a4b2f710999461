-- `/search`: its hits in quickfix, and the way from one of them to its chat.
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local later = require("copilot-ask.later")
local notify = require("copilot-ask.ui.notify")

local api = vim.api

local PREFIX = "copilot-ask://stored/"

---A hit names a buffer that only stands for its session. Once quickfix has gone there, the chat takes over.
api.nvim_create_autocmd("BufReadCmd", {
  group = api.nvim_create_augroup("copilot-ask.search", {}),
  pattern = PREFIX .. "*",
  callback = function(event)
    vim.bo[event.buf].buftype = "nofile"
    vim.bo[event.buf].buflisted = false
    local previous = vim.fn.bufnr("#")
    later.schedule(function()
      local hit = (vim.fn.getqflist()[vim.fn.getqflist({ idx = 0 }).idx] or {}).user_data
      for _, window in ipairs(vim.fn.win_findbuf(event.buf)) do
        local is_back = api.nvim_buf_is_valid(previous) and previous ~= event.buf
        api.nvim_win_set_buf(
          window,
          vim.w[window].copilot_ask_buffer or is_back and previous or api.nvim_create_buf(true, false)
        )
      end
      api.nvim_buf_delete(event.buf, { unload = true })
      if type(hit) == "table" and hit.session then
        local chat = chats.of_session(hit.session) or chats.new(hit.session, hit.agent)
        buffers.show(chat)
        chats.ensure_open(chat)
        vim.fn.win_gotoid(require("copilot-ask.ui.windows").find("chat") or 0)
        require("copilot-ask.ui.transcript").go_to(chat, hit.row, hit.column)
      end
    end)
  end,
})

---@type table<string, copilot_ask.Command>
return {
  search = {
    description = "List the lines with this text, in every chat of the workspace",
    takes_argument = true,
    run = function(chat, text)
      if text == "" then
        return notify("error", "Use /search TEXT.")
      end
      chats.request(chat, "search", { text = text }, function(hits)
        if not hits[1] then
          return notify("info", "No chat of this workspace has that text.")
        end
        local items = vim.tbl_map(function(hit)
          return {
            filename = PREFIX .. vim.uri_encode(hit.session),
            module = vim.fn.strtrans(vim.fn.strcharpart((hit.title:gsub("%z", "")), 0, 30)),
            lnum = hit.row + 1,
            text = hit.text,
            user_data = { session = hit.session, agent = chat.agent, row = hit.row, column = hit.column },
          }
        end, hits)
        require("copilot-ask.ui.windows").hide_floats()
        vim.fn.setqflist({}, " ", { nr = "$", title = "Copilot: /search " .. text, items = items })
        vim.cmd("stopinsert | botright copen")
      end)
    end,
  },
}
