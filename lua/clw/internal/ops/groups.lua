-- The files of this folder that hold public functions. Each returns a table with any of these parts:
--
--   ops          functions of clw.ops alone, in a variable declared as `---@class clw.ops`
--   methods      those that take memory first, and are its methods too: `---@class clw.ops.Methods`
--   creation     those that take the context first, and are its methods too: `---@class clw.ops.Creation`
--   metamethods  of memory
--
-- The help and the reference come from the annotations above each `function methods.name(...)` in those files.
return {
  "elementwise",
  "operators",
  "creation",
  "streams",
  "dtypes",
  "map",
  "random",
  "compare",

  "indexing",
  "take",
  "shaping",
  "joining",
  "repeating",
  "correlate",
  "transpose",

  "reduce",
  "scan",

  "sort",
  "search",
  "unique",
  "compact",
  "put",
  "histogram",
  "quantile",

  "matmul",
  "lapack",
}
