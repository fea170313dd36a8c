#include "base/spelling.h"

#include <string.h>

#include "base/text.h"

// What NumPy, PyTorch, PyOpenCL and their neighbours call things, and the name here.
static const struct {
  const char *theirs, *ours;
} foreign_names[] = {{"absolute", "abs"},
                     {"amax", "max"},
                     {"amin", "min"},
                     {"arccos", "acos"},
                     {"arccosh", "acosh"},
                     {"arcsin", "asin"},
                     {"arcsinh", "asinh"},
                     {"arctan", "atan"},
                     {"arctan2", "atan2"},
                     {"arctanh", "atanh"},
                     {"array", "asarray"},
                     {"average", "mean"},
                     {"build", "program"},
                     {"byte", "uchar"},
                     {"cat", "concat"},
                     {"clamp", "clip"},
                     {"clone", "copy"},
                     {"close", "release"},
                     {"cmap", "colormap"},
                     {"CommandQueue", "queue"},
                     {"concatenate", "concat"},
                     {"cpu", "read"},
                     {"create_some_context", "context"},
                     {"cumprod", "cumulative_prod"},
                     {"cumsum", "cumulative_sum"},
                     {"ddof", "correction"},
                     {"delimiter", "separator"},
                     {"destroy", "release"},
                     {"dim", "axis"},
                     {"eq", "equal"},
                     {"fabs", "abs"},
                     {"free", "release"},
                     {"gather", "take_along_axis"},
                     {"ge", "greater_equal"},
                     {"genfromtxt", "load"},
                     {"get", "read"},
                     {"get_devices", "devices"},
                     {"get_info", "info"},
                     {"get_platforms", "platforms"},
                     {"gt", "greater"},
                     {"identity", "eye"},
                     {"imread", "load"},
                     {"imsave", "save"},
                     {"imshow", "show"},
                     {"index_select", "take"},
                     {"itemsize", "element_size"},
                     {"keepdim", "keepdims"},
                     {"le", "less_equal"},
                     {"loadtxt", "load"},
                     {"LocalMemory", "local_mem"},
                     {"lt", "less"},
                     {"max_rows", "rows"},
                     {"mm", "matmul"},
                     {"mod", "remainder"},
                     {"mT", "matrix_transpose"},
                     {"mul", "multiply"},
                     {"na_values", "missing"},
                     {"nbytes", "size"},
                     {"ne", "not_equal"},
                     {"nearest", "edge"},
                     {"neg", "negative"},
                     {"nrows", "rows"},
                     {"numpy", "read"},
                     {"permute", "permute_dims"},
                     {"power", "pow"},
                     {"rand", "random"},
                     {"randn", "random"},
                     {"read_csv", "load"},
                     {"repeat", "repeat_"},
                     {"savefig", "plot"},
                     {"savetxt", "save"},
                     {"savez", "save"},
                     {"scatter", "put"},
                     {"scatter", "points"},
                     {"sep", "separator"},
                     {"sub", "subtract"},
                     {"swapaxes", "permute_dims"},
                     {"sync", "finish"},
                     {"sync", "wait"},
                     {"synchronize", "finish"},
                     {"synchronize", "wait"},
                     {"T", "transpose"},
                     {"tensor", "asarray"},
                     {"to", "astype"},
                     {"tolist", "totable"},
                     {"unique", "unique_values"},
                     {"unsqueeze", "expand_dims"},
                     {"usecols", "columns"},
                     {"view", "reshape"},
                     {"vmax", "range"},
                     {"vmin", "range"},
                     {"wait_for", "wait"}};

static bool translates(const char *word, const char *name) {
  for (size_t i = 0; i < CLW_COUNT(foreign_names); i++) {
    if (strcmp(foreign_names[i].theirs, word) == 0 && strcmp(foreign_names[i].ours, name) == 0) return true;
  }
  return false;
}

// NumPy's functions that take more than another name. x and y are vectors, and A is a matrix.
static const struct {
  const char *theirs, *ours;
} recipes[] = {{"argwhere", "clw.ops.stack(A:nonzero(), {axis = 2})"},
               {"column_stack", "clw.ops.stack({x, y}, {axis = 2})"},
               {"convolve", "x:correlate(y:flip())"},
               {"corrcoef", "((x - x:mean()) * (y - y:mean())):mean() / (x:std() * y:std())"},
               {"cov", "((x - x:mean()) * (y - y:mean())):sum() / (#x - 1)"},
               {"flatten", "A:reshape(-1)"},
               {"hstack", "clw.ops.concat({A, A}, {axis = -1})"},
               {"inv", "clw.ops.solve(A, ctx:eye(A.shape[1]))"},
               {"lstsq", "clw.ops.solve(A:transpose():matmul(A), A:transpose():matmul(y))"},
               {"nanmax", "x:max {skip_nan = true}"},
               {"nanmean", "x:mean {skip_nan = true}"},
               {"nanmedian", "x[~x:isnan()]:median()"},
               {"nanmin", "x:min {skip_nan = true}"},
               {"nanstd", "x:std {skip_nan = true}"},
               {"nansum", "x:sum {skip_nan = true}"},
               {"ndim", "#A.shape"},
               {"norm", "math.sqrt((x * x):sum())"},
               {"outer", "x:expand_dims(2) * y"},
               {"percentile", "x:quantile(95 / 100)"},
               {"polyfit", "local A = clw.ops.stack({x, x:ones_like()}, {axis = 2}); "
                           "fit = clw.ops.solve(A:transpose():matmul(A), A:transpose():matmul(y))"},
               {"ravel", "A:reshape(-1)"},
               {"vstack", "clw.ops.concat {A, A}"}};

const char *clw_recipe_hint(lua_State *L, const char *word) {
  for (size_t i = 0; i < CLW_COUNT(recipes); i++) {
    if (strcmp(recipes[i].theirs, word) == 0) return clw_format(L, "write it as in: %s", recipes[i].ours);
  }
  return NULL;
}

enum { LONGEST_WORD = 64 };

// Edits, with a swap of neighbours as one.
static size_t edit_distance(const char *a, const char *b) {
  size_t rows = clw_min(strlen(a), LONGEST_WORD), columns = clw_min(strlen(b), LONGEST_WORD);
  size_t cost[3][LONGEST_WORD + 1] = {{0}};
  for (size_t j = 0; j <= columns; j++) cost[0][j] = j;
  for (size_t i = 1; i <= rows; i++) {
    size_t *row = cost[i % 3];
    const size_t *above = cost[(i + 2) % 3], *two_above = cost[(i + 1) % 3];
    row[0] = i;
    for (size_t j = 1; j <= columns; j++) {
      row[j] = clw_min(clw_min(above[j], row[j - 1]) + 1, above[j - 1] + (clw_lower(a[i - 1]) != clw_lower(b[j - 1])));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = clw_min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return cost[rows % 3][columns];
}

// Ranks a name, the closest first. One is close with a single slip, or one in every three letters.
static size_t distance_of(const char *word, const char *name) {
  if (translates(word, name)) return 0;
  size_t edits = edit_distance(word, name), longer = clw_min(clw_max(strlen(word), strlen(name)), LONGEST_WORD);
  size_t distance = edits <= clw_max(longer / 3, longer > 1) ? edits * LONGEST_WORD : SIZE_MAX;
  // Part of a name ranks just behind a name with two slips, so "max_alloc" or "local_mem" finds its field.
  // So does most of a name with letters left out, such as "unorm8".
  bool is_short_for = edits + strlen(word) == strlen(name) && edits < strlen(word);
  bool is_part = strlen(word) >= 4 && (strstr(name, word) || is_short_for);
  return is_part ? clw_min(distance, (size_t)2 * LONGEST_WORD + strlen(name)) : distance;
}

void clw_nearest_offer(clw_nearest *nearest, const char *name) {
  size_t distance = distance_of(nearest->word, name);
  if (distance == SIZE_MAX) return;
  bool tie = nearest->name && distance == nearest->distance && strcmp(name, nearest->name) < 0;
  if (!nearest->name || distance < nearest->distance || tie) {
    nearest->name = name;
    nearest->distance = distance;
  }
}

void clw_nearest_offer_keys(lua_State *L, clw_nearest *nearest, int table) {
  table = lua_absindex(L, table);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING) clw_nearest_offer(nearest, lua_tostring(L, -2));
  }
}

const char *clw_did_you_mean(lua_State *L, const clw_nearest *nearest) {
  return nearest->name ? clw_format(L, " (did you mean '%s'?)", nearest->name) : lua_pushliteral(L, "");
}
