// Writes a private block to the output. An output too large for the caches bypasses them where the compiler can,
// which saves reading each line before it is overwritten.

#define WIDTH 16
#define UNCACHED_BYTES (16 << 20)

#if defined(__has_builtin) && defined(__x86_64__)
#if __has_builtin(__builtin_nontemporal_store) && __has_builtin(__builtin_ia32_sfence)
#define STORE_UNCACHED(value, place) __builtin_nontemporal_store(value, &place)
#define FINISH_STORES() __builtin_ia32_sfence()
#endif
#endif

#ifndef STORE_UNCACHED
#define STORE_UNCACHED(value, place) place = value
#define FINISH_STORES()
#endif

HELPER bool should_bypass_caches(global const OUT *out, ulong count) {
  return count * sizeof(OUT) >= UNCACHED_BYTES && IS_PACK_ALIGNED(out);
}

HELPER void store_block(global OUT *out, const OUT *block, int length, bool uncached) {
  int done = 0;
#ifndef ITEMS
  if (uncached)
    for (; done + WIDTH <= length; done += WIDTH) STORE_UNCACHED(vload16(0, block + done), PACK_AT(OUT, out + done));
  for (; done + WIDTH <= length; done += WIDTH) vstore16(vload16(0, block + done), 0, out + done);
#endif
  for (; done < length; done++) out[done] = block[done];
}
