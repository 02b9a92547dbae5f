// A call on a tensor, chunk by chunk. The tensor that is cut or joined is the "whole": each of its
// rows holds one row of every rank's block, in rank order. All sizes are in bytes.
#ifndef GOCOMM_CHUNKS_H
#define GOCOMM_CHUNKS_H

#include <stddef.h>
#include <stdint.h>

enum tensor_op { TENSOR_NONE, TENSOR_ALLGATHER, TENSOR_REDUCESCATTER, TENSOR_SPLIT };

struct chunk_plan {
  size_t rows, width; // of a block. Without rows, the call is an ordinary collective
  size_t chunk_rows, chunk_width;
  size_t element_bytes;
  int rank, ranks;
  uintptr_t scratch;
};

struct chunk {
  size_t rows, width, bytes; // of each rank's part
  size_t whole_offset;       // of rank 0's part. The next rank's is the plan's width further on
};

static inline size_t block_bytes(const struct chunk_plan *p) { return p->rows * p->width; }
static inline size_t whole_pitch(const struct chunk_plan *p) { return p->ranks * p->width; }

// Returns the chunk that starts at an offset in the block.
static inline struct chunk chunk_at(const struct chunk_plan *p, size_t offset) {
  size_t row = offset / p->width, column = offset % p->width;
  size_t rows = p->rows - row < p->chunk_rows ? p->rows - row : p->chunk_rows;
  size_t width = p->width - column < p->chunk_width ? p->width - column : p->chunk_width;
  return (struct chunk){rows, width, rows * width, row * whole_pitch(p) + column};
}

#endif
