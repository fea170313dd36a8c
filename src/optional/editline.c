// The module clw.optional.editline, for internal/repl/input.lua: one line editor on stdin and stdout.
//
// It uses libedit's own interface. The names of its readline emulation would bind to GNU readline, which the
// interpreter may have loaded.
#define _GNU_SOURCE // NOLINT: the C library's own switch
#include <dirent.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define EDITOR "clw.editor"
#define HISTORY_ENTRIES 1000
#define PASTE_START L"\033[200~"
#define PASTE_END L"\033[201~"

enum { SELF = 1, PROMPT, COMPLETE };

typedef struct editor {
  EditLine *line;
  History *history;
  locale_t utf8; // For libedit alone: the script's locale stays as it is.
  bool has_escapes, cancelled;
  lua_State *L; // During `read`, with its arguments.
  const char *prompt;
  // A paste is taken whole, and then given to the editor line by line.
  wchar_t *paste;
  size_t paste_length, paste_capacity, paste_given;
} editor;

static editor *editor_of(EditLine *line) {
  void *self = NULL;
  el_get(line, EL_CLIENTDATA, &self);
  return self;
}

static const char *prompt(EditLine *line) { return editor_of(line)->prompt; }

static unsigned char cancel(EditLine *line, wint_t key) {
  (void)key;
  editor_of(line)->cancelled = true;
  const LineInfoW *info = el_wline(line);
  el_cursor(line, (int)(info->lastchar - info->cursor));
  el_insertstr(line, "^C");
  el_wpush(line, L"\n");
  return CC_REFRESH;
}

static unsigned char give_pasted_line(EditLine *line, wint_t key) {
  (void)key;
  editor *self = editor_of(line);
  if (self->paste_given == self->paste_length) return CC_NORM;
  wchar_t *start = self->paste + self->paste_given;
  size_t length = wcscspn(start, L"\r\n");
  size_t ending = wcsncmp(start + length, L"\r\n", 2) == 0 ? 2 : start[length] != 0;
  self->paste_given += length + ending;
  start[length] = 0;
  el_winsertstr(line, start);
  if (ending) el_wpush(line, L"\n");
  return CC_REFRESH;
}

static bool add_to_paste(editor *self, wchar_t character) {
  if (self->paste_length + 2 > self->paste_capacity) {
    size_t capacity = 2 * self->paste_capacity + 256;
    wchar_t *larger = realloc(self->paste, capacity * sizeof *larger);
    if (!larger) return false;
    self->paste = larger;
    self->paste_capacity = capacity;
  }
  if (character) self->paste[self->paste_length++] = character;
  self->paste[self->paste_length] = 0;
  return true;
}

static unsigned char take_paste(EditLine *line, wint_t key) {
  editor *self = editor_of(line);
  size_t end_length = wcslen(PASTE_END);
  self->paste_length = self->paste_given = 0;
  for (wchar_t next; el_wgetc(line, &next) == 1 && add_to_paste(self, next);) {
    if (self->paste_length < end_length || wcscmp(self->paste + self->paste_length - end_length, PASTE_END) != 0)
      continue;
    self->paste_length -= end_length;
    self->paste[self->paste_length] = 0;
    break;
  }
  return give_pasted_line(line, key);
}

// Where a terminal does not mark its pastes, a tab in one is known by the text that has come with it.
static bool text_follows(EditLine *line) {
  int waiting = 0;
  wchar_t next[2] = {0};
  if (ioctl(STDIN_FILENO, FIONREAD, &waiting) != 0 || waiting == 0 || el_wgetc(line, next) != 1) return false;
  el_wpush(line, next);
  return next[0] >= L' ' && !wcschr(L"(.:)\"'", next[0]);
}

static int ask_for_completion(lua_State *L) {
  EditLine *line = lua_touserdata(L, 2);
  const LineInfo *info = el_line(line);
  struct winsize size = {0};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  lua_settop(L, 1);
  lua_pushlstring(L, info->buffer, (size_t)(info->cursor - info->buffer));
  lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
  lua_call(L, 2, 2);
  if (lua_isstring(L, 2)) {
    printf("\n%s\n", lua_tostring(L, 2));
    fflush(stdout);
    el_set(line, EL_REFRESH);
  }
  lua_pushboolean(L, el_insertstr(line, luaL_checkstring(L, 1)) == 0 || lua_isstring(L, 2));
  return 1;
}

static unsigned char complete(EditLine *line, wint_t key) {
  (void)key;
  if (text_follows(line)) return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
  lua_State *L = editor_of(line)->L;
  lua_pushcfunction(L, ask_for_completion);
  lua_pushvalue(L, COMPLETE);
  lua_pushlightuserdata(L, line);
  bool helped = lua_pcall(L, 2, 1, 0) == LUA_OK && lua_toboolean(L, -1);
  lua_pop(L, 1);
  return helped ? CC_REFRESH : CC_REFRESH_BEEP;
}

static void mark_pastes(const editor *self, bool marked) {
  if (self->has_escapes) fputs(marked ? "\033[?2004h" : "\033[?2004l", stdout);
  fflush(stdout);
}

// editor:read(prompt, complete) gives a line, or false after Ctrl-C, or nil at the end. For Tab,
// complete(text_before_cursor, columns) gives the text to insert, and perhaps a list to show.
static int read_line(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  self->prompt = luaL_checkstring(L, PROMPT);
  lua_settop(L, COMPLETE);
  self->L = L;
  self->cancelled = false;
  locale_t before = uselocale(self->utf8);
  el_resize(self->line);
  el_set(self->line, EL_PREP_TERM, 1);
  mark_pastes(self, true);
  if (self->paste_given < self->paste_length) el_wpush(self->line, PASTE_END);
  int count;
  const char *text = el_gets(self->line, &count);
  mark_pastes(self, false);
  el_set(self->line, EL_PREP_TERM, 0);
  uselocale(before);
  if (self->cancelled) lua_pushboolean(L, false);
  else if (text && *text) lua_pushlstring(L, text, strlen(text) - (text[strlen(text) - 1] == '\n'));
  else lua_pushnil(L);
  return 1;
}

// Gives whether any text was left.
static int drop_paste(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  size_t left = self->paste_length - self->paste_given;
  lua_pushboolean(L, left > 0 && wcsspn(self->paste + self->paste_given, L" \t\r\n") < left);
  self->paste_given = self->paste_length;
  return 1;
}

static History *load_history(const char *path) {
  HistEvent event;
  History *entries = history_init();
  if (!entries) return NULL;
  history(entries, &event, H_SETSIZE, HISTORY_ENTRIES);
  history(entries, &event, H_SETUNIQUE, 1);
  if (path) history(entries, &event, H_LOAD, path);
  return entries;
}

// Changes the name of the file that it makes, which only its owner can read.
static FILE *create_with_folders(char *template) {
  for (char *slash = strchr(template + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(template, S_IRWXU);
    *slash = '/';
  }
  int descriptor = mkstemp(template);
  return descriptor < 0 ? NULL : fdopen(descriptor, "w");
}

// The file is read again, since another REPL may have added to it, and is replaced whole or not at all.
static void add_to_file(const char *path, const char *entry) {
  char *temporary;
  if (asprintf(&temporary, "%s.XXXXXX", path) < 0) return;
  History *entries = load_history(path);
  FILE *file = entries ? create_with_folders(temporary) : NULL;
  if (file) {
    HistEvent event;
    history(entries, &event, H_ENTER, entry);
    bool written = history(entries, &event, H_SAVE_FP, file) >= 0 && !ferror(file);
    if (fclose(file) != 0 || !written || rename(temporary, path) != 0) remove(temporary);
  }
  if (entries) history_end(entries);
  free(temporary);
}

static int remember(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  const char *entry = luaL_checkstring(L, 2);
  lua_getiuservalue(L, SELF, 1);
  HistEvent event;
  locale_t before = uselocale(self->utf8);
  history(self->history, &event, H_ENTER, entry);
  if (lua_isstring(L, -1)) add_to_file(lua_tostring(L, -1), entry);
  uselocale(before);
  return 0;
}

static int close_editor(lua_State *L) {
  editor *self = luaL_checkudata(L, SELF, EDITOR);
  if (self->line) el_end(self->line);
  if (self->history) history_end(self->history);
  if (self->utf8) freelocale(self->utf8);
  free(self->paste);
  *self = (editor){0};
  return 0;
}

static void bind_keys(EditLine *line) {
  static const wchar_t *const keys[][2] = {{L"^I", L"clw-complete"},
                                           {L"^C", L"clw-cancel"},
                                           {PASTE_START, L"clw-paste"},
                                           {PASTE_END, L"clw-pasted-line"},
                                           {L"^R", L"em-inc-search-prev"},
                                           {L"^W", L"ed-delete-prev-word"},
                                           {L"\033[3~", L"ed-delete-next-char"},
                                           {L"\033[1~", L"ed-move-to-beg"},
                                           {L"\033[4~", L"ed-move-to-end"},
                                           {L"\033[1;5C", L"em-next-word"},
                                           {L"\033[1;5D", L"ed-prev-word"}};
  el_wset(line, EL_ADDFN, L"clw-complete", L"Complete a name", complete);
  el_wset(line, EL_ADDFN, L"clw-cancel", L"Drop the entry", cancel);
  el_wset(line, EL_ADDFN, L"clw-paste", L"Take a paste", take_paste);
  el_wset(line, EL_ADDFN, L"clw-pasted-line", L"Insert a paste's next line", give_pasted_line);
  el_set(line, EL_EDITOR, "emacs");
  el_source(line, NULL);
  // As a key, Ctrl-C keeps its place among the others.
  el_set(line, EL_SETTY, "-d", "-intr", NULL);
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) el_wset(line, EL_BIND, keys[i][0], keys[i][1], NULL);
}

// open(history_path or nil) gives an editor.
static int open_editor(lua_State *L) {
  const char *path = luaL_optstring(L, 1, NULL), *terminal = getenv("TERM");
  lua_settop(L, 1);
  editor *self = lua_newuserdatauv(L, sizeof *self, 1);
  *self = (editor){.utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL),
                   .has_escapes = terminal && strcmp(terminal, "dumb") != 0};
  luaL_setmetatable(L, EDITOR);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  locale_t before = uselocale(self->utf8);
  self->history = load_history(path);
  self->line = self->history ? el_init("clw", stdin, stdout, stderr) : NULL;
  if (self->line) {
    el_set(self->line, EL_CLIENTDATA, self);
    el_set(self->line, EL_PROMPT, prompt);
    el_set(self->line, EL_HIST, history, self->history);
    el_set(self->line, EL_SIGNAL, 1);
    bind_keys(self->line);
  }
  uselocale(before);
  return self->line ? 1 : luaL_error(L, "not enough memory");
}

static int close_folder(lua_State *L) {
  DIR **folder = lua_touserdata(L, 1);
  if (*folder) closedir(*folder);
  return 0;
}

// list(folder) gives the names in it, each folder's with a final slash.
static int list_folder(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  DIR **folder = lua_newuserdatauv(L, sizeof(DIR *), 0);
  lua_newtable(L);
  lua_pushcfunction(L, close_folder);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, -2);
  *folder = NULL;
  lua_toclose(L, -1);
  *folder = opendir(path);
  lua_newtable(L);
  lua_Integer count = 0;
  for (const struct dirent *entry; *folder && (entry = readdir(*folder));) {
    struct stat status;
    bool is_folder = fstatat(dirfd(*folder), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
    lua_pushfstring(L, "%s%s", entry->d_name, is_folder ? "/" : "");
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

__attribute__((visibility("default"))) int luaopen_clw_optional_editline(lua_State *L);

int luaopen_clw_optional_editline(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"read", read_line}, {"remember", remember}, {"drop_paste", drop_paste}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"open", open_editor}, {"list", list_folder}, {NULL, NULL}};
  luaL_newmetatable(L, EDITOR);
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  lua_pushcfunction(L, close_editor);
  lua_setfield(L, -2, "__gc");
  luaL_newlib(L, functions);
  return 1;
}
