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

template <class Key, class Form>
struct FormEntry;

template <class Key, template <class...> class Kind, class... P>
struct FormEntry<Key, Kind<P...>> {
  static std::unique_ptr<Plan<Key>> Make(const Config& config,
                                         const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    return std::make_unique<Plan<Key>>(
        MakePlan(config, {FormTraits<Key, Kind<P...>>::Info(), pointers}));
  }

  static std::unique_ptr<Plan<Key>> Make(const typename P::Type&... arguments) {
    return Make(Config{}, arguments...);
  }

  static void Call(const Handle& handle, const Config& config,
                   const typename P::Type&... arguments) {
    const void* const pointers[] = {&arguments...};
    RunCached(handle, config, {FormTraits<Key, Kind<P...>>::Info(), pointers});
  }

  static void Call(const Handle& handle, const typename P::Type&... arguments) {
    Call(handle, Config{}, arguments...);
  }

  static void Call(const typename P::Type&... arguments) { Call(Handle{}, Config{}, arguments...); }
};

template <class Key, class Forms = typename Schema<Key>::Forms>
struct Entries;

template <class Key, class... Forms>
struct Entries<Key, FormList<Forms...>> : FormEntry<Key, Forms>... {
  using FormEntry<Key, Forms>::Make...;
  using FormEntry<Key, Forms>::Call...;
};

}  // namespace detail

// The base of the abstract operator `Key`. For each form in `Schema<Key>` it has
//
//   Make([config,] arguments...)             validates, and returns a `unique_ptr<Plan<Key>>`
//   Call([handle, [config,]] arguments...)   runs a plan from a bounded cache
//
// Both pick the backend by the tensors' device. `Make` never looks at their pointers.
template <class Key>
class Operator : public OperatorBase, public detail::Entries<Key> {
 public:
  static constexpr const char* kName = Schema<Key>::kName;
};

}  // namespace infini::ops::inline triops_abi
