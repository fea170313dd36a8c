---@meta _

---A line of commands for one device. Commands that touch the same memory keep their order across queues.
---@class clw.Queue: clw.Native
---@field context clw.Context The context that owns it.
---@field device clw.Device The device that runs its commands.
---@field out_of_order boolean Whether commands that share no memory may run in any order.
---@field profiling boolean Whether its events record times.
---@field properties clw.Set The driver's names for those two.
---@field properties_array? integer[] The raw list that the driver was given for it.
---@field size? integer The bytes of a queue that kernels fill; clw makes none.
---@field device_default? lightuserdata The device's default queue of that kind.
---@field reference_count integer The driver's count of references, for debugging.
local queue = {}

---Sends the queued commands to the device, without waiting.
function queue:flush() end

---Waits for the queued commands, and raises if one failed.
---@param seconds? number Raises `clw-timeout` after this long.
function queue:finish(seconds) end

---Returns an event that ends after the commands queued so far, or after those in the option `wait`.
---@param options? clw.CommandOptions
---@return clw.Event
function queue:marker(options) end

---Like `marker`, but later commands of this queue also wait for it.
---@param options? clw.CommandOptions
---@return clw.Event
function queue:barrier(options) end

---The progress of one command, or a signal that the script gives.
---@class clw.Event: clw.Native
---@field context clw.Context The context that owns it.
---@field done boolean Whether it has ended.
---@field status "queued"|"submitted"|"running"|"complete"|"failed" How far it is.
---@field duration number How long the command ran on the device, in seconds. Asking waits for it.
---@field command_type? string What kind of command it is, once the driver has it.
---@field command_queue? clw.Queue The queue of the command; a user event has none.
---@field command_execution_status string OpenCL's name for `status`.
---@field reference_count integer The driver's count of references, for debugging.
local event = {}

---Waits for the event, and raises if it failed. It stays usable after a timeout or Ctrl-C.
---@param seconds? number Raises `clw-timeout` after this long.
---@return clw.Event self
function event:wait(seconds) end

---Waits for the command, and returns the device's timestamps for it.
---@return clw.Profile
function event:profile() end

---Calls a function once the event has ended: on the Lua thread, inside a later `wait`, `finish` or `clw.poll`.
---@param fn fun(event: clw.Event)
function event:on_complete(fn) end

---Ends a user event, so that the commands behind it run.
function event:complete() end

---Fails a user event, and with it the commands behind it. Releasing one that is unset does the same.
function event:fail() end

---Options of `ctx:queue`.
---@class clw.QueueOptions
---@field device? clw.Device One of the context's devices. Default: the first.
---@field out_of_order? boolean Lets commands that share no memory run in any order.
---@field profiling? boolean Whether events record times. Default: as the context.

---Options that every command takes.
---@class clw.CommandOptions
---@field queue? clw.Queue Default: `ctx.default_queue`.
---@field wait? clw.Event[] Events that must end first.
---@field unordered? boolean Does not wait for earlier commands on the same memory.

---What `event:profile` returns: nanoseconds on the device's clock.
---@class clw.Profile
---@field queued integer When the command entered the queue.
---@field submit integer When it was sent to the device.
---@field start integer When it began to run.
---@field finish integer When it ended.

---What `clw.profile` returns: a list of `clw.ProfileRow`, the largest `seconds` first.
---@class clw.ProfileReport
---@field seconds number From the call until its work had ended.
---@field idle number The share of that time, from 0 to 1, in which the busiest device ran no command.
---@field copy_rate? number The bytes that this device reads and writes in a second when it only copies, as measured.
---@field devices clw.ProfileDevice[] Each device that was used, the busiest first.
---@field untimed integer Commands that are left out, since their queue was made with `profiling = false`.
---@field unlisted integer Calls that are left out, since there were 4096 rows already.
---@field [integer] clw.ProfileRow

---One kernel, op at one line, kind of copy or kind of build.
---@class clw.ProfileRow
---@field name string Such as "blur", "ops.sum", "read" or "build".
---@field kind "kernel"|"copy"|"build" Fills and maps count as copies.
---@field where string The script line of the longest call.
---@field calls integer How many times it ran.
---@field seconds number Of all calls.
---@field median number The seconds of one call; beyond 1023 calls, from a random sample of that many.
---@field share number `seconds` over the report's.
---@field bytes integer Of all calls: what they copied, or the size of their memory arguments.
---@field rate? number Bytes in a second. A copy within the device counts its bytes twice, as read and as written.
---@field kernel? string For an op, which of its kernels this is.
---@field defines? string Those of the kernel's program, as in "TILE=16 UNROLL=4".
---@field device clw.Device Where it ran.

---One device in a profile.
---@class clw.ProfileDevice
---@field device clw.Device Which one it is.
---@field idle number The share of the time, from 0 to 1, in which it ran no command.
---@field copy_rate? number The bytes that it reads and writes in a second when it only copies.
