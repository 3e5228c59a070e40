#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/elementwise/map.h"
#include "cpu/mask/ranks.h"
#include "math/divider.h"
#include "ops/contiguous.h"
#include "ops/mask/engine.h"

namespace infini::ops::inline triops_abi::cpu {

// See `lowering::CompactorEngine`.
class Compactor {
 public:
  using Ranks = cpu::Ranks;
  class Select;
  class Scatter;
  class Nonzero;

  Compactor(const Tensor& flags, core::Workspace& workspace);

  Ranks Rank(const core::Context& context, void* flags, const base::CountCheck& check) const;
  std::pair<Ranks, std::int64_t> RankAndCount(const core::Context& context, void* flags) const;

 private:
  std::int64_t count_;
  std::int64_t chunks_;
  DataType dtype_;
  lowering::Contiguous<Map> flags_;
  core::Workspace::Part<std::uint64_t> words_;
  core::Workspace::Part<std::int64_t> before_chunk_;
};

class Compactor::Select {
 public:
  Select(const base::MaskedLayout& layout, const Tensor& out);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& out) const;

 private:
  core::Layout elements_;
  std::int64_t span_;
};

class Compactor::Scatter {
 public:
  Scatter(const base::MaskedLayout& layout, const Tensor& input, const Tensor& source,
          const Tensor& out, core::Workspace& workspace);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& input,
           const Tensor& source, const Tensor& out) const;

 private:
  core::Layout elements_;
  std::int64_t span_;
  lowering::Contiguous<Map> packed_;
};

class Compactor::Nonzero {
 public:
  explicit Nonzero(const Tensor::Shape& shape);

  void Run(const core::Context& context, const Ranks& ranks, const Tensor& out) const;

 private:
  template <std::size_t kRank>
  void Unravel(std::uint64_t first, const std::uint16_t* offsets, std::int64_t count,
               const Tensor& out, std::int64_t* __restrict rows) const;

  std::int64_t chunks_;
  InlineVector<math::Divider<std::uint64_t>> sizes_;
};

}  // namespace infini::ops::inline triops_abi::cpu
