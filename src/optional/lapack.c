// The module clw.optional.lapack, for internal/ops/lapack.lua, which checks what it passes.
//
// Matrices come and go as strings of doubles, row after row. LAPACK goes column after column, and so sees each as its
// transpose. A function that fails gives nil and the number of the matrix, from 0.
#include <lauxlib.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

// Fortran takes everything by address, and then the length of each text.
void dgesvx_(const char *fact, const char *trans, const int *n, const int *nrhs, double *a, const int *lda, double *af,
             const int *ldaf, int *ipiv, char *equed, double *r, double *c, double *b, const int *ldb, double *x,
             const int *ldx, double *rcond, double *ferr, double *berr, double *work, int *iwork, int *info, size_t,
             size_t, size_t);
void dgetrs_(const char *trans, const int *n, const int *nrhs, const double *a, const int *lda, const int *ipiv,
             double *b, const int *ldb, int *info, size_t);
void dsyevd_(const char *jobz, const char *uplo, const int *n, double *a, const int *lda, double *w, double *work,
             const int *lwork, int *iwork, const int *liwork, int *info, size_t, size_t);

// Memory that stays on the stack, so Lua frees it.
static double *push_doubles(lua_State *L, size_t count) { return lua_newuserdatauv(L, count * sizeof(double), 0); }
static int *push_ints(lua_State *L, size_t count) { return lua_newuserdatauv(L, count * sizeof(int), 0); }

static double *push_copy(lua_State *L, int argument, size_t count) {
  size_t size;
  const char *bytes = luaL_checklstring(L, argument, &size);
  luaL_argcheck(L, size == count * sizeof(double), argument, "wrong size");
  return memcpy(push_doubles(L, count), bytes, size);
}

static void push_bytes(lua_State *L, const double *values, size_t count) {
  lua_pushlstring(L, (const char *)values, count * sizeof(double));
}

static int fail(lua_State *L, size_t matrix) {
  lua_pushnil(L);
  lua_pushinteger(L, (lua_Integer)matrix);
  return 2;
}

// find_not_finite(doubles) gives the index from 1 of the first NaN or infinity, on which LAPACK promises nothing.
static int find_not_finite(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  for (size_t at = 0; at < size / sizeof(double); at++) {
    double value;
    memcpy(&value, bytes + at * sizeof value, sizeof value);
    if (isfinite(value)) continue;
    lua_pushinteger(L, (lua_Integer)at + 1);
    return 1;
  }
  return 0;
}

// solve(count, n, columns, a, b) gives each x for which a x = b. It fails for an `a` that is singular to double's
// precision once its rows and columns are scaled.
static int solve(lua_State *L) {
  size_t count = (size_t)luaL_checkinteger(L, 1);
  const int n = (int)luaL_checkinteger(L, 2), columns = (int)luaL_checkinteger(L, 3), none = 0;
  size_t side = (size_t)n, width = (size_t)columns;
  double *all_a = push_copy(L, 4, count * side * side), *all_b = push_copy(L, 5, count * side * width);
  double *factors = push_doubles(L, side * side), *x = push_doubles(L, side * width), *work = push_doubles(L, 4 * side);
  double *row_scales = push_doubles(L, side), *column_scales = push_doubles(L, side);
  int *pivots = push_ints(L, side), *int_work = push_ints(L, side);

  for (size_t matrix = 0; matrix < count; matrix++) {
    double *a = all_a + matrix * side * side, *b = all_b + matrix * side * width, condition, unused;
    char scaled = 'N';
    int info;
    // dgesvx only factors here, since it would refine each column of the solution on its own, at many times the cost.
    dgesvx_("E", "T", &n, &none, a, &n, factors, &n, pivots, &scaled, column_scales, row_scales, x, &n, x, &n,
            &condition, &unused, &unused, work, int_work, &info, 1, 1, 1);
    if (info != 0) return fail(L, matrix);
    bool rows_scaled = scaled == 'C' || scaled == 'B', columns_scaled = scaled == 'R' || scaled == 'B';
    for (size_t row = 0; row < side; row++)
      for (size_t column = 0; column < width; column++)
        x[column * side + row] = b[row * width + column] * (rows_scaled ? row_scales[row] : 1);
    dgetrs_("T", &n, &columns, factors, &n, pivots, x, &n, &info, 1);
    for (size_t row = 0; row < side; row++)
      for (size_t column = 0; column < width; column++)
        b[row * width + column] = x[column * side + row] * (columns_scaled ? column_scales[row] : 1);
  }
  push_bytes(L, all_b, count * side * width);
  return 1;
}

// eigh(count, n, a) gives the eigenvalues of each lower triangle in ascending order, and its eigenvectors as columns.
static int eigh(lua_State *L) {
  size_t count = (size_t)luaL_checkinteger(L, 1);
  const int n = (int)luaL_checkinteger(L, 2), work_count = 1 + 6 * n + 2 * n * n, int_work_count = 3 + 5 * n;
  size_t side = (size_t)n;
  double *all_a = push_copy(L, 3, count * side * side), *values = push_doubles(L, count * side);
  double *work = push_doubles(L, (size_t)work_count);
  int *int_work = push_ints(L, (size_t)int_work_count);

  for (size_t matrix = 0; matrix < count; matrix++) {
    double *a = all_a + matrix * side * side;
    int info;
    dsyevd_("V", "U", &n, a, &n, values + matrix * side, work, &work_count, int_work, &int_work_count, &info, 1, 1);
    if (info != 0) return fail(L, matrix);
    for (size_t at = 0; at < side * side; at++) work[at] = a[at % side * side + at / side];
    memcpy(a, work, side * side * sizeof(double));
  }
  push_bytes(L, values, count * side);
  push_bytes(L, all_a, count * side * side);
  return 2;
}

__attribute__((visibility("default"))) int luaopen_clw_optional_lapack(lua_State *L);

int luaopen_clw_optional_lapack(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"find_not_finite", find_not_finite}, {"solve", solve}, {"eigh", eigh}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
