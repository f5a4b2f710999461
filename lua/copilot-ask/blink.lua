-- A source for blink.cmp. See `:help copilot-ask-completion`.
local later = require("copilot-ask.later")

local Source = {}

---@return table
function Source.new()
  return setmetatable({}, { __index = Source })
end

---@return boolean
function Source.enabled()
  return vim.bo.filetype == "copilot-ask-prompt"
end

---@return string[]
function Source.get_trigger_characters()
  return { "/", "#", ":" }
end

---@param context { cursor: [integer, integer] }
---@param callback fun(response: table) each call adds items
function Source.get_completions(_, context, callback)
  local completion = require("copilot-ask.ui.completion")
  local word, candidates, search = completion.candidates(completion.before_cursor())
  local row = context.cursor[1] - 1
  local column = context.cursor[2]
  local seen = {}
  local range = { start = { line = row, character = column - #word }, ["end"] = { line = row, character = column } }

  ---@param found copilot_ask.Candidate[]
  local function offer(found)
    local items = {}
    for _, candidate in ipairs(found) do
      if not seen[candidate.word] then
        seen[candidate.word] = true
        table.insert(items, {
          label = candidate.word,
          labelDetails = { description = candidate.menu },
          kind = vim.lsp.protocol.CompletionItemKind[candidate.menu and "Keyword" or "File"],
          textEdit = { newText = candidate.word, range = vim.deepcopy(range) },
        })
      end
    end
    callback({ items = items, is_incomplete_forward = true, is_incomplete_backward = true })
  end
  offer(candidates)
  if search then
    search(later.wrap(offer))
  end
end

return Source
