-- Kernels with one mistake each, which is made only if `bug` is 1; with 0, each is its own correct twin. All take
-- (in, out, scratch, bug) and run as 32 items in groups of 16. `in` holds 0 to 31, and `scratch` has 16 elements.
-- A row is the name, what the error must say, and the body. The mistake shows on the body's last line.
local corpus = {
  { "read_after", { kind = "read", parameter = "in", index = 32, count = 1 }, "out[i] = in[i + bug];" },
  { "read_before", { kind = "read", parameter = "in", index = -1 }, "out[i] = in[i - bug];" },
  { "read_far", { kind = "read", parameter = "in", index = 3000000000 }, "out[i] = in[i + bug * 3000000000L];" },
  { "unsigned_wrap", { kind = "read", parameter = "in", index = 0xFFFFFFFF },
    "uint u = i; out[i] = in[bug || u ? u - 1 : 0];" },
  { "write_after", { kind = "write", parameter = "out", index = 32 }, "out[i + bug] = 1;" },
  { "write_before", { kind = "write", parameter = "out", index = -2, count = 2 }, "out[i - 2 * bug] = 1;" },
  { "wrong_pitch", { kind = "write", parameter = "out", index = 32 }, "out[i / 8 * (8 + bug) + i % 8] = i;" },
  { "loop_bound", { kind = "read", parameter = "in", index = 32 },
    "int s = 0; if (i == 0) for (int k = 0; k < 32 + bug; k++) s += in[k]; out[i] = s;" },
  { "by_data", { kind = "write", parameter = "out", index = 32, count = 16 }, "out[in[i] << bug] = 1;" },
  { "vector_load", { kind = "read", parameter = "in", index = 32 },
    "if (i < 29 + bug) out[i] = vload4(0, in + i).w;" },
  { "vector_store", { kind = "write", parameter = "out", index = 32 },
    "if (i < 8 + bug) vstore4((int4)(i), i, out);" },
  { "atomic_after", { kind = "read", parameter = "out", index = 32 }, "atomic_inc(out + 31 + bug);" },
  { "misaligned", { kind = "read" }, "out[i] = ((global const int4 *)(in + bug))->y;" },
  { "null_pointer", { kind = "read" }, "global const int *p = bug ? 0 : in; out[i] = p[i];" },
  { "constant_table", { kind = "read", index = 4 }, "out[i] = table[i % (4 + bug)];" },
  { "private_write", { kind = "write", index = 4 },
    "int a[4]; for (int k = 0; k < 4 + bug; k++) a[k] = k; out[i] = a[i % 4];" },
  { "private_read", { kind = "read", index = -1 }, "int a[4] = {1, 2, 3, 4}; out[i] = a[i % 4 - bug];" },
  { "private_row", { kind = "read", index = 2 }, "int a[2][2] = {{1, 2}, {3, 4}}; out[i] = a[0][i % (2 + bug)];" },
  { "struct_member", { kind = "write", index = 2 },
    "struct { int a[2], b; } s = {{0, 0}, 0}; s.a[1 + bug] = 1; out[i] = s.b;" },
  { "local_array", { kind = "write", index = 16 }, "local int t[16]; t[l + bug] = i; SYNC; out[i] = l ? t[l] : 0;" },
  { "local_argument", { kind = "write", parameter = "scratch", index = 16 }, "scratch[bug ? i : l] = i;" },
  { "local_race", { kind = "race", parameter = "scratch" },
    "scratch[l] = i; if (!bug) SYNC; out[i] = scratch[15 - l];" },
  { "reduction_race", { kind = "race", parameter = "scratch" }, "scratch[l] = in[i]; SYNC;\n"
    .. "for (int s = 8; s; s /= 2) { if (l < s) scratch[l] += scratch[l + s]; if (!bug) SYNC; }" },
  { "reuse_race", { kind = "race", parameter = "scratch" },
    "for (int k = 0; k < 2; k++) { scratch[l] = i + k; SYNC; out[i] += scratch[l ^ 1]; if (!bug) SYNC; }" },
  { "wrong_fence", { kind = "race", parameter = "out" },
    "out[i] = i; barrier(bug ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE); scratch[l] = out[i ^ 1];" },
  { "lost_update", { kind = "race", parameter = "out", index = 3 },
    "if (bug) out[3] += i; else atomic_add(out + 3, i);" },
  { "histogram", { kind = "race", parameter = "out" }, "if (bug) out[in[i] % 4]++; else atomic_inc(out + in[i] % 4);" },
  { "between_groups", { kind = "race", parameter = "out", index = 0 }, "if (l == 0) out[bug ? 0 : i] = i + 1;" },
  { "in_place_shift", { kind = "race", parameter = "out" },
    "if (i < 31) out[i] = (bug ? out[i + 1] : in[i + 1]) + 1;" },
  { "unset_sum", { kind = "uninitialized", parameter = "out", index = 0, count = 32 },
    "int s; if (!bug) s = 0; s += in[i]; out[i] = s;" },
  { "unset_local", { kind = "uninitialized", parameter = "out", index = 15 },
    "if (l < 16 - bug) scratch[l] = 1; SYNC; out[i] = scratch[l];" },
  { "unset_branch", { kind = "uninitialized" }, "int flag; if (!bug) flag = 1; if (flag) out[i] = 1;" },
  { "unset_index", { kind = "uninitialized" }, "int k; if (!bug) k = 1; out[i] = in[k & 1];" },
  { "unset_lane", { kind = "uninitialized", parameter = "out" },
    "int2 v; v.x = 1; if (!bug) v.y = 2; out[i] = v.x + v.y;" },
  { "barrier_in_branch", { kind = "barrier" }, "if (l < 8 || !bug) SYNC;" },
  { "early_return", { kind = "barrier" }, "if (bug && i >= 30) return; SYNC;" },
  { "barrier_in_loop", { kind = "barrier" }, "for (int k = 0; k < (bug ? l : 2); k++) SYNC;" },
  { "copy_too_long", { kind = "read", parameter = "in", index = 32 },
    "event_t e = async_work_group_copy(scratch, in + 16 + bug, 16, 0); wait_group_events(1, &e);" },
}

-- Correct code that a simulator could take for wrong.
corpus.innocent = {
  { "three_lanes", "if (i < 8) ((global int3 *)out)[i] = (int3)(i, 1, 2) + 1;" },
  { "three_lanes_by_name",
    "float3 v; v.x = i; v.y = 1; v.z = 2; out[i] = dot(v, normalize(v)) + length(cross(v, v));" },
  { "padding", "typedef struct { char a; int b; } P; P p; p.a = 1; p.b = i; if (i < 16) ((global P *)out)[i] = p;" },
  { "restricted", "out[i] = first(in);" },
  { "same_value", "out[0] = 1;" },
  { "one_past_the_end", "int a[4] = {0}, s = 0; for (int *p = a; p != &a[4]; p++) s += *p; out[i] = s;" },
  { "half_used", "int a[8]; for (int k = 0; k < 4; k++) a[k] = k; out[i] = a[i % 4];" },
  { "by_zero", "out[i] = 7 / in[i] + 7 % in[i];" },
  { "struct_of_a_vector",
    "typedef struct { float3 v; int n; } Q; Q q; q.v = 1; q.n = 2; if (i < 4) ((global Q *)out)[i] = q;" },
  { "unused_lanes", "float4 v; v.xy = 1; out[i] = sqrt(v).x;" },
  { "compare_and_swap", "int old; do old = *out; while (atomic_cmpxchg(out, old, old + 1) != old);" },
  { "selection", "int4 v = select((int4)(1), (int4)(i), (int4)(0, -1, 0, -1)); out[i] = any(v > 2) + v.wzyx.x;" },
  { "halves", "vstore_half(1.f * i, 2 * i, (global half *)out);" },
  { "printing", 'if (bug) printf("%d\\n", i);' },
  { "local_atomics", "if (l == 0) *scratch = 0; SYNC; atomic_add(scratch, i); SYNC; out[i] = *scratch;" },
}

local lines = { "#define SYNC barrier(CLK_LOCAL_MEM_FENCE)", "constant int table[4] = {1, 2, 3, 4};",
  "static __attribute__((always_inline)) int first(global const int *restrict p) { return *p; }" }
for _, list in ipairs { corpus, corpus.innocent } do
  for _, case in ipairs(list) do
    lines[#lines + 1] = ("kernel void %s(global const int *in, global int *out, local int *scratch, int bug) {"
      .. " int i = get_global_id(0), l = get_local_id(0);"):format(case[1])
    for line in case[#case]:gmatch("[^\n]+") do lines[#lines + 1] = line end
    case.line = #lines
    lines[#lines + 1] = "}"
  end
end
corpus.source = table.concat(lines, "\n")

return corpus
