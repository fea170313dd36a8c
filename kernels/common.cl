// Goes before every other file here. Names in capitals that a file does not define come from its recipe in Lua.
// Memory arrives as a base and an offset in elements, since OpenCL cannot pass a view that starts just anywhere.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define VECTOR(type, width) JOIN(type, width)

#define KERNEL(group) kernel __attribute__((reqd_work_group_size(group, 1, 1))) void
#define HELPER static inline __attribute__((always_inline))
#define SYNC_GROUP() barrier(CLK_LOCAL_MEM_FENCE)

#define VIEW(type, name) ((global type *)name##_base + name##_offset)

// n / d for an n that is not negative, by the numbers that internal/array/division.lua makes of d.
#define DIVIDE_INT(n, multiplier, shift) (int)((uint)((ulong)(2 * (uint)(n)) * (uint)(multiplier) >> 32) >> (shift))
#define DIVIDE_LONG(n, multiplier, shift) (long)(mul_hi(2 * (ulong)(n), (ulong)(multiplier)) >> (shift))

// A CPU takes a block of elements at a time, in a private array. That cannot alias memory, so its loops vectorize.
#define BLOCK 128

// A pack is WIDTH neighbouring elements that move in one instruction, which needs them aligned.
#define PACK(type) VECTOR(type, WIDTH)
#ifdef LOOSE_PACKS // a CPU also loads them from anywhere
#define PACK_AT(type, pointer) VECTOR(vload, WIDTH)(0, pointer)
#else
#define PACK_AT(type, pointer) (*(global PACK(type) *)(pointer))
#endif
#define IS_PACK_ALIGNED(pointer) ((size_t)(pointer) % (WIDTH * sizeof *(pointer)) == 0)

// Between a pack and an array of its lanes. A union would be shorter, but becomes integers that some drivers lack.
#define UNPACK(lanes, pack) (JOIN(UNPACK_, WIDTH)(lanes, 0, pack))
#define UNPACK_2(to, at, v) to[at] = v.lo, to[at + 1] = v.hi
#define UNPACK_4(to, at, v) UNPACK_2(to, at, v.lo), UNPACK_2(to, at + 2, v.hi)
#define UNPACK_8(to, at, v) UNPACK_4(to, at, v.lo), UNPACK_4(to, at + 4, v.hi)
#define UNPACK_16(to, at, v) UNPACK_8(to, at, v.lo), UNPACK_8(to, at + 8, v.hi)
#define PACK_OF(type, lanes) (PACK(type))(JOIN(LANES_, WIDTH)(lanes, 0))
#define LANES_2(from, at) from[at], from[at + 1]
#define LANES_4(from, at) LANES_2(from, at), LANES_2(from, at + 2)
#define LANES_8(from, at) LANES_4(from, at), LANES_4(from, at + 4)
#define LANES_16(from, at) LANES_8(from, at), LANES_8(from, at + 8)

// A half is stored as ushort and computed as float, which needs no extension.
#define AS_IS(value) (value)

HELPER float from_half(ushort bits) { return vload_half(0, (const half *)&bits); }

HELPER ushort to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half *)&bits);
  return bits;
}

HELPER uchar from_bool(uchar byte) { return byte != 0; }

#ifdef cl_khr_fp64
// Rounds to a float whose last bit is set if anything was lost, so that rounding that to half rounds only once.
HELPER float to_odd_float(double value) {
  float near = value;
  return near == value || near != near ? near : as_float(as_uint(near) - (fabs(near) > fabs(value)) | 1);
}
#endif

// An element that is only moved, such as a vector or a struct: ITEM_PARTS parts of the type ITEM_PART.
#ifdef ITEM_PART
typedef struct {
  ITEM_PART part[ITEM_PARTS];
} item;
#endif
