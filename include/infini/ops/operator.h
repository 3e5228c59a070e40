#pragma once

#include <cstddef>
#include <memory>

#include "infini/ops/config.h"
#include "infini/ops/handle.h"
#include "infini/ops/invocation.h"
#include "infini/ops/plan.h"
#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

// What all operators have in common. A backend's `operator()` may rely on the checks of the plan:
// the tensors have the planned layouts, their pointers are aligned to their elements, no output
// overlaps an argument in a way that the schema forbids, the workspace is large enough, and the
// tensors' device is current.
class OperatorBase {
 public:
  OperatorBase(const OperatorBase&) = delete;
  OperatorBase& operator=(const OperatorBase&) = delete;
  virtual ~OperatorBase();

  virtual std::size_t workspace_size_in_bytes() const { return 0; }

 protected:
  OperatorBase();

  // The configuration that was given to `Make`.
  const Config& config() const { return config_; }

  // The stream and the workspace of the call that this thread is running.
  static const Handle& handle();

 private:
  Config config_;
};

namespace detail {

template <class Key, class Overload>
struct Entry;

template <class Key, class Form, class... Given, class... Omitted, class... Results>
struct Entry<Key, Overload<Form, schema::List<Given...>, schema::List<Omitted...>,
                           schema::List<Results...>>> {
  static std::unique_ptr<Plan<Key>> Make(const Config& config, const typename Given::Type&... given,
                                         const typename Results::Type&... results) {
    return std::make_unique<Plan<Key>>(
        FormTraits<Key, Form>::Make(config, given..., Omitted::Value()..., results...));
  }

  static std::unique_ptr<Plan<Key>> Make(const typename Given::Type&... given,
                                         const typename Results::Type&... results) {
    return Make(Config{}, given..., results...);
  }

  static void Call(const Handle& handle, const Config& config, const typename Given::Type&... given,
                   const typename Results::Type&... results) {
    FormTraits<Key, Form>::Call(handle, config, given..., Omitted::Value()..., results...);
  }

  static void Call(const Handle& handle, const typename Given::Type&... given,
                   const typename Results::Type&... results) {
    Call(handle, Config{}, given..., results...);
  }

  static void Call(const typename Given::Type&... given, const typename Results::Type&... results) {
    Call(Handle{}, Config{}, given..., results...);
  }
};

template <class Key, class Overloads = OverloadsOf<Key>>
struct Entries;

template <class Key, class... Overloads>
struct Entries<Key, schema::List<Overloads...>> : Entry<Key, Overloads>... {
  using Entry<Key, Overloads>::Make...;
  using Entry<Key, Overloads>::Call...;
};

}  // namespace detail

// The base of the abstract operator `Key`. For each form in `Schema<Key>` it has
//
//   Make([config,] arguments...)             validates, and returns a `unique_ptr<Plan<Key>>`
//   Call([handle, [config,]] arguments...)   runs a plan from a bounded cache
//
// Both pick the backend by the tensors' device. `Make` never looks at their pointers. `Key` itself
// adds `InferOutput`, which takes the same arguments without the outputs.
template <class Key>
class Operator : public OperatorBase, public detail::Entries<Key> {
 public:
  static constexpr const char* kName = Schema<Key>::kName;
};

}  // namespace infini::ops::inline triops_abi
