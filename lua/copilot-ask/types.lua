---@meta
-- The messages of src/editor/messages.rs. Rows and byte columns count from 0, lines from 1.

---@class copilot_ask.Status
---@field connection "disconnected"|"connecting"|"connected"|"error"
---@field activity "idle"|"working"|"waiting"
---@field stalled boolean
---@field mode string
---@field model? string
---@field session? string
---@field denied integer
---@field error? string

---@class copilot_ask.Update
---@field chat integer
---@field frame? copilot_ask.Frame
---@field denials? copilot_ask.Denial[]
---@field statuses copilot_ask.Status[]
---@field news copilot_ask.News[]
---@field refusal? string

---@class copilot_ask.News
---@field kind "sent"|"returned"|"message"|"turn_ended"
---@field ticket? integer
---@field level? copilot_ask.Level
---@field text? string

---@alias copilot_ask.Level "info"|"warning"|"error"

---@class copilot_ask.Frame
---@field first integer
---@field rows copilot_ask.Row[]
---@field total integer
---@field open_block? integer

---@class copilot_ask.Row
---@field text string
---@field spans? [integer, integer, string][]
---@field role? copilot_ask.Role

---@class copilot_ask.Role
---@field kind "header"|"fence"|"code"|"fold_end"
---@field block? integer
---@field language? string
---@field column? integer
---@field first? integer

---@class copilot_ask.Denial
---@field text string
---@field row integer
---@field is_edit boolean
---@field found_at? integer the line where Lua last found `place.text`
---@field place? { path: string, line?: integer, text?: string, context_lines: integer }

---@class copilot_ask.Excerpt
---@field path string
---@field language string
---@field first integer
---@field last integer
---@field cut_from? integer
---@field above? string
---@field text string

---@class copilot_ask.Draft
---@field text string
---@field selections copilot_ask.Excerpt[]
---@field buffer? copilot_ask.Excerpt
