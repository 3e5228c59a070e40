#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "infini/ops/handle.h"
#include "infini/ops/invocation.h"
#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

template <class Key, class Forms = typename Schema<Key>::Forms>
class Plan;

namespace detail {

template <class Key, class Form>
class PlanCall;

template <class Key, template <class...> class Kind, class... P>
class PlanCall<Key, Kind<P...>> {
 public:
  void operator()(const Handle& handle, const typename P::Type&... arguments) const {
    const void* const pointers[] = {&arguments...};
    RunPlan(*static_cast<const Plan<Key>&>(*this).state_, handle,
            {FormTraits<Key, Kind<P...>>::Info(), pointers});
  }

  void operator()(const typename P::Type&... arguments) const { (*this)(Handle{}, arguments...); }
};

}  // namespace detail

// An operator that is ready to run: `plan(handle, arguments...)`, or without the handle. It serves
// any tensors with the planned shapes, strides, dtypes and device, and throws `Error` on others.
// With a workspace it neither allocates nor synchronises. It is immutable: threads may call it at
// once, each with its own workspace.
template <class Key, class... Forms>
class Plan<Key, FormList<Forms...>> : private detail::PlanCall<Key, Forms>... {
 public:
  explicit Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

  using detail::PlanCall<Key, Forms>::operator()...;

  std::size_t workspace_size_in_bytes() const { return detail::WorkspaceSize(*state_); }

 private:
  template <class, class>
  friend class detail::PlanCall;

  std::shared_ptr<const detail::PlanState> state_;
};

}  // namespace infini::ops::inline triops_abi
