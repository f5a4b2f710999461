---@meta
-- The messages of src/editor/messages.rs. Rows and byte columns count from 0, lines from 1.

---@class copilot_ask.Status
---@field connection "disconnected"|"connecting"|"connected"|"error"
---@field activity "idle"|"working"|"waiting"
---@field stalled boolean
---@field agent string
---@field mode string
---@field model? string
---@field answered_by? string the model that `auto` chose last
---@field effort? string
---@field custom_agent? string
---@field installing? string
---@field context? { used: integer, limit: integer } in tokens
---@field title? string
---@field session? string
---@field denied integer
---@field error? string

---@class copilot_ask.Update
---@field chat integer
---@field frame? copilot_ask.Frame
---@field denials? copilot_ask.Denial[]
---@field pending? copilot_ask.Pending[]
---@field statuses copilot_ask.Status[]
---@field news copilot_ask.News[]
---@field replies { ticket: integer, result?: any, problem?: string }[]
---@field wanted? { id: integer, ticket?: integer, need: copilot_ask.Need }
---@field refusal? string

---@class copilot_ask.News
---@field kind "sent"|"returned"|"refused"|"message"|"findings"|"files_touched"|"turn_ended"
---@field ticket? integer
---@field findings? copilot_ask.Finding[]
---@field level? copilot_ask.Level
---@field text? string

---@alias copilot_ask.Level "info"|"warning"|"error"

---@class copilot_ask.Frame
---@field first integer
---@field rows copilot_ask.Row[]
---@field total integer
---@field footer integer
---@field open_block? integer

---@class copilot_ask.Row
---@field text string
---@field spans? [integer, integer, string][]
---@field role? copilot_ask.Role

---@class copilot_ask.Role
---@field kind "header"|"request"|"fence"|"code"|"fold_end"
---@field block? integer
---@field language? string
---@field column? integer
---@field first? integer
---@field selections? copilot_ask.Selection[]

---@class copilot_ask.Selection
---@field label string
---@field path string
---@field text string
---@field masked? string what the model saw of it, if that differs
---@field is_whole_buffer boolean
---@field anchor? copilot_ask.Anchor
---@alias copilot_ask.Need { kind: string, path: string, lines?: [integer, integer], [string]: any }
---@alias copilot_ask.Hunk { after: string[], old: string[], new: string[], at_end: boolean }

---@class copilot_ask.Edit
---@field kind "create"|"replace"|"patch"|"delete"|"unsupported"
---@field text? string
---@field old? string
---@field new? string
---@field hunks? copilot_ask.Hunk[]
---@field reason? string

---@class copilot_ask.Finding
---@field path string
---@field first integer
---@field last integer
---@field text string
---@field severity copilot_ask.Level
---@field message string

---@class copilot_ask.Pending
---@field id string
---@field chat integer
---@field kind "approval"|"edit"|"trust"|"question"
---@field title string
---@field detail string
---@field choices string[]
---@field allows_free_text boolean
---@field is_numbered boolean

---@alias copilot_ask.FileEdit { path: string, edit: copilot_ask.Edit, move_to?: string }

---@class copilot_ask.Denial
---@field part integer
---@field text string
---@field row integer
---@field edits copilot_ask.FileEdit[]
---@field is_applied? boolean by the user, from the list
---@field found_at? integer the line where Lua last found the edit to fit
---@field place? { path: string, line?: integer }

---@class copilot_ask.Excerpt
---@field path string
---@field language string
---@field first integer
---@field last integer
---@field cut_from? integer
---@field above? string
---@field anchor? copilot_ask.Anchor
---@field text string

---@class copilot_ask.Draft
---@field text string
---@field selections copilot_ask.Excerpt[]
---@field directory? string
---@field buffer? copilot_ask.Excerpt
---@field source? { buf: integer, cursor: [integer, integer] } what `#buffer` means
