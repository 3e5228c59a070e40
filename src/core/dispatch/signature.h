#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor/overlap.h"
#include "infini/ops/dims.h"
#include "infini/ops/invocation.h"
#include "infini/ops/schema.h"
#include "infini/ops/tensor.h"

namespace infini::ops::inline triops_abi::core {

// A `Setting` that owns its text.
struct KeptSetting {
  schema::Setting::Kind kind;
  std::uint64_t bits;
  std::string text;
};

// One argument, as a plan keeps it.
using Value = std::variant<Tensor, std::int64_t, bool, Dims, KeptSetting>;

// What a plan was made for: the layouts and attributes of a call, without pointers and numbers. It
// is the key of the cache, and it checks each call, once for all backends.
class Signature {
 public:
  explicit Signature(const detail::Invocation& call);

  static std::uint64_t Hash(const detail::Invocation& call);
  // How many tensors the call has in lists.
  static std::size_t CountListed(const detail::Invocation& call);

  // The first device that is not the host, or else the host.
  Device device() const { return device_; }

  // Each argument's name and value.
  std::string ToString() const;

  bool Matches(const detail::Invocation& call) const;
  [[noreturn]] void ThrowMismatch(const detail::Invocation& call) const;

  // For a call that matches: refuses null and misaligned pointers, and overlaps that the schema
  // forbids. No tensor may overlap the first `workspace_size` bytes of `workspace`.
  void CheckPointers(const detail::Invocation& call, const void* workspace,
                     std::size_t workspace_size) const;

 private:
  struct Entry {
    bool Matches(const schema::Parameter& other, const void* argument) const;

    schema::Parameter parameter;
    Value value;
    Extent extent;
  };

  std::vector<Entry> entries_;
  InlineVector<Extent, 4> written_;  // Those of the tensors that a call writes, in order.
  Device device_;
};

}  // namespace infini::ops::inline triops_abi::core
