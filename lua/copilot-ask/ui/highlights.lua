-- Every colour is a `CopilotAsk*` group, linked to a standard one unless the user has set it.
local links = {
  User = "DiagnosticInfo",
  Assistant = "DiagnosticOk",
  Attachment = "Directory",
  Reasoning = "Comment",
  Denied = "DiagnosticWarn",
  Waiting = "DiagnosticInfo",
  Muted = "Comment",
  Warning = "DiagnosticWarn",
  Error = "DiagnosticError",
  Heading = "@markup.heading",
  Title = "Title",
  Alert = "IncSearch",
  Strong = "@markup.strong",
  Emphasis = "@markup.italic",
  Strikethrough = "@markup.strikethrough",
  Code = "@markup.raw",
  CodeBlock = "CursorLine", -- a foreground here would hide the code's own colours
  Link = "@markup.link",
  Url = "Comment",
  List = "@markup.list",
  Quote = "@markup.quote",
  TableHeader = "@markup.strong",
  Markup = "Comment",
  Added = "DiffAdd",
  Removed = "DiffDelete",
  AddedWord = "DiffText",
  RemovedWord = "DiffText",
  Reference = "Special",
}

local function define()
  for name, link in pairs(links) do
    vim.api.nvim_set_hl(0, "CopilotAsk" .. name, { link = link, default = true })
  end
end

define()
vim.api.nvim_create_autocmd("ColorScheme", {
  group = vim.api.nvim_create_augroup("copilot-ask.highlights", {}),
  callback = define,
})

---@type table<string, integer> the id of each group, by its name without the prefix
local ids = {}
for name in pairs(links) do
  ids[name] = vim.api.nvim_get_hl_id_by_name("CopilotAsk" .. name)
end
return ids
