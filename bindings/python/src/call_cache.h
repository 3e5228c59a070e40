#pragma once

// A cache of converted calls. Programs repeat their calls with other memory and the same layouts.
// A repeat on plain PyTorch tensors skips converting its arguments, inferring its results and
// finding its plan, which together take longer than a small operator does.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "frame.h"
#include "triops.h"

namespace infini::ops::inline triops_abi::python {

// All that a call's inputs say, but for the addresses of their arrays, as a string of words.
class CallKey {
 public:
  struct Array {
    PyObject* object;
    triops_tensor view;
    bool is_written;
  };

  // `flags` stands for whatever else the converted values depend on. It lets `frame` join the
  // arrays' library, and so may throw `Diverted`.
  CallKey(Frame& frame, const Overload& overload, const Matched& arguments, unsigned flags);

  // False if an input is of a kind that it cannot describe, or if they are too many.
  bool is_complete() const { return is_complete_; }
  // Whether no array needs its library's adapter, or must be diverted.
  bool HasPlainArrays(bool may_divert) const;

  std::uint64_t hash() const { return hash_; }
  std::span<const std::uint64_t> words() const { return {words_.data(), word_count_}; }
  std::span<const Array> arrays() const { return {arrays_.data(), array_count_}; }

 private:
  // Enough for `cat` of 64 tensors of rank 4, in 9 KB of the stack.
  static constexpr std::size_t kMaxArrays = 64;
  static constexpr std::size_t kMaxWords = 704;

  template <class... Words>
  bool Append(Words... words);
  bool AddArgument(Frame& frame, nb::handle value, Kind kind, bool is_written);
  bool AddArray(Frame& frame, nb::handle array, bool is_written);

  const Library* library_ = nullptr;
  bool is_complete_ = false;
  std::uint64_t hash_ = 0;
  std::size_t word_count_ = 0;
  std::size_t array_count_ = 0;
  std::array<std::uint64_t, kMaxWords> words_;
  std::array<Array, kMaxArrays> arrays_;
};

struct CachedCall {
  // Points the input tensors at the arrays of `key`, and tells `frame` of those.
  void Rebind(Frame& frame, const CallKey& key);

  const catalogue::Form* form = nullptr;
  std::vector<catalogue::Value> values;
  std::shared_ptr<const detail::PlanState> plan;  // Null if it depends on the caller's `out`.
  std::vector<nb::object> empty_arguments;        // By result; see `Library::Empty`.

  // `CallCache::Put` sets these.
  std::vector<std::uint64_t> key;
  std::vector<Tensor*> inputs;    // Those in `values`, in the order of the key's arrays.
  std::vector<nb::object> names;  // The strings and dtypes that the key knows by their address.
};

// It is direct-mapped, and the GIL guards it. A call that is running has been taken out, so no
// other thread changes its values.
class CallCache {
 public:
  static CallCache& Global();

  // Whether the call is in the cache, or was also the last to look at its slot. Only such calls
  // are worth keeping: one whose sizes or numbers keep changing evicts nothing.
  bool IsRepeated(const CallKey& key);

  // Null if it is not there.
  std::unique_ptr<CachedCall> Take(const CallKey& key);
  void Put(const CallKey& key, const Overload& overload, const Matched& arguments,
           std::unique_ptr<CachedCall> call);

 private:
  // A model makes a few hundred distinct calls. Each takes about 1 KB for each of its tensors.
  static constexpr int kSlotBits = 10;

  struct Slot {
    std::uint64_t hash = 0;
    std::uint64_t last_seen = 0;
    std::unique_ptr<CachedCall> call;
  };

  Slot& SlotOf(const CallKey& key) { return slots_[key.hash() >> (64 - kSlotBits)]; }

  std::array<Slot, std::size_t{1} << kSlotBits> slots_;
};

}  // namespace infini::ops::inline triops_abi::python
