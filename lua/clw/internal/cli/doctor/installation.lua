-- Looks for what keeps a machine from having a device: the loader, the .icd files, their libraries, PoCL's cache.
local process = require "clw.internal.cli.process"

local installation = {}

local INSTALL_A_DRIVER = "install your GPU vendor's OpenCL driver, or PoCL for the CPU (Debian, Ubuntu: "
  .. "apt install pocl-opencl-icd)"
local INSTALL_THE_LOADER = "install the OpenCL ICD loader (Debian, Ubuntu: apt install ocl-icd-libopencl1; Fedora: dnf "
  .. "install ocl-icd), or add its folder to LD_LIBRARY_PATH"
local TRY_LIBRARY = [[
local entry, problem, stage = package.loadlib(%q, "clGetExtensionFunctionAddress")
if not entry then
  io.write(stage == "init" and "it is not an OpenCL driver" or problem)
  os.exit(1)
end]]

---@class clw.internal.Finding
---@field problem string
---@field cure string

---@param name string
---@return string?
local function setting(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---Why `require "clw.core"` failed.
---@param problem string Lua's message.
---@return clw.internal.Finding
function installation.explain_core(problem)
  local reason = problem:match("^error loading module [^\n]*\n%s*(.*)")
  if not reason then
    return { problem = "clw's C module is not found: " .. problem:match("[^\n]*"):gsub(":$", ""),
      cure = "install the rock again, or in a checkout run make and put its build folder in LUA_CPATH" }
  elseif reason:find("libOpenCL") and (reason:find("No such file") or reason:find("not found")) then
    local lacking = reason:find("version") and "is too old: " or "is missing: "
    return { problem = "the OpenCL loader " .. lacking .. reason, cure = INSTALL_THE_LOADER }
  end
  return { problem = "clw's C module does not load: " .. reason,
    cure = ("build clw again on this machine, against %s and a current OpenCL loader"):format(_VERSION) }
end

---Where the loader looks for drivers: a folder, one .icd file or one library.
---@return string
local function vendors_location()
  local folder, chosen = setting("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors", setting("OCL_ICD_VENDORS")
  if chosen and chosen:find("^[^/]*%.icd$") and os.execute("test -e " .. process.quote(folder .. "/" .. chosen)) then
    return folder .. "/" .. chosen
  end
  return chosen or folder
end

---@class clw.internal.Driver
---@field file? string The .icd file.
---@field library? string
---@field problem? string

---@param path string
---@return clw.internal.Driver
local function read_icd(path)
  local file <close>, problem = io.open(path, "rb")
  local library = file and file:read("l")
  if not library or library == "" then
    return { file = path, problem = problem and "it cannot be read: " .. problem or "it names no library" }
  elseif library:find("%s$") then
    return { file = path, problem = "a space or a carriage return follows the name of the library" }
  end
  return { file = path, library = library }
end

---@return clw.internal.Driver[]
local function registered_drivers()
  local location, drivers = vendors_location(), {}
  if location:find("%.icd$") then
    drivers[1] = read_icd(location)
  elseif location:find("%.so[%d.]*$") then
    drivers[1] = { library = location }
  else
    local listing = 'for f in %s/*.icd; do if [ -e "$f" ] || [ -L "$f" ]; then printf "%%s\\n" "$f"; fi; done'
    for path in process.capture(listing:format(process.quote(location))):gmatch("[^\n]+") do
      drivers[#drivers + 1] = read_icd(path)
    end
  end
  for library in (setting("OCL_ICD_FILENAMES") or ""):gmatch("[^:]+") do
    drivers[#drivers + 1] = { library = library }
  end
  return drivers
end

---Lists the registered drivers, and tries to load each one's library in a child.
---@param run fun(source: string): clw.internal.ChildResult
---@return clw.internal.Driver[]
function installation.drivers(run)
  local drivers = registered_drivers()
  for _, driver in ipairs(drivers) do
    local child = driver.library and run(TRY_LIBRARY:format(driver.library))
    if child and child.failure then
      local reason = child.failure == "failed" and child.output or "it " .. child.failure
      driver.problem = "the library does not load: " .. reason
    end
  end
  return drivers
end

---@param driver clw.internal.Driver
---@return clw.internal.Finding
function installation.explain_driver(driver)
  return { problem = ("%s: %s"):format(driver.file or driver.library, driver.problem),
    cure = "install that driver again, or correct or remove its entry: an .icd file holds one line, the library" }
end

---PoCL offers no device when it cannot make its cache folder.
---@return clw.internal.Finding?
local function check_pocl_cache()
  local home = setting("XDG_CACHE_HOME") or setting("HOME") and setting("HOME") .. "/.cache" or "/tmp"
  local folder = setting("POCL_CACHE_DIR") or home .. "/pocl/kcache"
  local attempt = 'mkdir -p %s && probe=$(mktemp %s/clw-XXXXXX) && rm "$probe"'
  if select(2, process.capture(attempt:format(process.quote(folder), process.quote(folder)))) ~= 0 then
    return { problem = ("PoCL's cache folder %s is not writable"):format(folder),
      cure = "set POCL_CACHE_DIR to a folder that you can write to" }
  end
end

---@param platform {name: string, devices: integer}
---@return clw.internal.Finding?
function installation.check_platform(platform)
  local is_pocl = platform.name == "Portable Computing Language"
  local finding = is_pocl and check_pocl_cache() or nil
  if finding or platform.devices > 0 then
    return finding
  end
  return {
    problem = ("the platform '%s' has no devices"):format(platform.name),
    cure = is_pocl and setting("POCL_DEVICES") and "unset POCL_DEVICES, or name devices that this PoCL has"
      or "check that the hardware is there, that its kernel module is loaded, and that you may open /dev/dri or "
      .. "/dev/nvidia*",
  }
end

---Why there is no platform although nothing is wrong with any one driver.
---@param drivers clw.internal.Driver[]
---@return clw.internal.Finding
function installation.explain_no_platform(drivers)
  if #drivers > 0 then
    return { problem = "the drivers load, but none offers a platform",
      cure = "check that the GPU's kernel module is loaded and matches the library (nvidia-smi tells); a container "
        .. "must be given the GPU" }
  end
  local redirected = setting("OCL_ICD_VENDORS") and "OCL_ICD_VENDORS" or setting("OPENCL_VENDOR_PATH")
    and "OPENCL_VENDOR_PATH"
  return { problem = "no driver is registered: there is no .icd file in " .. vendors_location(),
    cure = (redirected and "unset " .. redirected .. ", or " or "") .. INSTALL_A_DRIVER }
end

return installation
