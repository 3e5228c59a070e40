#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "infini/ops/handle.h"
#include "infini/ops/invocation.h"
#include "infini/ops/schema.h"

namespace infini::ops::inline triops_abi {

template <class Key, class Overloads = detail::OverloadsOf<Key>>
class Plan;

namespace detail {

template <class Key, class Overload>
class PlanCall;

template <class Key, class Form, class... Given, class... Omitted, class... Results>
class PlanCall<Key, Overload<Form, schema::List<Given...>, schema::List<Omitted...>,
                             schema::List<Results...>>> {
 public:
  void operator()(const Handle& handle, const typename Given::Type&... given,
                  const typename Results::Type&... results) const {
    FormTraits<Key, Form>::Run(*static_cast<const Plan<Key>&>(*this).state_, handle, given...,
                               Omitted::Value()..., results...);
  }

  void operator()(const typename Given::Type&... given,
                  const typename Results::Type&... results) const {
    (*this)(Handle{}, given..., results...);
  }
};

}  // namespace detail

// An operator that is ready to run: `plan(handle, arguments...)`, or without the handle. It serves
// any tensors with the planned shapes, strides, dtypes and device, and throws `Error` on others.
// With a workspace it neither allocates nor synchronises. It is immutable: threads may call it at
// once, each with its own workspace.
template <class Key, class... Overloads>
class Plan<Key, schema::List<Overloads...>> : private detail::PlanCall<Key, Overloads>... {
 public:
  explicit Plan(std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

  using detail::PlanCall<Key, Overloads>::operator()...;

  std::size_t workspace_size_in_bytes() const { return detail::WorkspaceSize(*state_); }

 private:
  template <class, class>
  friend class detail::PlanCall;

  std::shared_ptr<const detail::PlanState> state_;
};

}  // namespace infini::ops::inline triops_abi
