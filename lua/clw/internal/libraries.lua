-- The libraries that clw can do without, by the NAME of src/optional/NAME.c, with their packages on Debian and Ubuntu.
---@type table<string, {title: string, package: string}>
return {
  jpeg = { title = "libjpeg", package = "libjpeg-dev" },
  png = { title = "libpng", package = "libpng-dev" },
  editline = { title = "libedit", package = "libedit-dev" },
  lapack = { title = "LAPACK", package = "liblapack-dev" },
  zip = { title = "libzip", package = "libzip-dev" },
}
