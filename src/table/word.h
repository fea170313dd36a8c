// Eight bytes of text at a time. Cells and numbers vary in length, so a loop over bytes mispredicts each of their ends.
#ifndef CLW_WORD_H
#define CLW_WORD_H

#include <stdint.h>
#include <string.h>

#define CLW_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (unsigned char)(byte))

// The first byte is the lowest.
static inline uint64_t clw_load_word(const char *at) {
  uint64_t word = 0;
  memcpy(&word, at, sizeof word);
  return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? __builtin_bswap64(word) : word;
}

// Marks the first byte that is less than `bound`, and perhaps some after it, by its top bit.
static inline uint64_t clw_mark_below(uint64_t word, char bound) {
  return (word - CLW_EACH_BYTE(bound)) & ~word & CLW_EACH_BYTE(0x80);
}

// 8 if none is marked.
static inline int clw_bytes_before(uint64_t marks) { return marks ? __builtin_ctzll(marks) / 8 : 8; }

#endif
