// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

// Returns the low word of a product, and sets the high one.
HELPER uint multiply_wide(uint a, uint b, uint *high) {
#ifdef NVIDIA_PTX
  // From the portable code, NVIDIA's compiler makes a 64-bit multiplication that takes an instruction more.
  uint low;
  __asm__("{ .reg .u64 wide; mul.wide.u32 wide, %2, %3; mov.b64 {%0, %1}, wide; }"
          : "=r"(low), "=r"(*high)
          : "r"(a), "r"(b));
  return low;
#else
  ulong wide = (ulong)a * b;
  *high = wide >> 32;
  return (uint)wide;
#endif
}

// Replaces the counter in `words` with its four random words.
HELPER void philox(uint words[4], uint key_low, uint key_high) {
#pragma unroll
  for (uint turn = 0; turn < 10; turn++) {
    uint first_high, first_low = multiply_wide(words[0], 0xD2511F53U, &first_high);
    uint second_high, second_low = multiply_wide(words[2], 0xCD9E8D57U, &second_high);
    words[0] = second_high ^ words[1] ^ (key_low + turn * 0x9E3779B9U);
    words[1] = second_low;
    words[2] = first_high ^ words[3] ^ (key_high + turn * 0xBB67AE85U);
    words[3] = first_low;
  }
}
