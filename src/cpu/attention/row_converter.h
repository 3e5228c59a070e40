#pragma once

#include <cstdint>

#include "cpu/elementwise/map.h"
#include "cpu/primitives/block.h"
#include "infini/ops/data_type.h"

namespace infini::ops::inline triops_abi::cpu {

// Converts between short, strided rows of float16, bfloat16 or float32 and arrays of float.
class RowConverter {
 public:
  static constexpr std::int64_t kMaxCount = 256;

  // Both are in elements.
  struct Row {
    std::int64_t offset, stride;
  };

  explicit RowConverter(DataType dtype)
      : size_(static_cast<std::int64_t>(ElementSize(dtype))),
        widen_(DataType::kFloat32, dtype),
        narrow_(dtype, DataType::kFloat32) {}

  std::int64_t element_size() const { return size_; }

  void Read(float* to, const void* data, Row row, std::int64_t count) const {
    const char* const from = static_cast<const char*>(data) + row.offset * size_;
    if (row.stride == 1) return widen_(to, from, count);
    float dense[kMaxCount];
    PackBlock(dense, from, {count, 1, row.stride, 0}, static_cast<std::size_t>(size_));
    widen_(to, dense, count);
  }

  void Write(void* data, Row row, const float* from, std::int64_t count) const {
    char* const to = static_cast<char*>(data) + row.offset * size_;
    if (row.stride == 1) return narrow_(to, from, count);
    float dense[kMaxCount];
    narrow_(dense, from, count);
    UnpackBlock(to, dense, {count, 1, row.stride, 0}, static_cast<std::size_t>(size_));
  }

 private:
  std::int64_t size_;
  Converter widen_, narrow_;
};

}  // namespace infini::ops::inline triops_abi::cpu
