-- The benchmark's init.lua. `:Plain` is the baseline: Tree-sitter on the buffer, one write per chunk.
vim.opt.runtimepath:prepend(vim.env.PLUGIN)
vim.g.copilot_ask = { backend = vim.env.BACKEND }

local buf, window

local function write(text)
  vim.api.nvim_buf_set_text(buf, -1, -1, -1, -1, vim.split(text, "\n"))
  vim.api.nvim_win_set_cursor(window, { vim.api.nvim_buf_line_count(buf), vim.v.maxcol - 1 })
end

vim.api.nvim_create_user_command("Plain", function()
  if not buf then
    buf = vim.api.nvim_create_buf(false, true)
    window = vim.api.nvim_open_win(buf, false, { split = "right", width = math.floor(vim.o.columns * 0.4) })
    vim.api.nvim_buf_set_name(buf, "plain://chat/1")
    vim.wo[window].linebreak = true
    vim.treesitter.start(buf, "markdown")
  end
  write("\n\n")
  local socket, unread = vim.uv.new_tcp(), ""
  local function on_data(_, data)
    if not data then
      return socket:close()
    end
    unread = (unread .. data):gsub("data: (%b{})\n\n", function(json)
      vim.schedule(function()
        write(vim.json.decode(json).choices[1].delta.content or "")
      end)
      return ""
    end)
  end
  socket:connect("127.0.0.1", tonumber(vim.env.COPILOT_PROVIDER_BASE_URL:match(":(%d+)")), function()
    socket:write('POST /v1/chat/completions HTTP/1.0\r\nContent-Length: 15\r\n\r\n{"stream":true}')
    socket:read_start(on_data)
  end)
end, { nargs = "*" })
