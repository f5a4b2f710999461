---@meta
-- `make generate` writes this file from the Rust sources.

---@alias copilot_ask.ActivityStatus "idle"|"working"|"waiting"

---An entry of the `agents` option.
---@class copilot_ask.AgentDefinition
---@field cmd? string[]
---@field token? string # It may hold `${VARIABLES}`.
---@field unmanaged? boolean # The user's consent to an agent that our modes don't bind.
---@field url? string
---@field workspace? string # Where the agent has the workspace, if not at the same path.

---How a selection is found again after its buffer has changed.
---@class copilot_ask.Anchor
---@field around? [string, string] # The rest of its first and of its last line, unless the buffer had those lines twice.
---@field buf? integer
---@field mark? integer
---@field neovim? string # Names the Neovim whose buffer and mark these are.
---@field shape copilot_ask.Shape

---@alias copilot_ask.Blocks "this"|"all"|"last"

---@class copilot_ask.ChangedWords
---@field new [integer, integer, integer][]
---@field old [integer, integer, integer][]

---@class copilot_ask.ChannelConfig
---@field approvals? boolean
---@field endpoint string
---@field headers? table<string, string>
---@field name string
---@field timeoutSec? number

---@alias copilot_ask.Chunk
---| [string, copilot_ask.Style[]]

---@alias copilot_ask.ConnectionStatus "disconnected"|"connecting"|"connected"|"error"

---How full the model's context is, in tokens.
---@class copilot_ask.ContextUsage
---@field limit integer
---@field used integer

---@class copilot_ask.Cover
---@field before copilot_ask.Chunk[] # Whole screen rows to insert before the text, which has too few of its own.
---@field rows [integer, copilot_ask.Chunk[]][] # One for each screen row of the text, with a byte that is on it.

---@class copilot_ask.Cursor
---@field buffer integer
---@field language string
---@field path string # Empty for a buffer with no name.
---@field row integer # From 0.

---@class copilot_ask.CustomAgent
---@field description? string
---@field name string

---What the user made of one file's hunks. The default keeps them all.
---@class copilot_ask.Decisions
---@field edited? copilot_ask.Proposed # If the user has changed the proposal.
---@field rejected integer[] # By their indexes, from 0.

---@class copilot_ask.DeniedCall
---@field is_edit boolean
---@field is_outdated boolean # It did fit, and no longer does.
---@field line? integer # Where that edit was last found to fit.
---@field new_text? string # What its first edit would write.
---@field part integer # Its place among the parts of the transcript.
---@field place? copilot_ask.Place
---@field row integer # The call's row in the transcript, from 0.
---@field text string

---@class copilot_ask.DeniedChange
---@field added copilot_ask.DeniedCall[]
---@field kept integer # So many from the start of the list stay.

---A file as the front end has it now.
---@class copilot_ask.Document
---@field buffer? integer # The editor's buffer.
---@field is_modified boolean # It has unsaved changes.
---@field mark? [integer, integer] # The row and column of the anchor that was asked for, unless it is lost.
---@field text string

---What the user sends, before any check.
---@class copilot_ask.Draft
---@field buffer? copilot_ask.Excerpt # The current buffer, if it is an ordinary one and nothing is selected.
---@field directory string # The working directory, where a relative path is looked for after the workspace.
---@field files string[] # To attach as `#file` or `#folder` would.
---@field focus? copilot_ask.Focus
---@field prompt? string # What the user's function gave for the `/name` that the text starts with.
---@field selections copilot_ask.Excerpt[]
---@field surroundings copilot_ask.Excerpt[] # The buffers that the selections are in, unless only those may be sent.
---@field text string

---@class copilot_ask.EditTarget
---@field anchor? copilot_ask.Anchor
---@field buffer? integer # It comes before the path, as long as it is loaded.
---@field new_name? string # What it would be renamed to.
---@field path string

---Where the user is when they take a block.
---@class copilot_ask.EditorPlaces
---@field commit_message? string # The file of a commit message that is open.
---@field cursor? copilot_ask.Cursor

---@alias copilot_ask.EditorRequest
---| "undo"|"stop"|"withdraw"|"close"
---| { connect: copilot_ask.Setup }
---| { ask: { draft: copilot_ask.Draft, settings: copilot_ask.Settings, ticket: integer } }
---| { retry: { settings: copilot_ask.Settings, ticket: integer } }
---| { preview: { draft: copilot_ask.Draft, settings: copilot_ask.Settings, ticket: integer } }
---| { supply: { id: integer, problem?: string, result?: any } }
---| { query: { query: copilot_ask.Query, ticket: integer } }
---| { export: { ticket: integer } }
---| { set_mode: { mode: copilot_ask.Mode } }
---| { answer: { choice?: string, id: string, reason?: string } }
---| { allow_and_retry: { part: integer, settings: copilot_ask.Settings, ticket: integer } }
---| { apply_block: { editor: copilot_ask.EditorPlaces, previews: boolean, review: string, row: integer, which: copilot_ask.Blocks } }
---| { apply_denied: { part: integer, previews: boolean, review: string } }
---| { place_hunks: { proposed: copilot_ask.Proposed, text: string, ticket: integer } }
---| { locate_blocks: { editor: copilot_ask.EditorPlaces } }
---| { list_prompts: { ticket: integer } }
---| { rewind: { part: integer, ticket: integer } }
---| { find_files: { search: copilot_ask.FileSearch, ticket: integer } }
---| "locate_denied"
---| "signed_in"
---| { diff: { is_whole_chat: boolean } }
---| { rules: { ticket: integer, without?: string } }
---| "discard"
---| { fit: { allow_key?: string, width?: integer } }
---| { search: { text: string, ticket: integer } }
---| "redraw"

---All that changed in one chat since the last update. Lua applies the fields in this order.
---@class copilot_ask.EditorUpdate
---@field chat integer
---@field denials? copilot_ask.DeniedChange
---@field frame? copilot_ask.Frame
---@field news copilot_ask.News[]
---@field pending? copilot_ask.PendingRequest[] # All that waits for the user, if that has changed.
---@field refusal? string # Why a request could not be read. Options that only the backend can check end here.
---@field replies copilot_ask.Replied[]
---@field statuses copilot_ask.Status[] # Every status since the last update, so that no step of a reconnection is skipped.
---@field wanted? copilot_ask.Wanted

---By Neovim's names.
---@alias copilot_ask.Encoding "utf-8"|"latin1"|"utf-16le"|"utf-16"

---Text from the front end.
---@class copilot_ask.Excerpt
---@field above? string # The text just above, which is never sent. It shows whether `text` is part of a key.
---@field anchor? copilot_ask.Anchor
---@field cut_from? integer # The number of lines in the buffer, if the text was cut to fit the size limit.
---@field first integer
---@field language string
---@field last integer
---@field path string # Empty for a buffer with no name.
---@field text string

---How a text is stored.
---@class copilot_ask.FileFormat
---@field encoding copilot_ask.Encoding
---@field ends_with_newline boolean
---@field has_byte_order_mark boolean
---@field line_end copilot_ask.LineEnd

---Lines that are about one file, and so may quote it.
---@class copilot_ask.FileLines
---@field path string # Empty if they are about none.
---@field text string

---@class copilot_ask.FileRequest
---@field is_attachment boolean # An attachment is limited by `max_bytes`, and its lines get an anchor.
---@field lines? [integer, integer] # The first and the last, from 1.
---@field path string

---@class copilot_ask.FileSearch
---@field completes? boolean # The entries of the folder that is typed come first.
---@field limit integer
---@field pattern string
---@field wants_folders boolean
---@field workspace string

---@class copilot_ask.FileWrite
---@field anchor? [copilot_ask.Anchor, integer, integer] # An anchor, and the row and column that it should have afterwards.
---@field buffer? integer
---@field deletes boolean
---@field format? copilot_ask.FileFormat # Of a file that is created.
---@field hunks copilot_ask.Hunk[]
---@field new_name? string
---@field path string
---@field replaced string[] # The lines that the hunks replace, one after another. Bytes that are not UTF-8 make them differ.

---@class copilot_ask.Finding
---@field first integer
---@field last integer
---@field message string
---@field path string
---@field severity string
---@field text string # Line `first` as the model saw it, by which it can be found if it has moved.

---Where the user is in the current buffer. Lines count from 1.
---@class copilot_ask.Focus
---@field diagnostics string[] # Those of these lines.
---@field line integer
---@field path string
---@field visible [integer, integer] # The first and the last line on screen.

---Overwrites the buffer from row `first`, then cuts it to `total` rows.
---@class copilot_ask.Frame
---@field first integer
---@field footer integer # The first row of what is true only for now.
---@field open_block? integer # The code block that is still streaming.
---@field rows copilot_ask.ShownRow[]
---@field total integer

---Bytes that are hidden, and any one character in their place.
---@alias copilot_ask.Hidden
---| [integer, integer, string, copilot_ask.Style]

---Rows `first` up to `after`, counted from 0, become `lines`.
---@class copilot_ask.Hunk
---@field after integer
---@field first integer
---@field lines string[]

---@alias copilot_ask.Level "info"|"warning"|"error"

---By Neovim's names.
---@alias copilot_ask.LineEnd "unix"|"dos"|"mac"

---@class copilot_ask.Lookup
---@field line? integer
---@field path? string
---@field subject copilot_ask.LookupSubject
---@field symbol? string

---@alias copilot_ask.LookupSubject "diagnostics"|"definition"|"references"|"symbols"|"new_diagnostics"

---@class copilot_ask.McpServer
---@field error? string
---@field name string
---@field state string
---@field tools string[]

---What the user has chosen to let the model do.
---@alias copilot_ask.Mode "passive"|"read"|"agent"|"auto"

---@class copilot_ask.ModelChoice
---@field effort? string
---@field id string

---@class copilot_ask.ModelInfo
---@field efforts string[]
---@field id string
---@field multiplier? number # How many premium requests a prompt counts as.
---@field name? string
---@field takes_images? boolean

---@class copilot_ask.ModelUsage
---@field input_tokens? integer
---@field model string
---@field output_tokens? integer
---@field requests? integer

---@class copilot_ask.Need.File: copilot_ask.FileRequest
---@field kind "file"

---@class copilot_ask.Need.Unsaved
---@field kind "unsaved"

---@class copilot_ask.Need.UnsavedText
---@field kind "unsaved_text"
---@field path string

---@class copilot_ask.Need.Saved
---@field kind "saved"

---@class copilot_ask.Need.Buffer
---@field kind "buffer"

---@class copilot_ask.Need.Buffers
---@field kind "buffers"

---@class copilot_ask.Need.Selection
---@field kind "selection"

---@class copilot_ask.Need.Terminal
---@field kind "terminal"

---@class copilot_ask.Need.Diagnostics
---@field kind "diagnostics"

---@class copilot_ask.Need.Quickfix
---@field kind "quickfix"

---@class copilot_ask.Need.Lookup: copilot_ask.Lookup
---@field kind "lookup"

---@class copilot_ask.Need.Tool
---@field arguments string # As JSON.
---@field kind "tool"
---@field name string

---@class copilot_ask.Need.Open
---@field kind "open"
---@field review string
---@field target copilot_ask.EditTarget

---@class copilot_ask.Need.Show
---@field files copilot_ask.ShownFile[]
---@field kind "show"
---@field purpose copilot_ask.ReviewPurpose
---@field review string

---@class copilot_ask.Need.Decisions
---@field kind "decisions"
---@field review string

---@class copilot_ask.Need.Write
---@field files copilot_ask.FileWrite[]
---@field kind "write"
---@field review string
---@field save boolean

---@class copilot_ask.Need.Close
---@field kind "close"
---@field review string

---One for each method of `Host`, which has the type of its answer.
---@alias copilot_ask.Need
---| copilot_ask.Need.File
---| copilot_ask.Need.Unsaved
---| copilot_ask.Need.UnsavedText
---| copilot_ask.Need.Saved
---| copilot_ask.Need.Buffer
---| copilot_ask.Need.Buffers
---| copilot_ask.Need.Selection
---| copilot_ask.Need.Terminal
---| copilot_ask.Need.Diagnostics
---| copilot_ask.Need.Quickfix
---| copilot_ask.Need.Lookup
---| copilot_ask.Need.Tool
---| copilot_ask.Need.Open
---| copilot_ask.Need.Show
---| copilot_ask.Need.Decisions
---| copilot_ask.Need.Write
---| copilot_ask.Need.Close

---The prompt is in the transcript.
---@class copilot_ask.News.Sent
---@field kind "sent"
---@field ticket integer

---The prompt was not sent, and is the user's again.
---@class copilot_ask.News.Returned
---@field kind "returned"
---@field ticket integer

---The server refused the prompt that was sent last, and it is the user's again.
---@class copilot_ask.News.Refused
---@field kind "refused"

---@class copilot_ask.News.Message
---@field kind "message"
---@field level copilot_ask.Level
---@field text string

---The findings of a review, which replace those of the last.
---@class copilot_ask.News.Findings
---@field findings copilot_ask.Finding[]
---@field kind "findings"

---An answer that should have proposed code has none. Holds the failure, or what the model said.
---@class copilot_ask.News.NoProposal
---@field kind "no_proposal"
---@field reason string

---The slash commands that the agent has.
---@class copilot_ask.News.Commands
---@field commands copilot_ask.SlashCommand[]
---@field kind "commands"

---A command may have changed files on disk.
---@class copilot_ask.News.FilesTouched
---@field kind "files_touched"

---@class copilot_ask.News.TurnEnded
---@field kind "turn_ended"

---@alias copilot_ask.News
---| copilot_ask.News.Sent
---| copilot_ask.News.Returned
---| copilot_ask.News.Refused
---| copilot_ask.News.Message
---| copilot_ask.News.Findings
---| copilot_ask.News.NoProposal
---| copilot_ask.News.Commands
---| copilot_ask.News.FilesTouched
---| copilot_ask.News.TurnEnded

---@alias copilot_ask.OperationKind "create"|"delete"|"rename"

---One of an agent's own modes.
---@class copilot_ask.OwnMode
---@field description string
---@field id string
---@field is_current boolean
---@field name string

---@class copilot_ask.PendingRequest
---@field allows_free_text boolean
---@field choices string[]
---@field detail string
---@field id string
---@field is_numbered boolean
---@field kind copilot_ask.RequestKind
---@field rules string[]
---@field title string

---@class copilot_ask.Place
---@field line? integer
---@field path string

---A hunk at its rows in the file as it is now.
---@class copilot_ask.PlacedHunk
---@field after integer
---@field first integer
---@field is_conflict boolean # Its text has changed since the plan was made.
---@field lines string[]
---@field operation? copilot_ask.OperationKind # It stands for this, on the whole file.
---@field words copilot_ask.ChangedWords

---@class copilot_ask.Preview
---@field attachments string[]
---@field body string
---@field bytes integer
---@field instructions string[]

---All that it takes to work out a file's hunks, wherever its text has moved.
---@class copilot_ask.Proposed
---@field base string # The text that the proposal was made for.
---@field operation? copilot_ask.OperationKind
---@field proposal string

---A model server of the user's own. Each field mirrors a `COPILOT_PROVIDER_*` variable.
---@class copilot_ask.Provider
---@field api_key? string
---@field api_key_command? string
---@field azure_api_version? string
---@field base_url string
---@field bearer_token? string
---@field headers? table<string, string>
---@field max_output_tokens? integer
---@field max_prompt_tokens? integer
---@field model_id? string
---@field transport? string
---@field type? string
---@field wire_api? string
---@field wire_model? string

---Answered once the session is connected and its restrictions are known. Fails if it can take no prompt.
---@class copilot_ask.Query.Ready
---@field kind "ready"

---The workspace's stored sessions, newest first.
---@class copilot_ask.Query.Sessions
---@field kind "sessions"

---One stored session, by its id or the start of it.
---@class copilot_ask.Query.FindSession
---@field id string
---@field kind "find_session"

---@class copilot_ask.Query.Rename
---@field kind "rename"
---@field name string

---@class copilot_ask.Query.Delete
---@field id string
---@field kind "delete"

---@class copilot_ask.Query.Fork
---@field id string
---@field kind "fork"

---@class copilot_ask.Query.Compact
---@field kind "compact"

---Asks the user how to sign in, for an agent that does so over its connection.
---@class copilot_ask.Query.Login
---@field kind "login"

---@class copilot_ask.Query.Models
---@field kind "models"

---@class copilot_ask.Query.SetModel
---@field effort? string
---@field id string
---@field kind "set_model"

---The modes of an unmanaged agent.
---@class copilot_ask.Query.OwnModes
---@field kind "own_modes"

---By its id or its name.
---@class copilot_ask.Query.SetOwnMode
---@field kind "set_own_mode"
---@field name string

---@class copilot_ask.Query.CustomAgents
---@field kind "custom_agents"

---Without a name, goes back to the default agent.
---@class copilot_ask.Query.SetCustomAgent
---@field kind "set_custom_agent"
---@field name? string

---@class copilot_ask.Query.Usage
---@field kind "usage"

---@class copilot_ask.Query.TakesImages
---@field kind "takes_images"

---@class copilot_ask.Query.Tasks
---@field kind "tasks"

---@class copilot_ask.Query.StopTask
---@field id string
---@field kind "stop_task"

---@class copilot_ask.Query.McpServers
---@field kind "mcp_servers"

---@alias copilot_ask.Query
---| copilot_ask.Query.Ready
---| copilot_ask.Query.Sessions
---| copilot_ask.Query.FindSession
---| copilot_ask.Query.Rename
---| copilot_ask.Query.Delete
---| copilot_ask.Query.Fork
---| copilot_ask.Query.Compact
---| copilot_ask.Query.Login
---| copilot_ask.Query.Models
---| copilot_ask.Query.SetModel
---| copilot_ask.Query.OwnModes
---| copilot_ask.Query.SetOwnMode
---| copilot_ask.Query.CustomAgents
---| copilot_ask.Query.SetCustomAgent
---| copilot_ask.Query.Usage
---| copilot_ask.Query.TakesImages
---| copilot_ask.Query.Tasks
---| copilot_ask.Query.StopTask
---| copilot_ask.Query.McpServers

---@class copilot_ask.Quota
---@field limit? number # None if there is no limit.
---@field name string
---@field resets? string
---@field used? number

---With neither field, the request came to nothing and the user knows why.
---@class copilot_ask.Replied
---@field problem? string
---@field result any
---@field ticket integer

---@alias copilot_ask.Reply
---| boolean|copilot_ask.SessionInfo[]|{ id: string, in_use: boolean }|{ id: string }|{ context?: copilot_ask.ContextUsage, tokens_removed: integer }|copilot_ask.ModelInfo[]|copilot_ask.OwnMode[]|copilot_ask.CustomAgent[]|copilot_ask.Usage|copilot_ask.Task[]|copilot_ask.McpServer[]|string

---@alias copilot_ask.RequestKind "approval"|"edit"|"trust"|"question"

---@alias copilot_ask.ReviewPurpose "edit"|"undo"|"diff"|"preview"

---The header of a turn, where `]]` stops.
---@class copilot_ask.Role.Header
---@field kind "header"

---The header of its answer.
---@class copilot_ask.Role.Speaker
---@field kind "speaker"

---The first row of the request that waits.
---@class copilot_ask.Role.Request
---@field kind "request"

---It stands for an answer that has not begun.
---@class copilot_ask.Role.Activity
---@field kind "activity"

---@class copilot_ask.Role.Rule
---@field kind "rule"

---@class copilot_ask.Role.TableRow
---@field is_open boolean # It is still streaming, and so has no say in the width of a column.
---@field kind "table_row"

---@class copilot_ask.Role.Fence
---@field kind "fence"
---@field opens boolean

---A line of the code block that opens at row `block`. Its code starts at byte `column`.
---@class copilot_ask.Role.Code
---@field block integer
---@field column integer
---@field kind "code"
---@field language string

---The last row of a fold that starts at row `first`.
---@class copilot_ask.Role.FoldEnd
---@field first integer
---@field kind "fold_end"

---@alias copilot_ask.Role
---| copilot_ask.Role.Header
---| copilot_ask.Role.Speaker
---| copilot_ask.Role.Request
---| copilot_ask.Role.Activity
---| copilot_ask.Role.Rule
---| copilot_ask.Role.TableRow
---| copilot_ask.Role.Fence
---| copilot_ask.Role.Code
---| copilot_ask.Role.FoldEnd

---@class copilot_ask.Rules
---@field allow? string[]
---@field deny? string[]

---@class copilot_ask.SessionInfo
---@field id string
---@field modified string # In ISO 8601, UTC.
---@field prompts? integer # How many it has, if we have its journal.
---@field title? string

---@class copilot_ask.Settings
---@field agent? string # A predefined one, or a name in `agents`.
---@field agents? table<string, copilot_ask.AgentDefinition>
---@field channels? copilot_ask.ChannelConfig[]
---@field cli? string[]
---@field instructions? string # For the model, after those of the user and the repository.
---@field max_bytes? integer # The most that one attachment may hold.
---@field mode? copilot_ask.Mode
---@field model? string
---@field prompts? table<string, string> # The user's own prompts, by name.
---@field provider? copilot_ask.Provider
---@field rules? copilot_ask.Rules
---@field secrets? string[]
---@field timeouts? copilot_ask.Timeouts
---@field tools? copilot_ask.ToolSpec[] # The user's own tools, which the front end runs.

---Where a conversation takes place, and with whom.
---@class copilot_ask.Setup
---@field attach? integer # The port of a terminal whose session to join.
---@field custom_agent? string
---@field directory string # Where in the workspace the user is.
---@field model? copilot_ask.ModelChoice # It overrules the settings.
---@field session? string # The id of a session to resume.
---@field settings copilot_ask.Settings
---@field workspace string

---@alias copilot_ask.Shape "lines"|"characters"|"block"

---@class copilot_ask.ShownFile
---@field buffer? integer
---@field contested integer[] # The indexes, from 0, of the hunks that would replace what was written after the edit that they undo.
---@field hunks copilot_ask.PlacedHunk[]
---@field new_name? string
---@field path string
---@field proposed copilot_ask.Proposed
---@field warnings [integer, string][] # What the user should check, each with the index of its hunk.

---@class copilot_ask.ShownRow
---@field cover? copilot_ask.Cover # It shows in place of the three above, until the cursor enters the row.
---@field hidden copilot_ask.Hidden[]
---@field inserts [integer, copilot_ask.Chunk[]][] # Text to show before a byte.
---@field is_taken_in boolean # The cover above shows it.
---@field role? copilot_ask.Role
---@field spans copilot_ask.Span[]
---@field text string

---@class copilot_ask.SlashCommand
---@field description string
---@field name string

---Start and end in bytes. Later spans are drawn over earlier ones.
---@alias copilot_ask.Span
---| [integer, integer, copilot_ask.Style]

---@class copilot_ask.Status
---@field activity copilot_ask.ActivityStatus
---@field agent string
---@field answered_by? string # The model that `auto` chose last.
---@field connection copilot_ask.ConnectionStatus
---@field context? copilot_ask.ContextUsage
---@field denied integer
---@field effort? string
---@field error? string
---@field mode string # The name of the mode, or else `attached` or `unmanaged`.
---@field model? string
---@field session? string
---@field stalled boolean
---@field title? string

---Each is a highlight group, without its `CopilotAsk` prefix.
---@alias copilot_ask.Style "User"|"Assistant"|"Attachment"|"Reasoning"|"Denied"|"Waiting"|"Added"|"Removed"|"Muted"|"Warning"|"Error"|"Heading"|"Title"|"Strong"|"Emphasis"|"Strikethrough"|"Code"|"CodeBlock"|"Link"|"Url"|"List"|"Quote"|"TableHeader"|"Markup"

---A command or a subagent that runs.
---@class copilot_ask.Task
---@field id string
---@field is_subagent boolean
---@field started string # In ISO 8601, UTC.
---@field title string

---@class copilot_ask.Timeouts
---@field request number # For the CLI to start, and to answer each request.
---@field stall number # Of silence during a turn, before it counts as stalled.

---A tool as the model is told of it.
---@class copilot_ask.ToolSpec
---@field description string
---@field name string
---@field parameters any # A JSON schema.

---@class copilot_ask.Usage
---@field models copilot_ask.ModelUsage[]
---@field quotas copilot_ask.Quota[]

---@class copilot_ask.Wanted
---@field id? integer # None if it takes no answer.
---@field need copilot_ask.Need
---@field ticket? integer

---One for each file.
---@class copilot_ask.WriteOutcome.Written
---@field files copilot_ask.Written[]
---@field kind "written"

---A file has changed since it was opened.
---@class copilot_ask.WriteOutcome.Stale
---@field kind "stale"

---@class copilot_ask.WriteOutcome.Refused
---@field kind "refused"
---@field path string
---@field problem string

---@alias copilot_ask.WriteOutcome
---| copilot_ask.WriteOutcome.Written
---| copilot_ask.WriteOutcome.Stale
---| copilot_ask.WriteOutcome.Refused

---What the front end made of one file's write.
---@class copilot_ask.Written
---@field has_language_server? boolean
---@field has_moved boolean
---@field is_private boolean # The text is not what the disk holds, as when a plugin decrypts it, and so must not be stored.
---@field is_saved boolean
---@field problem? string # Why it was not saved, or its operation failed.
---@field text? string # The file's text now, unless it was deleted.
